// A hook that the sidecar did not record leaves only an event, often on a pod that has gone. This finds the pod's
// workload: by the pod if it is still there, by the record of its stop, or else by its name.
import * as z from 'zod';
import { groupBy } from '../../base/group-by.js';
import { valueAt } from '../../base/path.js';
import {
  countingStops,
  digestOf,
  FAILURE_REASONS,
  hookDigests,
  failureIn,
  NOT_IN_TEMPLATE,
  readWorkload,
  timeSchema,
} from '../../core/index.js';
import type {
  FailedHook,
  HookDigests,
  HookFailure,
  Observed,
  OwnerTemplates,
  PodEvent,
  PodState,
  RecordedStop,
} from '../../core/index.js';
import { controllerOf, type ObjectReference } from '../../kube/owner-references.js';
import { CONTROLLER_REVISIONS } from '../../kube/resources.js';
import { podEvents } from '../../sources/cluster/evidence.js';
import type { Gap, Lister } from '../../sources/cluster/lister.js';
import { keyOf, objectMetadataSchema } from '../../sources/cluster/objects.js';
import type { Owners } from '../../sources/cluster/owners.js';
import { failuresIn, type PublishedReport } from './published.js';
import type { PassingObject } from './workloads.js';

/** A pod of unknown age that stops this soon after a change is taken for one that the rollout replaced. */
const ROLLOUT_SECONDS = 24 * 3600;
/** The API server ends a generated name in five of these characters, after at most 58 of the controller's own. */
const GENERATED_NAME = /^(.{1,58})[bcdfghjklmnpqrstvwxz2456789]{5}$/;

const revisionSchema = z.object({
  metadata: objectMetadataSchema.extend({
    managedFields: z.array(z.object({ time: timeSchema.optional() })).default([]),
  }),
  revision: z.number(),
  data: z.unknown().optional(),
});

type FailureEvent = PodEvent & FailedHook;
type TracedFailure = FailureEvent & HookFailure & Origin;

/** The pod of an event or, once that has gone, its controller, and the hooks that it had. */
interface Origin extends Pick<PassingObject, 'object' | 'owner'> {
  readonly digests: HookDigests;
  readonly state?: PodState | undefined;
}

/** The outcome of the search. */
export interface HookFailures {
  /** Gives those of a top owner's recorded stops that count, and the failures that events have told of. */
  readonly historyOf: (
    top: ObjectReference,
    templates: OwnerTemplates,
    stops: readonly RecordedStop[],
  ) => Pick<Observed, 'stops' | 'hookFailures'>;
  readonly gaps: readonly Gap[];
}

/** The search for failed hooks. Start it before the workloads are listed, show it each of them, and then finish it. */
export class HookFailureSearch {
  readonly #namespaces: ReadonlySet<string>;
  readonly #failedPods: ReadonlySet<string>;
  readonly #controllers = new Map<string, Origin>();
  readonly #present = new Map<string, Origin>();

  private constructor(
    private readonly lister: Lister,
    private readonly events: readonly PodEvent[],
    private readonly gaps: readonly Gap[],
  ) {
    this.#namespaces = new Set(events.map(({ namespace }) => namespace));
    this.#failedPods = new Set(events.map(({ podUid }) => podUid));
  }

  static async start(lister: Lister): Promise<HookFailureSearch> {
    const events: PodEvent[] = [];
    const gaps: Gap[] = [];
    const visit = (event: PodEvent): unknown => event.failedHook && events.push(event);
    for (const reason of FAILURE_REASONS) gaps.push(...(await lister.everywhere(podEvents(visit, `reason=${reason}`))));
    return new HookFailureSearch(lister, events, gaps);
  }

