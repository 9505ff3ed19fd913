// What the interpreter knows besides the ShellState: where in the script it is, and what it has seen so far.
import type { CommandNode, CompoundList } from 'unbash';
import { MAX_SCRIPT_DEPTH } from '../../model/input-limits.js';
import type { DeclaredTimeouts } from '../declared-time.js';
import type { ReadEnv, ReadFile } from '../memo.js';
import { fail, merge, NO_RUNS, type Completion, type ShellState } from './state.js';
import { isProgress, knownPart, PROGRESS, toInteger, UNKNOWN } from './value.js';

/** Why a command may never end: it runs an `opaque` program, or it has a visible `wait` with no limit. */
export type Risk = 'none' | 'opaque' | 'wait';

/** A script has a syntax error, is split over several items of its command, or is wrapped in quotes of its own. */
export type ScriptMistake = 'syntax' | 'split-script' | 'quoted-script';

/** A script in a mounted volume cannot be run: it is not there, has no execute bit, or names no interpreter. */
export type FileMistake = 'missing-file' | 'not-executable' | 'no-shebang';

/** Says whether a call is certain to fail, for a run of the interpreter that asks "what if". */
export type FailingCalls = (program: string, args: readonly string[]) => boolean;

/** A call of an opaque program: one whose work and duration cannot be told from the manifest, such as `./drain`. */
export interface OpaqueCall {
  readonly program: string;
  readonly args: readonly string[];
  readonly timeouts: DeclaredTimeouts;
  /** Nothing that takes time comes before the call. */
  readonly immediate: boolean;
  /** The least time that has passed when the call is first made. */
  readonly leastBefore: number;
  readonly inLoop: boolean;
  readonly inBackground: boolean;
  /** The script looks at whether the call failed. */
  readonly tested: boolean;
  /** The script can succeed without making the call. */
  readonly optional: boolean;
}

/** Thrown when a script is too long, too deep or too much work, or shells disagree on it. */
export class CannotFollow extends Error {}

/** The notes that the interpreter takes on one command, over all the paths through it. */
export class Trace {
  readonly calls = new Map<string, OpaqueCall>();
  readonly exported = new Set<string>();
  readonly mistakes = new Set<ScriptMistake | FileMistake>();
  /** The signals that the script's own shell may handle. */
  readonly handledSignals = new Set<string>();
  /** The words that tests have been given. A script that asks whether a file is there can do without it. */
  readonly testedWords = new Set<string>();
  usesKubernetesVariable = false;
  /** The file that the command itself names cannot be run. */
  cannotStart = false;
  /** A mounted script has been read. */
  readScript = false;
  /** A file has been sourced that could not be read, so any program may be one of its functions. */
  sourcedUnreadFile = false;
  /** A shell has started a mounted script as a program of its own. */
  startedScript = false;
  /** Process 1, or every process, is sent a signal. */
  signalsInit = false;
  failingCalls: FailingCalls | undefined;
  /** The least time at which the app is signalled, or asked to stop. */
  signalsAt = Infinity;
  /** The least time at which the script may kill itself or one of its jobs. */
  killsOwnAt = Infinity;
  /** A signal was sent, and nothing that takes time came after it. */
  signalUnawaited = false;
  /** The worst risk among the background jobs. It becomes the script's own if the script waits for them. */
  jobRisk: Risk = 'none';
  jobs = 0;
  /** How many programs ran after a test of a counter or the clock. Any of them may end the script, as `die` would. */
  callsAfterProgressTest = 0;
  sleeps = 0;
  /** How many commands that take time have run. */
  timedCalls = 0;
  /** How many tests had a known outcome. A loop is followed pass by pass only while each pass has one. */
  decisions = 0;
  /** The largest number that the clock, or a counter of unknown value, is compared with. */
  largestBound = 0;
  /** `set -o pipefail` may be on. */
  pipefail = false;
  /** `set -u` may be on. */
  nounset = false;
  private depth = 0;

  constructor(
    readonly readEnv: ReadEnv,
    readonly readFile: ReadFile,
    /** What is left of the budget of work. */
    public steps: number,
  ) {}

  charge(steps: number): void {
    this.steps -= steps;
    if (this.steps < 0) throw new CannotFollow();
  }

  /** Every recursion of the interpreter passes through `descend` and `ascend`, which keeps it within the stack. */
  descend(): void {
    if (++this.depth > MAX_SCRIPT_DEPTH) throw new CannotFollow();
  }

  /** Whether the command in hand is the one that the container runtime starts. */
  get isOutermost(): boolean {
    return this.depth === 0;
  }

  ascend(): void {
    this.depth--;
  }

  noteBound(operands: readonly string[]): void {
    if (!operands.some(isProgress)) return;
    for (const operand of operands) this.largestBound = Math.max(this.largestBound, toInteger(knownPart(operand)) ?? 0);
  }
}

