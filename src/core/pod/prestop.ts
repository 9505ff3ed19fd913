// What became of a preStop hook. The kubelet calls one failed even if it merely ended with the app that it had stopped.
import type { AnalysedHook } from '../container/pod.js';
import type { RecordedHook, StoppedContainer } from '../workload/stop-report.js';

/** The usual ways in which a script asks whether the app's process is still there. */
const POLLS_APP =
  /\bkill -(?:s )?0 1\b|\/proc\/1\b|--pid[= ]1\b|\b(?:while|until)\b.{0,80}\b(?:pgrep|pidof|(?:p?kill|killall) -0)\b/s;

/** A preStop that the app's exit may end after `seconds`. It is not `certain` if it runs a program that may also fail. */
export interface EndsWithApp {
  readonly seconds: number;
  readonly certain: boolean;
}

/** How a preStop went wrong. `app-exited` means that its container ended while the hook still had work to do. */
export type PreStopFault = 'error' | 'timed-out' | 'cut-off' | 'app-exited';

/** Tells a preStop that stops the app or waits for it to go, within a grace period of `grace`. */
export function endsWithApp(preStop: AnalysedHook | undefined, grace: number): EndsWithApp | undefined {
  if (preStop?.handler.type !== 'exec') return undefined;
  const { signalsApp, makesCalls, leastBeforeSignal } = preStop.behaviour;
  const polls = POLLS_APP.test(preStop.handler.command.join(' '));
  if (!signalsApp) return polls ? { seconds: 0, certain: true } : undefined;
  return leastBeforeSignal < grace ? { seconds: leastBeforeSignal, certain: polls || !makesCalls } : undefined;
}

export function recordedPreStop({ hooks }: Pick<StoppedContainer, 'hooks'>): RecordedHook | undefined {
  return hooks.find(({ hook }) => hook === 'preStop');
}

/** What the sidecar's record shows to have gone wrong with a container's preStop, if anything. */
export function recordedFault(
  ending: Pick<StoppedContainer, 'hooks' | 'outcome' | 'seconds'>,
  grace: number,
  ends: EndsWithApp | undefined,
): PreStopFault | undefined {
  const { outcome, seconds = 0 } = recordedPreStop(ending) ?? {};
  if (outcome === 'failed') return 'error';
  if (outcome !== 'interrupted') return outcome === 'timed-out' ? outcome : undefined;
  // Times are whole seconds.
  if (ending.outcome === 'killed' || seconds >= grace - 1) return 'cut-off';
  return ends && seconds >= ends.seconds ? undefined : 'app-exited';
}
