// The interpreter does not know how a real run of a script will go, so it follows all possible runs at once.
import { hull, INSTANT, sum, type Span } from './span.js';
import { ARGUMENTS, commonArguments, isProgress, PROGRESS, UNKNOWN } from './value.js';

/** The variables that the script has assigned. */
export type Variables = ReadonlyMap<string, string>;

/** What holds for every run that can reach one point of a script. */
export interface ShellState {
  readonly elapsed: Span;
  /** The least time of the runs whose last command had no unexpected error. It is Infinity if all of them had one. */
  readonly leastWithoutError: number;
  /** The most that the sleeps and declared timeouts so far add up to. */
  readonly declared: number;
  readonly variables: Variables;
  /** Whether `set -e` is on. */
  readonly errexit: boolean | 'maybe';
  /** Whether this pass of the enclosing loop has tested a counter or the clock. */
  readonly testedProgress: boolean;
  /** When this shell's background jobs end. */
  readonly jobsEnd: Span | undefined;
  /** When the background jobs that still have the hook's output open end. */
  readonly outputCloses: Span | undefined;
}

/** How a command ends: the runs with exit status 0, and the others. Undefined means that there is no such run. */
export interface Completion {
  readonly ok: ShellState | undefined;
  readonly failed: ShellState | undefined;
}

export const NO_RUNS: Completion = { ok: undefined, failed: undefined };

export const START: ShellState = {
  elapsed: INSTANT,
  leastWithoutError: 0,
  declared: 0,
  variables: new Map(),
  errexit: false,
  testedProgress: false,
  jobsEnd: undefined,
  outputCloses: undefined,
};

/** A writable copy. Nearly every command makes several, and a spread costs several times as much. */
export function copyOf(state: ShellState): { -readonly [Field in keyof ShellState]: ShellState[Field] } {
  const { elapsed, leastWithoutError, declared, variables, errexit, testedProgress, jobsEnd, outputCloses } = state;
  return { elapsed, leastWithoutError, declared, variables, errexit, testedProgress, jobsEnd, outputCloses };
}

/** The state after a command that took `duration`, and whose text states that it may take `declared` seconds. */
export function spend(state: ShellState, duration: Span, declared = 0): ShellState {
  const next = copyOf(state);
  next.elapsed = sum(state.elapsed, duration);
  next.leastWithoutError = next.elapsed.least;
  next.declared += declared;
  return next;
}

/** The same runs, had the last command failed with an unexpected error. */
export function afterError(state: ShellState): ShellState {
  const next = copyOf(state);
  next.leastWithoutError = Infinity;
  return next;
}

export function withProgressTest(state: ShellState, testedProgress: boolean): ShellState {
  return state.testedProgress === testedProgress ? state : { ...state, testedProgress };
}

export function withVariables(state: ShellState, variables: Variables): ShellState {
  const next = copyOf(state);
  next.variables = variables;
  return next;
}

/** Makes `set -e` uncertain, for the places where some shells keep it and others drop it. */
export function doubtErrexit(state: ShellState): ShellState {
  return state.errexit ? { ...state, errexit: 'maybe' } : state;
}

export function succeed(state: ShellState): Completion {
  return { ok: state.leastWithoutError === state.elapsed.least ? state : spend(state, INSTANT), failed: undefined };
}

/** Completes a test such as `grep -q`, whose failure is an answer and no error. An unknown `truth` goes both ways. */
export function answer(state: ShellState, truth: boolean | undefined): Completion {
  const { ok } = succeed(state);
  return { ok: truth === false ? undefined : ok, failed: truth === true ? undefined : ok };
}

/** Completes a command that certainly ends in an unexpected error. */
export function fail(state: ShellState): Completion {
  return { ok: undefined, failed: afterError(state) };
}

/** Completes an action such as `cp`, which is meant to succeed but may end in an error. */
export function attempt(state: ShellState): Completion {
  return { ok: succeed(state).ok, failed: afterError(state) };
}

export function sameVariables(a: Variables, b: Variables): boolean {
  if (a === b) return true;
  if (a.size !== b.size) return false;
  for (const name of a.keys()) {
    if (a.get(name) !== b.get(name)) return false;
  }
  return true;
}

/**
 * The variables where two paths meet. One that differs between them becomes unknown. If both paths have tested a counter
 * or the clock, as in `[ $SECONDS -gt 60 ] && over=yes`, it becomes PROGRESS: testing it is as good as testing the clock.
 */
export function joinVariables(a: Variables, b: Variables, afterProgressTest = false): Variables {
  if (sameVariables(a, b)) return a;
  const differing = (one: string, other = ''): string =>
    afterProgressTest || isProgress(one) || isProgress(other) ? PROGRESS : UNKNOWN;
  const joined = new Map<string, string>();
  for (const [name, value] of a) joined.set(name, value === b.get(name) ? value : differing(value, b.get(name)));
  for (const [name, value] of b) if (!a.has(name)) joined.set(name, differing(value));
  const [one = '', other = ''] = [a.get(ARGUMENTS), b.get(ARGUMENTS)];
  if (joined.has(ARGUMENTS)) joined.set(ARGUMENTS, one === other ? one : commonArguments(one, other));
  return joined;
}

function joinEnds(a: Span | undefined, b: Span | undefined): Span | undefined {
  return a === b ? a : hull(a ?? INSTANT, b ?? INSTANT);
}

/** The state where two paths through a script meet. */
export function join(a: ShellState, b: ShellState | undefined): ShellState;
export function join(a: ShellState | undefined, b: ShellState | undefined): ShellState | undefined;
export function join(a: ShellState | undefined, b: ShellState | undefined): ShellState | undefined {
  if (!a || !b || a === b) return a ?? b;
  return {
    elapsed: hull(a.elapsed, b.elapsed),
    leastWithoutError: Math.min(a.leastWithoutError, b.leastWithoutError),
    declared: Math.max(a.declared, b.declared),
    variables: joinVariables(a.variables, b.variables, a.testedProgress && b.testedProgress),
    errexit: a.errexit === b.errexit ? a.errexit : 'maybe',
    testedProgress: a.testedProgress || b.testedProgress,
    jobsEnd: joinEnds(a.jobsEnd, b.jobsEnd),
    outputCloses: joinEnds(a.outputCloses, b.outputCloses),
  };
}

/** All the runs, whatever their exit status. */
export function either({ ok, failed }: Completion): ShellState | undefined {
  return join(ok, failed);
}

export function merge(a: Completion, b: Completion): Completion {
  return { ok: join(a.ok, b.ok), failed: join(a.failed, b.failed) };
}

export function negate({ ok, failed }: Completion): Completion {
  return { ok: failed && succeed(failed).ok, failed: ok };
}

export function mapResult({ ok, failed }: Completion, change: (state: ShellState) => ShellState): Completion {
  return { ok: ok && change(ok), failed: failed && change(failed) };
}
