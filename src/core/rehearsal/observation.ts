// What the observer's events say of a copy: whether it has finished starting, and what each container did in its stop.
import { programName, wordSet } from '../catalog/programs.js';
import { INITS, PACKAGE_MANAGERS } from '../catalog/stop-signals.js';
import { SHELLS } from '../shell/shell-call.js';
import { actualGraceOf } from '../timeline/grace.js';
import type { HookName } from '../workload/settings.js';
import type { Container, Workload } from '../workload/workload.js';
import { toHandler } from '../workload/wrapped-hook.js';
import { eventsOf, type ObserverEvent } from './events.js';

export const SIGTERM = 15;
const SIGNAL_NAMES: Readonly<Record<number, string>> = {
  ...{ 1: 'SIGHUP', 2: 'SIGINT', 3: 'SIGQUIT', 6: 'SIGABRT', 10: 'SIGUSR1', 12: 'SIGUSR2' },
  ...{ [SIGTERM]: 'SIGTERM', 28: 'SIGWINCH', 30: 'SIGPWR' },
};
/** The runtime signals a container and its witness up to this long apart. */
const SKEW_SECONDS = 0.3;
/** These are scripts, which run under the name of their interpreter. */
const SCRIPT = /^(npm|npx|pnpm|yarn|celery|gunicorn)(?:-cli|-[\d.]+)?(?:\.[cm]?js)?$/;
/** A script waits in these, and has no work in them to lose. */
const IDLERS = wordSet('sleep tail cat tee');

/** A process that was running when the stop began. */
export interface SeenProcess {
  readonly pid: number;
  readonly parent: number;
  readonly program: string;
  /** Whether it could act on a signal before the stop, and when it was last seen. */
  readonly handled: (signal: number) => boolean;
  readonly handledAtEnd: (signal: number) => boolean;
  /** The last process to end is never seen to, since the observer is killed with it. */
  readonly exitedAt: number | undefined;
  /** What it did after the signal. One that `slept` did not get it. Of one that was `busy` already we cannot tell. */
  readonly reaction: 'woke' | 'slept' | 'busy';
  readonly cpuSeconds: number;
}

/** One run of a hook. It has no exit code if its container ended first. */
export interface SeenHook {
  readonly hook: HookName;
  readonly from: number;
  readonly to: number;
  readonly end?: { readonly exitCode: number; readonly started: boolean; readonly output: string } | undefined;
}

/** One container's stop. Times are in seconds since the stop began. */
export interface SeenContainer {
  readonly name: string;
  readonly signal: number;
  /** It is after `endedAt` for a container that ended during its preStop. */
  readonly signalAt: number;
  readonly endedAt: number;
  readonly processes: readonly SeenProcess[];
  /** The processes from PID 1 down to the app, which is the last. Shells, inits and package managers come before it. */
  readonly chain: readonly SeenProcess[];
  readonly ports: readonly { readonly port: number; readonly closedAt: number | undefined }[];
  readonly hooks: readonly SeenHook[];
}

export function signalName(signal: number): string {
  return SIGNAL_NAMES[signal] ?? `signal ${signal}`;
}

export function isPackageManager({ program }: Pick<SeenProcess, 'program'>): boolean {
  return PACKAGE_MANAGERS.some((manager) => manager.program === program);
}

/** A server may rewrite its command, as in "nginx: master process". No argument is kept, since it may be a secret. */
function programOf([first = '', second = '']: readonly string[]): string {
  const program = programName(first.split(/[ :]/)[0] ?? '').replace(/^-/, '');
  return (/^(?:node|python)/.test(program) ? SCRIPT.exec(programName(second))?.[1] : undefined) ?? program;
}

function cpuOf(tick: Extract<ObserverEvent, { type: 'tick' }> | undefined): number {
  return Object.values(tick?.processes ?? {}).reduce((sum, { cpuSeconds }) => sum + cpuSeconds, 0);
}

