// The rollout that brings a repaired preStop runs the broken one a last time, in every old pod. A Deployment's old
// pods name their ReplicaSet; those of a StatefulSet or DaemonSet can be told from new ones only by their age.
import * as z from 'zod';
import { valueAt } from '../../base/path.js';
import { digestOf, hookDigests, readWorkload, timeSchema, workloadKindOf } from '../../core/index.js';
import type { HookDigests, HookFailure } from '../../core/index.js';
import { sha256 } from '../../report/sha256.js';
import { podEvents } from '../evidence.js';
import type { Gap, Lister } from '../lister.js';
import { controllerOf, objectMetadataSchema, type ObjectReference } from '../objects.js';

const CONTROLLER_REVISIONS = { apiVersion: 'apps/v1', kind: 'ControllerRevision', plural: 'controllerrevisions' };

/** A pod of unknown age that stops this soon after a change is taken for one that the rollout replaced. */
const ROLLOUT_SECONDS = 24 * 3600;

const revisionSchema = z.object({
  metadata: objectMetadataSchema.extend({
    managedFields: z.array(z.object({ time: timeSchema.optional() })).default([]),
  }),
  revision: z.number(),
  data: z.unknown().optional(),
});

interface Revision {
  number: number;
  since: number;
  digests: HookDigests;
}

/** A failure whose pod has been traced to its owner. */
export interface TracedFailure extends HookFailure {
  readonly owner: ObjectReference;
  readonly podUid: string;
  readonly podCreatedAt?: number;
}

/** Leaves out the failures of a hook that its StatefulSet or DaemonSet has changed since the pod was made. */
export async function withoutRepaired(
  lister: Lister,
  failures: readonly TracedFailure[],
): Promise<{ failures: TracedFailure[]; gaps: Gap[] }> {
  const namespaceOf = ({ owner }: TracedFailure): string => owner.namespace;
  const revised = failures.filter(({ owner }) => /^(Stateful|Daemon)Set$/.test(workloadKindOf(owner)?.kind ?? ''));
  const histories = new Map(revised.map(({ owner }): [string, Revision[]] => [owner.uid, []]));
  const gaps = await lister.eachOf(revised.map(namespaceOf), {
    resource: CONTROLLER_REVISIONS,
    schema: revisionSchema,
    visit({ metadata, revision, data }) {
      const history = histories.get(controllerOf(metadata)?.uid ?? '');
      const read = history && readWorkload({ apiVersion: 'apps/v1', kind: 'DaemonSet', spec: valueAt(data, ['spec']) });
      if (read?.type !== 'workload') return;
      // A rollback renumbers an old revision, and only its managedFields say when.
      const since = Math.max(metadata.creationTimestamp, ...metadata.managedFields.map((entry) => entry.time ?? 0));
      history?.push({ number: revision, since, digests: hookDigests(read.workload, sha256) });
    },
  });

  const changedAt = (failure: TracedFailure): number => lastChange(histories.get(failure.owner.uid), failure);
  const unsure = revised.filter((failure) => failure.podCreatedAt === undefined && changedAt(failure) > 0);
  const scheduledAt = new Map(unsure.map(({ podUid }): [string, number | undefined] => [podUid, undefined]));
  const scheduling = podEvents(
    ({ podUid: uid, lastAt }) => scheduledAt.has(uid) && scheduledAt.set(uid, lastAt),
    'Scheduled',
  );
  gaps.push(...(await lister.eachOf(unsure.map(namespaceOf), scheduling)));

  const createdAt = ({ podCreatedAt, podUid, lastAt }: TracedFailure): number =>
    podCreatedAt ?? scheduledAt.get(podUid) ?? lastAt - ROLLOUT_SECONDS;
  return { failures: failures.filter((failure) => createdAt(failure) >= changedAt(failure)), gaps };
}

/** When the hook became what it is now; 0 if it never was anything else. */
function lastChange(history: readonly Revision[] = [], failure: TracedFailure): number {
  const ordered = history.toSorted((a, b) => a.number - b.number);
  const lastOther = ordered.findLastIndex(({ digests }) => digestOf(digests, failure) !== failure.digest);
  return lastOther < 0 ? 0 : (ordered[lastOther + 1]?.since ?? Infinity);
}
