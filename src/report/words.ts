import { formatPath } from '../base/path.js';
import { printable, truncate } from '../base/text.js';
import { type Remedy } from '../core/index.js';
import { pasteOf } from './paste.js';
import { totalsOf, type Problem, type Result, type WorkloadResult } from './result.js';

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

export function describePods(pods: readonly string[]): string {
  const shown = printable(pods.slice(0, 3).join(', '));
  return pods.length > 3 ? `${shown} and ${pods.length - 3} more` : shown;
}

export function describeSkipped(skipped: number): string {
  return `Skipped ${count(skipped, 'document')} with no workload.`;
}

export function describeNoWorkload({
  subject,
  skipped,
  problems,
}: Pick<Result, 'subject' | 'skipped' | 'problems'>): string {
  const sentence = `No workload ${problems.length > 0 ? 'could be read' : 'found'} in ${printable(subject)}.`;
  return skipped > 0 ? `${sentence} ${describeSkipped(skipped)}` : sentence;
}

export function describeTotals({ workloads }: Result): string {
  const { errors, warnings, notes } = totalsOf(workloads);
  const findings = `${count(errors, 'error')}, ${count(warnings, 'warning')} and ${count(notes, 'note')}`;
  return `${errors + warnings + notes === 0 ? 'No findings' : findings} in ${count(workloads.length, 'workload')}.`;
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
