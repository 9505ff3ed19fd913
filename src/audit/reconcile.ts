// Works out the fewest writes that are needed for the cluster's reports to say what a scan found.
import { isDeepStrictEqual } from 'node:util';
import { buildPolicyReport, type PolicyReport, type ReportApi } from '../report/policy-report.js';
import { keyOf } from './objects.js';
import type { PublishedReport, PublishedResult } from './published.js';
import type { AuditResult } from './scan.js';

/** One request that changes a report. */
export interface Write {
  readonly action: 'create' | 'update' | 'delete';
  readonly api: ReportApi;
  readonly namespace: string;
  readonly name: string;
  readonly body: object;
}

/** Removals come last, so that a failure among the other writes can still call them off. */
export function planWrites(scan: AuditResult, api: ReportApi): Write[] {
  const leftOver = new Map(scan.published.reports.map((old) => [`${old.api.apiVersion}/${old.ownerKey}`, old]));
  const writes: Write[] = [];
  for (const workload of scan.workloads) {
    const { namespace, findings, unreadable, provisional } = workload;
    if (provisional || (findings.length === 0 && !unreadable)) continue;
    const key = `${api.apiVersion}/${keyOf(workload)}`;
    const old = leftOver.get(key);
    leftOver.delete(key);
    const report = buildPolicyReport(workload, api, scan.time);
    const target = { api, namespace, name: report.metadata.name };
    if (old) {
      const body = patchFor(old, report, !scan.isCompleteIn(namespace) || unreadable !== undefined);
      if (body) writes.push({ ...target, action: 'update', body });
    } else if (findings.length > 0 && !scan.terminatingNamespaces.has(namespace)) {
      writes.push({ ...target, action: 'create', body: report });
    }
  }
  for (const { api: oldApi, metadata } of leftOver.values()) {
    const body = { preconditions: { resourceVersion: metadata.resourceVersion } };
    if (scan.isCompleteIn(metadata.namespace)) writes.push({ ...metadata, api: oldApi, action: 'delete', body });
  }
  return writes;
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

  const fail = results.filter(({ result }) => result === 'fail').length;
  const summary = { ...report.summary, fail, warn: results.length - fail };
  const unchanged = results.length === old.results.length && results.every((result) => old.results.includes(result));
  if (unchanged && isDeepStrictEqual(summary, old.summary)) return undefined;
  return { metadata: { resourceVersion: old.metadata.resourceVersion }, summary, results };
}
