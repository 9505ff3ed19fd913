// The reports that earlier audits left in the cluster.
import * as z from 'zod';
import { hookFailed, publishedFailure, type HookFailure } from '../../core/index.js';
import { REPORT_APIS, REPORT_LABELS, reportNameOf, type ReportApi } from '../../report/policy-report.js';
import { discover } from '../../kube/resources.js';
import { orRefusal, type Gap, type Lister } from '../../sources/cluster/lister.js';
import { keyOf } from '../../sources/cluster/objects.js';

const resultSchema = z.looseObject({
  policy: z.string(),
  result: z.string().optional(),
  properties: z.record(z.string(), z.string()).default({}),
});

const reportSchema = z.object({
  metadata: z.object({ name: z.string(), namespace: z.string(), resourceVersion: z.string() }),
  scope: z
    .object({ kind: z.string().default(''), name: z.string().default(''), uid: z.string().optional() })
    .optional(),
  summary: z.unknown().optional(),
  results: z.array(resultSchema).default([]),
});

/** One result in a published report. */
export type PublishedResult = z.infer<typeof resultSchema>;

/** A report that an audit published, and the key of the workload that it is about. */
export interface PublishedReport extends z.infer<typeof reportSchema> {
  readonly api: ReportApi;
  readonly ownerKey: string;
}

/** The audit's reports in a cluster. */
export interface Published {
  /** The API to write to. Where a cluster has both it is the older one, since more tools read that. */
  readonly api: ReportApi | undefined;
  readonly reports: readonly PublishedReport[];
  /** Where reports could not be listed. That matters only when publishing. */
  readonly gaps: readonly Gap[];
}

const labelSelector = Object.entries(REPORT_LABELS)
  .map((pair) => pair.join('='))
  .join(',');

/** The failed hooks that a report remembers. Their events last only an hour. */
export function failuresIn({ results }: PublishedReport): HookFailure[] {
  return results.flatMap(({ policy, properties }) => (policy === hookFailed.id && publishedFailure(properties)) || []);
}

export async function readPublished(lister: Lister): Promise<Published> {
  // A report of another shape is not ours, and must not end the scan of every namespace.
  const schema = reportSchema.nullable().catch(null);
  const installed: ReportApi[] = [];
  const reports: PublishedReport[] = [];
  const gaps: Gap[] = [];
  for (const api of [REPORT_APIS.wgpolicy, REPORT_APIS.openreports]) {
    // Where discovery is refused, the list below says why.
    if (!(await orRefusal(discover(lister.client, api, lister.scope.signal)))) continue;
    installed.push(api);
    const visit = (report: z.infer<typeof schema>): void => {
      if (!report) return;
      const { scope, metadata } = report;
      // The label alone is no proof: `check --format policy-report` sets it too, and people copy reports.
      if (!scope?.uid || metadata.name !== reportNameOf(scope)) return;
      reports.push({ ...report, api, ownerKey: keyOf({ namespace: metadata.namespace, uid: scope.uid }) });
    };
    gaps.push(...(await lister.everywhere({ resource: api, schema, query: { labelSelector }, visit })));
  }
  return { api: installed[0], reports, gaps };
}
