// How a container ended, as far as its last status proves it.
import { STOP_OUTCOMES, type RecordedStop, type StopOutcome, type StoppedContainer } from '../workload/stop-report.js';
import type { ContainerState } from './state.js';

/** Besides 0, these are the codes of a program that ends on SIGINT or SIGTERM as it was asked to. */
const CLEAN_EXIT_CODES = new Set([0, 130, 143]);
const SIGKILL_EXIT_CODE = 137;
/** The kubelet gives this reason, and a made-up exit code, for a container that it cannot find. */
const LOST = 'ContainerStatusUnknown';
/** Kubernetes cuts its timestamps to whole seconds. */
const ROUNDING_SECONDS = 1;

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
  { status }: ContainerState,
  wasRunning: boolean,
  { began, graceSeconds }: StopTiming,
): Ending | undefined {
  if (!status) return undefined;
  const { state, lastState } = status;
  const { exitCode, reason, finishedAt } = state.terminated ?? {};
  if (exitCode === undefined || reason === LOST || !finishedAt) {
    const hasRun = wasRunning || state.running !== undefined || lastState.terminated?.reason === LOST;
    return hasRun ? UNKNOWN_ENDING : undefined;
  }
  const seconds = began === undefined ? null : finishedAt - began;
  if (seconds !== null && seconds < -ROUNDING_SECONDS) return undefined;
  const usedAllGrace = seconds === null || graceSeconds === undefined || seconds >= graceSeconds - ROUNDING_SECONDS;
  return { seconds: seconds && Math.max(seconds, 0), exitCode, outcome: classify(exitCode, reason, usedAllGrace) };
}

function classify(exitCode: number, reason: string | undefined, usedAllGrace: boolean): StopOutcome {
  // The runtime also says OOMKilled of a container that once lost a child process, and itself ended well.
  if (CLEAN_EXIT_CODES.has(exitCode)) return 'clean';
  if (reason === 'OOMKilled') return 'out-of-memory';
  return exitCode === SIGKILL_EXIT_CODE && usedAllGrace ? 'killed' : 'failed';
}

/** Whether the container got SIGKILL, or exited as if it had, before the end of its grace period. */
export function endedEarlyBySigkill({ exitCode, outcome }: Ending): boolean {
  return exitCode === SIGKILL_EXIT_CODE && outcome === 'failed';
}

/** The worst outcome among a stop's containers. */
export function outcomeOfStop({ containers }: RecordedStop): StopOutcome {
  return STOP_OUTCOMES.find((outcome) => containers.some((one) => one.outcome === outcome)) ?? 'unknown';
}

/** How long the pod took to stop, or null if the time of any container is unknown. */
export function secondsOfStop({ containers }: Pick<RecordedStop, 'containers'>): number | null {
  const times = containers.flatMap(({ seconds }) => seconds ?? []);
  return times.length > 0 && times.length === containers.length ? Math.max(...times) : null;
}

export function hasHookFailed({ outcome }: StoppedContainer['hooks'][number]): boolean {
  return outcome === 'failed' || outcome === 'timed-out';
}
