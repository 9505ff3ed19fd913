import { isAbsolute, normalize, sep } from 'node:path';
import { pathToFileURL } from 'node:url';
import { formatPath } from '../base/path.js';
import { VERSION } from '../base/version.js';
import type { RuleDoc } from '../core/index.js';
import { findingFingerprints } from './fingerprint.js';
import { toJson } from './json.js';
import { isFile, type ReportedFinding, type Result, type WorkloadResult } from './result.js';
import { ruleAsMarkdown } from './rule-docs.js';
import { describePods, describeProblem, describeSkippedItem, titleOf } from './words.js';

export function renderSarif(result: Result, rules: readonly RuleDoc[]): string {
  const { workloads, skippedItems = [], problems, policy } = result;
  const toolExecutionNotifications = [
    ...problems.map((problem) => ({
      level: 'error',
      message: plainMessage(describeProblem(problem)),
      locations: isFile(problem.file) ? [{ physicalLocation: physicalLocation(problem.file, problem.line) }] : [],
    })),
    ...skippedItems.map((item) => ({
      level: 'note',
      message: plainMessage(`Not checked: ${describeSkippedItem(item)}`),
    })),
  ];
  return toJson({
    $schema: 'https://json.schemastore.org/sarif-2.1.0.json',
    version: '2.1.0',
    runs: [
      {
        tool: { driver: { name: 'Gracekeeper', semanticVersion: VERSION, rules: rules.map(toDescriptor) } },
        // GitHub discards every result of a run that is not successful, and one unreadable file must not cost the rest.
        invocations: [{ executionSuccessful: true, toolExecutionNotifications }],
        results: workloads.flatMap((workload) => toResults(workload, rules)),
        properties: policy && { policy },
      },
    ],
  });
}

function toDescriptor(rule: RuleDoc): object {
  return {
    id: rule.id,
    name: rule.id.replace(/(?:^|-)(\w)/g, (_match, letter: string) => letter.toUpperCase()),
    shortDescription: { text: rule.summary },
    fullDescription: { text: rule.reason },
    help: { text: `${rule.reason}\n\nFix: ${rule.fix}`, markdown: ruleAsMarkdown(rule) },
    defaultConfiguration: { level: rule.severities[0] },
    properties: { tags: ['kubernetes', 'reliability'] },
  };
}

function toResults(workload: WorkloadResult, rules: readonly RuleDoc[]): object[] {
  if (workload.findings.length === 0) return [];
  const { file, kind, namespace, name } = workload;
  const fingerprints = findingFingerprints(workload);
  const fullyQualifiedName = [namespace, kind, name].filter(Boolean).join('/');
  return workload.findings.map(({ rule, severity, message, fix, line, path, pods, changes }, index) => ({
    ruleId: rule,
    ruleIndex: rules.findIndex(({ id }) => id === rule),
    level: severity,
    message: plainMessage(
      `${titleOf(workload)}: ${message} ${fix}${pods?.length ? ` Pods: ${describePods(pods)}.` : ''}`,
    ),
    locations: [
      {
        physicalLocation: isFile(file) ? physicalLocation(file, line ?? 1) : physicalLocation(standInFile(workload), 1),
        logicalLocations: [{ name, fullyQualifiedName, kind: 'resource' }],
      },
    ],
    fixes: isFile(file) && changes?.length ? [toFix(file, fix, changes)] : undefined,
    partialFingerprints: { 'gracekeeper/v1': fingerprints[index] },
    properties: { fieldPath: formatPath(path) },
  }));
}

function toFix(file: string, advice: string, changes: NonNullable<ReportedFinding['changes']>): object {
  const replacements = changes.map(({ startLine, endLine, text }) => ({
    deletedRegion: { startLine, startColumn: 1, endLine, endColumn: 1 },
    insertedContent: { text },
  }));
  const artifactChanges = [{ ...physicalLocation(file, undefined), replacements }];
  return { description: plainMessage(advice), artifactChanges };
}

/** GitHub refuses a result with no file, so a workload from a cluster or a pipe gets a path that says what it is. */
function standInFile({ file, template, namespace, kind, name }: WorkloadResult): string {
  const steps = template?.split('/') ?? [file === undefined ? 'cluster' : 'standard-input', namespace, kind, name];
  return steps.filter(Boolean).join('/');
}

/** Viewers make a link of `[text](target)` even in plain text. */
function plainMessage(text: string): { text: string } {
  return { text: text.includes('](') ? text.replace(/[[\]\\]/g, '\\$&') : text };
}

function physicalLocation(file: string, line: number | undefined): object {
  const uri = isAbsolute(file)
    ? pathToFileURL(file).href
    : normalize(file).split(sep).map(encodeURIComponent).join('/');
  return { artifactLocation: { uri }, region: line === undefined ? undefined : { startLine: line } };
}
