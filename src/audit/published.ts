// The reports that earlier audits left in the cluster. They are also its only memory.
import * as z from 'zod';
import { REPORT_APIS, REPORT_LABELS, reportNameOf, type ReportApi } from '../report/policy-report.js';
import { hookFailed, publishedFailure, type HookFailure } from '../core/index.js';
import { discover } from '../kube/resources.js';
import { isRefusal, type Gap, type Lister } from './lister.js';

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

export type PublishedResult = z.infer<typeof resultSchema>;

export interface PublishedReport extends z.infer<typeof reportSchema> {
  readonly api: ReportApi;
  readonly ownerUid: string;
}

export interface Published {
  /** The one to write to: the older where a cluster has both, since more tools read it. */
  readonly api: ReportApi | undefined;
  readonly reports: readonly PublishedReport[];
  /** Where reports could not be listed. That matters only when publishing. */
  readonly gaps: readonly Gap[];
}

const labelSelector = Object.entries(REPORT_LABELS)
  .map((pair) => pair.join('='))
  .join(',');

export async function readPublished(lister: Lister): Promise<Published> {
  const installed: ReportApi[] = [];
  const reports: PublishedReport[] = [];
  const gaps: Gap[] = [];
  for (const api of [REPORT_APIS.wgpolicy, REPORT_APIS.openreports]) {
    // Where discovery is refused, the list below says why.
    const served = await discover(lister.client, api, lister.signal).catch((error: unknown) => {
      if (isRefusal(error)) return api;
      throw error;
    });
    if (!served) continue;
    installed.push(api);
    const visit = (report: z.infer<typeof reportSchema>): void => {
      const { scope, metadata } = report;
      // The label alone is no proof: `check --format policy-report` sets it too, and people copy reports.
      if (scope?.uid && metadata.name === reportNameOf(scope)) reports.push({ ...report, api, ownerUid: scope.uid });
    };
    gaps.push(...(await lister.everywhere({ resource: api, schema: reportSchema, query: { labelSelector }, visit })));
  }
  return { api: installed[0], reports, gaps };
}

export function rememberedFailures({ reports }: Published): (namespace: string, uid: string) => HookFailure[] {
  const failures = new Map<string, HookFailure[]>();
  for (const { metadata, ownerUid, results } of reports) {
    const key = `${metadata.namespace}/${ownerUid}`;
    const kept = results.filter(({ policy }) => policy === hookFailed.id);
    const read = kept.flatMap(({ properties }) => publishedFailure(properties) ?? []);
    if (read.length > 0) failures.set(key, [...(failures.get(key) ?? []), ...read]);
  }
  return (namespace, uid) => failures.get(`${namespace}/${uid}`) ?? [];
}
