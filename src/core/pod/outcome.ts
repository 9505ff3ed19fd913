// How a container ended, as far as its last status proves it.
import { MAX_CONTAINERS_IN_STOP, STOP_OUTCOMES } from '../workload/stop-report.js';
import type { RecordedStop, StopOutcome, StoppedContainer } from '../workload/stop-report.js';
import { recordedPreStop } from './prestop.js';
import type { ContainerState } from './state.js';

/** Linux's signals in the order of their numbers. A program that a signal ends exits with 128 plus that number. */
const SIGNALS =
  `HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT STOP TSTP TTIN TTOU
  URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS`.split(/\s+/);
const FIRST_REAL_TIME_SIGNAL = 34;
const LAST_REAL_TIME_SIGNAL = 64;
const SIGKILL_EXIT_CODE = 137;
/** The kubelet gives this reason, and a made-up exit code, for a container that it cannot find. */
const LOST = 'ContainerStatusUnknown';
/** Kubernetes cuts its timestamps to whole seconds. */
const ROUNDING_SECONDS = 1;
/** The most by which a kubelet that is merely busy ends a container after its grace period. */
const LATE_SECONDS = 10;

/** How a container's stop is shown, the worst first. An exit with 0 is not `clean` if it was `late` or its preStop failed. */
export const STOP_VERDICTS = ['killed', 'out-of-memory', 'failed', 'hook-failed', 'late', 'unknown', 'clean'] as const;

/** One of `STOP_VERDICTS`. It is worked out from a stop, and never stored. */
export type StopVerdict = (typeof STOP_VERDICTS)[number];

/** When a stop began and how long it was allowed, as far as each is known. */
export interface StopTiming {
  readonly began: number | undefined;
  readonly graceSeconds: number | undefined;
}

/** The part of a stopped container that comes from its status. */
export type Ending = Pick<StoppedContainer, 'seconds' | 'exitCode' | 'outcome'>;

export const UNKNOWN_ENDING: Ending = { seconds: null, exitCode: null, outcome: 'unknown' };

/** Gives nothing for a container that had nothing to stop. `wasRunning` is what an earlier status said. */
export function endingOf(
  container: ContainerState,
  wasRunning: boolean,
  { began, graceSeconds }: StopTiming,
): Ending | undefined {
  if (!container.status) return undefined;
  const { state, lastState } = container.status;
  const { exitCode, reason, finishedAt } = state.terminated ?? {};
  if (exitCode === undefined || reason === LOST || !finishedAt) {
    const hasRun = [wasRunning, state.running, lastState.terminated?.reason === LOST].some(Boolean);
    return hasRun ? UNKNOWN_ENDING : undefined;
  }
  const seconds = began === undefined ? null : finishedAt - began;
  if (seconds !== null && seconds < -ROUNDING_SECONDS) return undefined;
  const usedAllGrace = seconds === null || graceSeconds === undefined || seconds >= graceSeconds - ROUNDING_SECONDS;
  // The runtime also says OOMKilled of a container that once lost a child process, and itself ended well.
  const outcome = isCleanExit(exitCode, container) ? 'clean' : classify(exitCode, reason, usedAllGrace);
  return { seconds: seconds && Math.max(seconds, 0), exitCode, outcome };
}

/** The signal that ends a program with this exit code, as Kubernetes spells it. */
export function signalOfExit(exitCode: number): string | undefined {
  const number = exitCode - 128;
  const [above, below] = [number - FIRST_REAL_TIME_SIGNAL, LAST_REAL_TIME_SIGNAL - number];
  if (above < 0 || below < 0) return SIGNALS[number - 1]?.replace(/^/, 'SIG');
  return (above < below + 1 ? `SIGRTMIN+${above}` : `SIGRTMAX-${below}`).replace(/[+-]0$/, '');
}

/** Whether a program exited with 0, or ended on the signal with which it was asked to. */
function isCleanExit(exitCode: number, { spec, status }: ContainerState): boolean {
  const signals = ['SIGTERM', 'SIGINT', status?.stopSignal, spec.lifecycle?.stopSignal];
  return exitCode === 0 || signals.includes(signalOfExit(exitCode) ?? '');
}

