// The result of `gracekeeper rehearse`, for a terminal and as JSON.
import { groupBy } from '../base/group-by.js';
import { printable, quote } from '../base/text.js';
import { signalName, type RecordedStop, type Rehearsal, type SeenContainer } from '../core/index.js';
import { findingJson, toJson, workloadJson } from './json.js';
import { measuredBars, type MeasuredBar } from './measured-stop.js';
import type { WorkloadStops } from './result.js';
import { stopJson } from './stops-json.js';
import { renderStopText } from './stops-text.js';
import { asTyped, paint, wrap, type Terminal } from './terminal.js';
import { findingLines } from './text.js';
import { titleOf } from './words.js';

const MAX_OUTPUT_LINES = 20;
const VERDICTS = {
  clean: { style: 'green', text: 'The stop was clean.' },
  faulty: { style: 'red', text: 'The stop was faulty.' },
  unknown: { style: 'yellow', text: 'Cannot tell how it stops.' },
} as const;

/** A rehearsal, and the workload that it was of. */
export interface RehearsalReport extends Rehearsal, Pick<WorkloadStops, 'workload'> {
  readonly readySeconds: number | undefined;
}

/** Something that happened in a container, and how many seconds after the stop began. */
interface Moment {
  readonly seconds: number;
  readonly container: string;
  readonly text: string;
}

const tenths = (seconds: number): number => Number(Math.max(seconds, 0).toFixed(1));
const namesOf = (processes: SeenContainer['processes']): string =>
  [...new Set(processes.map(({ program }) => printable(program)))].join(', ');

function describeSignal({ signal, processes: [first, ...others], signalAt, endedAt }: SeenContainer): string {
  const handler = first?.handled(signal) ? '' : ', which has no handler for it';
  // In a shorter time the observer sees nothing of who woke.
  const living = endedAt - signalAt > 0.5 ? others.filter(({ exitedAt }) => exitedAt === undefined) : [];
  // The kernel drops a signal that PID 1 has no handler for, so whoever woke after that woke for something else.
  const isDropped = first?.pid === 1 && !first.handled(signal);
  const reactions = { woke: 'woke', slept: 'did not hear it' };
  const heard = Object.entries(reactions).flatMap(([reaction, words]) => {
    const names = namesOf(living.filter((one) => (isDropped ? 'slept' : one.reaction) === reaction));
    return names ? `; ${names} ${words}` : [];
  });
  return `${signalName(signal)} went to ${namesOf(first ? [first] : [])}${handler}${heard.join('')}`;
}

function momentsOf({ containers, stop }: Rehearsal): Moment[] {
  const moments = containers.flatMap((seen) => {
    const { name, hooks, signalAt, endedAt, ports, processes } = seen;
    const ending = stop?.containers.find((one) => one.name === name);
    const preStop = hooks.find(({ hook }) => hook === 'preStop');
    const exited = processes.filter(({ exitedAt = -1 }) => exitedAt >= 0);
    const last = Math.max(ending?.seconds ?? 0, endedAt, preStop?.to ?? 0);
    const texts: (readonly [number, string] | false | undefined)[] = [
      preStop && [preStop.from, 'preStop began'],
      preStop?.end && [preStop.to, `preStop ended with exit code ${preStop.end.exitCode}`],
      signalAt <= last + 0.5 && [Math.min(signalAt, last), describeSignal(seen)],
      ...ports.map(({ port, closedAt = last }) => [closedAt, `port ${port} closed`] as const),
      ...[...groupBy(exited, ({ program }) => program).values()].map((group) => {
        const at = Math.max(...group.map(({ exitedAt = 0 }) => exitedAt));
        return [
          at,
          `${group.length > 1 ? `${group.length} processes` : 'a process'} of ${namesOf(group)} exited`,
        ] as const;
      }),
      [last, ending?.outcome === 'killed' ? 'killed by SIGKILL' : `exited with code ${ending?.exitCode ?? '?'}`],
    ];
    return texts.flatMap((entry) => (entry ? { seconds: tenths(entry[0]), container: name, text: entry[1] } : []));
  });
  return moments.sort((a, b) => a.seconds - b.seconds);
}

