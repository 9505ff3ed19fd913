// A hook that the sidecar did not record leaves only an event, often on a pod that has gone. This finds the pod's
// workload: by the pod if it is still there, and otherwise by its name. history.ts adds what the recorded stops say.
import * as z from 'zod';
import { groupBy } from '../../base/group-by.js';
import { valueAt } from '../../base/path.js';
import { digestOf, FAILURE_REASONS, hookDigests, NOT_IN_TEMPLATE, readWorkload, timeSchema } from '../../core/index.js';
import type { HookDigests, HookFailure, PodEvent } from '../../core/index.js';
import { controllerOf, type ObjectReference } from '../../kube/owner-references.js';
import { sha256 } from '../../base/sha256.js';
import { podEvents } from '../../sources/cluster/evidence.js';
import type { Gap, Lister } from '../../sources/cluster/lister.js';
import { keyOf, objectMetadataSchema, type ListedObject } from '../../sources/cluster/objects.js';
import type { PassingObject } from './workloads.js';

const CONTROLLER_REVISIONS = { apiVersion: 'apps/v1', kind: 'ControllerRevision', plural: 'controllerrevisions' };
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

/** An event that tells of a failed hook. */
export type FailureEvent = PodEvent & Omit<HookFailure, 'digest'>;

/** A failure, and the owner of the pod that had it. */
export type TracedFailure = FailureEvent & HookFailure & Origin;

/** The owner that a pod came from, and the hooks that it gave the pod. `pod` is absent once the pod has gone. */
interface Origin {
  readonly owner: ObjectReference;
  readonly digests: HookDigests;
  readonly pod?: ListedObject;
}

/** The search for failed hooks. Start it before the workloads are listed, show it each of them, and then finish it. */
export class HookFailureSearch {
  readonly #namespaces: ReadonlySet<string>;
  readonly #failedPods: ReadonlySet<string>;
  readonly #controllers = new Map<string, Origin & { readonly owner: ListedObject }>();
  readonly #present = new Map<string, Origin>();

  private constructor(
    private readonly lister: Lister,
    private readonly events: readonly FailureEvent[],
    private readonly gaps: readonly Gap[],
  ) {
    this.#namespaces = new Set(events.map(({ namespace }) => namespace));
    this.#failedPods = new Set(events.map(({ podUid }) => podUid));
  }

  static async start(lister: Lister): Promise<HookFailureSearch> {
    const events: FailureEvent[] = [];
    const gaps: Gap[] = [];
    const visit = ({ container, failedHook: hook, ...event }: PodEvent): unknown =>
      container && hook && events.push({ ...event, container, hook, failedHook: hook });
    for (const reason of FAILURE_REASONS) gaps.push(...(await lister.everywhere(podEvents(visit, reason))));
    return new HookFailureSearch(lister, events, gaps);
  }

  readonly see = ({ object, owner, isCopy, analysis }: PassingObject): void => {
    const isPod = object.kind === 'Pod';
    if (!(isPod ? this.#failedPods.has(object.uidInEvents) : this.#namespaces.has(object.namespace))) return;
    // Another webhook may have changed a pod's hooks, so those of its controller are preferred.
    const workload = isPod && isCopy ? undefined : analysis()?.workload;
    const digests = workload ? hookDigests(workload, sha256) : this.#controllers.get(keyOf(owner))?.digests;
    if (digests && isPod) this.#present.set(object.uidInEvents, { owner, digests, pod: object });
    else if (digests) this.#controllers.set(keyOf(object), { owner: object, digests });
  };

  /** Resolves with the failures whose owner was found, and with all those that the record of a stop may yet place. */
  async finish(): Promise<{ traced: TracedFailure[]; events: FailureEvent[]; gaps: Gap[] }> {
    const makers = groupBy([...this.#controllers.values()], ({ owner }) => stemOfPods(owner));
    const guess = (event: FailureEvent): Origin | undefined => {
      // An owner made since the failure only shares the name. A wrong guess would stay in a report for a month.
      const [only, another] = stemsOfPod(event)
        .flatMap((stem) => makers.get(stem) ?? [])
        .filter(({ owner }) => owner.createdAt <= event.lastAt);
      const lacksHook = only?.digests.some(
        (one) => one.name === event.container && digestOf([one], event) === NOT_IN_TEMPLATE,
      );
      return another || lacksHook ? undefined : only;
    };
    // A delete can make a handed-over hook fail, so its probe is believed only of a pod that nobody has deleted.
    const events = this.events.filter(
      ({ reason, podUid }) => reason !== 'Unhealthy' || this.#present.get(podUid)?.pod?.deleted === false,
    );
    const traced = events.flatMap((event) => {
      const origin = this.#present.get(event.podUid) ?? guess(event);
      return origin ? { ...event, ...origin, digest: digestOf(origin.digests, event) } : [];
    });
    const { repaired, gaps } = await findRepaired(this.lister, traced);
    return { traced: traced.filter((failure) => !repaired.has(failure)), events, gaps: [...this.gaps, ...gaps] };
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
        if (read?.type === 'workload')
          history?.push({ number: revision, since, digests: hookDigests(read.workload, sha256) });
      },
    },
  );
  const repaired = revised.filter((failure) => {
    const history = histories.get(failure.owner.uid)?.toSorted((a, b) => a.number - b.number) ?? [];
    const lastOther = history.findLastIndex(({ digests }) => digestOf(digests, failure) !== failure.digest);
    const madeAt = failure.pod?.createdAt ?? failure.lastAt - ROLLOUT_SECONDS;
    return lastOther >= 0 && madeAt < (history[lastOther + 1]?.since ?? Infinity);
  });
  return { repaired: new Set(repaired), gaps };
}
