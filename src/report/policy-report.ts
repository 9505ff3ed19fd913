import { DEFAULT_SCALAR_STYLE_RULES, dump, SCALAR_STYLE, type ScalarStyleRule } from 'js-yaml';
import { formatPath } from '../base/path.js';
import type { Ignored, Severity } from '../core/index.js';
import { printable } from '../base/text.js';
import { findingFingerprints, workloadFingerprint, type WorkloadIdentity } from './fingerprint.js';
import { escapeUnprintable } from './json.js';
import type { ReportedFinding, Result, WorkloadResult } from './result.js';

/** One of the two APIs under which clusters serve policy reports. */
export interface ReportApi {
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural: string;
}

export const REPORT_APIS = {
  wgpolicy: { apiVersion: 'wgpolicyk8s.io/v1alpha2', kind: 'PolicyReport', plural: 'policyreports' },
  openreports: { apiVersion: 'openreports.io/v1alpha1', kind: 'Report', plural: 'reports' },
} as const satisfies Record<string, ReportApi>;

const SOURCE = 'gracekeeper';

export const REPORT_LABELS = { 'app.kubernetes.io/managed-by': SOURCE };

/** `error` is for a check that could not run, and `skip` for a finding that an annotation hides. */
const OUTCOMES = {
  error: { result: 'fail', severity: 'high' },
  warning: { result: 'warn', severity: 'medium' },
  note: { result: 'warn', severity: 'info' },
} as const satisfies Record<Severity, object>;

interface Reference {
  apiVersion?: string;
  kind: string;
  name: string;
  namespace?: string;
  uid?: string;
}

/** One finding in a policy report. */
export interface PolicyResult {
  source: string;
  policy: string;
  category: string;
  result: 'fail' | 'warn' | 'skip';
  severity: 'high' | 'medium' | 'info';
  scored: boolean;
  message: string;
  timestamp: { seconds: number; nanos: number };
  properties: Record<string, string> & { resultID: string };
}

/** The policy report of one workload. */
export interface PolicyReport {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string; labels: Record<string, string>; ownerReferences?: Reference[] };
  source?: string;
  scope: Reference;
  summary: Record<'pass' | 'fail' | 'warn' | 'error' | 'skip', number>;
  results: PolicyResult[];
}

/** The same findings give the same report, apart from `time`. */
export function buildPolicyReport(workload: WorkloadResult, api: ReportApi, time: Date): PolicyReport {
  const { apiVersion, kind, name, namespace, uid } = workload;
  const object = { ...(apiVersion && { apiVersion }), kind, name, ...(uid && { uid }) };
  const { findings, ignoredFindings = [] } = workload;
  const [ids, ignoredIds] = [
    findingFingerprints(workload),
    findingFingerprints({ ...workload, findings: ignoredFindings }),
  ];
  const results = [
    ...findings.map((finding, index) => toResult(finding, ids[index] ?? '', time)),
    ...ignoredFindings.map((finding, index) => toSkip(finding, ignoredIds[index] ?? '', time)),
  ];
  return {
    apiVersion: api.apiVersion,
    kind: api.kind,
    metadata: {
      name: reportNameOf(workload),
      ...(namespace && { namespace }),
      labels: { ...REPORT_LABELS },
      ...(uid && { ownerReferences: [object] }),
    },
    ...(api.apiVersion === REPORT_APIS.openreports.apiVersion && { source: SOURCE }),
    scope: { ...object, ...(namespace && { namespace }) },
    summary: summaryOf(results),
    results,
  };
}

/** Whether a workload's report would say anything. */
export function hasResults({ findings, ignoredFindings = [] }: WorkloadResult): boolean {
  return findings.length + ignoredFindings.length > 0;
}

export function summaryOf(results: readonly { result?: string | undefined }[]): PolicyReport['summary'] {
  const countOf = (wanted: PolicyResult['result']): number => results.filter(({ result }) => result === wanted).length;
  return { pass: 0, fail: countOf('fail'), warn: countOf('warn'), error: 0, skip: countOf('skip') };
}

/** Readable in `kubectl get`, and at most 63 characters whatever the workload is called. */
export function reportNameOf(workload: WorkloadIdentity): string {
  const readable = `${SOURCE}-${workload.kind}-${workload.name}`.toLowerCase().slice(0, 52);
  return `${readable}-${workloadFingerprint(workload).slice(0, 10)}`.replace(/[^a-z0-9]+/g, '-');
}

function toResult(finding: ReportedFinding, resultID: string, time: Date): PolicyResult {
  const { rule, severity, message, fix, container, path, properties } = finding;
  return {
    source: SOURCE,
    policy: rule,
    category: 'Pod lifecycle',
    ...OUTCOMES[severity],
    scored: severity !== 'note',
    message: `${message} ${fix}`,
    timestamp: { seconds: Math.floor(time.getTime() / 1000), nanos: 0 },
    // Policy Reporter tells results apart by resultID, and otherwise notifies again whenever a message changes.
    properties: {
      ...properties,
      resultID,
      ...(container && { container }),
      ...(path.length > 0 && { fieldPath: formatPath(path) }),
    },
  };
}

/** It has a resultID of its own, so that Policy Reporter notifies when the finding counts again. */
function toSkip(finding: Ignored<ReportedFinding>, fingerprint: string, time: Date): PolicyResult {
  const { reason, until } = finding.ignore;
  const result = toResult(finding, `${fingerprint}-ignored`, time);
  const properties = {
    ...result.properties,
    ...(reason && { ignoreReason: reason }),
    ...(until && { ignoreUntil: until }),
  };
  return { ...result, result: 'skip', scored: false, properties };
}

/** Only between double quotes does YAML read an escape. */
const SCALAR_RULES: ScalarStyleRule[] = [
  (layout) => {
    if (printable(layout.node.value) !== layout.node.value) layout.style = SCALAR_STYLE.DOUBLE_QUOTED;
  },
  ...Object.values(DEFAULT_SCALAR_STYLE_RULES),
];

export function renderPolicyReports({ workloads, time, policy }: Result): string {
  const style = { noRefs: true, lineWidth: -1, scalarStyleRules: SCALAR_RULES };
  const documents = workloads
    .filter(hasResults)
    .map((workload) => `---\n${dump(buildPolicyReport(workload, REPORT_APIS.wgpolicy, time), style)}`);
  return escapeUnprintable((policy ? `# ${printable(policy.description)}\n` : '') + documents.join(''));
}