function classify(exitCode: number, reason: string | undefined, usedAllGrace: boolean): StopOutcome {
  if (reason === 'OOMKilled') return 'out-of-memory';
  return exitCode === SIGKILL_EXIT_CODE && usedAllGrace ? 'killed' : 'failed';
}

/** Whether the container got SIGKILL, or exited as if it had, before the end of its grace period. */
export function endedEarlyBySigkill({ exitCode, outcome }: Ending): boolean {
  return exitCode === SIGKILL_EXIT_CODE && outcome === 'failed';
}

/** Whether the preStop failed. A stop that 0.2 recorded says so only in the sidecar's record. */
export function hasPreStopFailed(container: StoppedContainer): boolean {
  const recorded = recordedPreStop(container);
  return container.preStopFailed ?? (recorded !== undefined && hasHookFailed(recorded));
}

/** Whether a container ended long after its grace period, because something kept the kubelet from stopping it. */
export function isLate({ seconds }: StoppedContainer, { graceSeconds }: RecordedStop): boolean {
  return seconds !== null && graceSeconds !== null && seconds > graceSeconds + LATE_SECONDS;
}

export function verdictOf(container: StoppedContainer, stop: RecordedStop): StopVerdict {
  if (container.outcome !== 'clean') return container.outcome;
  if (hasPreStopFailed(container)) return 'hook-failed';
  return isLate(container, stop) ? 'late' : 'clean';
}

/** The worst verdict among a stop's containers. */
export function verdictOfStop(stop: RecordedStop): StopVerdict {
  const verdicts = stop.containers.map((container) => verdictOf(container, stop));
  return STOP_VERDICTS.find((verdict) => verdicts.includes(verdict)) ?? 'unknown';
}

/** The share of its grace period that a time is, up to 1. Every drawing of a stop is on this scale. */
export function shareOfGrace(seconds: number | null, { graceSeconds }: RecordedStop): number | undefined {
  return seconds === null || !graceSeconds ? undefined : Math.min(seconds / graceSeconds, 1);
}

/** How long the pod took to stop, or null if the time of any container is unknown. */
export function secondsOfStop({ containers }: Pick<RecordedStop, 'containers'>): number | null {
  const times = containers.flatMap(({ seconds }) => seconds ?? []);
  return times.length > 0 && times.length === containers.length ? Math.max(...times) : null;
}

export function hasHookFailed({ outcome }: StoppedContainer['hooks'][number]): boolean {
  return outcome === 'failed' || outcome === 'timed-out';
}

/** A native sidecar is signalled after the app has gone, so it holds the pod only for the time that it adds. */
export function heldBy(
  stopped: StoppedContainer[],
  sidecars: readonly string[],
  graceSeconds = Infinity,
): string | null {
  const total = secondsOfStop({ containers: stopped });
  if (total === null) return null;
  const slowestFirst = stopped.toSorted((a, b) => (b.seconds ?? 0) - (a.seconds ?? 0) || rankOf(a) - rankOf(b));
  const app = slowestFirst.find(({ name }) => !sidecars.includes(name));
  const [last] = slowestFirst;
  if (!app || !last) return last?.name ?? null;
  const appSeconds = app.seconds ?? 0;
  const isOnlySidecarKilled = last.outcome === 'killed' && app.outcome !== 'killed' && appSeconds < graceSeconds;
  return (isOnlySidecarKilled || total - appSeconds > appSeconds ? last : app).name;
}

function rankOf({ outcome }: StoppedContainer): number {
  return STOP_OUTCOMES.indexOf(outcome);
}

/** As many containers as a stop can hold, in their order in the pod. */
export function worstOf(containers: StoppedContainer[]): StoppedContainer[] {
  const worstFirst = containers.toSorted((a, b) => rankOf(a) - rankOf(b) || (b.seconds ?? 0) - (a.seconds ?? 0));
  const kept = new Set(worstFirst.slice(0, MAX_CONTAINERS_IN_STOP));
  return containers.filter((container) => kept.has(container));
}
