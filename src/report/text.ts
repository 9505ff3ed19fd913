import { groupBy } from '../base/group-by.js';
import { printable } from '../base/text.js';
import { type ReportedFinding, type Result, type WorkloadResult } from './result.js';
import { paint, SEVERITY_STYLES, wrap, type Terminal } from './terminal.js';
import * as words from './words.js';

const INDENT = 6;

/** Lists the findings by file, or for an audit by namespace. Problems are left out, since they go to standard error. */
export function renderText(result: Result, terminal: Terminal): string {
  const lines: string[] = [];
  const reported = result.workloads.filter(({ findings }) => findings.length > 0);
  for (const [heading, workloads] of groupBy(reported, headingOf)) {
    lines.push(paint(terminal, 'underline', printable(heading)));
    for (const workload of workloads) {
      const template = workload.template ? paint(terminal, 'dim', `  from ${printable(workload.template)}`) : '';
      lines.push(`  ${paint(terminal, 'bold', words.titleOf(workload))}${template}`);
      for (const finding of workload.findings.toSorted((a, b) => (a.line ?? 0) - (b.line ?? 0))) {
        lines.push(...findingLines(finding, terminal), '');
      }
    }
  }
  return [...lines, ...summaryLines(result, terminal), ''].join('\n');
}

function headingOf({ file, namespace }: WorkloadResult): string {
  return file ?? `Namespace ${namespace ?? '(not set)'}`;
}

function findingLines(finding: ReportedFinding, terminal: Terminal): string[] {
  const { line, severity, rule, message, fix, remedy, pods } = finding;
  const paragraph = (text: string): string[] => wrap(printable(text), INDENT, terminal.columns);
  const place = line === undefined ? '' : paint(terminal, 'dim', `line ${line}  `);
  const lines = [
    `    ${place}${paint(terminal, SEVERITY_STYLES[severity], severity)}  ${rule}`,
    ...paragraph(message),
    ...(pods?.length ? paragraph(`Pods: ${words.describePods(pods)}`) : []),
    ...paragraph(`Fix: ${fix}`),
  ];
  const pasted = words.pasteLines(remedy);
  return [...lines, ...pasted.map((text) => ' '.repeat(INDENT + 2) + paint(terminal, 'green', text))];
}

function summaryLines(result: Result, terminal: Terminal): string[] {
  const { workloads, skipped, problems } = result;
  const totals = paint(terminal, 'bold', words.describeTotals(result));
  const refused = workloads.filter((workload) => workload.refused).length;
  const sentences = [
    totals,
    ...(result.command === 'audit' && refused > 0 ? [`Mode enforce would refuse ${refused} of them.`] : []),
    ...(skipped > 0 ? [words.describeSkipped(skipped)] : []),
  ];
  return [
    ...(result.policy ? wrap(printable(result.policy.description), 0, terminal.columns) : []),
    workloads.length === 0 ? paint(terminal, 'yellow', words.describeNoWorkload(result)) : sentences.join(' '),
    ...(problems.length > 0 ? [paint(terminal, 'red', words.describeGaps(result))] : []),
  ];
}
