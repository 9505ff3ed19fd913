import { groupBy } from '../base/group-by.js';
import { printable, quote } from '../base/text.js';
import { SEVERITIES } from '../core/index.js';
import { type ReportedFinding, type Result, type SkippedItem, type WorkloadResult } from './result.js';
import { asTyped, paint, SEVERITY_STYLES, wrap, type Terminal } from './terminal.js';
import * as words from './words.js';

const INDENT = 6;

/** The most places of one repeated finding, and the most skipped items of one type, that the text lists. */
const MAX_LISTED = 10;

/** A finding, with the workload that it is on. */
interface Occurrence {
  workload: WorkloadResult;
  finding: ReportedFinding;
}

/**
 * Lists what was not checked, the findings by file or for an audit by namespace, the repeated warnings and notes, and
 * what annotations
 * hide. Problems are left out, since they go to standard error.
 */
export function renderText(result: Result, terminal: Terminal): string {
  const repeated = repeatedFindings(result.workloads);
  const gathered = new Set(repeated.flat().map(({ finding }) => finding));
  const reported = result.workloads
    .map((workload) => ({ ...workload, findings: workload.findings.filter((finding) => !gathered.has(finding)) }))
    .filter(({ findings }) => findings.length > 0);
  return [
    ...skippedItemLines(result.skippedItems ?? [], terminal),
    ...[...groupBy(reported, headingOf)].flatMap(([heading, workloads]) => [
      paint(terminal, 'underline', printable(heading)),
      ...workloads.flatMap((workload) => workloadLines(workload, terminal)),
    ]),
    ...SEVERITIES.flatMap((severity) => {
      const lines = repeated.flatMap((group) =>
        group[0].finding.severity === severity ? repeatedLines(group, terminal) : [],
      );
      return lines.length > 0 ? [paint(terminal, 'underline', `Repeated ${severity}s`), ...lines] : [];
    }),
    ...ignoredLines(result.workloads, terminal),
    ...summaryLines(result, terminal),
    '',
  ].join('\n');
}

function skippedItemLines(items: readonly SkippedItem[], terminal: Terminal): string[] {
  if (items.length === 0) return [];
  const lines = [...words.groupSkippedItems(items).values()].flatMap((group) =>
    firstFew(group, words.describeSkippedItem),
  );
  return [paint(terminal, 'underline', 'Not checked'), ...lines.map((line) => `  ${asTyped(line, terminal)}`), ''];
}

function firstFew<Item>(items: readonly Item[], describe: (item: Item) => string): string[] {
  const more = items.length - MAX_LISTED;
  const rest = more > 0 ? [`and ${words.figure(more)} more, which --format json lists`] : [];
  return [...items.slice(0, MAX_LISTED).map(describe), ...rest];
}

/** The warnings and notes that several workloads share: the same rule and words, whatever the names and numbers in them. */
function repeatedFindings(workloads: readonly WorkloadResult[]): [Occurrence, ...Occurrence[]][] {
  const occurrences = workloads.flatMap((workload) =>
    workload.findings
      .filter(({ severity, pods }) => severity !== 'error' && !pods?.length)
      .map((finding) => ({ workload, finding })),
  );
  const groups = groupBy(occurrences, ({ finding: { severity, rule, message, fix } }) =>
    `${severity} ${rule} ${message} ${fix}`.replace(/"[^"]*"|\d+/g, ''),
  );
  return [...groups.values()].filter((group) => group.some(({ workload }) => workload !== group[0].workload));
}

function repeatedLines(occurrences: [Occurrence, ...Occurrence[]], terminal: Terminal): string[] {
  const { severity, rule } = occurrences[0].finding;
  const [, ...details] = findingLines(occurrences[0].finding, terminal);
  const places = firstFew(occurrences, ({ workload, finding: { line, container } }) => {
    const place = workload.file === undefined ? '' : `${words.placeOf(workload.file, line)}  `;
    return `${place}${words.titleOf(workload)}${container === undefined ? '' : `, ${quote(container)}`}`;
  });
  const times = `${words.count(occurrences.length, 'time')}, of which the first is:`;
  return [
    `    ${paint(terminal, SEVERITY_STYLES[severity], severity)}  ${rule}  ${times}`,
    ...details,
    ...places.map((place) => ' '.repeat(INDENT) + paint(terminal, 'dim', place)),
    '',
  ];
}

