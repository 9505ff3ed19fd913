import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import type { Client } from '../../kube/client.js';
import { ApiError } from '../../kube/errors.js';
import { resourcePath } from '../../kube/resources.js';
import { affects, describeGaps, orRefusal } from '../../sources/cluster/lister.js';
import { planWrites, type Write } from './reconcile.js';
import type { AuditResult } from './scan.js';

export const WRITES_PER_SECOND = 10;
/** After this many refusals in one namespace the cause is not a single report, and the namespace is given up. */
const MAX_REFUSALS = 10;
const METHODS = { create: 'POST', update: 'PATCH', delete: 'DELETE' };

export const NO_REPORT_API =
  'no report was published: the cluster has neither wgpolicyk8s.io/v1alpha2 nor openreports.io/v1alpha1. ' +
  'Install or upgrade the chart with --set audit.installReportCRD=true, or run: ' +
  'kubectl create -f charts/gracekeeper/files/report-definitions';

/** How the publishing of one scan went, with a sentence for each thing that failed. */
export interface Publication {
  counts: Record<Write['action'] | 'failed', number>;
  failures: string[];
}

/** Resolves with nothing if the cluster has no report API. */
export async function publish(
  client: Client,
  scan: AuditResult,
  { signal, onProgress }: { signal?: AbortSignal; onProgress?: (done: number, total: number) => void },
): Promise<Publication | undefined> {
  const { api, gaps } = scan.published;
  if (!api) return undefined;
  const counts = { create: 0, update: 0, delete: 0, failed: 0 };
  const failures = describeGaps(gaps).map((gap) => `not published: ${gap}`);
  // Nothing is written where the old reports could not be listed, since that would lose the failed hooks in them.
  const writes = planWrites(scan, api).filter(({ namespace }) => !affects(gaps, namespace));

  const refusalsIn = new Map<string, number>();
  for (const [index, write] of writes.entries()) {
    const { action, namespace, name, body } = write;
    const refusals = refusalsIn.get(namespace) ?? 0;
    // A superseded report remembers failed hooks, so it stays if what was refused may be its successor.
    if (refusals >= MAX_REFUSALS || (write.superseded && refusals > 0)) continue;
    if (index > 0) await sleep(1000 / WRITES_PER_SECOND, undefined, { signal });
    const path = resourcePath(write.api, namespace, action === 'create' ? undefined : name);
    const contentType = action === 'update' ? 'application/merge-patch+json' : undefined;
    const answer = await orRefusal(client.request(METHODS[action], path, z.unknown(), { body, contentType, signal }));
    onProgress?.(index + 1, writes.length);
    if (!(answer instanceof ApiError)) counts[action]++;
    // A 404 or 409 means that the report has changed since it was listed. The next scan starts from what is there.
    else if (answer.status !== 404 && answer.status !== 409) {
      counts.failed++;
      refusalsIn.set(namespace, refusals + 1);
      if (refusals === 0) failures.push(`cannot ${action} report ${name}: ${answer.message}`);
    }
  }
  return { counts, failures };
}
