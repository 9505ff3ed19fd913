// Follows the stops of a cluster's pods, and writes nothing. It needs only the rights of the `view` role.
import { GracekeeperError } from '../../base/errors.js';
import type { RecordedStop } from '../../core/index.js';
import type { Client } from '../../kube/client.js';
import { UnreachableError } from '../../kube/errors.js';
import { Informer } from '../../kube/informer.js';
import type { ObjectReference } from '../../kube/owner-references.js';
import { PODS } from '../../kube/resources.js';
import { WorkQueue } from '../../daemon/work-queue.js';
import type { Runnable } from '../../daemon/manager.js';
import { findEvictionTime } from './eviction-time.js';
import { type FollowedPod, StoppingPods, type WatchedPod, watchedPodSchema } from './stopping-pods.js';
import { type Ancestry, findAncestry, type Lineage } from './top-owners.js';

const LOOK_UPS_AT_ONCE = 12;
const MAX_REFUSALS = 6;
const MAX_RETRY_MS = 2000;
const DRAIN_MS = 3000;
const MAX_STOPS_WITHOUT_OWNER = 20_000;
const MAX_UNDATED_EVICTIONS = 1000;

/** A stop, and the top owner of its pod. A pod that nothing controls is its own workload. */
export interface WorkloadStop {
  readonly workload: ObjectReference;
  readonly stop: RecordedStop;
}

/** Where a follower looks, and whom it tells. */
export interface StopFollowerOptions {
  /** Without a namespace, the pods of all are followed. */
  namespace?: string | undefined;
  /** Is called once for each stop, when it has ended. */
  onStop: (stop: WorkloadStop) => void;
  /** Is called when pods have first been listed. Every stop that begins after that is seen. */
  onReady?: () => void;
  /** Is told of each failure. The follower tries again by itself, unless this throws for a failure of the watch. */
  onError: (error: unknown) => void;
}

/** The stopping pods of one controller, which share one look-up of their top owner. */
interface Siblings {
  readonly lineage: Lineage;
  readonly stopping: Set<FollowedPod>;
  readonly ended: FollowedPod[];
  ancestry?: Ancestry;
}

export class StopFollower implements Runnable {
  readonly #informer: Informer<WatchedPod>;
  readonly #byController = new Map<string, Siblings>();
  #stopsWithoutOwner = 0;
  readonly #lookUps = new WorkQueue({
    workers: LOOK_UPS_AT_ONCE,
    groupOf: (key) => this.#byController.get(key)?.lineage.controller.namespace,
    reconcile: (key, signal) => this.#findOwner(key, signal),
    onFailure: (key, _error, failures) => this.#onFailedLookUp(key, failures),
  });
  readonly #undatedEvictions = new Map<string, FollowedPod>();
  readonly #evictionLookUps = new WorkQueue({
    workers: 4,
    groupOf: (uid) => this.#undatedEvictions.get(uid)?.reference.namespace,
    reconcile: (uid, signal) => this.#dateEviction(uid, signal),
    onFailure: () => undefined,
  });

  constructor(
    private readonly client: Client,
    private readonly options: StopFollowerOptions,
  ) {
    const pods = new StoppingPods({ onBegin: this.#onBegin.bind(this), onEnd: this.#onEnd.bind(this) });
    let { onReady } = options;
    this.#informer = new Informer(client, {
      resource: PODS,
      schema: watchedPodSchema,
      namespace: options.namespace,
      needsEveryEvent: true,
      onError: options.onError,
      onEvent(event) {
        pods.apply(event);
        if (event.type !== 'list-ended') return;
        onReady?.();
        onReady = undefined;
      },
    });
  }

  waitingFor(): string[] {
    return this.#informer.waitingFor();
  }

  /** Runs until `signal` aborts. Before it ends, it passes on the stops whose owner it was still looking for. */
  async run(signal: AbortSignal): Promise<void> {
    await this.#informer.run(signal).finally(async () => {
      await this.#evictionLookUps.drain(DRAIN_MS);
      await this.#lookUps.drain(DRAIN_MS);
    });
  }

  /** The owner is looked up as soon as a stop begins, because a ReplicaSet or Job may not outlast it. */
  #onBegin(pod: FollowedPod): void {
    if (!pod.lineage) return;
    const key = keyOf(pod.lineage);
    const known = this.#byController.get(key);
    const siblings = known ?? { lineage: pod.lineage, stopping: new Set(), ended: [] };
    this.#byController.set(key, siblings);
    siblings.stopping.add(pod);
    if (!known) this.#lookUps.add(key);
  }

  #onEnd(pod: FollowedPod): void {
    if (pod.stopping.needsEvictionTime && this.#undatedEvictions.size < MAX_UNDATED_EVICTIONS) {
      this.#undatedEvictions.set(pod.reference.uid, pod);
      this.#evictionLookUps.add(pod.reference.uid);
    } else this.#awaitOwner(pod);
  }

  /** An eviction whose Event cannot be read is passed on without its times. */
  async #dateEviction(uid: string, signal: AbortSignal): Promise<void> {
    const pod = this.#undatedEvictions.get(uid);
    if (!pod) return;
    pod.evictedAt = await findEvictionTime(this.client, pod.reference, signal).catch((error: unknown) => {
      if (error instanceof UnreachableError) throw error;
      return undefined;
    });
    this.#undatedEvictions.delete(uid);
    this.#awaitOwner(pod);
  }

  #awaitOwner(pod: FollowedPod): void {
    if (!pod.lineage) {
      this.#passOn(pod, { top: pod.reference });
      return;
    }
    this.#onBegin(pod);
    const key = keyOf(pod.lineage);
    const siblings = this.#byController.get(key);
    siblings?.stopping.delete(pod);
    if (this.#stopsWithoutOwner < MAX_STOPS_WITHOUT_OWNER) {
      this.#stopsWithoutOwner++;
      siblings?.ended.push(pod);
    } else this.options.onError(new GracekeeperError('overloaded', 'a stop was dropped: too many wait for an owner'));
    this.#release(key, siblings?.ancestry);
  }

  async #findOwner(key: string, signal: AbortSignal): Promise<void> {
    const lineage = this.#byController.get(key)?.lineage;
    if (lineage) this.#release(key, await findAncestry(this.client, lineage, signal));
  }

  /** Whoever may not read a pod's controller still learns of its stop, under that controller's name. */
  #onFailedLookUp(key: string, failures: number): number | undefined {
    if (failures < MAX_REFUSALS) return MAX_RETRY_MS;
    const lineage = this.#byController.get(key)?.lineage;
    this.#release(key, lineage && { top: lineage.controller });
    return undefined;
  }

  /** Once the top owner is known, passes on the stops that have ended. */
  #release(key: string, ancestry: Ancestry | undefined): void {
    const siblings = this.#byController.get(key);
    if (!siblings || !ancestry) return;
    siblings.ancestry = ancestry;
    this.#stopsWithoutOwner -= siblings.ended.length;
    for (const pod of siblings.ended.splice(0)) this.#passOn(pod, ancestry);
    if (siblings.stopping.size === 0) this.#byController.delete(key);
  }

  #passOn({ stopping, evictedAt }: FollowedPod, { top: workload, jobDeadlineAt }: Ancestry): void {
    const stop = stopping.toStop({ now: Date.now() / 1000, evictedAt, jobDeadlineAt });
    if (stop) this.options.onStop({ workload, stop });
  }
}

function keyOf({ controller: { namespace, kind, name, uid } }: Lineage): string {
  return [namespace, kind, name, uid].join('/');
}
