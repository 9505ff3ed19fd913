// Picks the stops out of the events of an informer on pods. Of a pod that is not stopping, nothing is kept.
import * as z from 'zod';
import { isFinalPhase, StoppingPod, timeSchema } from '../../core/index.js';
import { identitySchema, type InformerEvent } from '../../kube/informer.js';
import { controllerOf, type ObjectReference, ownerReferencesSchema } from '../../kube/owner-references.js';
import type { Lineage } from './top-owners.js';

/** Every pod of the cluster passes through this schema, so it reads little, and leaves the rest for those that stop. */
export const watchedPodSchema = z.looseObject({
  metadata: identitySchema.loose().extend({
    namespace: z.string(),
    uid: z.string(),
    deletionTimestamp: z.string().optional(),
  }),
  status: z.looseObject({ phase: z.string().optional() }).optional(),
});

const lineageSchema = z.object({
  creationTimestamp: timeSchema,
  labels: z.object({ 'pod-template-hash': z.string(), 'rollouts-pod-template-hash': z.string() }).partial().default({}),
  ownerReferences: ownerReferencesSchema,
});

/** A pod as the watch brings it, whole. */
export type WatchedPod = z.infer<typeof watchedPodSchema>;

/** A pod whose stop has begun. A pod that nothing controls has no lineage. */
export interface FollowedPod {
  readonly reference: ObjectReference;
  readonly lineage: Lineage | undefined;
  readonly stopping: StoppingPod;
  /** When the kubelet began to evict it, once that has been looked up. */
  evictedAt?: number | undefined;
}

/** Who is told when a pod's stop begins and when it ends. Each is told once for a pod. */
export interface StopListener {
  onBegin: (pod: FollowedPod) => void;
  onEnd: (pod: FollowedPod) => void;
}

export class StoppingPods {
  readonly #stopping = new Map<string, FollowedPod>();
  /** The UIDs of pods that have stopped and are still there, whose later events must not count again. */
  readonly #ended = new Set<string>();
  /** During a list, the UIDs of the known pods that it has not shown yet. */
  #unlisted = new Set<string>();
  #hasListed = false;

  constructor(private readonly listener: StopListener) {}

  apply(event: InformerEvent<WatchedPod>): void {
    if (event.type === 'list-started') this.#unlisted = new Set([...this.#stopping.keys(), ...this.#ended]);
    else if (event.type === 'list-ended') {
      for (const uid of this.#unlisted) this.#forget(uid);
      this.#unlisted.clear();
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
    const known = this.#stopping.get(uid);
    known?.stopping.update(pod);
    const followed = known ?? follow(pod, isFromWatch);
    if (!followed) return;
    // A pod that had ended before we started may have been recorded by the watcher before us.
    if (!known && !this.#hasListed && followed.stopping.hasEnded) this.#ended.add(uid);
    else if (followed.stopping.hasEnded) this.#end(followed);
    else if (!known) {
      this.#stopping.set(uid, followed);
      this.listener.onBegin(followed);
    }
  }

  #end(pod: FollowedPod): void {
    this.#stopping.delete(pod.reference.uid);
    this.#ended.add(pod.reference.uid);
    this.listener.onEnd(pod);
  }

  #forget(uid: string): void {
    const unfinished = this.#stopping.get(uid);
    if (unfinished) this.#end(unfinished);
    this.#ended.delete(uid);
  }
}

function follow(pod: WatchedPod, sawBeginning: boolean): FollowedPod | undefined {
  const stopping = StoppingPod.from(pod, sawBeginning);
  if (!stopping) return undefined;
  const { namespace, name, uid } = pod.metadata;
  const { creationTimestamp: podCreatedAt, labels, ownerReferences } = lineageSchema.parse(pod.metadata);
  const controller = controllerOf({ namespace, ownerReferences });
  const reference = { apiVersion: 'v1', kind: 'Pod', namespace, name, uid };
  return { reference, lineage: controller && { controller, podCreatedAt, labels }, stopping };
}
