// Lays each failed hook to the template that its pod was made from, whether or not the pod is still there.
import { digestOf, FAILURE_EVENTS, HOOK_NAMES, NOT_IN_TEMPLATE, type HookName, type Outline } from '../core/index.js';
import { podEvents, type EventOnPod } from './events.js';
import { topOf, type Owner } from './inventory.js';
import { builtIn } from './kinds.js';
import type { Gap, Lister } from './lister.js';
import { uidInEvents, type ObjectMetadata } from './objects.js';
import { keysOfController, keysOfPod, keysOfSibling } from './pod-names.js';

interface FailureEvent extends EventOnPod {
  readonly container: string;
  readonly hook: HookName;
}

interface Maker {
  readonly owner: Owner;
  readonly outline: Outline | undefined;
  /** Known only of a pod that is still there. */
  readonly podCreatedAt?: number;
}

export interface PlacedFailure extends FailureEvent, Maker {
  readonly digest: string;
}

export class FailedPods {
  readonly namespaces = new Set<string>();
  readonly #events: FailureEvent[] = [];
  /** By the pod's UID. */
  readonly #present = new Map<string, Maker | undefined>();
  /** By namespace and a key of pod-names.ts. Only keys that some failed pod has are there. */
  readonly #makers = new Map<string, Maker[]>();

  async read(lister: Lister): Promise<Gap[]> {
    const gaps: Gap[] = [];
    for (const hook of HOOK_NAMES) {
      const listing = podEvents(({ container, ...event }) => {
        if (container === undefined) return;
        this.#events.push({ ...event, container, hook });
        this.namespaces.add(event.namespace);
        this.#present.set(event.uid, undefined);
        for (const key of keysOfPod(event.pod)) this.#makers.set(`${event.namespace}/${key}`, []);
      }, FAILURE_EVENTS[hook]);
      gaps.push(...(await lister.everywhere(listing)));
    }
    return gaps;
  }

  /** Called for every pod. `ownOutline` gives nothing for a copy of its owner's template. */
  meet(metadata: ObjectMetadata, owner: Owner, ownOutline: () => Outline | undefined): void {
    const { namespace, name, generateName, creationTimestamp: podCreatedAt } = metadata;
    if (!this.namespaces.has(namespace)) return;
    const uid = uidInEvents(metadata);
    if (this.#present.has(uid)) this.#present.set(uid, { owner, outline: ownOutline() ?? owner.outline, podCreatedAt });
    if (builtIn(owner.reference) || owner.reference.uid === metadata.uid) return;
    for (const key of keysOfSibling(name, generateName)) {
      const makers = this.#makers.get(`${namespace}/${key}`);
      if (makers && !makers.some((maker) => maker.owner === owner)) makers.push({ owner, outline: ownOutline() });
    }
  }

  /** A failure that fits no workload, or several, is left out: a wrong guess would stay for a month. */
  place(owners: readonly Owner[]): PlacedFailure[] {
    for (const owner of owners) {
      if (!owner.outline || !builtIn(owner.reference)) continue;
      for (const key of keysOfController(owner.reference.kind, owner.reference.name)) {
        this.#makers.get(`${owner.namespace}/${key}`)?.push({ owner, outline: owner.outline });
      }
    }
    return this.#events.flatMap((event) => {
      const maker = this.#present.get(event.uid) ?? this.#byName(event);
      return maker?.outline
        ? [{ ...event, ...maker, digest: digestOf(maker.outline, event.container, event.hook) }]
        : [];
    });
  }

  #byName({ namespace, pod, container, hook, lastAt }: FailureEvent): Maker | undefined {
    const named = keysOfPod(pod).map((key) => this.#makers.get(`${namespace}/${key}`) ?? []);
    // An owner made since the failure only shares the name.
    const makers = named.find((some) => some.length > 0)?.filter(({ owner }) => (owner.createdAt ?? 0) <= lastAt) ?? [];
    const digests = new Set(makers.map(({ outline }) => outline && digestOf(outline, container, hook)));
    const [maker] = makers;
    if (!maker || digests.size > 1 || new Set(makers.map(({ owner }) => topOf(owner))).size > 1) return undefined;
    const hookRemoved =
      digests.has(NOT_IN_TEMPLATE) && maker.outline?.containers.some(({ name }) => name === container);
    return hookRemoved ? undefined : maker;
  }
}
