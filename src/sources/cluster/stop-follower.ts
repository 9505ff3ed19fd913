// Follows the stops of a cluster's pods, and writes nothing. It needs only the rights of the `view` role.
import * as z from 'zod';
import { valueAt } from '../../base/path.js';
import { GracekeeperError } from '../../base/errors.js';
import {
  isFinalPhase,
  podEventSchema,
  REHEARSAL_ANNOTATION,
  StoppingPod,
  workloadKindOf,
  type RecordedStop,
} from '../../core/index.js';
import type { Runnable } from '../../daemon/manager.js';
import { WorkQueue } from '../../daemon/work-queue.js';
import { Cache } from '../../kube/cache.js';
import type { Client } from '../../kube/client.js';
import { identitySchema, Informer, type InformerEvent } from '../../kube/informer.js';
import type { ObjectReference } from '../../kube/owner-references.js';
import { EVENTS, PODS } from '../../kube/resources.js';
import { podEvents } from './evidence.js';
import { Lister } from './lister.js';
import { keyOf, readObject, referenceTo, type ClusterObject } from './objects.js';
import { Owners, type Ancestry, type OwnerSearch } from './owners.js';

const LOOK_UPS_AT_ONCE = 12;
const MAX_REFUSALS = 6;
const MAX_RETRY_MS = 2000;
const DRAIN_MS = 5000;
const MAX_WAITING_STOPS = 50_000;
/** The pods of one controller that begin to stop within this time share one search for their owner. */
const SHARE_OWNER_MS = 5000;

/** A busy kubelet sends its events one by one, so that of a failed preStop can come after its pod's last status. */
const EVENT_LAG_MS = 3000;
/** A stop that would be lost without the event of its eviction waits longer. */
const LONGEST_EVENT_LAG_MS = 60_000;

const cachedEventSchema = z
  .looseObject({ metadata: identitySchema.loose() })
  .transform((object) => ({ metadata: identitySchema.parse(object.metadata), event: podEventSchema.parse(object) }));

/** Every pod of the cluster passes through this schema, so it reads little, and leaves the rest for those that stop. */
const watchedPodSchema = z.looseObject({
  metadata: identitySchema
    .loose()
    .extend({ namespace: z.string(), uid: z.string(), deletionTimestamp: z.string().optional() }),
  status: z.looseObject({ phase: z.string().optional() }).optional(),
});

/** A pod as the watch brings it, whole. */
export type WatchedPod = z.infer<typeof watchedPodSchema>;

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
  /** Gets every event of the watch on pods. */
  onPodEvent?: ((event: InformerEvent<WatchedPod>) => void) | undefined;
  /** Is called when pods have first been listed. Every stop that begins after that is seen. */
  onReady?: () => void;
  /** Is told of each failure. The follower tries again by itself, unless this throws for a failure of the watch. */
  onError: (error: unknown) => void;
}

/** A pod whose stop has begun, and has yet to be passed on. */
interface Followed {
  readonly object: ClusterObject;
  readonly stopping: StoppingPod;
  ancestry?: Ancestry;
  /** When the stop is to be passed on, by `performance.now()`. It is set once the stop has ended. */
  dueAt?: number;
}

