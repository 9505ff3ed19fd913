// What the interpreter knows apart from the State: where in the script it is, and what it has seen so far.
import type { CommandNode, CompoundList } from 'unbash';
import { MAX_SCRIPT_DEPTH } from '../../model/input-limits.js';
import type { DeclaredTimeouts } from '../declared-time.js';
import type { Counter } from './counter.js';
import { changed, fail, merge, NO_RUNS, type Result, type State } from './state.js';
import { isProgress, knownPart, PROGRESS, toInteger, UNKNOWN } from './value.js';

/** Why a command may never end: it cannot be seen into, or it visibly waits with no limit. */
export type Risk = 'none' | 'opaque' | 'wait';

/** A program that the script runs and that cannot be seen into. */
export interface Call {
  readonly program: string;
  readonly args: readonly string[];
  readonly timeouts: DeclaredTimeouts;
  /** Nothing that takes time comes before it. */
  readonly immediate: boolean;
  readonly inLoop: boolean;
  readonly inBackground: boolean;
  /** The script looks at whether it failed. */
  readonly tested: boolean;
  /** The script may, as its author means it to, get by without it. */
  readonly optional: boolean;
}

/** The container's variables. Most commands read none, so they are gathered only when asked for. */
export type Environment = () => ReadonlyMap<string, string>;

/** One run of the interpreter over one command, with all that it notes on the way. */
export class Trace {
  readonly calls = new Map<string, Call>();
  /** The container's variables that were read. The outcome holds for any container in which they are the same. */
  readonly envRead = new Map<string, string | undefined>();
  readonly exported = new Set<string>();
  readonly faults = new Set<'syntax' | 'split-script' | 'quoted-script' | 'kubernetes-variable'>();
  /** The least time at which the app is signalled, or asked to stop. */
  signalsAt = Infinity;
  /** The least time at which the script may kill itself or one of its jobs. */
  killsOwnAt = Infinity;
  /** A signal was sent, and nothing that takes time came after it. */
  signalUnawaited = false;
  /** The signals that the script's own shell may handle. */
  readonly handledSignals = new Set<string>();
  jobRisk: Risk = 'none';
  jobs = 0;
  /** Programs that ran after a test of a counter or the clock, any of which may end the script. */
  callsAfterProgressTest = 0;
  sleeps = 0;
  timedCalls = 0;
  /** Tests whose outcome was known. A loop is followed pass by pass only while it makes some. */
  decisions = 0;
  /** The largest number that the clock, or a counter that cannot be followed, is set against. */
  largestBound = 0;
  /** The counters of the loops that are being run, each watched for one pass. */
  readonly counters: Counter[] = [];
  pipefail = false;
  /** `set -u` may be on. */
  nounset = false;

  constructor(
    private readonly env: Environment,
    public steps: number,
  ) {}

  noteBound(operands: readonly string[]): void {
    if (!operands.some(isProgress)) return;
    for (const operand of operands) this.largestBound = Math.max(this.largestBound, toInteger(knownPart(operand)) ?? 0);
  }

  noteOperation(operator: string, left: string, right: string): void {
    for (const counter of this.counters) counter.noteOperation(operator, left, right);
  }

  readEnv(name: string): string | undefined {
    const value = this.env().get(name);
    this.envRead.set(name, value);
    return value;
  }
}

/** Where `exit`, `return`, `break` or `continue` leaves its runs for the construct that it ends. */
export class Landing {
  result = NO_RUNS;

  add(result: Result): void {
    this.result = merge(this.result, result);
  }
}

export interface Loop {
  readonly broken: Landing;
  readonly continued: Landing;
  readonly outer: Loop | undefined;
  /** Some run leaves it. */
  left: boolean;
  /** Some run leaves it after testing a counter or the clock. */
  limited: boolean;
}

/** The script's or a function's own arguments, and what `local` hides. */
export interface Frame {
  args: readonly string[] | undefined;
  usesArgs: boolean;
  readonly locals: Map<string, string>;
  /** Absent outside a function. */
  readonly returned: Landing | undefined;
  /** The loop from which it was called, which `return` does not leave. */
  readonly caller: Loop | undefined;
}

