import { groupBy } from '../base/group-by.js';
import { formatPath } from '../base/path.js';
import { printable, truncate } from '../base/text.js';
import { type Remedy } from '../core/index.js';
import { pasteOf } from './paste.js';
import {
  countIgnored,
  countUnknownPrograms,
  totalsOf,
  type Problem,
  type Result,
  type SkippedItem,
  type WorkloadResult,
} from './result.js';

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

/**
 * One line for each problem, but a cause that many places share is given once. A whole file's failure, such as a
 * chart's, is gathered as soon as it recurs, whatever paths its message holds.
 */
export function describeProblems(problems: readonly Problem[]): string[] {
  const isOfFile = ({ file, line }: Problem): boolean => file !== undefined && line === undefined;
  const causeOf = (problem: Problem): string =>
    isOfFile(problem) ? problem.message.replace(/\S+/g, (word) => (word.includes('/') ? '' : word)) : problem.message;
  const byCause = groupBy(problems, causeOf);
  return problems.flatMap((problem) => {
    const [first, ...others] = byCause.get(causeOf(problem)) ?? [problem];
    if (others.length < (isOfFile(problem) ? 1 : MAX_ALIKE_PROBLEMS)) return describeProblem(problem);
    if (problem !== first) return [];
    const rest =
      others.length <= 3 && isOfFile(problem)
        ? printable(others.map(({ file }) => file).join(', '))
        : `${figure(others.length)} more places, which --format json lists`;
    return `${describeProblem(problem)} (and in ${rest})`;
  });
}

export function describePods(pods: readonly string[]): string {
  const shown = printable(pods.slice(0, 3).join(', '));
  return pods.length > 3 ? `${shown} and ${pods.length - 3} more` : shown;
}

export function describeSkipped(skipped: number): string {
  return `Skipped ${count(skipped, 'document')} with no workload.`;
}

const RENDER_IT = 'render it, and pipe it to gracekeeper check -';

/** What each thing that is not checked is called, and how to check it where no command is known. */
const SKIPPED_WORDS = {
  chart: ['Helm chart', 'Helm charts', RENDER_IT],
  values: ['values file', 'values files', RENDER_IT],
  patch: ['Kustomize patch', 'Kustomize patches', 'no kustomization here builds it'],
  template: ['templated file', 'templated files', RENDER_IT],
  label: ['templated label', 'templated labels', `it hides which Services select the pods; ${RENDER_IT}`],
  Template: ['OpenShift Template that needs parameters', 'OpenShift Templates that need parameters', RENDER_IT],
  custom: ['custom resource', 'custom resources', 'an operator makes its pods; run gracekeeper audit on the cluster'],
  HelmRelease: ['Flux HelmRelease', 'Flux HelmReleases', RENDER_IT],
  Application: ['Argo CD Application', 'Argo CD Applications', RENDER_IT],
  ApplicationSet: [
    'Argo CD ApplicationSet',
    'Argo CD ApplicationSets',
    'for each of its Applications, pipe argocd app manifests NAME to gracekeeper check -',
  ],
} as const;

export function groupSkippedItems(items: readonly SkippedItem[]): Map<keyof typeof SKIPPED_WORDS, SkippedItem[]> {
  return groupBy(items, ({ type, kind }) => kind ?? type);
}

/** Counts the items by what they are, and says how to have them checked. */
export function describeSkippedItems(items: readonly SkippedItem[]): string {
  const groups = groupSkippedItems(items);
  const counts = [...groups].map(
    ([what, { length }]) => `${figure(length)} ${SKIPPED_WORDS[what][length === 1 ? 0 : 1]}`,
  );
  const canRender = items.some(({ kind, command }) => command && !kind);
  return `Not checked: ${counts.join(', ')}.${canRender ? ' check --render renders charts and kustomizations.' : ''}`;
}

export function describeSkippedItem({ type, kind, path, line, command }: SkippedItem): string {
  const [noun, , advice] = SKIPPED_WORDS[kind ?? type];
  return `${noun} ${placeOf(path, line)}: ${printable(command ?? advice)}`;
}

/** The sentences that count the findings which a result does not show. */
export function describeLeftOut({ command, workloads, baseline }: Result): string[] {
  const ignored = countIgnored(workloads);
  const cause = command === 'check' ? 'an annotation or the policy' : 'an annotation';
  const exempt = command === 'audit' ? workloads.filter((workload) => workload.exempt).length : 0;
  const { matched = 0, stale = 0 } = baseline ?? {};
  return [
    ...(ignored > 0 ? [`${count(ignored, 'finding')} ignored by ${cause}.`] : []),
    ...(exempt > 0 ? [`Did not check ${count(exempt, 'workload')} in exempt namespaces.`] : []),
    ...(matched > 0 ? [`${count(matched, 'finding')} in the baseline.`] : []),
    ...(stale > 0 ? [`The baseline has ${count(stale, 'fixed finding')}, which --write-baseline would drop.`] : []),
  ];
}

/** No rule can judge how such a container takes its stop signal, so a clean result says less of it. */
export function describeUnknownPrograms({ workloads, askedRegistries }: Result): string[] {
  const unknown = countUnknownPrograms(workloads);
  const whose = unknown === 1 ? 'whose image' : 'whose images';
  const why = askedRegistries ? 'could not be read' : `${unknown === 1 ? 'was' : 'were'} not read (see --images)`;
  return unknown > 0 ? [`The program is unknown for ${count(unknown, 'container')}, ${whose} ${why}.`] : [];
}

export function describeNoWorkload({
  subject,
  skipped,
  skippedItems = [],
  problems,
}: Pick<Result, 'subject' | 'skipped' | 'skippedItems' | 'problems'>): string {
  const sentence = `No workload ${problems.length + skippedItems.length > 0 ? 'could be read' : 'found'} in ${printable(subject)}.`;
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