/** Whether a container has used CPU in the last second, or has just been waiting for it. */
export function isBusy(container: string, events: readonly ObserverEvent[]): boolean {
  const ticks = eventsOf(events, 'tick', container);
  const last = ticks.at(-1);
  const earlier = ticks.findLast(({ at }) => last && at <= last.at - 1);
  const isWaiting = ticks.slice(-3).some(({ processes }) => Object.values(processes).some(({ runnable }) => runnable));
  return isWaiting || cpuOf(last) - cpuOf(earlier) > 0.045;
}

/**
 * Whether a container may still be setting its handlers, so that a stop now would say nothing of it. The kubelet calls
 * one without a probe ready at once. Work is bounded by CPU time, which a busy node does not shorten.
 */
export function isStarting({ name, spec }: Container, events: readonly ObserverEvent[]): boolean {
  const ticks = eventsOf(events, 'tick', name);
  const [first, last] = [ticks[0], ticks.at(-1)];
  const earlier = ticks.findLast(({ at }) => last && at <= last.at - 1);
  if (!first || !last || !earlier) return true;
  const observedFor = last.at - first.at;
  if (isBusy(name, events) && cpuOf(last) < 4 && observedFor < 60) return true;
  const hasChanged = eventsOf(events, 'process', name).some(
    ({ at, pid, parent, command }) =>
      at > earlier.at && pid in last.processes && (parent > 0 || pid === 1) && !IDLERS.has(programOf(command)),
  );
  const declaresPort = spec.ports?.some(({ protocol }) => (protocol ?? 'TCP') === 'TCP') === true;
  return observedFor < 10 && (hasChanged || (declaresPort && !eventsOf(events, 'ports', name).at(-1)?.ports.length));
}

export function hooksOf(events: readonly ObserverEvent[], container: string, endedAt: number): SeenHook[] {
  return eventsOf(events, 'hook-start', container).map(({ hook, at }) => {
    const end = eventsOf(events, 'hook-end', container).find((other) => other.hook === hook && other.at >= at);
    return { hook, from: at, to: end?.at ?? Math.max(endedAt, at), end };
  });
}

/** A time at which the copy had started, and had certainly not been deleted yet. */
function calmAt(events: readonly ObserverEvent[]): number {
  return events.find(({ type }) => type === 'network')?.at ?? -SKEW_SECONDS;
}

/** With `shareProcessNamespace` an observer outlives its container's first process, and would see the others killed. */
function untilEndOf(events: readonly ObserverEvent[], { name }: Container): readonly ObserverEvent[] {
  const [first] = Object.keys(eventsOf(events, 'tick', name)[0]?.processes ?? {});
  const endedAt = eventsOf(events, 'exit', name).find(({ pid }) => pid === Number(first))?.at ?? Infinity;
  const isWatched = (event: ObserverEvent): boolean =>
    (event.type === 'exit' || event.type === 'tick' || event.type === 'ports') && event.container === name;
  return events.filter((event) => event.at < endedAt || !isWatched(event));
}