  readonly see = ({ object, state, owner, isCopy, analysis }: PassingObject): void => {
    if (!(state ? this.#failedPods.has(state.uidInEvents) : this.#namespaces.has(object.namespace))) return;
    // Another webhook may have changed a pod's hooks, so those of its controller are preferred.
    const workload = state && isCopy ? undefined : analysis()?.workload;
    const digests = workload ? hookDigests(workload) : this.#controllers.get(keyOf(owner))?.digests;
    if (digests && state) this.#present.set(state.uidInEvents, { object, owner, digests, state });
    else if (digests) this.#controllers.set(keyOf(object), { object, owner, digests });
  };

  async finish(owners: Owners, reports: readonly PublishedReport[]): Promise<HookFailures> {
    const events = this.events.flatMap((event) => {
      const failure = failureIn(event, this.#present.get(event.podUid)?.state);
      return failure ? { ...event, ...failure } : [];
    });
    const traced = this.#trace(events);
    const { repaired, gaps } = await findRepaired(this.lister, traced);
    const owned = [];
    for (const failure of traced.filter((one) => !repaired.has(one)))
      owned.push({ ...failure, ...(await owners.ancestryOf(failure.object)) });
    const byOwner = groupBy(owned, ({ top }) => keyOf(top));
    const byPod = groupBy(events, ({ podUid }) => podUid);
    const published = groupBy(reports, ({ ownerKey }) => ownerKey);

    const historyOf: HookFailures['historyOf'] = (top, templates, recorded) => {
      const counting = countingStops(templates, recorded);
      // A failure in a stop that does not count, as one under a shortened grace period, says nothing of the hook.
      const untold = byOwner
        .get(keyOf(top))
        ?.filter(({ podUid }) => !recorded.some((stop) => stop.uid === podUid && !counting.has(stop)));
      const inStops = [...counting].flatMap(([stop, { digests }]) =>
        (byPod.get(stop.uid) ?? []).map((event) => ({ ...event, digest: digestOf(digests, event) })),
      );
      const hookFailures = [
        ...(published.get(keyOf(top)) ?? []).flatMap(failuresIn),
        ...(untold ?? []),
        // A stop still counts when one of its containers has been removed, perhaps for this very failure.
        ...inStops.filter(({ digest }) => digest !== NOT_IN_TEMPLATE),
      ];
      return { stops: [...counting.keys()], hookFailures };
    };
    return { historyOf, gaps: [...this.gaps, ...gaps] };
  }

  #trace(events: readonly FailureEvent[]): TracedFailure[] {
    const makers = groupBy([...this.#controllers.values()], ({ owner }) => stemOfPods(owner));
    const guess = (event: FailureEvent): Origin | undefined => {
      // An owner made since the failure only shares the name. A wrong guess would stay in a report for a month.
      const [only, another] = stemsOfPod(event)
        .flatMap((stem) => makers.get(stem) ?? [])
        .filter(({ object }) => object.createdAt <= event.lastAt);
      const lacksHook = only?.digests.some(
        (one) => one.name === event.container && digestOf([one], event) === NOT_IN_TEMPLATE,
      );
      return another || lacksHook ? undefined : only;
    };
    return events.flatMap((event) => {
      const origin = this.#present.get(event.podUid) ?? guess(event);
      return origin ? { ...event, ...origin, digest: digestOf(origin.digests, event) } : [];
    });
  }
}

/** What the names of a controller's pods have in common. A StatefulSet numbers them, and the others generate them. */
function stemOfPods({ kind, namespace, name }: ObjectReference): string {
  if (kind === 'Deployment' || kind === 'CronJob') return '';
  return kind === 'StatefulSet' ? `${namespace}/${name}-#` : `${namespace}/${`${name}-`.slice(0, 58)}*`;
}

function stemsOfPod({ namespace, podName }: PodEvent): string[] {
  const stems = [podName.replace(/-\d+$/, '-#'), podName.replace(GENERATED_NAME, '$1*')];
  return stems.map((stem) => `${namespace}/${stem}`);
}

/**
 * The rollout that repairs a preStop runs the broken one a last time. A Deployment's old pods are named for their
 * ReplicaSet, but those of a StatefulSet or DaemonSet can be told from new ones only by when the hook was changed.
 */
async function findRepaired(
  lister: Lister,
  failures: readonly TracedFailure[],
): Promise<{ repaired: Set<TracedFailure>; gaps: Gap[] }> {
  const revised = failures.filter(({ owner }) => owner.kind === 'StatefulSet' || owner.kind === 'DaemonSet');
  const histories = new Map(
    revised.map(({ owner }): [string, { number: number; since: number; digests: HookDigests }[]] => [owner.uid, []]),
  );
  const gaps = await lister.eachOf(
    revised.map(({ namespace }) => namespace),
    {
      resource: CONTROLLER_REVISIONS,
      schema: revisionSchema,
      visit({ metadata, revision, data }) {
        const history = histories.get(controllerOf(metadata)?.uid ?? '');
        const read =
          history && readWorkload({ apiVersion: 'apps/v1', kind: 'DaemonSet', spec: valueAt(data, ['spec']) });
        // A rollback renumbers an old revision, and only its managedFields say when.
        const since = Math.max(metadata.creationTimestamp, ...metadata.managedFields.map(({ time }) => time ?? 0));
        if (read?.type === 'workload') history?.push({ number: revision, since, digests: hookDigests(read.workload) });
      },
    },
  );
  const repaired = revised.filter((failure) => {
    const history = histories.get(failure.owner.uid)?.toSorted((a, b) => a.number - b.number) ?? [];
    const lastOther = history.findLastIndex(({ digests }) => digestOf(digests, failure) !== failure.digest);
    const madeAt = failure.state ? failure.object.createdAt : failure.lastAt - ROLLOUT_SECONDS;
    return lastOther >= 0 && madeAt < (history[lastOther + 1]?.since ?? Infinity);
  });
  return { repaired: new Set(repaired), gaps };
}
