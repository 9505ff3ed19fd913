// Finds out how many passes of a loop are certain to go just as the last one did, so that they need not be run.
import { changed, spend, type State } from './state.js';
import { toInteger } from './value.js';

const COMPARISON = /^(?:[<>]=?|[=!]=)$/;

/**
 * Watches one variable through one pass. If it was only stepped once and compared with other numbers, the passes
 * are alike until it reaches one of those numbers.
 */
export class Counter {
  private unexplainedReads = 0;
  private usedOtherwise = false;
  private timesStepped = 0;
  private passesToNextBound = Infinity;

  constructor(
    readonly name: string,
    readonly start: number,
    readonly step: number,
  ) {}

  noteRead(): void {
    this.unexplainedReads++;
  }

  /** A value that was read has been compared or stored by the time that the next command starts. */
  noteCommand(): void {
    this.usedOtherwise ||= this.unexplainedReads > 0;
  }

  noteStored(name: string): void {
    if (name === this.name && this.unexplainedReads > 0) this.unexplainedReads--;
  }

  noteOperation(operator: string, left: string, right: string): void {
    if (this.unexplainedReads === 0) return;
    const isCounter = (text: string): boolean => [this.start, this.start + this.step].includes(Number(text));
    const other = toInteger(right);
    if (other === undefined || !isCounter(left)) {
      this.usedOtherwise = true;
    } else if (COMPARISON.test(operator) && !isCounter(right)) {
      this.unexplainedReads--;
      const passes = (other - Number(left)) / this.step;
      if (passes > 0) this.passesToNextBound = Math.min(this.passesToNextBound, Math.ceil(passes));
    } else if (Number(`${operator}1`) * other === this.step) {
      // The sum is as much the counter as the value that was read, and has yet to be explained.
      this.timesStepped++;
    } else {
      this.usedOtherwise = true;
    }
  }

  /**
   * Given the states before and after the watched pass, the state before the last of the passes that are alike. That
   * one is left to be run, for the ways out of the loop that it offers. Undefined if they are alike for ever.
   */
  skip(before: State, after: State): State | undefined {
    const onlyCounts = !this.usedOtherwise && this.unexplainedReads === 0 && this.timesStepped === 1;
    const again = counterBetween(before, after);
    const passes = this.passesToNextBound - 2;
    if (!onlyCounts || again?.name !== this.name || again.step !== this.step || passes < 1) return after;
    if (passes === Infinity) return undefined;
    const more = (from: number, to: number): number => (to === Infinity ? 0 : (to - from) * passes);
    const duration = {
      least: more(before.elapsed.least, after.elapsed.least),
      greatest: more(before.elapsed.greatest, after.elapsed.greatest),
    };
    const variables = new Map(after.variables).set(this.name, String(again.start + this.step * passes));
    return changed(spend(after, duration, more(before.declared, after.declared)), { variables });
  }
}

/** The variable to watch in the next pass, if a number is all that this one has changed. */
export function counterBetween(before: State, after: State): Counter | undefined {
  const steady = before.errexit === after.errexit && !after.jobsEnd && !after.outputCloses;
  if (!steady || before.variables.size !== after.variables.size) return undefined;
  let counter: Counter | undefined;
  for (const [name, value] of after.variables) {
    if (value === before.variables.get(name)) continue;
    const [from, to] = [toInteger(before.variables.get(name)), toInteger(value)];
    if (counter || from === undefined || to === undefined) return undefined;
    counter = new Counter(name, to, to - from);
  }
  return counter;
}
