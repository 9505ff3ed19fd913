// The cluster's owners, and what was learned from the objects below each. No object is kept whole.
import {
  IGNORE_ANNOTATION,
  splitList,
  type Finding,
  type HookFailure,
  type LivePod,
  type Outline,
  type Timeline,
} from '../core/index.js';
import { controllerOf, type ObjectMetadata, type Reference } from './objects.js';

/** What the engine made of one pod template that is in use. */
export interface Verdict {
  /** The object that holds it, in words that outlast a rollout: `StatefulSet db`, `pods`. */
  readonly holder: string;
  /** False for a pod that its owner made from another template, as a Spark driver makes executors. */
  readonly isOwn: boolean;
  readonly outline: Outline;
  readonly findings: readonly Finding[];
  readonly timeline: Timeline | undefined;
  readonly refused: boolean;
}

export interface Suspect extends LivePod {
  readonly uid: string;
  readonly uidInEvents: string;
  readonly ignored: readonly string[];
  node?: LivePod['node'];
  events?: LivePod['events'];
}

export interface Owner {
  reference: Reference;
  readonly namespace: string;
  /** `named` while all that is known of it is an ownerReference. */
  presence: 'named' | 'listed' | 'gone';
  createdAt?: number;
  controller?: Owner | undefined;
  /** Of its own template, in use or not. Of an owner that has none, that of a finished pod with hooks. */
  outline?: Outline;
  /** Of a Job that has started. */
  deadline?: LivePod['deadline'];
  /** Why its template, or a pod of it, could not be judged. */
  unreadable?: string;
  readonly ignored: Set<string>;
  readonly verdicts: Map<string, Verdict>;
  readonly suspects: Suspect[];
  readonly failures: HookFailure[];
}

export function blankOwner(namespace: string, reference: Reference): Owner {
  return {
    reference,
    namespace,
    presence: 'named',
    ignored: new Set(),
    verdicts: new Map(),
    suspects: [],
    failures: [],
  };
}

export class Inventory {
  /** By namespace too, since a cluster-scoped owner may have pods in several. */
  readonly #owners = new Map<string, Owner>();

  get owners(): Owner[] {
    return [...this.#owners.values()];
  }

  ownerOf(metadata: ObjectMetadata): Owner | undefined {
    const reference = controllerOf(metadata);
    return reference && this.#named(metadata.namespace, reference);
  }

  /** Records an object that was seen to exist. */
  add({ apiVersion, kind }: Pick<Reference, 'apiVersion' | 'kind'>, metadata: ObjectMetadata): Owner {
    const reference = { apiVersion, kind, name: metadata.name, uid: metadata.uid };
    const owner = this.#named(metadata.namespace, reference);
    // An ownerReference may have the right UID and any name.
    owner.reference = reference;
    owner.presence = 'listed';
    owner.createdAt = metadata.creationTimestamp;
    owner.controller = this.ownerOf(metadata);
    for (const rule of splitList(metadata.annotations?.[IGNORE_ANNOTATION])) owner.ignored.add(rule);
    return owner;
  }

  #named(namespace: string, reference: Reference): Owner {
    const key = `${namespace}/${reference.uid}`;
    const owner = this.#owners.get(key) ?? blankOwner(namespace, reference);
    this.#owners.set(key, owner);
    return owner;
  }
}

/** The highest owner that still exists. ownerReferences can form a ring. */
export function topOf(owner: Owner): Owner {
  const below = new Set<Owner>();
  let top = owner;
  while (top.controller && top.controller.presence !== 'gone' && !below.has(top)) {
    below.add(top);
    top = top.controller;
  }
  return top;
}