/** The events are dated from the beginning of the stop. `copy` is the pod before the observer was added. */
export function seeContainers(copy: Workload, reported: readonly ObserverEvent[]): SeenContainer[] {
  const events = copy.containers.reduce(untilEndOf, reported);
  const witnessesEnd = eventsOf(events, 'network-end')[0]?.at ?? 0;
  const endOf = ({ name }: { name: string }): number => Math.max(eventsOf(events, 'tick', name).at(-1)?.at ?? 0, 0);
  return copy.containers.flatMap(({ name, role, spec }, index) => {
    const signal = eventsOf(events, 'signal', name)[0]?.signal;
    if (signal === undefined) return [];
    const endedAt = endOf({ name });
    const hooks = hooksOf(events, name, endedAt);
    const handler = toHandler(spec.lifecycle?.preStop ?? {});
    const preStop = hooks.find(({ hook }) => hook === 'preStop');
    const hookEnd = preStop ? preStop.end && preStop.to : handler?.type === 'sleep' ? handler.seconds : 0;
    // A native sidecar is signalled once the containers that started after it have ended.
    const awaited = role === 'sidecar' ? [witnessesEnd, ...copy.containers.slice(index + 1).map(endOf)] : [];
    const signalAt = Math.min(Math.max(hookEnd ?? Infinity, ...awaited, 0), actualGraceOf(copy));
    const processes = seeProcesses(events, name, signalAt);
    const reports = eventsOf(events, 'ports', name);
    const ports = (reports.findLast(({ at }) => at <= calmAt(events))?.ports ?? []).map((port) => ({
      port,
      closedAt: reports.find((report) => report.at > calmAt(events) && !report.ports.includes(port))?.at,
    }));
    return { name, signal, signalAt, endedAt, processes, chain: chainFrom(processes[0], processes), ports, hooks };
  });
}

/** The container's first process and its descendants. Probes and hooks have no parent in it, and are left out. */
function seeProcesses(events: readonly ObserverEvent[], container: string, signalAt: number): SeenProcess[] {
  const [reports, ticks] = [eventsOf(events, 'process', container), eventsOf(events, 'tick', container)];
  const calm = calmAt(events);
  const tickAt = (time: number): (typeof ticks)[number] | undefined => ticks.findLast(({ at }) => at <= time);
  const seen = Object.keys(tickAt(calm)?.processes ?? {}).flatMap((key): SeenProcess[] => {
    const own = reports.filter(({ pid }) => pid === Number(key));
    const before = own.findLast(({ at }) => at <= calm);
    if (!before) return [];
    const program = programOf(before.command);
    // A shell blocks every signal for a moment whenever it starts a command.
    const handles = ({ catches, blocks, sigwaits }: typeof before, signal: number): boolean =>
      catches.includes(signal) || sigwaits || (blocks.includes(signal) && !SHELLS.has(program));
    const [earlier, atSignal] = [1, 0].map((ago) => tickAt(signalAt - SKEW_SECONDS - ago)?.processes[key]);
    const last = ticks.findLast(({ processes }) => key in processes)?.processes[key];
    const wasIdle = (earlier ?? atSignal)?.wakes === atSignal?.wakes;
    return [
      {
        pid: before.pid,
        parent: before.parent,
        program,
        handled: (signal) => handles(before, signal),
        handledAtEnd: (signal) => handles(own.at(-1) ?? before, signal),
        exitedAt: eventsOf(events, 'exit', container).find(({ pid, at }) => pid === before.pid && at > calm)?.at,
        reaction: last?.wakes === atSignal?.wakes ? 'slept' : wasIdle ? 'woke' : 'busy',
        cpuSeconds: (last?.cpuSeconds ?? 0) - (atSignal?.cpuSeconds ?? 0),
      },
    ];
  });
  const treeOf = (root: SeenProcess): SeenProcess[] => [
    root,
    ...seen.filter(({ parent }) => parent === root.pid).flatMap(treeOf),
  ];
  return seen[0] ? treeOf(seen[0]) : [];
}

function chainFrom(process: SeenProcess | undefined, all: readonly SeenProcess[]): SeenProcess[] {
  if (!process) return [];
  const isLauncher = SHELLS.has(process.program) || INITS.has(process.program) || isPackageManager(process);
  // A script may run short commands in a loop. Those that ended by themselves before the stop are not the app.
  const children = all.filter(
    ({ parent, program, exitedAt = 0 }) => parent === process.pid && !IDLERS.has(program) && exitedAt > -SKEW_SECONDS,
  );
  const child = children.findLast(({ handled }) => handled(SIGTERM)) ?? children.at(-1);
  return [process, ...(isLauncher ? chainFrom(child, all) : [])];
}
