// What the interpreter has seen of a command so far, and how much work that has taken.
import { MAX_SCRIPT_DEPTH } from '../workload/input-limits.js';
import type { DeclaredTimeouts } from './declared-time.js';
import type { ReadEnv, ReadFile } from './memo.js';
import { isProgress, knownPart, toInteger } from './value.js';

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

  constructor(
    readonly readEnv: ReadEnv,
    readonly readFile: ReadFile,
    /** What is left of the budget of work. */
    public steps: number,
    /** The steps that the caller cannot afford. The interpreter stops when no more than these are left. */
    readonly floor: number,
  ) {}

  charge(steps: number): void {
    this.steps -= steps;
    if (this.steps < this.floor) throw new CannotFollow();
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
