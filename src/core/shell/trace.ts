// What the interpreter has seen of a command so far, and how much work that has taken.
import type { SyntaxNode } from 'unbash';
import { programName } from '../catalog/programs.js';
import { MAX_SCRIPT_DEPTH } from '../workload/input-limits.js';
import type { DeclaredTimeouts } from './declared-time.js';
import type { ReadEnv, ReadFile } from './memo.js';
import type { ShellProcess } from './process.js';
import type { Scope, ScriptFile } from './scope.js';
import { isProgress, knownPart, toInteger } from './value.js';

/** Why a command may never end: it runs an `opaque` program, or it has a visible `wait` with no timeout. */
export type Risk = 'none' | 'opaque' | 'wait';

/** A script has a syntax error, is split over several items of its command, or is wrapped in quotes of its own. */
export type ScriptMistake = 'syntax' | 'split-script' | 'quoted-script';

/** A script cannot be run: it is not there, has no execute bit, or names no interpreter. */
export type FileMistake = 'missing-file' | 'not-executable' | 'no-shebang';

/** A line of a script file. */
export interface Place {
  readonly file: string;
  readonly line: number;
}

/** A program that a command runs, and that was not there at the start. */
export interface AbsentProgram {
  readonly name: string;
  readonly place: Place | undefined;
  /** It is named by the `#!` line of a script that is there. */
  readonly isInterpreter: boolean;
  /** The script goes on to something else if the program fails. */
  readonly mayFail: boolean;
  readonly isOutermost: boolean;
}

/** An operation on two known numbers. */
export interface Calculation {
  readonly operator: string;
  readonly left: number;
  readonly right: number;
}

/** What a loop's pass does that can make it differ from the next: it reads the variable of this name, or calculates. */
export type Use = string | Calculation;

/** Says whether a call is certain to fail, for a run of the interpreter that asks "what if". */
export type FailingCalls = (program: string, args: readonly string[]) => boolean;

/** A call of an opaque program: one whose work and duration cannot be told, such as `./drain`. */
export interface OpaqueCall {
  readonly program: string;
  readonly args: readonly string[];
  readonly timeouts: DeclaredTimeouts;
  /** Nothing comes before the call that waits for anything: at most a fixed sleep does. */
  readonly immediate: boolean;
  /** The least time that has passed when the call is first made. */
  readonly leastBefore: number;
  readonly inLoop: boolean;
  readonly inBackground: boolean;
  /** The script looks at whether the call failed. */
  readonly tested: boolean;
  /** The script goes on to something else if the call fails, which `a && b` does not. */
  readonly mayFail: boolean;
  /** The script can succeed without making the call. */
  readonly optional: boolean;
}

/** Thrown when a script is too long, too deep or too much work, or shells disagree on it. */
export class CannotFollow extends Error {}

const CHARACTERS_PER_STEP = 1024;

/** The notes that the interpreter takes on one command, over all the paths through it. */
export class Trace {
  readonly calls = new Map<string, OpaqueCall>();
  readonly exported = new Set<string>();
  readonly mistakes = new Set<ScriptMistake | FileMistake>();
  readonly absent: AbsentProgram[] = [];
  /** The words that tests have been given. A script that asks whether a file is there can do without it. */
  readonly testedWords = new Set<string>();
  /** This is set by a caller that asks what becomes of the shell's own process. */
  process: ShellProcess | undefined;
  /** The uses so far in the outermost loop, while one runs. */
  uses: Use[] | undefined;
  /** The command that is being interpreted. */
  node: SyntaxNode | undefined;
  /** The longest sleep or loop in the foreground. */
  longestDelay: { readonly seconds: number; readonly place: Place | undefined } | undefined;
  /** `$(NAME)` runs the name of a variable as a program. */
  runsVariableName = false;
  usesArguments = false;
  /** Something that we could not read may have set any variable. */
  hasUnknownEnvironment = false;
  mayHaveMadeFiles = false;
  /** A program that is there runs on some paths only, and so may stand in for one that is not. */
  hasFallback = false;
  /** The file that the command itself names cannot be run. */
  cannotStart = false;
  /** A script file has been read. */
  readScript = false;
  /** A file has been sourced that could not be read, so any program may be one of its functions. */
  sourcedUnreadFile = false;
  /** Process 1, or every process, is sent a signal. */
  signalsInit = false;
  failingCalls: FailingCalls | undefined;
  /** The least time at which the app is signalled, or asked to stop. */
  signalsAt = Infinity;
  /** The least time at which the script may kill itself or one of its jobs. */
  killsOwnAt = Infinity;
  /** The signal that was sent, or `drain` for a request that starts one, if nothing that takes time came after it. */
  unawaited: string | undefined;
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
  private script: ScriptFile | undefined;
  private offset = 0;

  constructor(
    readonly readEnv: ReadEnv,
    readonly readFile: ReadFile | undefined,
    /** What is left of the budget of work. */
    public steps: number,
    /** The steps that the caller cannot afford. The interpreter stops when no more than these are left. */
    readonly floor: number,
  ) {}

  charge(steps: number): void {
    this.steps -= steps;
    if (this.steps < this.floor) throw new CannotFollow();
  }

  /** Every recursion of the interpreter passes through here, which keeps it within the stack. */
  nested<Result>(run: () => Result): Result {
    if (++this.depth > MAX_SCRIPT_DEPTH) throw new CannotFollow();
    const result = run();
    this.depth--;
    return result;
  }

  /** Whether the current command is the one that the interpreter was given. */
  get isOutermost(): boolean {
    return this.depth === 0;
  }

  /** What becomes of a shell's own process does not depend on what its children do, so their scripts are not read. */
  get skipsChildren(): boolean {
    return this.process !== undefined && !this.isOutermost;
  }

  /** Text that a script file hands to `eval` or `sh -c` has no lines of its own, and keeps the place of that command. */
  moveTo(node: SyntaxNode, script: ScriptFile | undefined): void {
    this.node = node;
    if (script && script.text === undefined) return;
    this.script = script;
    this.offset = node.pos;
  }

  /** Where the current command stands, if that is in a file. */
  get place(): Place | undefined {
    if (!this.script?.text) return undefined;
    this.charge(this.offset / CHARACTERS_PER_STEP);
    return { file: this.script.file, line: this.script.text.slice(0, this.offset).split('\n').length };
  }

  noteDelay(seconds: number, { inBackground }: Scope): void {
    if (!inBackground && seconds > (this.longestDelay?.seconds ?? 0))
      this.longestDelay = { seconds, place: this.place };
  }

  isAbsent(program: string): boolean {
    return this.absent.some(({ name }) => programName(name) === program);
  }

  /** PATH is always inherited, so an assignment to it needs no `export`. */
  isExported(name: string): boolean {
    return name === 'PATH' || this.exported.has(name);
  }

  noteBound(operands: readonly string[]): void {
    if (!operands.some(isProgress)) return;
    for (const operand of operands) this.largestBound = Math.max(this.largestBound, toInteger(knownPart(operand)) ?? 0);
  }
}
