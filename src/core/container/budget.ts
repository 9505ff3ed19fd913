// The budgets of work for a pod and for a review. They count steps and never time, so no result depends on the load.
import {
  analyseCommand,
  analyseProcess,
  CANNOT_TELL,
  canSucceed,
  STEPS_PER_COMMAND,
  type AnalysedCommand,
  type Behaviour,
} from './command.js';
import { recall, record, type Memo, type Readers } from '../shell/memo.js';
import type { FailingCalls } from '../shell/trace.js';

/** Once a pod has used this many steps, the answer for its other commands is "cannot tell". */
const STEPS_PER_POD = 2 * STEPS_PER_COMMAND;
/** This is more than a pod's budget, so a review's first analysis gives the same result as `check` does. */
export const STEPS_PER_REVIEW = STEPS_PER_POD + STEPS_PER_COMMAND;

const MAX_RECENT_COMMANDS = 256;
/** The most characters that a recent command may have, with the variables and the files that it read. */
const MAX_RECENT_LENGTH = 8 * 1024;
const MAX_RECENT_CALLS = 64;

/** We ask of a hook what it does, and of a container's command what becomes of its process. */
type Question = 'behaviour' | 'process';

/** The pods of a rollout have the same hooks, so the result for a small command is kept for the next pod. */
const recent = new Map<string, Memo<AnalysedCommand>>();

function analyseOrRecall(
  key: string,
  readers: Readers,
  limit: number,
  analyse: (readers: Readers) => AnalysedCommand,
): Memo<AnalysedCommand> {
  const known = recall(recent.get(key), readers);
  if (known && known.value.steps <= limit) return known;
  const memo = record(analyse, readers);
  const { bareNumbers, localCalls, clientCalls } = memo.value.behaviour;
  const { shellRun } = memo.value;
  const started = typeof shellRun === 'object' ? shellRun.children.length + shellRun.execs.length : 0;
  const calls = bareNumbers.length + localCalls.length + clientCalls.length + started;
  if (!memo.value.ranOut && key.length + memo.length <= MAX_RECENT_LENGTH && calls <= MAX_RECENT_CALLS) {
    if (recent.size >= MAX_RECENT_COMMANDS) recent.clear();
    recent.set(key, memo);
  }
  return memo;
}

/**
 * The work of one review, which all its analyses share: of the new object and the old, with ConfigMaps and without.
 * A command that several of them hold is interpreted, and paid for, once.
 */
export class ReviewBudget {
  /** The steps so far. Those of a recent command count too, so that what came before never changes a result. */
  spent = 0;
  /** Whether a command has gone unread for want of steps. */
  ranOut = false;
  readonly #analysed = new Map<string, Memo<AnalysedCommand>>();

  constructor(private readonly limit = STEPS_PER_REVIEW) {}

  /** Gives undefined for a new command once the budget is used up. */
  analyse(command: readonly string[], readers: Readers, question: Question = 'behaviour'): AnalysedCommand | undefined {
    const key = [question, readers.readFile !== undefined, command.map(({ length }) => length), ...command].join(' ');
    const known = recall(this.#analysed.get(key), readers);
    if (known || this.spent >= this.limit) return known?.value;
    const limit = this.limit - this.spent;
    const analyse = question === 'behaviour' ? analyseCommand : analyseProcess;
    const memo = analyseOrRecall(key, readers, limit, (recorded) => analyse(command, recorded, limit));
    this.#analysed.set(key, memo);
    return this.#payFor(memo.value);
  }

  canSucceed(
    command: readonly string[],
    calls: FailingCalls,
    readers: Readers,
  ): ReturnType<typeof canSucceed> | undefined {
    if (this.spent >= this.limit) return undefined;
    return this.#payFor(canSucceed(command, calls, readers, this.limit - this.spent));
  }

  #payFor<Result extends { readonly steps: number }>(result: Result): Result {
    this.spent += result.steps;
    return result;
  }
}

/** Runs the interpreter for one analysis of a pod, which is charged even for a command that its review has already read. */
export class PodBudget {
  /** The commands that went unread for want of steps. */
  readonly unread: (readonly string[])[] = [];
  #steps = STEPS_PER_POD;

  constructor(private readonly review: ReviewBudget) {}

  analyse(command: readonly string[], readers: Readers): Behaviour {
    return this.#ask(command, readers, 'behaviour')?.behaviour ?? CANNOT_TELL;
  }

  runShell(command: readonly string[], readers: Readers): AnalysedCommand['shellRun'] {
    const result = this.#ask(command, readers, 'process');
    return result ? result.shellRun : 'cannot-tell';
  }

  #ask(command: readonly string[], readers: Readers, question: Question): AnalysedCommand | undefined {
    const result = this.#steps > 0 ? this.review.analyse(command, readers, question) : undefined;
    this.#steps -= result?.steps ?? 0;
    if (!result || result.ranOut) {
      this.unread.push(command);
      this.review.ranOut = true;
    }
    return result;
  }

  canSucceed(command: readonly string[], calls: FailingCalls, readers: Readers): boolean | undefined {
    const result = this.#steps > 0 ? this.review.canSucceed(command, calls, readers) : undefined;
    this.#steps -= result?.steps ?? 0;
    this.review.ranOut ||= !result;
    return result?.possible;
  }
}
