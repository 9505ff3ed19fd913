import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import type { Client } from '../kube/client.js';
import { resourcePath } from '../kube/resources.js';
import { describeGaps, isRefusal } from './lister.js';
import { planWrites, type Write } from './reconcile.js';
import type { Scan } from './scan.js';

export const WRITES_PER_SECOND = 10;
/** After this many in one namespace, the cause is not the single report. */
const MAX_FAILURES = 10;

export const NO_REPORT_API =
  'no report was published: the cluster has neither wgpolicyk8s.io/v1alpha2 nor openreports.io/v1alpha1. ' +
  'Install the chart with --set audit.installReportCRD=true, or run: ' +
  'kubectl create -f charts/gracekeeper/charts/report-crds/crds';

export interface Publication {
  counts: Record<Write['action'] | 'failed', number>;
  /** One sentence for each thing that went wrong. */
  failures: string[];
}

export interface PublishOptions {
  signal?: AbortSignal | undefined;
  onProgress?: ((done: number, total: number) => void) | undefined;
}

/** Resolves with nothing if the cluster has no report API. */
export async function publish(client: Client, scan: Scan, options: PublishOptions): Promise<Publication | undefined> {
  const { api, gaps } = scan.published;
  if (!api) return undefined;
  const counts = { create: 0, update: 0, delete: 0, failed: 0 };
  const failures = describeGaps(gaps).map((gap) => gap.replace('not scanned', 'not published'));
  // Where the old reports are unknown, so are the failed hooks that they remember.
  const writes = planWrites(scan, api).filter((write) =>
    gaps.every(({ namespace }) => namespace !== undefined && namespace !== write.namespace),
  );

  const refusedIn = new Map<string, number>();
  for (const [index, write] of writes.entries()) {
    if (write.action === 'delete' && failures.length > 0) break;
    if ((refusedIn.get(write.namespace) ?? 0) >= MAX_FAILURES) continue;
    if (index > 0) await sleep(1000 / WRITES_PER_SECOND, undefined, { signal: options.signal });
    try {
      await send(client, write, options.signal);
      counts[write.action]++;
    } catch (error) {
      if (!isRefusal(error)) throw error;
      // The report was made, changed or collected since it was listed. The next cycle starts from what is there.
      if (error.status === 404 || error.status === 409) continue;
      counts.failed++;
      if (!refusedIn.has(write.namespace))
        failures.push(`cannot ${write.action} report ${write.name}: ${error.message}`);
      refusedIn.set(write.namespace, (refusedIn.get(write.namespace) ?? 0) + 1);
    }
    options.onProgress?.(index + 1, writes.length);
  }
  return { counts, failures };
}

function send(client: Client, write: Write, signal: AbortSignal | undefined): Promise<unknown> {
  const { api, namespace, name } = write;
  const path = resourcePath(api, namespace, name);
  switch (write.action) {
    case 'create':
      return client.request('POST', resourcePath(api, namespace), z.unknown(), { body: write.body, signal });
    case 'update': {
      const contentType = 'application/merge-patch+json';
      return client.request('PATCH', path, z.unknown(), { body: write.body, contentType, signal });
    }
    case 'delete': {
      const body = { preconditions: { resourceVersion: write.resourceVersion } };
      return client.request('DELETE', path, z.unknown(), { body, signal });
    }
  }
}
