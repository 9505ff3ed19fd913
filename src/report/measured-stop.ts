// A container's measured stop as a bar and words. The terminal and the HTML page draw the same ones.
import { formatDuration } from '../base/duration.js';
import { isLate, shareOfGrace, STOP_VERDICTS, verdictOf } from '../core/index.js';
import type { RecordedHook, RecordedStop, StoppedContainer, StopVerdict } from '../core/index.js';

/** The words for each verdict, and the verdict whose colour it has. */
const VERDICTS: Readonly<Record<StopVerdict, readonly [string, MeasuredBar['tone']]>> = {
  killed: ['killed', 'killed'],
  'out-of-memory': ['out of memory', 'failed'],
  failed: ['failed', 'failed'],
  'hook-failed': ['hook failed', 'failed'],
  late: ['late', 'failed'],
  unknown: ['unknown', 'unknown'],
  clean: ['clean', 'clean'],
};

const HOOK_WORDS: Readonly<Record<RecordedHook['outcome'], string>> = {
  succeeded: 'took',
  failed: 'failed after',
  'timed-out': 'timed out after',
  released: 'was released after',
  running: 'still ran after',
  interrupted: 'was interrupted after',
};

/** How one container ended in one stop. */
export interface MeasuredBar {
  readonly container: string;
  readonly stop: RecordedStop;
  readonly seconds: number | null;
  /** The share of the grace period that it took, if both are known. */
  readonly share: number | undefined;
  readonly verdict: StopVerdict;
  readonly word: string;
  readonly tone: 'clean' | 'failed' | 'killed' | 'unknown';
  /** What else is known of it, as phrases. */
  readonly notes: readonly string[];
}

export function measuredBars(stop: RecordedStop): MeasuredBar[] {
  return stop.containers.map((container) => {
    const { name, seconds } = container;
    const verdict = verdictOf(container, stop);
    const [word, tone] = VERDICTS[verdict];
    const notes = notesOn(container, stop);
    return { container: name, stop, seconds, share: shareOfGrace(seconds, stop), verdict, word, tone, notes };
  });
}

function notesOn(container: StoppedContainer, stop: RecordedStop): string[] {
  const { name, seconds, exitCode, outcome, sigterm, hooks, preStopFailed } = container;
  const heldThePod = name === stop.heldBy && stop.containers.some((other) => other.seconds !== seconds);
  return [
    ...(outcome === 'failed' && exitCode !== null ? [`exit code ${exitCode}`] : []),
    ...(isLate(container, stop) ? ['something held the stop up past its grace period'] : []),
    ...(heldThePod ? ['held the pod'] : []),
    ...hooks.map(describeHookRun),
    ...(preStopFailed && !hooks.some(({ hook }) => hook === 'preStop') ? ['preStop failed'] : []),
    ...(sigterm === 'unhandled' ? ['PID 1 could not act on SIGTERM'] : []),
  ];
}

function describeHookRun({ hook, seconds, outcome, kills }: RecordedHook): string {
  const time = seconds < 0.1 ? 'under 0.1s' : formatDuration(Number(seconds.toFixed(1)));
  return `${hook} ${HOOK_WORDS[outcome]} ${time}${kills ? ', and its default timeout was doubled' : ''}`;
}

/** Such as "2 killed, 5 clean", the worst first. */
export function tallyVerdicts(verdicts: readonly StopVerdict[]): string {
  return STOP_VERDICTS.flatMap((verdict) => {
    const { length } = verdicts.filter((one) => one === verdict);
    return length > 0 ? `${length} ${VERDICTS[verdict][0]}` : [];
  }).join(', ');
}

export function describeBeginning({ began }: RecordedStop): string {
  return `${began.slice(0, 19).replace('T', ' ')} UTC`;
}
