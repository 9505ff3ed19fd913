// The kubelet's way of starting and stopping a pod, as a model. docs/timeline.md says how it was checked.
import { sitsOutGrace } from '../hooks/main-process.js';
import type { AnalysedContainer, AnalysedHook, AnalysedPod } from '../hooks/pod.js';
import { ANY_TIME, earlier, exactly, hull, INSTANT, later, sum, type Span } from '../hooks/span.js';
import { entryFor, type Injection } from '../model/injection.js';
import { isBefore, type KubernetesVersion } from '../model/kubernetes-version.js';
import type { Handler, Limit, Role, Workload } from '../model/workload.js';
import { deadlineOf, graceOf, LEAST_SECONDS_AFTER_SIGTERM, type Deadline } from './grace.js';

/** The wrapper's wait between TERM and KILL. */
const KILL_WAIT_SECONDS = 1;

export interface HookRun {
  readonly handler: Handler['type'];
  /** How long the kubelet would wait for it, given all the time in the world. */
  readonly duration: Span;
  readonly limit?: Limit | undefined;
}

/** Times count from when the first container can start. Pulling images is left out. */
export interface Start {
  readonly container: string;
  readonly role: Role;
  readonly startsAt: Span;
  readonly postStart?: HookRun | undefined;
}

/** Times count from the delete. */
export interface Stop {
  readonly container: string;
  readonly role: Role;
  readonly preStop?: HookRun | undefined;
  /** The least time before preStop ends or itself signals the app, were there no grace period. */
  readonly earliestSignal: number;
  readonly sigterm: Span;
  /** Sent only if the container is still running. */
  readonly sigkill: Span;
  readonly exits: Span;
}

export interface Timeline {
  readonly grace: number;
  readonly deadline?: Deadline | undefined;
  readonly starts: readonly Start[];
  /** In the order of `starts`, without the init containers that have finished by then. */
  readonly stops: readonly Stop[];
  /** When the last container has gone. */
  readonly stopped: Span;
}

interface Kubelet {
  readonly grace: number;
  /** Before 1.28 the whole grace period starts again after preStop, unless it is the pod's own deadline that stops it. */
  readonly restartsGrace: boolean;
  readonly hasOwnDeadline: boolean;
  readonly injection: Injection;
}

function runOf(hook: AnalysedHook | undefined, injection: Injection): HookRun | undefined {
  if (!hook) return undefined;
  const limit = entryFor(injection.hooks, hook)?.limit;
  if (!limit) return { handler: hook.handler.type, duration: hook.behaviour.untilOutputCloses };
  const cutOff = {
    least: limit.seconds,
    greatest: limit.seconds + (limit.onTimeout === 'kill' ? KILL_WAIT_SECONDS : 0),
  };
  return { handler: hook.handler.type, duration: earlier(hook.behaviour.duration, cutOff), limit };
}

/**
 * A postStart that is killed has failed, and the kubelet stops its container before it starts the next. After a native
 * sidecar it starts none until a later attempt succeeds.
 */
function delayIfKilled({ role, postStart }: Start, grace: number): Span {
  if (postStart?.limit?.onTimeout !== 'kill' || postStart.duration.greatest < postStart.limit.seconds) return INSTANT;
  return role === 'sidecar' ? ANY_TIME : { least: 0, greatest: grace + LEAST_SECONDS_AFTER_SIGTERM };
}

/** One worker starts the containers in turn, and waits for each postStart and each ordinary init container. */
function startsOf(containers: readonly AnalysedContainer[], { grace, injection }: Kubelet): Start[] {
  let next = INSTANT;
  return containers.map(({ name, role, postStart: hook }) => {
    const start = { container: name, role, startsAt: next, postStart: runOf(hook, injection) };
    if (role === 'init') next = sum(next, ANY_TIME);
    else if (start.postStart) next = sum(next, sum(start.postStart.duration, delayIfKilled(start, grace)));
    return start;
  });
}

function earliestSignalOf(hook: AnalysedHook | undefined, run: HookRun | undefined): number {
  if (!hook || !run) return 0;
  const { leastBeforeSignal, signalsApp } = hook.behaviour;
  const own = signalsApp ? leastBeforeSignal : Math.max(leastBeforeSignal, run.duration.least);
  return Math.min(own, run.limit?.seconds ?? Infinity);
}

function sigkillAfter(sigterm: Span, budget: Span, { restartsGrace, hasOwnDeadline }: Kubelet): Span {
  const usual = later(budget, sum(sigterm, exactly(LEAST_SECONDS_AFTER_SIGTERM)));
  if (!restartsGrace) return usual;
  return hasOwnDeadline ? hull(usual, sum(sigterm, budget)) : sum(sigterm, budget);
}

/** Every preStop starts at once. `turn` is when the containers that must go first have gone. */
function stopOf(container: AnalysedContainer, turn: Span, kubelet: Kubelet): Stop {
  const { grace, restartsGrace, injection } = kubelet;
  const budget = exactly(Math.max(grace, 1));
  const hook = container.preStop;
  const run = runOf(hook, injection);
  const earliestSignal = earliestSignalOf(hook, run);
  const preStop = restartsGrace && grace === 0 ? undefined : run;
  const sigterm = earlier(later(preStop?.duration ?? INSTANT, turn), budget);
  const sigkill = sigkillAfter(sigterm, budget, kubelet);
  const signalsItself = preStop && hook?.behaviour.signalsApp;
  const first = signalsItself ? Math.min(earliestSignal, sigterm.least) : sigterm.least;
  const exits =
    !sitsOutGrace(container.onSigterm) || signalsItself ? { least: first, greatest: sigkill.greatest } : sigkill;
  return { container: container.name, role: container.role, preStop, earliestSignal, sigterm, sigkill, exits };
}

/** The app's containers stop side by side; then the native sidecars, one by one, the last declared first. */
function stopsOf(containers: readonly AnalysedContainer[], kubelet: Kubelet): Pick<Timeline, 'stops' | 'stopped'> {
  const apps = containers.filter(({ role }) => role === 'app').map((app) => stopOf(app, INSTANT, kubelet));
  let stopped = apps.reduce((last, { exits }) => later(last, exits), INSTANT);
  const sidecars: Stop[] = [];
  for (const sidecar of containers.filter(({ role }) => role === 'sidecar').reverse()) {
    const stop = stopOf(sidecar, stopped, kubelet);
    stopped = later(stopped, stop.exits);
    sidecars.unshift(stop);
  }
  return { stops: [...sidecars, ...apps], stopped };
}

/** Whether preStop would take all of this grace period before the app is signalled. */
export function usesUp({ earliestSignal }: Stop, grace: number): boolean {
  return earliestSignal > 0 && earliestSignal >= grace;
}

/** How long preStop is sure to keep the app from being signalled. */
export function heldByPreStop({ earliestSignal, sigterm }: Stop): number {
  return Math.min(earliestSignal, sigterm.greatest);
}

export function buildTimeline(
  workload: Workload,
  { containers }: AnalysedPod,
  version: KubernetesVersion | undefined,
  injection: Injection,
): Timeline {
  const grace = graceOf(workload);
  const deadline = deadlineOf(workload);
  const kubelet = {
    grace,
    restartsGrace: isBefore(version, 28),
    hasOwnDeadline: deadline?.source === 'pod',
    injection,
  };
  const { stops, stopped } = stopsOf(containers, kubelet);
  return { grace, deadline, starts: startsOf(containers, kubelet), stops, stopped };
}