/** An app that was cut off may exit with 0 all the same, so only a clean rehearsal calls a container clean. */
function barsOf(stop: RecordedStop, { verdict }: Rehearsal): MeasuredBar[] {
  return measuredBars(stop).map((bar) =>
    bar.tone === 'clean' && verdict !== 'clean' ? { ...bar, word: 'exited', tone: 'unknown' } : bar,
  );
}

function describeStart({ chain, ports, hooks }: SeenContainer): string {
  const postStart = hooks.find(({ hook }) => hook === 'postStart');
  return [
    `runs ${chain.map((process) => namesOf([process])).join(' > ')}`,
    ...(ports.length > 0 ? [`listens on ${ports.map(({ port }) => port).join(', ')}`] : []),
    ...(postStart ? [`postStart took ${tenths(postStart.to - postStart.from)}s`] : []),
  ].join('; ');
}

function describeRequests({ requests }: Rehearsal): string[] {
  if (!requests) return [];
  const { answered, cut, refused, inFlight } = requests;
  const open =
    inFlight > 0
      ? `${inFlight} in flight at the signal.`
      : 'None was in flight at the signal, so this does not show whether the app finishes them. Try a slower path.';
  return [`Requests during the stop: ${answered} answered, ${cut} cut, ${refused} refused. ${open}`];
}

/** A hook's output may hold secrets, so it is shown only if `showsOutput`. */
export function renderRehearsalText(report: RehearsalReport, terminal: Terminal, showsOutput: boolean): string {
  const { workload, stop, containers, readySeconds = 0, findings, doubts, outputs, verdict } = report;
  const width = Math.max(...containers.map(({ name }) => name.length));
  const paragraph = (text: string): string[] => wrap(asTyped(text, terminal), 2, terminal.columns);
  const row = (time: string, container: string, text: string): string =>
    `  ${time.padStart(6)}  ${paint(terminal, 'cyan', container.padEnd(width))}  ${text}`;
  const blocks = [
    stop
      ? [renderStopText(workload, stop, terminal, barsOf(stop, report)).trimEnd()]
      : [paint(terminal, 'bold', titleOf(workload))],
    containers.length > 0
      ? [
          `  Start: ready after ${tenths(readySeconds)}s`,
          ...containers.map((seen) => row('', seen.name, describeStart(seen))),
          '  Stop',
          ...momentsOf(report).map(({ seconds, container, text }) => row(`${seconds.toFixed(1)}s`, container, text)),
        ]
      : [],
    describeRequests(report).flatMap(paragraph),
    ...findings.map((finding) => findingLines(finding, terminal)),
    doubts.flatMap(paragraph),
    ...outputs.map(({ container, hook, output }) => {
      const heading = `  ${hook ? `The ${hook} of` : 'Container'} ${quote(container)} printed`;
      if (!showsOutput) return [`${heading} something, which is shown only on a terminal.`];
      const lines = output.trimEnd().split('\n').slice(-MAX_OUTPUT_LINES);
      return [`${heading}:`, ...lines.map((line) => `    ${paint(terminal, 'dim', printable(line))}`)];
    }),
    [paint(terminal, VERDICTS[verdict].style, VERDICTS[verdict].text)],
  ];
  return blocks.flatMap((lines) => (lines.length > 0 ? `${lines.join('\n')}\n` : [])).join('\n');
}

export function renderRehearsalJson(report: RehearsalReport): string {
  const { workload, verdict, findings, doubts, stop, requests } = report;
  return toJson({
    version: 1,
    workload: workloadJson(workload),
    verdict,
    findings: findings.map((finding) => findingJson(finding, workload)),
    doubts,
    stop: stop ? stopJson(stop) : null,
    moments: momentsOf(report),
    requests: requests ?? null,
  });
}
