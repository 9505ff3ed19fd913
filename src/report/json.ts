import { formatPath } from '../base/path.js';
import { printable } from '../base/text.js';
import { pasteOf, type Paste } from './paste.js';
import { countIgnored, countUnknownPrograms, ignoredIn, totalsOf } from './result.js';
import type { Problem, ReportedFinding, Result, SkippedItem, WorkloadResult } from './result.js';

/** Serializers leave some controls and the bidirectional marks as they are, and a terminal acts on them. */
export function escapeUnprintable(serialized: string): string {
  return serialized.replace(/[^\n -~]+/g, printable);
}

export function toJson(value: unknown): string {
  return `${escapeUnprintable(JSON.stringify(value, null, 2))}\n`;
}

export function workloadJson({ kind, namespace, name }: Pick<WorkloadResult, 'kind' | 'namespace' | 'name'>): object {
  return { kind, namespace: namespace ?? null, name };
}

export function problemJson({ message, file, line }: Problem): object {
  return { message, file: file ?? null, line: line ?? null };
}

function skippedItemJson({ type, kind, path, line, command }: SkippedItem): object {
  return { type, kind, path, line, command: command ?? null };
}

function pasteJson(paste: Paste | undefined): object | undefined {
  return paste && { at: formatPath(paste.at), yaml: paste.yaml };
}

export function findingJson(
  finding: ReportedFinding,
  workload: Pick<WorkloadResult, 'kind' | 'namespace' | 'name' | 'file'>,
): object {
  const { rule, severity, message, fix, path, container, line, remedy, pods } = finding;
  return {
    rule,
    severity,
    message,
    fix,
    fieldPath: formatPath(path),
    container: container ?? null,
    otherContainers: finding.alsoIn?.map((other) => other.container),
    workload: workloadJson(workload),
    file: workload.file ?? null,
    line: line ?? null,
    remedy: remedy.kind,
    paste: pasteJson(pasteOf(remedy)),
    pods,
  };
}

export function renderJson(result: Result): string {
  const { command, workloads, skipped, skippedItems, baseline, problems, policy } = result;
  const findings = workloads.flatMap((workload) => workload.findings.map((finding) => findingJson(finding, workload)));
  const ignoredFindings = ignoredIn(workloads).map(({ workload, finding }) => ({
    ...findingJson(finding, workload),
    reason: finding.ignore.reason ?? null,
    until: finding.ignore.until ?? null,
  }));
  return toJson({
    version: 1,
    findings,
    summary: totalsOf(workloads),
    unknownPrograms: countUnknownPrograms(workloads),
    ignored: countIgnored(workloads),
    ignoredFindings: command === 'audit' ? ignoredFindings : undefined,
    baseline,
    skipped: skipped + (skippedItems?.length ?? 0),
    skippedItems: skippedItems?.map(skippedItemJson),
    problems: problems.map(problemJson),
    policy,
  });
}
