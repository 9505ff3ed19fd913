// Where in a script the interpreter is.
import type { CommandNode, CompoundList } from 'unbash';
import { fail, merge, NO_RUNS, type Completion, type ShellState } from './state.js';
import { CannotFollow, type Risk, type Trace } from './trace.js';
import { PROGRESS, UNKNOWN } from './value.js';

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
