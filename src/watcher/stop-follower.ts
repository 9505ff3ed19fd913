// Follows the stops of a cluster's pods, and writes nothing. It needs only the rights of the `view` role.
import { GracekeeperError } from '../base/errors.js';
import type { RecordedStop } from '../core/index.js';
import type { Client } from '../kube/client.js';
import { UnreachableError } from '../kube/errors.js';
import { Informer } from '../kube/informer.js';
import type { ObjectReference } from '../kube/owner-references.js';
import { PODS } from '../kube/resources.js';
import { WorkQueue } from '../kube/work-queue.js';
import type { Runnable } from '../runtime/manager.js';
import { type FollowedPod, StoppingPods, type WatchedPod, watchedPodSchema } from './stopping-pods.js';
import { findTopOwner, type Lineage } from './top-owners.js';

const LOOK_UPS_AT_ONCE = 8;
const MAX_REFUSALS = 6;
const MAX_RETRY_MS = 2000;
const DRAIN_MS = 3000;
const MAX_STOPS_WITHOUT_OWNER = 20_000;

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
  top?: ObjectReference;
}

export class StopFollower implements Runnable {
  readonly #informer: Informer<WatchedPod>;
  readonly #byController = new Map<string, Siblings>();
  #stopsWithoutOwner = 0;
  readonly #lookUps = new WorkQueue({
    workers: LOOK_UPS_AT_ONCE,
    reconcile: (key, signal) => this.#findOwner(key, signal),
    onFailure: (key, error, failures) => this.#onFailedLookUp(key, error, failures),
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
    await this.#informer.run(signal).finally(() => this.#lookUps.drain(DRAIN_MS));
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
    if (!pod.lineage) {
      this.#passOn(pod, pod.reference);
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
    this.#release(key, siblings?.top);
  }

  async #findOwner(key: string, signal: AbortSignal): Promise<void> {
    const lineage = this.#byController.get(key)?.lineage;
    if (lineage) this.#release(key, await findTopOwner(this.client, lineage, signal));
  }

  /** Whoever may not read a pod's controller still learns of its stop, under that controller's name. */
  #onFailedLookUp(key: string, error: unknown, failures: number): number | undefined {
    if (error instanceof UnreachableError || failures < MAX_REFUSALS) return MAX_RETRY_MS;
    this.#release(key, this.#byController.get(key)?.lineage.controller);
    return undefined;
  }

  /** Once the top owner is known, passes on the stops that have ended. */
  #release(key: string, top: ObjectReference | undefined): void {
    const siblings = this.#byController.get(key);
    if (!siblings || !top) return;
    siblings.top = top;
    this.#stopsWithoutOwner -= siblings.ended.length;
    for (const pod of siblings.ended.splice(0)) this.#passOn(pod, top);
    if (siblings.stopping.size === 0) this.#byController.delete(key);
  }

  #passOn({ stopping }: FollowedPod, workload: ObjectReference): void {
    const stop = stopping.toStop(Date.now() / 1000);
    if (stop) this.options.onStop({ workload, stop });
  }
}

function keyOf({ controller: { namespace, kind, name, uid } }: Lineage): string {
  return [namespace, kind, name, uid].join('/');
}
