import { groupBy } from '../base/group-by.js';
import { formatPath } from '../base/path.js';
import { printable, truncate } from '../base/text.js';
import { type Remedy } from '../core/index.js';
import { pasteOf } from './paste.js';
import { countIgnored, totalsOf, type Problem, type Result, type SkippedItem, type WorkloadResult } from './result.js';

const MAX_ALIKE_PROBLEMS = 10;

/** Writes 12345 as 12,345. The first call of toLocaleString would take longer than a whole check. */
export function figure(number: number): string {
  return String(number).replace(/\B(?=(\d{3})+$)/g, ',');
}

export function count(number: number, noun: string): string {
  return `${figure(number)} ${noun}${number === 1 ? '' : 's'}`;
}

export function titleOf({ kind, namespace, name }: Pick<WorkloadResult, 'kind' | 'namespace' | 'name'>): string {
  return printable(`${kind} ${namespace ? `${truncate(namespace, 63)}/` : ''}${truncate(name, 253)}`.trimEnd());
}

export function placeOf(file: string, line: number | undefined): string {
  return printable(line === undefined ? file : `${file}:${line}`);
}

export function describeProblem({ file, line, message }: Problem): string {
  return file === undefined ? printable(message) : `${placeOf(file, line)}: ${printable(message)}`;
}

/** One line for each problem, but a cause that many places share is given once, with how often it recurs. */
export function describeProblems(problems: readonly Problem[]): string[] {
  const byCause = groupBy(problems, ({ message }) => message);
  return problems.flatMap((problem) => {
    const alike = byCause.get(problem.message) ?? [problem];
    if (alike.length <= MAX_ALIKE_PROBLEMS) return describeProblem(problem);
    const rest = ` (and in ${figure(alike.length - 1)} more places, which --format json lists)`;
    return problem === alike[0] ? describeProblem(problem) + rest : [];
  });
}

export function describePods(pods: readonly string[]): string {
  const shown = printable(pods.slice(0, 3).join(', '));
  return pods.length > 3 ? `${shown} and ${pods.length - 3} more` : shown;
}

export function describeSkipped(skipped: number): string {
  return `Skipped ${count(skipped, 'document')} with no workload.`;
}

const SKIPPED_NOUNS = {
  chart: ['Helm chart', 'Helm charts'],
  patch: ['Kustomize patch', 'Kustomize patches'],
  template: ['templated file', 'templated files'],
} as const;

/** Counts the items by type, and says how to have them checked. */
export function describeSkippedItems(items: readonly SkippedItem[]): string {
  const counts = [...groupBy(items, ({ type }) => type).values()].map(
    (group) => `${figure(group.length)} ${SKIPPED_NOUNS[group[0].type][group.length === 1 ? 0 : 1]}`,
  );
  const hint = items.some(({ command }) => command) ? ' check --render renders charts and kustomizations.' : '';
  return `Not checked: ${counts.join(', ')}.${hint}`;
}

export function describeSkippedItem({ type, path, command }: SkippedItem): string {
  const advice = type === 'patch' ? 'no kustomization here builds it' : 'render it, and pipe it to gracekeeper check -';
  return printable(`${SKIPPED_NOUNS[type][0]} ${path}: ${command ?? advice}`);
}

/** The sentences that count the findings which a result does not show. */
export function describeLeftOut({ command, workloads, baseline }: Result): string[] {
  const ignored = countIgnored(workloads);
  const cause = command === 'check' ? 'an annotation or the policy' : 'an annotation';
  const { matched = 0, stale = 0 } = baseline ?? {};
  return [
    ...(ignored > 0 ? [`${count(ignored, 'finding')} ignored by ${cause}.`] : []),
    ...(matched > 0 ? [`${count(matched, 'finding')} in the baseline.`] : []),
    ...(stale > 0 ? [`The baseline has ${count(stale, 'fixed finding')}, which --write-baseline would drop.`] : []),
  ];
}

export function describeNoWorkload({
  subject,
  skipped,
  problems,
}: Pick<Result, 'subject' | 'skipped' | 'problems'>): string {
  const sentence = `No workload ${problems.length > 0 ? 'could be read' : 'found'} in ${printable(subject)}.`;
  return skipped > 0 ? `${sentence} ${describeSkipped(skipped)}` : sentence;
}

export function describeTotals({ workloads, baseline }: Result): string {
  const { errors, warnings, notes } = totalsOf(workloads);
  const findings = `${count(errors, 'error')}, ${count(warnings, 'warning')} and ${count(notes, 'note')}`;
  const none = baseline?.matched ? 'No new findings' : 'No findings';
  return `${errors + warnings + notes === 0 ? none : findings} in ${count(workloads.length, 'workload')}.`;
}

export function describeGaps({ command, problems }: Result): string {
  const gaps = command === 'check' ? `${count(problems.length, 'problem')} in the input` : 'some of it was not scanned';
  return `The result is incomplete: ${gaps}.`;
}

/** A remedy as lines of YAML, if it can be pasted. The first line is a comment that says where they go. */
export function pasteLines(remedy: Remedy): string[] {
  const paste = pasteOf(remedy);
  if (!paste) return [];
  const { at, yaml } = paste;
  const caution = /^(labels|annotations):/m.test(yaml) ? ', adding to what is there' : '';
  return [`# in ${formatPath(at)}${caution}`, ...yaml.split('\n')].map(printable);
}