export interface Scope {
  readonly trace: Trace;
  readonly shell: string;
  readonly functions: Map<string, CommandNode | CompoundList>;
  readonly frame: Frame;
  readonly exited: Landing;
  readonly loop: Loop | undefined;
  /** The descriptors that lead to the hook's own output. */
  readonly outputs: Set<number>;
  /** Collects the worst risk. Whatever sets a limit gives its commands a new one. */
  readonly worst: { risk: Risk };
  /** In a condition, where `set -e` does not apply. */
  readonly tested: boolean;
  /** In a branch that some runs pass by. */
  readonly optional: boolean;
  readonly inLoop: boolean;
  readonly inBackground: boolean;
  /** How many shells and subshells deep this is. The script's own shell is 1. */
  readonly forks: number;
  readonly depth: number;
}

/** The script is too long, too deep or too much work, or shells disagree on it. The answer is then "cannot tell". */
export class BeyondLimits extends Error {}

/** How many variables can be copied or compared for the price of one step. */
export const VARIABLES_PER_STEP = 8;
const MAX_VARIABLES = 256;
const MAX_VALUE_LENGTH = 16 * 1024;

export function newFrame(args: readonly string[], returned?: Landing, caller?: Loop): Frame {
  return { args, usesArgs: false, locals: new Map(), returned, caller };
}

export function charge({ trace }: Scope, steps: number): void {
  trace.steps -= steps;
  if (trace.steps < 0) throw new BeyondLimits();
}

export function deeper(scope: Scope, changes?: Partial<Scope>): Scope {
  if (scope.depth >= MAX_SCRIPT_DEPTH) throw new BeyondLimits();
  const { trace, shell, functions, frame, exited, loop, outputs, worst } = scope;
  const { tested, optional, inLoop, inBackground, forks } = scope;
  const depth = scope.depth + 1;
  const copy = {
    trace,
    shell,
    functions,
    frame,
    exited,
    loop,
    outputs,
    worst,
    tested,
    optional,
    inLoop,
    inBackground,
    forks,
    depth,
  };
  return changes ? Object.assign(copy, changes) : copy;
}

export function worse(a: Risk, b: Risk): Risk {
  return a === 'wait' || b === 'none' ? a : b;
}

export function noteRisk({ worst }: Scope, risk: Risk): void {
  worst.risk = worse(worst.risk, risk);
}

/** The enclosing loops, the innermost first, up to but not including `boundary`. */
export function loopsAround(scope: Scope, boundary?: Loop): Loop[] {
  const loops: Loop[] = [];
  for (let loop = scope.loop; loop && loop !== boundary; loop = loop.outer) loops.push(loop);
  return loops;
}

export function leave(loops: readonly Loop[], state: State): void {
  for (const loop of loops) {
    loop.left = true;
    loop.limited ||= state.testedProgress;
  }
}

/** Notes that the shell may die here of an error. That is no way out of a loop: its author does not count on it. */
export function mayAbort(state: State, { exited }: Scope): void {
  exited.add(fail(changed(state, { declared: 0 })));
}

/** A variable that the pod does not set may still come from the image, so it is unknown rather than empty. */
export function lookUp(name: string, state: State, { trace }: Scope): string {
  if (name === 'SECONDS' || name === 'EPOCHSECONDS') return PROGRESS;
  for (const counter of trace.counters) if (counter.name === name) counter.noteRead();
  return state.variables.get(name) ?? trace.readEnv(name) ?? UNKNOWN;
}

export function assign(state: State, name: string, value: string, scope: Scope): State {
  if (state.variables.size > MAX_VARIABLES) throw new BeyondLimits();
  charge(scope, state.variables.size / VARIABLES_PER_STEP);
  const variables = new Map(state.variables).set(name, value.length > MAX_VALUE_LENGTH ? UNKNOWN : value);
  return changed(state, { variables });
}
