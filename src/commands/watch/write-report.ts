import * as z from 'zod';
import { mergeStops, readableStops, stopReportName, stopReportOf } from '../../core/index.js';
import type { Client } from '../../kube/client.js';
import { hasStatus } from '../../kube/errors.js';
import { ownerReferencesSchema } from '../../kube/owner-references.js';
import { resourcePath, STOP_REPORTS } from '../../kube/resources.js';
import type { Batch } from './stop-batches.js';
import { Owners } from '../../sources/cluster/owners.js';
import { retryBuiltIn } from '../../sources/cluster/stop-follower.js';

/** The stops are not parsed, so that they are written back whole, with whatever a later version has put in them. */
const storedStopReportSchema = z.object({
  metadata: z.object({ resourceVersion: z.string(), ownerReferences: ownerReferencesSchema }),
  summary: z.looseObject({}).optional(),
  stops: z.array(z.unknown()).default([]),
});

/**
 * Adds stops to their workload's StopReport. The cluster holds the only copy of a report, and a stop that it has is not
 * added again, so this can be repeated after any failure.
 */
export async function writeReport(client: Client, { workload, stops }: Batch, signal: AbortSignal): Promise<void> {
  const { namespace, ...owner } = workload;
  const name = stopReportName(workload);
  const path = resourcePath(STOP_REPORTS, namespace, name);
  const stored = await client.get(path, storedStopReportSchema, { signal }).catch((error: unknown) => {
    if (hasStatus(error, 404)) return undefined;
    throw error;
  });
  const [storedOwner] = stored?.metadata.ownerReferences ?? [];
  const resourceVersion = stored?.metadata.resourceVersion;

  if (stored && storedOwner?.uid === owner.uid) {
    const merged = mergeStops(stored.stops, stops);
    // The other replica has as a rule written the same stops.
    if (merged.every((stop) => stored.stops.includes(stop))) return;
    // A merge patch would drop each null in a stop. The version makes the patch fail if the report has changed since.
    const summary = { ...stored.summary, ...stopReportOf(workload, readableStops(merged)).summary };
    const body = [
      { op: 'replace', path: '/metadata/resourceVersion', value: resourceVersion },
      { op: 'add', path: '/stops', value: merged },
      { op: 'add', path: '/summary', value: summary },
    ];
    await client.request('PATCH', path, z.unknown(), { body, contentType: 'application/json-patch+json', signal });
    return;
  }
  // A report of another owner is replaced only by a workload that is seen to exist, since either could be the older.
  const found = await new Owners(client, { signal, onRefusal: retryBuiltIn }).find(workload);
  if (found === 'unreadable' ? storedOwner : found === 'absent' || found.uid !== owner.uid) return;
  if (stored)
    await client.request('DELETE', path, z.unknown(), { body: { preconditions: { resourceVersion } }, signal });
  const { apiVersion, kind } = STOP_REPORTS;
  const metadata = { name, labels: { 'app.kubernetes.io/managed-by': 'gracekeeper' }, ownerReferences: [owner] };
  const body = { apiVersion, kind, metadata, ...stopReportOf(workload, [...stops]) };
  await client.request('POST', resourcePath(STOP_REPORTS, namespace), z.unknown(), { body, signal });
}