/** Collects the runs that `exit`, `return`, `break` or `continue` sends to the end of a shell, function or loop. */
export class JumpTarget {
  result = NO_RUNS;

  add(result: Completion): void {
    this.result = merge(this.result, result);
  }
}

/** A loop that is being run. */
export interface Loop {
  readonly broken: JumpTarget;
  readonly continued: JumpTarget;
  readonly outer: Loop | undefined;
  /** Some run leaves the loop. */
  hasWayOut: boolean;
  /** Some run leaves the loop after testing a counter or the clock. */
  limited: boolean;
}

/** The call frame of a script or a function. */
export interface Frame {
  /** `$1` and the rest. They are undefined once `shift` or `set` has changed them. */
  args: readonly string[] | undefined;
  usesArgs: boolean;
  /** The outer values of the variables that `local` hides. */
  readonly locals: Map<string, string>;
  /** Where `return` goes. It is undefined outside a function. */
  readonly returned: JumpTarget | undefined;
  /** The loop from which the function was called, which `return` does not leave. */
  readonly caller: Loop | undefined;
}

/** Where in the script a command stands. A construct hands a changed copy to the commands inside it. */
export interface Scope {
  readonly trace: Trace;
  /** The name of the shell, such as `sh` or `bash`. */
  readonly shell: string;
  readonly functions: Map<string, CommandNode | CompoundList>;
  readonly frame: Frame;
  readonly exited: JumpTarget;
  readonly loop: Loop | undefined;
  /** The file descriptors that lead to the hook's own output. `exec >file` changes them for the commands after it. */
  readonly output: { descriptors: readonly number[] };
  /** The worst risk so far. A construct that limits its commands, as `timeout` does, collects theirs apart. */
  readonly worst: { risk: Risk };
  /** The command is part of a condition, where `set -e` does not apply. */
  readonly tested: boolean;
  /** The script has a plan for the command's failure: it is in a condition, or `||` follows it. */
  readonly mayFail: boolean;
  /** The mounted script that the command is in: the path of its `file`, and the `name` that `$0` gives. */
  readonly script: { readonly file: string; readonly name: string } | undefined;
  /** The command runs under `chroot` or `nsenter`, where the container's mounts are not to be seen. */
  readonly outsideContainer: boolean;
  /** The command is in a branch that some runs pass by. */
  readonly optional: boolean;
  readonly inLoop: boolean;
  readonly inBackground: boolean;
  /** How many shells and subshells enclose the command. The script's own shell is 1. */
  readonly forks: number;
}

/** How many variables can be copied or compared for the price of one step. */
export const VARIABLES_PER_STEP = 8;
const MAX_VARIABLES = 256;
const MAX_VALUE_LENGTH = 16 * 1024;

export function newFrame(args: readonly string[], returned?: JumpTarget, caller?: Loop): Frame {
  return { args, usesArgs: false, locals: new Map(), returned, caller };
}

/** The scope of the command that the kubelet starts. */
export function outermostScope(trace: Trace): Scope {
  return {
    trace,
    shell: '',
    functions: new Map(),
    frame: newFrame([]),
    exited: new JumpTarget(),
    loop: undefined,
    output: { descriptors: [1, 2] },
    worst: { risk: 'none' },
    tested: false,
    mayFail: false,
    script: undefined,
    outsideContainer: false,
    optional: false,
    inLoop: false,
    inBackground: false,
    forks: 0,
  };
}

/** The scope of the commands whose exit status a construct tests. */
export function inCondition(scope: Scope): Scope {
  return scope.tested && scope.mayFail ? scope : { ...scope, tested: true, mayFail: true };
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

export function noteWayOut(loops: readonly Loop[], state: ShellState): void {
  for (const loop of loops) {
    loop.hasWayOut = true;
    loop.limited ||= state.testedProgress;
  }
}

/** Notes that the shell may die here of an error. Its author does not count on that, so it is no way out of a loop. */
export function mayAbort(state: ShellState, { exited }: Scope): void {
  exited.add(fail({ ...state, declared: 0 }));
}

/** A variable that the pod does not set may still come from the image, so it is unknown rather than empty. */
export function lookUp(name: string, state: ShellState, { trace }: Scope): string {
  if (name === 'SECONDS' || name === 'EPOCHSECONDS') return PROGRESS;
  return state.variables.get(name) ?? trace.readEnv(name) ?? UNKNOWN;
}

export function assign(state: ShellState, name: string, value: string, { trace }: Scope): ShellState {
  if (state.variables.size > MAX_VARIABLES) throw new CannotFollow();
  trace.charge(state.variables.size / VARIABLES_PER_STEP);
  const variables = new Map(state.variables).set(name, value.length > MAX_VALUE_LENGTH ? UNKNOWN : value);
  return { ...state, variables };
}
