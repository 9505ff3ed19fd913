// The watcher: follows the stops of a cluster's pods, and records them in StopReports and Events.
import { GracekeeperError } from '../../base/errors.js';
import { verdictOfStop } from '../../core/index.js';
import type { Client } from '../../kube/client.js';
import type { ObjectReference } from '../../kube/owner-references.js';
import { traceOf } from '../../daemon/error-trace.js';
import type { Logger } from '../../daemon/logger.js';
import type { Runnable } from '../../daemon/manager.js';
import { EVENT_KINDS, writeEvent } from './events.js';
import { StopBatches } from './stop-batches.js';
import { StopFollower, type StopFollowerOptions, type WorkloadStop } from '../../sources/cluster/stop-follower.js';
import { writeReport } from './write-report.js';

/** A kill waits only this long after its report's last write. Any other stop waits a minute. */
const GAP_BEFORE_KILL_MS = 3000;

/** Where the watcher looks, and whom it tells besides the cluster. */
export interface WatcherOptions extends Pick<StopFollowerOptions, 'namespace' | 'onPodEvent'> {
  /** Whether the policy exempts a namespace. Nothing is recorded of its pods. */
  isExempt: (namespace: string) => boolean;
  log: Logger;
  /** Is called once for each stop, whether or not it can be written. */
  onStop?: (stop: WorkloadStop) => void;
}

export class Watcher implements Runnable {
  readonly #follower: StopFollower;
  readonly #reports: StopBatches;
  readonly #events;

  constructor(
    client: Client,
    private readonly options: WatcherOptions,
  ) {
    const { namespace, log, onPodEvent } = options;
    this.#follower = new StopFollower(client, {
      namespace,
      onPodEvent,
      onStop: this.#record.bind(this),
      onReady: log.info.bind(log, 'watching pods'),
      onError: this.#warn.bind(this, 'stops could not be followed'),
    });
    this.#reports = new StopBatches({
      workers: 12,
      write: (batch, signal) => writeReport(client, batch, signal),
      onError: this.#warn.bind(this, 'a StopReport could not be written'),
    });
    this.#events = EVENT_KINDS.map((kind) => ({
      kind,
      batches: new StopBatches({
        workers: 2,
        write: (batch, signal) => writeEvent(client, kind, batch, signal),
        onError: this.#warn.bind(this, 'an Event could not be written'),
      }),
    }));
  }

  waitingFor(): string[] {
    return this.#follower.waitingFor();
  }

  /** Runs until `signal` aborts, and then writes what is waiting. */
  async run(signal: AbortSignal): Promise<void> {
    const all = [this.#reports, ...this.#events.map(({ batches }) => batches)];
    await this.#follower.run(signal).finally(() => Promise.all(all.map((batches) => batches.flush())));
  }

  #record(found: WorkloadStop): void {
    const { workload, stop } = found;
    if (this.options.isExempt(workload.namespace)) return;
    this.options.onStop?.(found);
    for (const { kind, batches } of this.#events) if (kind.describe(stop)) batches.add(found);
    // A report goes with its workload, so that of a pod on its own would be removed at once.
    if (workload.uid === stop.uid) return;
    this.#reports.add(found, verdictOfStop(stop) === 'killed' ? GAP_BEFORE_KILL_MS : undefined);
  }

  #warn(message: string, error: unknown, workload?: ObjectReference): void {
    const cause = error instanceof GracekeeperError ? { cause: error.message } : { fault: traceOf(error) };
    this.options.log.warn({ ...cause, workload }, message);
  }
}
