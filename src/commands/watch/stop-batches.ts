// Gathers stops until it is time to write them, so that a rollout of a thousand pods costs a few writes.
import { GracekeeperError } from '../../base/errors.js';
import { mergeStops, type RecordedStop } from '../../core/index.js';
import { hasStatus } from '../../kube/errors.js';
import type { ObjectReference } from '../../kube/owner-references.js';
import { WorkQueue } from '../../daemon/work-queue.js';
import type { WorkloadStop } from '../../sources/cluster/stop-follower.js';

/** The pods of a rollout end close together, so a first write waits this long for the others. */
const SETTLE_MS = 1000;
/** How long the time of a write is remembered, and so the longest gap that can be kept between two. */
const MAX_GAP_MS = 60_000;
const MAX_WAITING_STOPS = 40_000;
const MAX_WAITING_STOPS_IN_NAMESPACE = MAX_WAITING_STOPS / 4;
/** A write that the API server refuses is tried for about ten minutes. */
const RETRY = { maxMs: 30_000, maxRefusals: 28 };
const DRAIN_MS = 10_000;

/** The most recent stops of one workload that have yet to be written, the oldest first. */
export interface Batch {
  readonly workload: ObjectReference;
  readonly stops: readonly RecordedStop[];
}

/** How batches are written, and who is told of one that is failing or that had to be given up. */
export interface StopBatchesOptions {
  workers: number;
  write: (batch: Batch, signal: AbortSignal) => Promise<void>;
  onError: (error: unknown, workload: ObjectReference) => void;
}

export class StopBatches {
  readonly #batches = new Map<string, Batch>();
  readonly #writtenAt = new Map<string, number>();
  readonly #waitingByNamespace = new Map<string, number>();
  #waiting = 0;
  readonly #queue: WorkQueue;

  constructor(private readonly options: StopBatchesOptions) {
    this.#queue = new WorkQueue({
      workers: options.workers,
      groupOf: (key) => this.#batches.get(key)?.workload.namespace,
      reconcile: (key, signal) => this.#write(key, signal),
      onFailure: (key, error, failures) => this.#onFailure(key, error, failures),
    });
  }

  /** `gapMs` is the least time since the workload's last write. A shorter gap than the usual minute also goes first. */
  add({ workload, stop }: WorkloadStop, gapMs = MAX_GAP_MS): void {
    const key = `${workload.namespace}/${workload.uid}`;
    const earlier = this.#batches.get(key)?.stops ?? [];
    // None of these is in a report yet, so each kill among them is kept.
    const stops = mergeStops<RecordedStop>([], [...earlier, stop]);
    const inNamespace = this.#waitingByNamespace.get(workload.namespace) ?? 0;
    const isFull = this.#waiting >= MAX_WAITING_STOPS || inNamespace >= MAX_WAITING_STOPS_IN_NAMESPACE;
    if (isFull && stops.length > earlier.length) {
      this.options.onError(new GracekeeperError('overloaded', 'a stop was dropped: too many are waiting'), workload);
      return;
    }
    this.#replace(key, { workload, stops });
    const delayMs = Math.max((this.#writtenAt.get(key) ?? -Infinity) + gapMs - performance.now(), SETTLE_MS);
    this.#queue.add(key, { delayMs, urgent: gapMs < MAX_GAP_MS });
  }

  /** Writes all that is waiting, for at most ten seconds. */
  flush(): Promise<void> {
    return this.#queue.drain(DRAIN_MS);
  }

  async #write(key: string, signal: AbortSignal): Promise<void> {
    const batch = this.#batches.get(key);
    if (!batch) return;
    const now = performance.now();
    this.#writtenAt.set(key, now);
    setTimeout(() => this.#writtenAt.get(key) === now && this.#writtenAt.delete(key), MAX_GAP_MS).unref();
    await this.options.write(batch, signal);
    const addedSince = this.#batches.get(key)?.stops.filter((stop) => !batch.stops.includes(stop)) ?? [];
    this.#replace(key, { ...batch, stops: addedSince });
  }

  #onFailure(key: string, error: unknown, failures: number): number | undefined {
    const batch = this.#batches.get(key);
    if (!batch) return undefined;
    const isPointless = hasStatus(error, 403) && error.message.endsWith('is being terminated');
    const isLast = failures >= RETRY.maxRefusals;
    // A first failure is often a mere conflict, so the second is the one that is told.
    if (!isPointless && (failures === 2 || isLast)) this.options.onError(error, batch.workload);
    if (!isPointless && !isLast) return RETRY.maxMs;
    this.#replace(key, { ...batch, stops: [] });
    return undefined;
  }

  #replace(key: string, batch: Batch): void {
    const { namespace } = batch.workload;
    const added = batch.stops.length - (this.#batches.get(key)?.stops.length ?? 0);
    const inNamespace = (this.#waitingByNamespace.get(namespace) ?? 0) + added;
    this.#waiting += added;
    if (inNamespace > 0) this.#waitingByNamespace.set(namespace, inNamespace);
    else this.#waitingByNamespace.delete(namespace);
    if (batch.stops.length > 0) this.#batches.set(key, batch);
    else this.#batches.delete(key);
  }
}