function ignoredLines(workloads: readonly WorkloadResult[], terminal: Terminal): string[] {
  const lines = workloads.flatMap(({ ignoredFindings = [], ...workload }) => {
    const entries = ignoredFindings.flatMap(({ severity, rule, message, ignore: { reason, until } }) => [
      `    ${severity}  ${rule}  ${until === undefined ? 'with no end date' : `until ${printable(until)}`}`,
      ...[message, ...(reason ? [`Reason: ${reason}`] : [])].flatMap((text) =>
        wrap(printable(text), INDENT, terminal.columns),
      ),
    ]);
    return entries.length > 0 ? [`  ${paint(terminal, 'bold', words.titleOf(workload))}`, ...entries, ''] : [];
  });
  return lines.length > 0 ? [paint(terminal, 'underline', 'Ignored'), ...lines] : [];
}

export function workloadLines(workload: WorkloadResult, terminal: Terminal): string[] {
  const template = workload.template ? paint(terminal, 'dim', `  from ${printable(workload.template)}`) : '';
  const findings = workload.findings.toSorted((a, b) => (a.line ?? 0) - (b.line ?? 0));
  return [
    `  ${paint(terminal, 'bold', words.titleOf(workload))}${template}`,
    ...findings.flatMap((finding) => [...findingLines(finding, terminal), '']),
  ];
}

function headingOf({ file, namespace }: WorkloadResult): string {
  return file ?? `Namespace ${namespace ?? '(not set)'}`;
}

export function findingLines(finding: ReportedFinding, terminal: Terminal): string[] {
  const { line, severity, rule, message, fix, remedy, pods } = finding;
  const paragraph = (text: string): string[] => wrap(printable(text), INDENT, terminal.columns);
  const place = line === undefined ? '' : paint(terminal, 'dim', `line ${line}  `);
  const lines = [
    `    ${place}${paint(terminal, SEVERITY_STYLES[severity], severity)}  ${rule}`,
    ...paragraph(message),
    ...(pods?.length ? paragraph(`Pods: ${words.describePods(pods)}`) : []),
    ...paragraph(asTyped(`Fix: ${fix}`, terminal)),
  ];
  const pasted = words.pasteLines(remedy);
  return [...lines, ...pasted.map((text) => ' '.repeat(INDENT + 2) + paint(terminal, 'green', text))];
}

/** Takes the rule of the most serious finding as its example. */
function readMoreLines(workloads: readonly WorkloadResult[], terminal: Terminal): string[] {
  const findings = workloads.flatMap((workload) => workload.findings);
  const [worst] = SEVERITIES.flatMap((wanted) => findings.find(({ severity }) => severity === wanted) ?? []);
  if (!worst) return [];
  return [paint(terminal, 'dim', asTyped(`To read more on a rule: gracekeeper rules ${worst.rule}`, terminal))];
}

function summaryLines(result: Result, terminal: Terminal): string[] {
  const { workloads, skipped, skippedItems = [], problems } = result;
  const totals = paint(terminal, 'bold', words.describeTotals(result));
  const refused = workloads.filter((workload) => workload.refused).length;
  const sentences = [
    totals,
    ...(result.command === 'audit' && refused > 0 ? [`Mode enforce would refuse ${refused} of them.`] : []),
    ...words.describeLeftOut(result),
    ...(skipped > 0 ? [words.describeSkipped(skipped)] : []),
  ];
  return [
    ...readMoreLines(workloads, terminal),
    ...words.describeUnknownPrograms(result),
    ...(result.policy ? wrap(printable(result.policy.description), 0, terminal.columns) : []),
    workloads.length === 0 ? paint(terminal, 'yellow', words.describeNoWorkload(result)) : sentences.join(' '),
    ...(skippedItems.length > 0 ? [paint(terminal, 'yellow', words.describeSkippedItems(skippedItems))] : []),
    ...(problems.length > 0 ? [paint(terminal, 'red', words.describeGaps(result))] : []),
  ];
}
