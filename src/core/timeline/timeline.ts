// The kubelet's way of starting and stopping a pod, as a model. docs/reference/timeline.md says how it was checked.
import { sitsOutGrace } from '../container/main-process.js';
import type { AnalysedContainer, AnalysedHook, AnalysedPod } from '../container/pod.js';
import { ANY_TIME, earlier, exactly, hull, INSTANT, later, sum, type Span } from '../shell/span.js';
import type { Context } from '../workload/facts.js';
import { entryFor, longestTimeout, type Injection } from '../workload/injection.js';
import { isBefore } from '../workload/kubernetes-version.js';
import type { Handler, Limit, Role, Workload } from '../workload/workload.js';
import { deadlinesOf, graceOf, LEAST_SECONDS_AFTER_SIGTERM, type Deadline } from './grace.js';

/** The wrapper's wait between TERM and KILL. */
export const KILL_WAIT_SECONDS = 1;
/** The longest that the wrapper of a handed-over postStart holds the kubelet. */
const HOLD: Span = { least: 0, greatest: 1 };

/** One run of a hook. */
export interface HookRun {
  readonly handler: Handler['type'];
  /** How long it would run, were there no grace period. */
  readonly duration: Span;
  readonly limit?: Limit | undefined;
  /** Whether a startup probe waits for this postStart, so that the kubelet is free to act on a delete. */
  readonly handedOver?: true | undefined;
  /** Whether the sidecar ends this blocking postStart when the pod is deleted. */
  readonly endsAtDelete?: true | undefined;
  /** What the timeout of this postStart can grow to, if it doubles after each kill. `duration` is of the first start. */
  readonly doublesTo?: number | undefined;
  /** Whether it fails before it has done anything. */
  readonly failsAtOnce?: true | undefined;
}

/** The start of one container. Times count from when the first one can start, and leave out the pulling of images. */
export interface Start {
  readonly container: string;
  readonly role: Role;
  readonly startsAt: Span;
  /** The same moment without the time of ordinary init containers, if any come before. No manifest shows their time. */
  readonly apartFromInit?: Span | undefined;
  readonly postStart?: HookRun | undefined;
}

/** The stop of one container. Times count from the delete. */
export interface Stop {
  readonly container: string;
  readonly role: Role;
  /** The drain delay, which comes before preStop. */
  readonly delay?: number | undefined;
  readonly preStop?: HookRun | undefined;
  /** The `lifecycle.stopSignal` that is sent in place of SIGTERM. */
  readonly signal?: string | undefined;
  /** The least time before preStop ends or itself signals the app, were there no grace period. */
  readonly earliestSignal: number;
  readonly sigterm: Span;
  /** SIGKILL is sent only if the container is still running. */
  readonly sigkill: Span;
  readonly exits: Span;
}

/** How a pod starts and stops. */
export interface Timeline {
  readonly grace: number;
  /** The part of `grace` that injection adds, if it adds any. */
  readonly addedGrace?: number | undefined;
  readonly deadline?: Deadline | undefined;
  readonly starts: readonly Start[];
  /** The stops are in the order of `starts`, without the init containers that have finished by then. */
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
  readonly context: Context;
}

/** How long the kubelet waits for a hook. containerd waits until its output is closed, and OpenShift's CRI-O does not. */
export function unwrappedDuration({ behaviour }: AnalysedHook, { policy }: Context): Span {
  return policy.provider === 'openshift' ? behaviour.duration : behaviour.untilOutputCloses;
}

function runOf(hook: AnalysedHook | undefined, { injection, context }: Kubelet): HookRun | undefined {
  if (!hook) return undefined;
  const { name, handler, behaviour } = hook;
  const wrapped = entryFor(injection.hooks, hook);
  if (hook.hasFailed) return { handler: handler.type, duration: INSTANT, failsAtOnce: true };
  if (!wrapped) return { handler: handler.type, duration: unwrappedDuration(hook, context) };
  const { seconds, onTimeout } = wrapped.limit;
  const cutOff = { least: seconds, greatest: seconds + (onTimeout === 'kill' ? KILL_WAIT_SECONDS : 0) };
  return {
    handler: handler.type,
    // The wrapper lets a postStart leave a daemon behind, but waits for what a preStop leaves running.
    duration: earlier(name === 'postStart' ? behaviour.duration : behaviour.untilOutputCloses, cutOff),
    limit: seconds < Infinity ? wrapped.limit : undefined,
    handedOver: wrapped.handedOver ? true : undefined,
    ...(wrapped.endsAtDelete && { endsAtDelete: true }),
    ...(wrapped.doubles && { doublesTo: longestTimeout(wrapped) }),
  };
}

export function mayBeKilled({ limit, duration }: HookRun): boolean {
  return limit?.onTimeout === 'kill' && duration.greatest >= limit.seconds;
}

