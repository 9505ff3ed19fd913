import { isAbsolute, normalize, sep } from 'node:path';
import { pathToFileURL } from 'node:url';
import { formatPath } from '../base/path.js';
import { VERSION } from '../base/version.js';
import type { RuleDoc } from '../core/index.js';
import { findingFingerprints } from './fingerprint.js';
import { toJson } from './json.js';
import type { Result, WorkloadResult } from './result.js';
import { ruleAsMarkdown } from './rule-docs.js';
import { describePods, describeProblem, titleOf } from './words.js';

export function renderSarif({ workloads, problems, policy }: Result, rules: readonly RuleDoc[]): string {
  const toolExecutionNotifications = problems.map((problem) => ({
    level: 'error',
    message: plainMessage(describeProblem(problem)),
    locations: problem.file === undefined ? [] : [{ physicalLocation: physicalLocation(problem.file, problem.line) }],
  }));
  return toJson({
    $schema: 'https://json.schemastore.org/sarif-2.1.0.json',
    version: '2.1.0',
    runs: [
      {
        tool: { driver: { name: 'Gracekeeper', semanticVersion: VERSION, rules: rules.map(toDescriptor) } },
        invocations: [{ executionSuccessful: problems.length === 0, toolExecutionNotifications }],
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
  return workload.findings.map(({ rule, severity, message, fix, line, path, pods }, index) => ({
    ruleId: rule,
    ruleIndex: rules.findIndex(({ id }) => id === rule),
    level: severity,
    message: plainMessage(
      `${titleOf(workload)}: ${message} ${fix}${pods?.length ? ` Pods: ${describePods(pods)}.` : ''}`,
    ),
    locations: [
      {
        physicalLocation: file === undefined ? undefined : physicalLocation(file, line),
        logicalLocations: [{ name, fullyQualifiedName, kind: 'resource' }],
      },
    ],
    partialFingerprints: { 'gracekeeper/v1': fingerprints[index] },
    properties: { fieldPath: formatPath(path) },
  }));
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
