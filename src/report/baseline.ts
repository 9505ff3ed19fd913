// A baseline lists the findings that a repository has accepted for now, so that only new ones fail.
import { relative, sep } from 'node:path';
import * as z from 'zod';
import { groupBy } from '../base/group-by.js';
import { SEVERITIES, sitesOf, type Severity } from '../core/index.js';
import { escapeUnprintable } from './json.js';
import { isFile, type ReportedFinding, type Result, type WorkloadResult } from './result.js';

export const BASELINE_VERSION = 1;

const entrySchema = z.object({
  file: z.string().nullable(),
  workload: z.string(),
  container: z.string().nullable(),
  rule: z.string(),
  field: z.string(),
  severity: z.enum(SEVERITIES),
});

export const baselineSchema = z.object({ version: z.literal(BASELINE_VERSION), accepted: z.array(entrySchema) });

/** One accepted finding. It has no line, list index or message, so it survives moved lines and new wording. */
export type BaselineEntry = z.infer<typeof entrySchema>;

/** A file's path from the baseline's folder, so that it is the same wherever the command runs. */
function fileOf({ file }: WorkloadResult, folder: string): string | null {
  return isFile(file) ? relative(folder, file).split(sep).join('/') : null;
}

/** A finding that several containers share has an entry for each. */
function entriesOf(workload: WorkloadResult, finding: ReportedFinding, folder: string): BaselineEntry[] {
  const { kind, namespace, name } = workload;
  return sitesOf(finding).map(({ container, path }) => ({
    file: fileOf(workload, folder),
    workload: `${kind} ${namespace ? `${namespace}/` : ''}${name}`,
    container: container ?? null,
    rule: finding.rule,
    field: path.findLast((step) => typeof step === 'string') ?? '',
    severity: finding.severity,
  }));
}

function identityOf({ file, workload, container, rule, field }: BaselineEntry): string {
  return JSON.stringify([file, workload, container, rule, field]);
}

function rank({ severity }: { severity: Severity }): number {
  return SEVERITIES.indexOf(severity);
}

export function baselineOf({ workloads }: Result, folder: string): BaselineEntry[] {
  return workloads.flatMap((workload) => workload.findings.flatMap((finding) => entriesOf(workload, finding, folder)));
}

/** Sorted, and one entry to a line, so that a diff shows just the findings that came and went. */
export function renderBaseline(entries: readonly BaselineEntry[]): string {
  const lines = entries.map((entry) => `\n    ${JSON.stringify(entry, null, 1).replace(/\n ?/g, ' ')}`).sort();
  const list = lines.length > 0 ? `[${lines.join(',')}\n  ]` : '[]';
  return escapeUnprintable(`{\n  "version": ${BASELINE_VERSION},\n  "accepted": ${list}\n}\n`);
}

/** Leaves the accepted findings out. An entry covers one finding on its container, if that is no more severe. */
export function applyBaseline(result: Result, entries: readonly BaselineEntry[], folder: string): Result {
  const mildestFirst = entries.toSorted((a, b) => rank(b) - rank(a));
  const unmatched = groupBy(mildestFirst, identityOf);
  const takeEntry = (found: BaselineEntry): boolean => {
    const candidates = unmatched.get(identityOf(found)) ?? [];
    const index = candidates.findIndex((entry) => rank(entry) <= rank(found));
    if (index >= 0) candidates.splice(index, 1);
    return index >= 0;
  };
  const workloads = result.workloads.map((workload) => {
    const findings = workload.findings.filter(
      (finding) => entriesOf(workload, finding, folder).filter(takeEntry).length === 0,
    );
    return { ...workload, findings, inBaseline: workload.findings.length - findings.length };
  });

  // An entry is not known to be fixed if its file was not checked, or if its finding has only become more severe.
  const checked = new Set(workloads.map((workload) => fileOf(workload, folder)));
  const stillFound = new Set(baselineOf({ ...result, workloads }, folder).map(identityOf));
  const left = [...unmatched.values()].flat();
  const stale = left.filter((entry) => checked.has(entry.file) && !stillFound.has(identityOf(entry))).length;
  return { ...result, workloads, baseline: { matched: entries.length - left.length, stale } };
}
