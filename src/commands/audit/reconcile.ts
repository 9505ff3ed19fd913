// Works out the fewest writes that are needed for the cluster's reports to say what a scan found.
import { isDeepStrictEqual } from 'node:util';
import {
  buildPolicyReport,
  hasResults,
  summaryOf,
  type PolicyReport,
  type ReportApi,
} from '../../report/policy-report.js';
import { keyOf } from '../../sources/cluster/objects.js';
import type { PublishedReport, PublishedResult } from './published.js';
import type { AuditResult } from './scan.js';

/** One request that changes a report. */
export interface Write {
  readonly action: 'create' | 'update' | 'delete';
  readonly api: ReportApi;
  readonly namespace: string;
  readonly name: string;
  readonly body: object;
  /** Whether this removes a report whose successor, in the other API, is among the same writes. */
  readonly superseded?: boolean;
}

/** Removals come first, since they free a full quota. A superseded report goes last, once its successor is there. */
export function planWrites(scan: AuditResult, api: ReportApi): Write[] {
  const leftOver = new Map(scan.published.reports.map((old) => [`${old.api.apiVersion}/${old.ownerKey}`, old]));
  const writes: Write[] = [];
  const reported = new Set<string>();
  for (const workload of scan.workloads) {
    const { namespace, unreadable, provisional } = workload;
    if (provisional || (!hasResults(workload) && !unreadable)) continue;
    const key = `${api.apiVersion}/${keyOf(workload)}`;
    const old = leftOver.get(key);
    leftOver.delete(key);
    reported.add(keyOf(workload));
    const report = buildPolicyReport(workload, api, scan.time);
    const target = { api, namespace, name: report.metadata.name };
    if (old) {
      const body = patchFor(old, report, !scan.isCompleteIn(namespace) || unreadable !== undefined);
      if (body) writes.push({ ...target, action: 'update', body });
    } else if (hasResults(workload) && !scan.terminatingNamespaces.has(namespace)) {
      writes.push({ ...target, action: 'create', body: report });
    }
  }
  const removals = [...leftOver.values()]
    .filter(({ metadata }) => scan.isCompleteIn(metadata.namespace))
    .map(({ api: oldApi, metadata, ownerKey }): Write => {
      const body = { preconditions: { resourceVersion: metadata.resourceVersion } };
      return { ...metadata, api: oldApi, action: 'delete', body, superseded: reported.has(ownerKey) };
    });
  return [
    ...removals.filter(({ superseded }) => !superseded),
    ...writes,
    ...removals.filter(({ superseded }) => superseded),
  ];
}

/** A result keeps its timestamp while it says the same. With `keepMissing`, one that was not found again stays. */
function patchFor(old: PublishedReport, report: PolicyReport, keepMissing: boolean): object | undefined {
  const before = new Map(old.results.map((result) => [result.properties.resultID, result]));
  const results: PublishedResult[] = report.results.map((result) => {
    const previous = before.get(result.properties.resultID);
    before.delete(result.properties.resultID);
    const same = previous && isDeepStrictEqual(previous, { ...result, timestamp: previous.timestamp });
    return same ? previous : { ...result };
  });
  if (keepMissing) results.push(...before.values());

  const summary = summaryOf(results);
  const unchanged = results.length === old.results.length && results.every((result) => old.results.includes(result));
  if (unchanged && isDeepStrictEqual(summary, old.summary)) return undefined;
  return { metadata: { resourceVersion: old.metadata.resourceVersion }, summary, results };
}