export class StopFollower implements Runnable {
  readonly #informer: Informer<WatchedPod>;
  readonly #failedPreStops = new Cache<z.infer<typeof cachedEventSchema>>();
  readonly #followed = new Map<string, Followed>();
  /** The UIDs of pods that have stopped and are still there, whose later events must not count again. */
  readonly #ended = new Set<string>();
  /** During a list, the UIDs of the known pods that it has not shown yet. */
  #unlisted = new Set<string>();
  #hasListed = false;
  #isDraining = false;
  readonly #searches = new Map<string, Promise<Ancestry>>();
  readonly #queue = new WorkQueue({
    workers: LOOK_UPS_AT_ONCE,
    groupOf: (uid) => this.#followed.get(uid)?.object.namespace,
    reconcile: (uid, signal) => this.#advance(uid, signal),
    onFailure: (uid, _error, failures) => {
      // Whoever may not read a pod's controller still learns of its stop, under that controller's name.
      const pod = this.#followed.get(uid);
      if (pod && failures >= MAX_REFUSALS) pod.ancestry = { top: pod.object, chain: [], isLeftOver: true };
      return MAX_RETRY_MS;
    },
  });

  constructor(
    private readonly client: Client,
    private readonly options: StopFollowerOptions,
  ) {
    const { namespace, onError } = options;
    const pods = { resource: PODS, schema: watchedPodSchema, needsEveryEvent: true };
    this.#informer = new Informer(client, { ...pods, namespace, onError, onEvent: this.#apply.bind(this) });
  }

  waitingFor(): string[] {
    return this.#informer.waitingFor();
  }

  /** Runs until `signal` aborts. Before it ends, it passes on the stops whose owner it was still looking for. */
  async run(signal: AbortSignal): Promise<void> {
    const { namespace } = this.options;
    const events = {
      resource: EVENTS,
      schema: cachedEventSchema,
      fieldSelector: 'reason=FailedPreStopHook',
      namespace,
    };
    // The watch on pods tells of an outage, and whoever may not watch events still learns of stops.
    const failures = new Informer(this.client, { ...events, cache: this.#failedPreStops, onError: () => undefined });
    await Promise.all([this.#informer.run(signal), failures.run(signal)]).finally(() => {
      this.#isDraining = true;
      return this.#queue.drain(DRAIN_MS);
    });
  }

  #apply(event: InformerEvent<WatchedPod>): void {
    this.options.onPodEvent?.(event);
    if (event.type === 'list-started') this.#unlisted = new Set([...this.#followed.keys(), ...this.#ended]);
    else if (event.type === 'list-ended') {
      for (const uid of this.#unlisted) this.#forget(uid);
      if (!this.#hasListed) this.options.onReady?.();
      this.#hasListed = true;
    } else {
      this.#observe(event.object, event.type !== 'listed');
      if (event.type === 'deleted') this.#forget(event.object.metadata.uid);
    }
  }

  #observe(pod: WatchedPod, isFromWatch: boolean): void {
    const { uid, deletionTimestamp } = pod.metadata;
    this.#unlisted.delete(uid);
    if (this.#ended.has(uid) || !(deletionTimestamp ?? isFinalPhase(pod.status?.phase))) return;
    // The copy that `rehearse` stops may have another image or spec, and so says nothing of any workload.
    if (valueAt(pod, ['metadata', 'annotations', REHEARSAL_ANNOTATION]) !== undefined) return;
    const known = this.#followed.get(uid)?.stopping;
    known?.update(pod);
    const stopping = known ?? StoppingPod.from(pod, isFromWatch);
    if (!stopping) return;
    if (stopping.hasEnded) this.#ended.add(uid);
    // A pod that had ended before we started may have been recorded by the watcher before us.
    if (!known && (this.#hasListed || !stopping.hasEnded)) this.#follow(pod, stopping);
    if (stopping.hasEnded) this.#end(uid);
  }

  /** The owner is looked up as soon as a stop begins, because a ReplicaSet or Job may not outlast it. */
  #follow(pod: WatchedPod, stopping: StoppingPod): void {
    if (this.#followed.size >= MAX_WAITING_STOPS) {
      this.#ended.add(pod.metadata.uid);
      this.options.onError(new GracekeeperError('overloaded', 'a stop was dropped: too many are being followed'));
      return;
    }
    this.#followed.set(pod.metadata.uid, { object: readObject(PODS, pod), stopping });
    this.#queue.add(pod.metadata.uid);
  }

  #end(uid: string): void {
    const pod = this.#followed.get(uid);
    if (!pod || pod.dueAt !== undefined) return;
    pod.dueAt = performance.now() + (pod.stopping.hasPreStop ? EVENT_LAG_MS : 0);
    this.#queue.add(uid);
  }

  #forget(uid: string): void {
    this.#end(uid);
    this.#ended.delete(uid);
  }

  /** Finds the pod's owner if that is still to be done, and passes the stop on if it has ended. */
  async #advance(uid: string, signal: AbortSignal): Promise<void> {
    const pod = this.#followed.get(uid);
    if (!pod) return;
    const { object, stopping } = pod;
    const { top, chain, jobDeadline } = (pod.ancestry ??= await this.#ancestryOf(object, signal));
    if (pod.dueAt === undefined) return;
    const delayMs = pod.dueAt - performance.now();
    if (delayMs > 0 && !this.#isDraining) {
      this.#queue.add(uid, { delayMs });
      return;
    }
    const events = this.#failedPreStops
      .inNamespace(object.namespace)
      .flatMap(({ event }) => (event.podUid === uid ? event : []));
    if (stopping.mayBeEvicted) {
      const listing = podEvents((event) => events.push(event), `involvedObject.uid=${uid},source=kubelet,type=Warning`);
      await new Lister(this.client, { namespace: object.namespace, signal }).everywhere(listing);
    }
    const stop = stopping.toStop({ now: Date.now() / 1000, events, jobDeadlineAt: jobDeadline?.at });
    const waitedMs = performance.now() - pod.dueAt;
    if (!stop && stopping.needsEvent && waitedMs < LONGEST_EVENT_LAG_MS && !this.#isDraining) {
      this.#queue.add(uid, { delayMs: Math.max(waitedMs, EVENT_LAG_MS) });
      return;
    }
    this.#followed.delete(uid);
    // A pod whose controller has gone without a trace is still named by that controller.
    if (stop)
      this.options.onStop({ workload: referenceTo(chain.length === 0 ? (object.controller ?? top) : top), stop });
  }

  #ancestryOf(pod: ClusterObject, signal: AbortSignal): Promise<Ancestry> {
    const key = keyOf(pod.controller ?? pod);
    const shared = this.#searches.get(key);
    if (shared) return shared;
    const search = new Owners(this.client, { signal, onRefusal: retryBuiltIn }).ancestryOf(pod);
    const forget = (): boolean => this.#searches.delete(key);
    search.then(() => setTimeout(forget, SHARE_OWNER_MS).unref(), forget);
    this.#searches.set(key, search);
    return search;
  }
}

/** A custom kind may be forbidden, or broken, for good. A built-in one is refused by an API server that is starting. */
export const retryBuiltIn: OwnerSearch['onRefusal'] = (error, resource) => {
  if (workloadKindOf(resource)?.builtIn) throw error;
};
