// Where in a script the interpreter is.
import type { CommandNode, CompoundList } from 'unbash';
import { fail, merge, NO_RUNS, withVariables, type Completion, type ShellState } from './state.js';
import { CannotFollow, type Risk, type Trace } from './trace.js';
import { ARGUMENTS, PROGRESS, UNKNOWN, unpackArguments } from './value.js';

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
  /** The loop has a bound: some run leaves it after testing a counter or the clock. */
  isBounded: boolean;
}

/** The call frame of a script or a function. */
export interface Frame {
  /** The outer values of the variables that `local` hides. One that the script had not assigned has none. */
  readonly locals: Map<string, string | undefined>;
  /** Where `return` goes. It is undefined outside a function. */
  readonly returned: JumpTarget | undefined;
  /** The loop from which the function was called, which `return` does not leave. */
  readonly caller: Loop | undefined;
}

/** A script in a file. */
export interface ScriptFile {
  readonly file: string;
  /** What `$0` gives. */
  readonly name: string;
  /** The file's text. It is absent within the text that the script hands to `eval` or `sh -c`, which has no lines. */
  readonly text: string | undefined;
}

export interface ShellFunction {
  readonly body: CommandNode | CompoundList;
  readonly script: ScriptFile | undefined;
}

/** Where in the script a command stands. A construct hands a changed copy to the commands inside it. */
export interface Scope {
  readonly trace: Trace;
  /** The name of the shell, such as `sh` or `bash`. */
  readonly shell: string;
  readonly functions: Map<string, ShellFunction>;
  readonly frame: Frame;
  readonly exited: JumpTarget;
  readonly loop: Loop | undefined;
  /** The file descriptors that lead to the hook's own output. `exec >file` changes them for the commands after it. */
  readonly output: { descriptors: readonly number[] };
  /** The worst risk so far. A construct that bounds the time of its commands, as `timeout` does, collects theirs apart. */
  readonly worst: { risk: Risk };
  /** The command is part of a condition, where `set -e` does not apply. */
  readonly tested: boolean;
  /** The script has a plan for the command's failure: it is in a condition, or `||` follows it. */
  readonly mayFail: boolean;
  readonly script: ScriptFile | undefined;
  /** The command runs under `chroot` or `nsenter`, where other files are seen than ours. */
  readonly outsideContainer: boolean;
  /** The command is in a branch that some runs pass by. */
  readonly optional: boolean;
  /** Nothing but `exit` follows the command. This is tracked only for a trace that has a `process`. */
  readonly isLast: boolean;
  readonly inLoop: boolean;
  readonly inBackground: boolean;
  /** How many shells and subshells enclose the command. The script's own shell is 1. */
  readonly forks: number;
}

/** How many variables can be copied or compared for the price of one step. */
export const VARIABLES_PER_STEP = 8;
const CHARACTERS_PER_STEP = 32;
/** A shell sets these by itself. */
const SHELL_VARIABLE =
  /^(?:_|BASH\w*|FUNCNAME|[EP]?[UP]ID|GROUPS|HOSTNAME|\w+TYPE|IFS|LINENO|OPT\w+|(?:OLD)?PWD|PIPESTATUS|S?RANDOM|REPLY|SHELL\w*|SHLVL|EPOCH\w+)$/;
const MAX_VARIABLES = 256;
const MAX_VALUE_LENGTH = 16 * 1024;

/** The scope of the command that is given to the interpreter. */
export function outermostScope(trace: Trace): Scope {
  return {
    trace,
    shell: '',
    functions: new Map(),
    frame: { locals: new Map(), returned: undefined, caller: undefined },
    exited: new JumpTarget(),
    loop: undefined,
    output: { descriptors: [1, 2] },
    worst: { risk: 'none' },
    tested: false,
    mayFail: false,
    script: undefined,
    outsideContainer: false,
    optional: false,
    isLast: trace.process !== undefined,
    inLoop: false,
    inBackground: false,
    forks: 0,
  };
}

/** A writable copy. Nearly every command makes one, and a spread costs several times as much. */
export function innerScope(scope: Scope): { -readonly [Field in keyof Scope]: Scope[Field] } {
  const { trace, shell, functions, frame, exited, loop, output, worst, tested, mayFail, script } = scope;
  const { outsideContainer, optional, isLast, inLoop, inBackground, forks } = scope;
  return {
    trace,
    shell,
    functions,
    frame,
    exited,
    loop,
    output,
    worst,
    tested,
    mayFail,
    script,
    outsideContainer,
    optional,
    isLast,
    inLoop,
    inBackground,
    forks,
  };
}

/** The scope of the commands whose exit status a construct tests. */
export function inCondition(scope: Scope): Scope {
  if (scope.tested && scope.mayFail) return scope;
  const inner = innerScope(scope);
  inner.tested = inner.mayFail = true;
  inner.isLast = false;
  return inner;
}

/** Whether a run can succeed without coming to this command. */
export function mayBeSkipped({ optional, exited }: Scope): boolean {
  return optional || exited.result.ok !== undefined;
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
    loop.isBounded ||= state.testedProgress;
  }
}

/** Notes that the shell may die here of an error. Its author does not count on that, so it is no way out of a loop. */
export function mayAbort(state: ShellState, { exited }: Scope): void {
  exited.add(fail({ ...state, declared: 0 }));
}

export function lookUp(name: string, state: ShellState, { trace }: Scope): string {
  if (name === 'SECONDS' || name === 'EPOCHSECONDS') return PROGRESS;
  trace.uses?.push(name);
  const assigned = state.variables.get(name);
  if (assigned !== undefined) return assigned;
  const inherited = trace.readEnv(name) ?? UNKNOWN;
  return inherited === '' && (trace.hasUnknownEnvironment || SHELL_VARIABLE.test(name)) ? UNKNOWN : inherited;
}

/** `$1` and the rest. An unknown one may stand for any number of them. */
export function argumentsOf(state: ShellState, { trace }: Scope): string[] {
  trace.usesArguments = true;
  const packed = state.variables.get(ARGUMENTS) ?? '';
  trace.charge(packed.length / CHARACTERS_PER_STEP);
  return unpackArguments(packed);
}

/** `$1`, `$2` and so on. */
export function argumentAt(position: number, state: ShellState, scope: Scope): string {
  const args = argumentsOf(state, scope);
  return args.slice(0, position).includes(UNKNOWN) ? UNKNOWN : (args[position - 1] ?? '');
}

/** With no value, the variable is again as the script inherited it. */
export function assign(state: ShellState, name: string, value: string | undefined, { trace }: Scope): ShellState {
  if (state.variables.size > MAX_VARIABLES) throw new CannotFollow();
  trace.charge(state.variables.size / VARIABLES_PER_STEP);
  const variables = new Map(state.variables);
  if (value === undefined) variables.delete(name);
  else variables.set(name, value.length > MAX_VALUE_LENGTH ? UNKNOWN : value);
  return withVariables(state, variables);
}
