// A failed hook leaves only an event, on a pod that has often gone. This folder guesses, mostly from the pod's name,
// which workload and which version of its template that pod was made from. The rest of the audit imports only this file.
import { groupBy } from '../../base/group-by.js';
import { digestOf, FAILURE_EVENTS, HOOK_NAMES, hookDigests, hookFailed } from '../../core/index.js';
import { NOT_IN_TEMPLATE, publishedFailure } from '../../core/index.js';
import type { HookDigests, HookFailure, HookName, PodEvent } from '../../core/index.js';
import { sha256 } from '../../report/sha256.js';
import { podEvents } from '../evidence.js';
import type { Gap, Lister } from '../lister.js';
import { keyOf, type ObjectReference } from '../objects.js';
import { isBuiltInController, type Ownership } from '../owners.js';
import type { PublishedReport } from '../published.js';
import type { ClusterState } from '../results.js';
import type { PassingObject } from '../workloads.js';
import { keysOfController, keysOfPod, keysOfSibling } from './pod-names.js';
import { withoutRepaired } from './revisions.js';

type FailureEvent = PodEvent & { readonly container: string; readonly hook: HookName };

/** An owner that a failed pod may have come from, and the hooks that the pod then had. */
interface Origin {
  readonly owner: ObjectReference;
  readonly digests: HookDigests | undefined;
  /** This is known only of a pod that is still there. */
  readonly podCreatedAt?: number;
}

function failuresIn({ results }: PublishedReport): HookFailure[] {
  return results.flatMap(({ policy, properties }) => (policy === hookFailed.id && publishedFailure(properties)) || []);
}

/** The search for failed hooks. Start it before the workloads are listed, show it each of them, and then finish it. */
export class HookFailureSearch {
  readonly #namespaces: ReadonlySet<string>;
  /** The failed pods that are still there, by their UID. */
  readonly #present: Map<string, Origin | undefined>;
  /** By namespace and a key of pod-names.ts. It has only the keys that some failed pod has. */
  readonly #byName: ReadonlyMap<string, Origin[]>;
  readonly #controllerDigests = new Map<string, HookDigests | undefined>();
  /** The owners of pods whose own annotation turns the rule off. */
  readonly #ignoring = new Map<string, ObjectReference>();

  private constructor(
    private readonly lister: Lister,
    private readonly events: readonly FailureEvent[],
    private readonly gaps: readonly Gap[],
  ) {
    this.#namespaces = new Set(events.map(({ namespace }) => namespace));
    this.#present = new Map(events.map(({ podUid }) => [podUid, undefined]));
    this.#byName = new Map(
      events.flatMap((one) => keysOfPod(one.podName).map((key) => [`${one.namespace}/${key}`, []])),
    );
  }

  static async start(lister: Lister): Promise<HookFailureSearch> {
    const events: FailureEvent[] = [];
    const gaps: Gap[] = [];
    for (const hook of HOOK_NAMES) {
      const visit = ({ container, ...event }: PodEvent): unknown =>
        container && events.push({ ...event, container, hook });
      gaps.push(...(await lister.everywhere(podEvents(visit, FAILURE_EVENTS[hook]))));
    }
    return new HookFailureSearch(lister, events, gaps);
  }

  readonly see = ({ object, owner, isCopy, analysis }: PassingObject): void => {
    const { kind, namespace, name, uidInEvents } = object;
    if (kind === 'Pod' && !isCopy && object.ignored.includes(hookFailed.id)) this.#ignoring.set(keyOf(owner), owner);
    if (!this.#namespaces.has(namespace)) return;
    const ownDigests = (): HookDigests | undefined => {
      const workload = analysis()?.workload;
      return workload && hookDigests(workload, sha256);
    };
    const register = (keys: readonly string[], digests: () => HookDigests | undefined): void => {
      for (const origins of keys.map((key) => this.#byName.get(`${namespace}/${key}`))) {
        if (origins?.every((origin) => origin.owner.uid !== owner.uid)) origins.push({ owner, digests: digests() });
      }
    };
    if (kind !== 'Pod') {
      const digests = ownDigests();
      this.#controllerDigests.set(keyOf(owner), digests);
      if (digests) register(keysOfController(object), () => digests);
      return;
    }
    if (this.#present.has(uidInEvents)) {
      const digests = isCopy ? this.#controllerDigests.get(keyOf(owner)) : ownDigests();
      this.#present.set(uidInEvents, { owner, digests, podCreatedAt: object.createdAt });
    }
    if (object.controller && !isBuiltInController(owner))
      register(keysOfSibling(name, object.generateName), ownDigests);
  };

  /** A failure that fits no workload, or several, is left out: a wrong guess would stay in a report for a month. */
  async finish(
    ownership: Ownership,
    reports: readonly PublishedReport[],
  ): Promise<Pick<ClusterState, 'failuresOf'> & { gaps: Gap[] }> {
    const placed = this.events.flatMap((event) => {
      const origin = this.#present.get(event.podUid) ?? this.#guess(event, ownership);
      return origin?.digests ? [{ ...event, ...origin, digest: digestOf(origin.digests, event) }] : [];
    });
    const current = await withoutRepaired(this.lister, placed);

    // Events last an hour. After that, only the published reports remember a failure.
    const remembered = groupBy(reports, ({ ownerKey }) => ownerKey);
    const recent = groupBy(current.failures, ({ owner }) => keyOf(ownership.topOf(owner)));
    const ignoring = new Set([...this.#ignoring.values()].map((owner) => keyOf(ownership.topOf(owner))));
    return {
      failuresOf: (top) => ({
        failures: [...(recent.get(keyOf(top)) ?? []), ...(remembered.get(keyOf(top)) ?? []).flatMap(failuresIn)],
        ignored: ignoring.has(keyOf(top)) ? [hookFailed.id] : [],
      }),
      gaps: [...this.gaps, ...current.gaps],
    };
  }

  #guess(event: FailureEvent, ownership: Ownership): Origin | undefined {
    const named = keysOfPod(event.podName).map((key) => this.#byName.get(`${event.namespace}/${key}`) ?? []);
    // An owner made since the failure only shares the name.
    const existed = ({ owner }: Origin): boolean =>
      (ownership.listed.get(keyOf(owner))?.createdAt ?? 0) <= event.lastAt;
    const origins = named.find((some) => some.length > 0)?.filter(existed) ?? [];
    const digests = new Set(origins.map((origin) => origin.digests && digestOf(origin.digests, event)));
    const tops = new Set(origins.map(({ owner }) => ownership.topOf(owner).uid));
    const hookWasRemoved =
      digests.has(NOT_IN_TEMPLATE) && origins[0]?.digests?.some(({ name }) => name === event.container);
    return digests.size > 1 || tops.size > 1 || hookWasRemoved ? undefined : origins[0];
  }
}
