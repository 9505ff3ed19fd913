// How the terminal and the HTML page speak of measured stops.
import { formatDuration } from '../base/duration.js';
import { STOP_OUTCOMES, type RecordedHook, type RecordedStop, type StopOutcome } from '../core/index.js';

export const OUTCOME_WORDS: Readonly<Record<StopOutcome, string>> = {
  killed: 'killed',
  'out-of-memory': 'out of memory',
  failed: 'failed',
  unknown: 'unknown',
  clean: 'clean',
};

const HOOK_WORDS: Readonly<Record<RecordedHook['outcome'], string>> = {
  succeeded: 'took',
  failed: 'failed after',
  'timed-out': 'timed out after',
  released: 'was released after',
  running: 'still ran after',
  interrupted: 'was interrupted after',
};

/** Such as "2 killed, 5 clean", the worst first. */
export function tallyOutcomes(outcomes: readonly StopOutcome[]): string {
  return STOP_OUTCOMES.flatMap((outcome) => {
    const { length } = outcomes.filter((one) => one === outcome);
    return length > 0 ? `${length} ${OUTCOME_WORDS[outcome]}` : [];
  }).join(', ');
}

export function describeHookRun({ hook, seconds, outcome }: RecordedHook): string {
  return `${hook} ${HOOK_WORDS[outcome]} ${seconds < 0.1 ? 'under 0.1s' : formatDuration(Number(seconds.toFixed(1)))}`;
}

export function describeBeginning({ began }: RecordedStop): string {
  return `${began.slice(0, 19).replace('T', ' ')} UTC`;
}