/**
 * When a postStart fails, the kubelet does nothing else until it has stopped that container. No version
 * starts the grace period again after the preStop of such a stop.
 */
export function stopAfterFailure(container: string, stops: readonly Stop[], grace: number): Span {
  const stop = stops.find((each) => each.container === container);
  return { least: 0, greatest: stop ? usualSigkill(stop.sigterm, exactly(grace)).greatest : 0 };
}

/**
 * How long a container keeps the next from starting. Only a native sidecar's startup probe is waited for. After a
 * native sidecar that has failed, none starts until a later attempt succeeds.
 */
function holdsNext(start: Start, stops: readonly Stop[], grace: number): Span {
  const { role, postStart } = start;
  if (!postStart) return role === 'init' ? ANY_TIME : INSTANT;
  if (postStart.handedOver && role === 'app') return earlier(postStart.duration, HOLD);
  const stop = mayBeKilled(postStart) ? stopAfterFailure(start.container, stops, grace) : INSTANT;
  return sum(postStart.duration, role === 'sidecar' && stop.greatest > 0 ? ANY_TIME : stop);
}

/** One worker starts the containers in turn, and waits for each postStart and each ordinary init container. */
function startsOf(containers: readonly AnalysedContainer[], stops: readonly Stop[], kubelet: Kubelet): Start[] {
  let next = INSTANT;
  let apartFromInit: Span | undefined;
  return containers.map(({ name, role, postStart }) => {
    const start = { container: name, role, startsAt: next, apartFromInit, postStart: runOf(postStart, kubelet) };
    const holds = holdsNext(start, stops, kubelet.grace);
    if (role === 'init') apartFromInit ??= next;
    else apartFromInit &&= sum(apartFromInit, holds);
    next = sum(next, holds);
    return start;
  });
}

function delayOf({ role, preStop }: AnalysedContainer, { hooks, delaySeconds }: Injection): number {
  const wrapped = preStop && entryFor(hooks, preStop);
  if (wrapped) return wrapped.delaySeconds ?? 0;
  return role === 'app' || preStop ? delaySeconds : 0;
}

function earliestSignalOf(hook: AnalysedHook | undefined, run: HookRun | undefined): number {
  if (!hook || !run) return 0;
  const { leastBeforeSignal, signalsApp } = hook.behaviour;
  const own = signalsApp ? leastBeforeSignal : Math.max(leastBeforeSignal, run.duration.least);
  return Math.min(own, run.limit?.seconds ?? Infinity);
}

/** preStop and the app share the grace period. */
function usualSigkill(sigterm: Span, budget: Span): Span {
  return later(budget, sum(sigterm, exactly(LEAST_SECONDS_AFTER_SIGTERM)));
}

function sigkillAfter(sigterm: Span, budget: Span, { restartsGrace, hasOwnDeadline }: Kubelet): Span {
  const usual = usualSigkill(sigterm, budget);
  if (!restartsGrace) return usual;
  return hasOwnDeadline ? hull(usual, sum(sigterm, budget)) : sum(sigterm, budget);
}

/** Every preStop starts at once. `turn` is when the containers that must go first have gone. */
function stopOf(container: AnalysedContainer, turn: Span, kubelet: Kubelet): Stop {
  const { grace, restartsGrace, injection } = kubelet;
  const budget = exactly(Math.max(grace, 1));
  const hook = container.preStop;
  const run = runOf(hook, kubelet);
  const delay = delayOf(container, injection);
  const earliestSignal = delay + earliestSignalOf(hook, run);
  const preStop = restartsGrace && grace === 0 ? undefined : run;
  const sigterm = earlier(later(sum(exactly(delay), preStop?.duration ?? INSTANT), turn), budget);
  const sigkill = sigkillAfter(sigterm, budget, kubelet);
  const signalsItself = preStop && hook?.behaviour.signalsApp;
  const first = signalsItself ? Math.min(earliestSignal, sigterm.least) : sigterm.least;
  const exits =
    !sitsOutGrace(container.onSigterm) || signalsItself ? { least: first, greatest: sigkill.greatest } : sigkill;
  const { name, role, stopSignal } = container;
  const signal = stopSignal === 'SIGTERM' ? undefined : stopSignal;
  return { container: name, role, delay: delay || undefined, preStop, signal, earliestSignal, sigterm, sigkill, exits };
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
  context: Context,
  injection: Injection,
): Timeline {
  const grace = graceOf(workload) + injection.addedGrace;
  const [deadline] = deadlinesOf(workload);
  const kubelet = {
    grace,
    restartsGrace: isBefore(context.kubernetesVersion, 28),
    hasOwnDeadline: deadline?.source === 'pod',
    injection,
    context,
  };
  const { stops, stopped } = stopsOf(containers, kubelet);
  const addedGrace = injection.addedGrace || undefined;
  return { grace, addedGrace, deadline, starts: startsOf(containers, stops, kubelet), stops, stopped };
}
