// What `gracekeeper why` prints: the state of each pod, the causes, and the next command.
import { formatDuration, formatLongDuration } from '../base/duration.js';
import { groupBy } from '../base/group-by.js';
import { printable, quote, truncate } from '../base/text.js';
import {
  commandOn,
  isStopping,
  stopBeginsAt,
  type HookRunSeen,
  type PodState,
  type RecordedStop,
} from '../core/index.js';
import { findingJson, toJson, workloadJson } from './json.js';
import type { ReportedFinding } from './result.js';
import { stopJson } from './stops-json.js';
import { renderStopsText } from './stops-text.js';
import { asTyped, paint, SEVERITY_STYLES, wrap, type Terminal } from './terminal.js';
import { count, titleOf } from './words.js';

const MAX_PROCESSES = 10;
/** Advice that ends in a command has it after a colon. */
const FINAL_COMMAND = /^(.*:) ((?:kubectl|gracekeeper|crictl|journalctl) .*)$/;

type Named = Readonly<Record<'kind' | 'namespace' | 'name', string>>;

/** A pod that was looked at. `unseen` has a phrase on each thing that could not be seen. */
interface SeenPod extends PodState {
  readonly hookRuns: readonly HookRunSeen[];
  readonly unseen: readonly string[];
  readonly watcherError?: string | undefined;
}

/** The answer on one pod or workload. */
export interface Answer {
  readonly subject: Named;
  /** The subject's top owner. */
  readonly workload: Named;
  readonly now: number;
  readonly allPods: readonly PodState[];
  readonly pods: readonly SeenPod[];
  /** The most likely cause comes first. */
  readonly findings: readonly ReportedFinding[];
  readonly stops: readonly RecordedStop[];
}

/** A pod's state in a word, and since when it has been so. */
function stateOf(pod: PodState, now: number): { state: string; since: number | undefined } {
  const { deletion, finished, ready, readinessChangedAt, createdAt } = pod;
  if (deletion ?? (!finished && isStopping(pod, now))) return { state: 'terminating', since: stopBeginsAt(pod) };
  if (finished) return { state: pod.phase === 'Failed' ? 'failed' : 'completed', since: readinessChangedAt };
  if (pod.phase === 'Pending') return { state: 'starting', since: createdAt };
  return { state: ready ? 'ready' : 'not ready', since: readinessChangedAt };
}

function describePod(pod: PodState, now: number): string {
  const { state, since } = stateOf(pod, now);
  const span = (seconds: number): string => formatLongDuration(Math.max(Math.round(seconds), 0));
  const age =
    since === undefined
      ? ''
      : pod.finished && !pod.deletion
        ? ` ${span(now - since)} ago`
        : ` for ${span(now - since)}`;
  const sentence = `Pod ${pod.name} ${pod.finished && !pod.deletion ? state : `has been ${state}`}${age}`;
  if (state !== 'terminating') return `${sentence}${pod.endedByKubelet ? ` (${pod.endedByKubelet})` : ''}.`;
  if (pod.finished) return `${sentence}, and its containers have stopped.`;
  const grace = pod.deletion?.graceSeconds ?? pod.graceSeconds;
  const left = (since ?? now) + grace - now;
  const period = `its grace period of ${formatDuration(grace)}`;
  return `${sentence}, ${left > 0 ? `with ${span(left)} left of ${period}` : `and ${period} is over`}.`;
}

/** A hook's output and its programs' arguments may hold secrets, so only a person at a terminal is shown them. */
function hookLines(run: HookRunSeen, showsSecrets: boolean): string[] {
  const { container, hook, outcome, seconds, exitCode, earlier } = run;
  const [processes, output] = [run.processes?.slice(0, MAX_PROCESSES) ?? [], run.output ?? []];
  const ending = {
    running: 'has run for',
    failed: `failed with exit code ${exitCode ?? '?'} after`,
    'timed-out': 'timed out after',
  };
  if (outcome !== 'running' && outcome !== 'failed' && outcome !== 'timed-out') return [];
  const hidden = output.length > 0 ? ['Its output may hold secrets, and is shown only on a terminal.'] : [];
  return [
    `The ${earlier ? 'previous ' : ''}${hook} hook of ${quote(container)} ${ending[outcome]} ${formatLongDuration(Math.round(seconds))}.`,
    ...processes.map(
      ({ pid, command }) => `  PID ${pid}  ${truncate(showsSecrets ? command : programOf(command), 200)}`,
    ),
    ...(showsSecrets ? output.map((line) => `  | ${truncate(line, 500)}`) : hidden),
  ];
}

function programOf(command: string): string {
  return command.split(' ', 1).join('');
}

