// Tells when the passes of a loop differ only in a counter, so that many of them can be added up in one step.
import { assign, type Scope } from './scope.js';
import type { Span } from './span.js';
import type { ShellState } from './state.js';
import type { Calculation, Use } from './trace.js';
import { toInteger } from './value.js';

/** One pass of a loop: the states before and after it, and what it did with variables and numbers. */
export interface Pass {
  readonly before: ShellState;
  readonly after: ShellState;
  readonly uses: readonly Use[];
}

/** Times are sums of decimal fractions, so equal ones can differ in their last digits. */
const ROUNDING = 1e-9;

function growth(before: number, after: number): number {
  return after === Infinity ? 0 : after - before;
}

function timesOf({ elapsed, declared, leastWithoutError }: ShellState): number[] {
  return [elapsed.least, elapsed.greatest, declared, leastWithoutError];
}

function growthsOf({ before, after }: Pass): number[] {
  const ends = timesOf(after);
  return timesOf(before).map((start, index) => growth(start, ends[index] ?? Infinity));
}

/** Whether the pass leaves all but its variables as it found them, and takes as long as the pass before it. */
function repeats(previous: Pass, pass: Pass): boolean {
  const { before, after } = pass;
  if (after.jobsEnd || after.outputCloses || before.jobsEnd || before.errexit !== after.errexit) return false;
  const earlier = growthsOf(previous);
  return growthsOf(pass).every((each, index) => Math.abs(each - (earlier[index] ?? 0)) < ROUNDING);
}

function changedBy({ before, after }: Pass): string[] {
  return [...after.variables.keys()].filter((name) => before.variables.get(name) !== after.variables.get(name));
}

function stepOf({ before, after }: Pass, counter: string): number {
  return (toInteger(after.variables.get(counter)) ?? NaN) - (toInteger(before.variables.get(counter)) ?? NaN);
}

function isCalculation(use: Use | undefined): use is Calculation {
  return typeof use === 'object';
}

/** How many more passes leave the gap between two numbers on the same side of zero, if it changes by `step` in each. */
function passesUntilZero(gap: number, step: number): number {
  if (gap === 0) return 0;
  return gap > 0 === step > 0 ? Infinity : Math.ceil(-gap / step) - 1;
}

/** How many more passes are sure to go as the last one went, if the counter is only stepped and compared. */
function passesByComparisons(previous: Pass, pass: Pass, counter: string): number {
  const step = stepOf(pass, counter);
  if (step !== stepOf(previous, counter) || pass.uses.length !== previous.uses.length) return 0;
  // `expr` fails when its result is zero.
  let passes = passesUntilZero(Number(pass.after.variables.get(counter)), step);
  let [unexplainedReads, increments] = [0, 0];
  for (const [index, use] of pass.uses.entries()) {
    const earlier = previous.uses[index];
    if (use === counter) unexplainedReads++;
    if (!isCalculation(use) || !isCalculation(earlier)) continue;
    const [left, right] = [use.left - earlier.left, use.right - earlier.right];
    if (left === 0 && right === 0) continue;
    if (left * right !== 0 || left + right !== step || !/^(?:[-+<>]|[<>=!]=)$/.test(use.operator)) return 0;
    unexplainedReads--;
    if ('+-'.includes(use.operator)) increments++;
    else passes = Math.min(passes, passesUntilZero(use.left - use.right, left - right));
  }
  return unexplainedReads === 0 && increments === 1 ? passes : 0;
}

/** The variable of a loop over a list, and how many items are still to come. */
export interface List {
  readonly variable: string;
  readonly left: number;
}

/** How many more passes are sure to go as the last one went. Passes over a list are alike if they never read its items. */
export function passesAlike(previous: Pass, pass: Pass, list: List | undefined): number {
  const [counter = list?.variable, ...others] = changedBy(pass);
  if (counter === undefined || others.length > 0 || !repeats(previous, pass)) return 0;
  if (!list) return passesByComparisons(previous, pass, counter);
  return counter === list.variable && !pass.uses.includes(counter) ? list.left : 0;
}

/** The state after `count` more passes like this one. */
export function afterPasses(pass: Pass, count: number, scope: Scope): ShellState {
  const { after } = pass;
  const growths = growthsOf(pass);
  const [least = 0, greatest = 0, declared = 0, leastWithoutError = 0] = timesOf(after).map(
    (time, index) => time + count * (growths[index] ?? 0),
  );
  const elapsed: Span = { least, greatest };
  const state = { ...after, elapsed, declared, leastWithoutError };
  const [counter = ''] = changedBy(pass);
  const value = Number(after.variables.get(counter)) + count * stepOf(pass, counter);
  return Number.isSafeInteger(value) ? assign(state, counter, String(value), scope) : state;
}
