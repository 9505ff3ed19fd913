import { formatDuration } from '../base/duration.js';
import { printable, quote } from '../base/text.js';
import type { Explanation, StoppedProcess, Timeline } from '../core/index.js';
import { deadlineBar, describeHeldDeletes, startBar, stopBar, type Bar } from './bars.js';
import { drawChart, layOut, LEGEND } from './chart.js';
import { problemJson, toJson, workloadJson } from './json.js';
import { describePlan } from './plan.js';
import type { Problem } from './result.js';
import { asTyped, paint, wrap, type Terminal } from './terminal.js';
import { placeOf, titleOf } from './words.js';

/** A workload's timelines, with the place in a file that it was read from. */
export interface ExplainedWorkload extends Explanation {
  readonly kind: string;
  readonly name: string;
  readonly namespace: string | undefined;
  readonly file: string;
  readonly line: number;
}

interface Section {
  readonly heading: (timeline: Timeline) => string;
  readonly barsOf: (timeline: Timeline) => Bar[];
}

const SECTIONS: readonly Section[] = [
  { heading: () => 'Start', barsOf: ({ starts }) => starts.map(startBar) },
  {
    heading: ({ grace }) => `Stop, with a grace period of ${formatDuration(grace)}`,
    barsOf: ({ stops }) => stops.map(stopBar),
  },
  { heading: () => 'Deadline', barsOf: deadlineBars },
];

function deadlineBars(timeline: Timeline): Bar[] {
  const bar = deadlineBar(timeline);
  return bar ? [bar] : [];
}

export function renderExplanations(workloads: readonly ExplainedWorkload[], terminal: Terminal): string {
  if (workloads.length === 0) return '';
  const legend = LEGEND.map((line) => paint(terminal, 'dim', line));
  return [...workloads.flatMap((workload) => [...workloadLines(workload, terminal), '']), ...legend, ''].join('\n');
}

function workloadLines(workload: ExplainedWorkload, terminal: Terminal): string[] {
  const { plain, injected, file, line } = workload;
  const everyBar = SECTIONS.flatMap(({ barsOf }) => barsOf(plain));
  const lines = [`${paint(terminal, 'bold', titleOf(workload))}  ${paint(terminal, 'dim', placeOf(file, line))}`];
  for (const { heading, barsOf } of SECTIONS) {
    const [before, after] = [barsOf(plain), barsOf(injected ?? plain)];
    if (before.length === 0) continue;
    const layout = layOut([...before, ...after], everyBar, terminal);
    const changed = before.some(({ sentence }, index) => sentence !== after[index]?.sentence);
    const draw = (title: string, bars: Bar[]): void => {
      lines.push('', `  ${paint(terminal, 'bold', title)}`, ...drawChart(bars, layout, terminal));
    };
    draw(changed ? `${heading(plain)}: without injection` : heading(plain), before);
    if (changed) draw(`${heading(injected ?? plain)}: with injection`, after);
  }
  const remarks = [...describeProcesses(workload.processes), ...remarksOn(workload)].flatMap((remark) =>
    wrap(asTyped(printable(remark), terminal), 2, terminal.columns),
  );
  return remarks.length > 0 ? [...lines, '', ...remarks] : lines;
}

const SIGNAL_SOURCES = {
  pod: ', by lifecycle.stopSignal',
  image: ", by the image's STOPSIGNAL",
  default: '',
  assumed: '',
};

function describeProcess({
  container,
  pid1,
  program,
  startedBy,
  signal,
  signalFrom,
  obstacle,
}: StoppedProcess): string {
  const runs = program && program !== pid1 ? [`It runs ${program}.`] : [];
  return [
    `PID 1 of ${quote(container)} ${pid1 ? `is ${pid1}, and ` : ''}gets ${signal}${SIGNAL_SOURCES[signalFrom]}.`,
    ...runs,
    ...((pid1 ?? program) ? [] : ['Which program it is cannot be told.']),
    ...(obstacle ? [`But ${obstacle}.`] : []),
    ...(startedBy.length > 0 ? [`See ${startedBy.join(' and ')}.`] : []),
  ].join(' ');
}

function describeProcesses(processes: readonly StoppedProcess[]): string[] {
  const shown = processes.filter(({ pid1, program, imageWasRead }) => imageWasRead || (pid1 ?? program));
  const unread = processes.some(({ imageWasRead }) => !imageWasRead);
  const hint = unread ? ['An image can decide what PID 1 is and which signal it gets. Add --images to read it.'] : [];
  return [...shown.map(describeProcess), ...hint];
}

function remarksOn({ plain, injected, injectionApplies, plan }: ExplainedWorkload): string[] {
  const actual = injectionApplies && injected ? injected : plain;
  const applies = injectionApplies
    ? 'This workload runs with injection.'
    : 'This workload runs without injection. The label gracekeeper.dev/inject: enabled, on its pods or namespace, turns it on.';
  return [
    ...describeHeldDeletes(actual),
    ...(injected ? [applies] : []),
    ...describePlan({ ...plan, skips: plan.skips.filter(({ reason }) => reason !== 'bounded') }, injected ?? plain),
  ];
}

/** JSON has no Infinity, so a span with no limit has `null` there. */
export function renderExplanationsJson(
  workloads: readonly ExplainedWorkload[],
  skipped: number,
  problems: readonly Problem[],
): string {
  return toJson({
    version: 1,
    workloads: workloads.map((workload) => ({
      workload: workloadJson(workload),
      file: workload.file,
      line: workload.line,
      timeline: workload.plain,
      injected: workload.injected ?? null,
      injectionApplies: workload.injectionApplies,
      skips: workload.plan.skips,
      processes: workload.processes.map(({ container, pid1, program, signal, signalFrom, obstacle }) => ({
        container,
        pid1: pid1 ?? null,
        program: program ?? null,
        signal,
        signalFrom,
        obstacle: obstacle ?? null,
      })),
    })),
    skipped,
    problems: problems.map(problemJson),
  });
}
