// The rollout that brings a repaired preStop runs the broken one a last time, in every old pod. A Deployment's old
// pods name their ReplicaSet; those of a StatefulSet or DaemonSet can be told from new ones only by their age.
import * as z from 'zod';
import { valueAt } from '../base/path.js';
import { digestOf, readWorkload, type Outline } from '../core/index.js';
import { podEvents } from './events.js';
import type { PlacedFailure } from './failed-pods.js';
import { builtIn, CONTROLLER_REVISIONS } from './kinds.js';
import type { Gap, Lister } from './lister.js';
import { controllerOf, metadataSchema, time } from './objects.js';
import { outlineOf } from './outline.js';

/** A pod of unknown age that stops this soon after a change is taken for one that the rollout replaced. */
const ROLLOUT_SECONDS = 24 * 3600;

const revisionSchema = z.object({
  metadata: metadataSchema.extend({ managedFields: z.array(z.object({ time: time.optional() })).default([]) }),
  revision: z.number(),
  data: z.unknown().optional(),
});

interface Revision {
  number: number;
  since: number;
  outline: Outline;
}

/** Gives each owner the failures that are not of a hook which it has since changed. */
export async function recordFailures(lister: Lister, failures: readonly PlacedFailure[]): Promise<Gap[]> {
  const revised = failures.filter(({ owner }) => /^(Stateful|Daemon)Set$/.test(builtIn(owner.reference)?.kind ?? ''));
  const histories = new Map(revised.map(({ owner }): [string, Revision[]] => [owner.reference.uid, []]));
  const gaps = await lister.eachOf(new Set(revised.map(({ namespace }) => namespace)), {
    resource: CONTROLLER_REVISIONS,
    schema: revisionSchema,
    visit({ metadata, revision, data }) {
      const history = histories.get(controllerOf(metadata)?.uid ?? '');
      const read = history && readWorkload({ apiVersion: 'apps/v1', kind: 'DaemonSet', spec: valueAt(data, ['spec']) });
      if (read?.type !== 'workload') return;
      // A rollback renumbers an old revision, and only its managedFields say when.
      const since = Math.max(metadata.creationTimestamp, ...metadata.managedFields.map((entry) => entry.time ?? 0));
      history?.push({ number: revision, since, outline: outlineOf(read.workload) });
    },
  });

  const changedAt = (failure: PlacedFailure): number => lastChange(histories.get(failure.owner.reference.uid), failure);
  const unsure = revised.filter((failure) => failure.podCreatedAt === undefined && changedAt(failure) > 0);
  const scheduledAt = new Map(unsure.map(({ uid }): [string, number | undefined] => [uid, undefined]));
  const scheduling = podEvents(({ uid, lastAt }) => scheduledAt.has(uid) && scheduledAt.set(uid, lastAt), 'Scheduled');
  gaps.push(...(await lister.eachOf(new Set(unsure.map(({ namespace }) => namespace)), scheduling)));

  for (const failure of failures) {
    const { owner, uid, container, hook, digest, lastAt } = failure;
    const bornAt = failure.podCreatedAt ?? scheduledAt.get(uid) ?? lastAt - ROLLOUT_SECONDS;
    if (bornAt >= changedAt(failure)) owner.failures.push({ container, hook, digest, lastAt });
  }
  return gaps;
}

/** When the hook became what it is now; 0 if it never was anything else. */
function lastChange(history: readonly Revision[] = [], { container, hook, digest }: PlacedFailure): number {
  const ordered = history.toSorted((a, b) => a.number - b.number);
  const lastOther = ordered.findLastIndex(({ outline }) => digestOf(outline, container, hook) !== digest);
  return lastOther < 0 ? 0 : (ordered[lastOther + 1]?.since ?? Infinity);
}