function findingLines({ severity, rule, message, fix }: ReportedFinding, terminal: Terminal): string[] {
  const [, advice = fix, command] = FINAL_COMMAND.exec(fix) ?? [];
  const paragraph = (text: string): string[] => wrap(asTyped(printable(text), terminal), 2, terminal.columns);
  return [
    `${paint(terminal, SEVERITY_STYLES[severity], severity)}  ${rule}`,
    ...paragraph(message),
    ...paragraph(`Fix: ${advice}`),
    // A command stays on one line, so that it can be copied.
    ...(command ? [paint(terminal, 'green', asTyped(`    ${printable(command)}`, terminal))] : []),
  ];
}

/** A pod that has failed is not stuck, so no rule tells of it. */
function onFailedPods(pods: readonly PodState[]): string[] {
  const failed = pods.find(({ phase, deletion }) => phase === 'Failed' && !deletion);
  if (!failed) return ['Nothing is wrong.'];
  const target = `${failed.name} -n ${failed.namespace}`;
  const { spec, status } = failed.containers.find((one) => one.status?.state.terminated?.exitCode) ?? {};
  const [how, command] = spec
    ? [
        `: ${quote(spec.name)} exited with code ${status?.state.terminated?.exitCode ?? '?'}`,
        `logs ${target} -c ${spec.name}`,
      ]
    : ['', `describe pod ${target}`];
  return [`Nothing is stuck, but pod ${failed.name} has failed${how}. To see why, run: kubectl ${command}`].map(
    printable,
  );
}

function conclusion({ findings, pods, now, workload }: Answer): string[] {
  if (findings.some(({ severity }) => severity !== 'note')) return [];
  const stopping = pods.filter((pod) => !pod.finished && isStopping(pod, now));
  const running = new Set(
    stopping.flatMap(({ containers }) =>
      containers.flatMap(({ spec, status }) => (status?.state.running ? quote(spec.name) : [])),
    ),
  );
  if (running.size === 0) return findings.length > 0 ? ['Nothing has failed so far.'] : onFailedPods(pods);
  return [
    `Nothing is wrong so far: ${[...running].join(', ')} may run until the grace period ends.`,
    `If a stop always takes that long, this finds the cause: ${commandOn('rehearse', workload)}`,
  ];
}

export function renderWhyText(answer: Answer, terminal: Terminal, showsSecrets: boolean): string {
  const { subject, workload, allPods, pods, findings, stops, now } = answer;
  const tally = [...groupBy(allPods, (pod) => stateOf(pod, now).state)].map(
    ([state, some]) => `${some.length} ${state}`,
  );
  const rest = allPods.length > pods.length ? ` These ${pods.length} were looked at.` : '';
  const heading = `${titleOf(subject)} has ${count(allPods.length, 'pod')}${tally.length > 0 ? `: ${tally.join(', ')}` : ''}.${rest}`;
  const podLines = pods.flatMap((pod) => [
    paint(terminal, 'bold', printable(describePod(pod, now))),
    ...[
      ...pod.hookRuns.flatMap((run) => hookLines(run, showsSecrets)),
      ...(pod.watcherError ? [`Its sidecar could not ask the watcher: ${truncate(pod.watcherError, 300)}`] : []),
      ...pod.unseen.map((what) => `Could not see ${what}.`),
    ].map((line) => `  ${printable(line)}`),
  ]);
  const blocks = [
    [...(subject.kind === 'Pod' ? [] : [heading]), ...podLines],
    ...findings.map((finding) => findingLines(finding, terminal)),
    stops.length > 0 ? [renderStopsText([{ workload, stops }], true, terminal).trimEnd()] : [],
    conclusion(answer).map((line) => asTyped(line, terminal)),
  ];
  return blocks.flatMap((lines) => (lines.length > 0 ? `${lines.join('\n')}\n` : [])).join('\n');
}

/** JSON goes to programs and their logs, so it never has a hook's output or its programs' arguments. */
export function renderWhyJson({ workload, pods, findings, stops, now }: Answer): string {
  const podJson = (pod: SeenPod): object => {
    const { state, since } = stateOf(pod, now);
    const hooks = pod.hookRuns.map(({ container, hook, outcome, seconds, processes }) => ({
      ...{ container, hook, outcome, seconds: Math.round(seconds) },
      processes: processes?.map(({ pid, command }) => ({ pid, program: programOf(command) })) ?? [],
    }));
    const sinceText = since === undefined ? null : new Date(since * 1000).toISOString();
    return { name: pod.name, state, since: sinceText, description: describePod(pod, now), hooks, unseen: pod.unseen };
  };
  return toJson({
    version: 1,
    findings: findings.map((finding) => findingJson(finding, workload)),
    workload: workloadJson(workload),
    pods: pods.map(podJson),
    stops: stops.map(stopJson),
  });
}
