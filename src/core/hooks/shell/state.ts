// Scripts are run on sets of possibilities: a State stands for every run that can reach one point of a script.
import { hull, INSTANT, sum, type Span } from '../span.js';
import { isProgress, PROGRESS, UNKNOWN } from './value.js';

export type Variables = ReadonlyMap<string, string>;

export interface State {
  readonly elapsed: Span;
  /** The least time of the runs in which the last command did its job. Infinity if it failed in all of them. */
  readonly intended: number;
  /** The most that the sleeps and declared timeouts so far add up to. */
  readonly declared: number;
  readonly variables: Variables;
  readonly errexit: boolean | 'maybe';
  /** Whether this pass of the enclosing loop has tested a counter or the clock. */
  readonly testedProgress: boolean;
  /** When this shell's background jobs end. */
  readonly jobsEnd: Span | undefined;
  /** When the background jobs that still have the hook's output open end. */
  readonly outputCloses: Span | undefined;
}

/** The runs that end with status 0, and the others. Undefined means that there is no such run. */
export interface Result {
  readonly ok: State | undefined;
  readonly failed: State | undefined;
}

export const NO_RUNS: Result = { ok: undefined, failed: undefined };

export const START: State = {
  elapsed: INSTANT,
  intended: 0,
  declared: 0,
  variables: new Map(),
  errexit: false,
  testedProgress: false,
  jobsEnd: undefined,
  outputCloses: undefined,
};

/** Every step of a script makes a state, and a spread costs several times as much as this. */
function copy(state: State): { -readonly [Field in keyof State]: State[Field] } {
  const { elapsed, intended, declared, variables, errexit, testedProgress, jobsEnd, outputCloses } = state;
  return { elapsed, intended, declared, variables, errexit, testedProgress, jobsEnd, outputCloses };
}

export function changed(state: State, changes: Partial<State>): State {
  return Object.assign(copy(state), changes);
}

export function spend(state: State, duration: Span, declared = 0): State {
  const next = copy(state);
  next.elapsed = sum(state.elapsed, duration);
  next.intended = next.elapsed.least;
  next.declared += declared;
  return next;
}

/** The same runs, had the last command failed to do its job. */
export function mishap(state: State): State {
  const next = copy(state);
  next.intended = Infinity;
  return next;
}

export function withProgressTest(state: State, testedProgress: boolean): State {
  return state.testedProgress === testedProgress ? state : changed(state, { testedProgress });
}

/** For where shells disagree on whether `set -e` still holds. */
export function doubtErrexit(state: State): State {
  return state.errexit ? changed(state, { errexit: 'maybe' }) : state;
}

export function succeed(state: State): Result {
  return { ok: state.intended === state.elapsed.least ? state : spend(state, INSTANT), failed: undefined };
}

/** The result of a question, to which "no" is as good an answer as "yes". */
export function answer(state: State, truth: boolean | undefined): Result {
  const { ok } = succeed(state);
  return { ok: truth === false ? undefined : ok, failed: truth === true ? undefined : ok };
}

/** The result of an error that its author does not count on. */
export function fail(state: State): Result {
  return { ok: undefined, failed: mishap(state) };
}

/** The result of an action, which its author means to succeed. */
export function attempt(state: State): Result {
  return { ok: succeed(state).ok, failed: mishap(state) };
}

/** A variable that differs is forgotten. If a test of a counter may be why, it moves with that counter. */
export function joinVariables(a: Variables, b: Variables, afterProgressTest = false): Variables {
  if (a === b) return a;
  const joined = new Map<string, string>();
  const add = (value: string, name: string, other: string | undefined): void => {
    const moves = afterProgressTest || isProgress(value) || isProgress(other ?? '');
    joined.set(name, value === other ? value : moves ? PROGRESS : UNKNOWN);
  };
  a.forEach((value, name) => {
    add(value, name, b.get(name));
  });
  b.forEach((value, name) => {
    if (!a.has(name)) add(value, name, undefined);
  });
  return joined;
}

function joinEnds(a: Span | undefined, b: Span | undefined): Span | undefined {
  return a === b ? a : hull(a ?? INSTANT, b ?? INSTANT);
}

export function join(a: State, b: State | undefined): State;
export function join(a: State | undefined, b: State | undefined): State | undefined;
export function join(a: State | undefined, b: State | undefined): State | undefined {
  if (!a || !b || a === b) return a ?? b;
  return {
    elapsed: hull(a.elapsed, b.elapsed),
    intended: Math.min(a.intended, b.intended),
    declared: Math.max(a.declared, b.declared),
    variables: joinVariables(a.variables, b.variables, a.testedProgress && b.testedProgress),
    errexit: a.errexit === b.errexit ? a.errexit : 'maybe',
    testedProgress: a.testedProgress || b.testedProgress,
    jobsEnd: joinEnds(a.jobsEnd, b.jobsEnd),
    outputCloses: joinEnds(a.outputCloses, b.outputCloses),
  };
}

export function either({ ok, failed }: Result): State | undefined {
  return join(ok, failed);
}

export function merge(a: Result, b: Result): Result {
  return { ok: join(a.ok, b.ok), failed: join(a.failed, b.failed) };
}

export function negate({ ok, failed }: Result): Result {
  return { ok: failed && succeed(failed).ok, failed: ok };
}

export function mapResult({ ok, failed }: Result, change: (state: State) => State): Result {
  return { ok: ok && change(ok), failed: failed && change(failed) };
}
