// Works out what one command does, by running the shell interpreter over it.
import { argvMistake, hasUnexpandedVariable, type ArgvMistake } from '../shell/argv-mistakes.js';
import { bareNumbers } from '../shell/declared-time.js';
import { hookDrainSeconds } from './drain-settings.js';
import { clientCalls, localCalls, type ClientCall, type LocalCall } from './local-calls.js';
import type { Readers } from '../shell/memo.js';
import { runProgram } from '../shell/external.js';
import { outermostScope } from '../shell/scope.js';
import {
  CannotFollow,
  Trace,
  type AbsentProgram,
  type FailingCalls,
  type FileMistake,
  type Place,
  type Risk,
  type ScriptMistake,
} from '../shell/trace.js';
import { either, START, type Completion } from '../shell/state.js';
import { ShellProcess, type ShellRun } from '../shell/process.js';
import { HTTP_CLIENTS } from '../catalog/programs.js';
import { ANY_TIME, later, type Span } from '../shell/span.js';

/** A way in which a hook is malformed, so that it cannot do what its author meant. */
export type Mistake = ArgvMistake | ScriptMistake | FileMistake | 'absent-program' | 'tcp-socket' | 'unknown-port';

/** What a command, or any other handler, does when it runs. */
export interface Behaviour {
  /** The time until its main process exits. */
  readonly duration: Span;
  /** The time until its output is closed as well, which is what containerd waits for. */
  readonly untilOutputCloses: Span;
  /** The least time before it ends or signals the app. Runs that an unexpected error cuts short do not count. */
  readonly leastBeforeSignal: number;
  /** The most that its sleeps and timeouts add up to. */
  readonly declaredSeconds: number;
  /** The numbers among its arguments, any of which may be a timeout. */
  readonly bareNumbers: readonly number[];
  /** The time by which its own flags say that a drain is over, or 0. */
  readonly drainSeconds: number;
  readonly risk: Risk;
  /** Outside its loops it runs a program that may take any time. */
  readonly hasOpenEndedWork: boolean;
  readonly mistake?: Mistake | undefined;
  /** Its mistake makes it fail before it has done anything. */
  readonly failsAtOnce: boolean;
  /** It uses `$NAME` with no shell to expand it, or Kubernetes' `$(NAME)` in a script. */
  readonly unexpandedVariable?: 'no-shell' | 'in-script' | undefined;
  /** It may run an opaque program, whose success the interpreter cannot tell. */
  readonly makesCalls: boolean;
  /** A background job keeps its output open well after it has exited. */
  readonly holdsOutput: boolean;
  /** It signals the app, or asks it to stop. */
  readonly signalsApp: boolean;
  /** The signal that it sends, or `drain` for a request that starts one, if it does not wait for the app to act on that. */
  readonly unawaited: string | undefined;
  /** It signals process 1, or every process. */
  readonly signalsInit: boolean;
  readonly localCalls: readonly LocalCall[];
  readonly clientCalls: readonly ClientCall[];
  /** It runs a program or a script of which we know nothing, not even that it only makes a request. */
  readonly runsUnreadProgram: boolean;
  /** A program that it cannot do without, and that the image lacks. `sleepSeconds` is set if it would only have slept. */
  readonly absentProgram?: (AbsentProgram & { readonly sleepSeconds?: number | undefined }) | undefined;
  /** The line of a script file that takes the most time. */
  readonly slowest?: Place | undefined;
}

export const CANNOT_TELL: Behaviour = {
  duration: ANY_TIME,
  untilOutputCloses: ANY_TIME,
  leastBeforeSignal: 0,
  declaredSeconds: 0,
  bareNumbers: [],
  drainSeconds: 0,
  risk: 'opaque',
  hasOpenEndedWork: true,
  mistake: undefined,
  failsAtOnce: false,
  unexpandedVariable: undefined,
  makesCalls: true,
  holdsOutput: false,
  signalsApp: false,
  unawaited: undefined,
  signalsInit: false,
  localCalls: [],
  clientCalls: [],
  runsUnreadProgram: true,
  absentProgram: undefined,
  slowest: undefined,
};

/** A malformed hook gets one finding, for its mistake, and none for what it would go on to do. */
export function malformed(mistake: Mistake, failsAtOnce: boolean): Behaviour {
  return { ...CANNOT_TELL, risk: 'none', runsUnreadProgram: false, mistake, failsAtOnce };
}

/** The interpreter's budget of work. One step is about one command of a script. */
export const STEPS_PER_COMMAND = 60_000;
const CHARACTERS_PER_STEP = 16;
const NOTICEABLE_SECONDS = 5;
const BY_PRECEDENCE: readonly (ScriptMistake | FileMistake)[] = [
  'split-script',
  'quoted-script',
  'missing-file',
  'not-executable',
  'no-shebang',
  'syntax',
];

const NEVER_STARTS: readonly Mistake[] = ['empty', 'one-item', 'missing-script', 'quoted-script'];

/** A command's behaviour, and what it cost to work out. */
export interface AnalysedCommand {
  readonly behaviour: Behaviour;
  /** What becomes of its shell, if that was the question, and it starts a script. */
  readonly shellRun?: ShellRun | 'cannot-tell' | undefined;
  readonly steps: number;
  /** Whether the command needs more steps than it may have, so that some or all of it went unread. */
  readonly ranOut: boolean;
}

function summarise(result: Completion, trace: Trace, risk: Risk): Behaviour {
  const end = either(result);
  if (!end) return CANNOT_TELL;
  const calls = [...trace.calls.values()];
  const duration = { least: Math.min(end.elapsed.least, trace.killsOwnAt), greatest: end.elapsed.greatest };
  const held = end.outputCloses;
  const alwaysErrs = !result.ok && end.leastWithoutError === Infinity;
  const least = alwaysErrs ? end.elapsed.least : end.leastWithoutError;
  return {
    duration,
    untilOutputCloses: held ? later(duration, held) : duration,
    leastBeforeSignal: Math.min(least, trace.signalsAt, trace.killsOwnAt),
    declaredSeconds: Math.max(end.declared, trace.largestBound),
    bareNumbers: bareNumbers(calls),
    drainSeconds: hookDrainSeconds(calls),
    // A script that kills its own processes may be its own watchdog.
    risk: risk === 'wait' && trace.killsOwnAt < Infinity ? 'opaque' : risk,
    hasOpenEndedWork: calls.some(
      ({ inLoop, inBackground, timeouts }) => !inLoop && !inBackground && !timeouts.coversTheCall,
    ),
    mistake: BY_PRECEDENCE.find((mistake) => trace.mistakes.has(mistake)),
    failsAtOnce: false,
    unexpandedVariable: trace.runsVariableName ? 'in-script' : undefined,
    makesCalls: calls.length > 0,
    holdsOutput:
      held !== undefined && (held.greatest === Infinity || held.least > duration.greatest + NOTICEABLE_SECONDS),
    signalsApp: trace.signalsAt < Infinity,
    unawaited: trace.unawaited,
    signalsInit: trace.signalsInit,
    localCalls: localCalls(calls),
    clientCalls: clientCalls(calls, trace.exported),
    runsUnreadProgram: calls.some(({ program }) => !HTTP_CLIENTS.has(program)),
    absentProgram: trace.absent.find(({ mayFail }) => !mayFail || !trace.hasFallback),
    slowest: trace.longestDelay?.place,
  };
}

/** Runs the interpreter, and gives what `conclude` makes of the result, or undefined if the command cannot be followed. */
function interpret<Conclusion>(
  command: readonly string[],
  trace: Trace,
  conclude: (result: Completion, risk: Risk) => Conclusion,
): Conclusion | undefined {
  const scope = outermostScope(trace);
  try {
    return conclude(runProgram(command, START, scope), scope.worst.risk);
  } catch (error) {
    if (error instanceof CannotFollow) return undefined;
    throw error;
  }
}

/** Reading a command's items is the first thing that its budget pays for. */
function startTrace(command: readonly string[], { readEnv, readFile }: Readers, limit: number): Trace {
  const steps = command.reduce((left, item) => left - 1 - item.length / CHARACTERS_PER_STEP, STEPS_PER_COMMAND);
  return new Trace(readEnv, readFile, steps, Math.max(STEPS_PER_COMMAND - limit, 0));
}

/** A command that takes more steps than `limit` goes unread. */
export function analyseCommand(command: readonly string[], readers: Readers, limit = Infinity): AnalysedCommand {
  const trace = startTrace(command, readers, limit);
  if (trace.steps < trace.floor) return { behaviour: CANNOT_TELL, steps: 0, ranOut: true };
  let behaviour = interpret(command, trace, (result, risk) => summarise(result, trace, risk)) ?? CANNOT_TELL;
  const [steps, ranOut] = [STEPS_PER_COMMAND - trace.steps, trace.steps < trace.floor];
  if (behaviour === CANNOT_TELL && trace.readScript) {
    // A script that cannot be followed is an opaque program, and the rest of the command is still worth reading.
    const rest = analyseCommand(command, { readEnv: readers.readEnv }, limit - steps);
    return { behaviour: rest.behaviour, steps: steps + rest.steps, ranOut: ranOut || rest.ranOut };
  }
  const mistake = argvMistake(command) ?? behaviour.mistake;
  if (mistake) behaviour = malformed(mistake, NEVER_STARTS.includes(mistake) || trace.cannotStart);
  else if (hasUnexpandedVariable(command, readers.readEnv))
    behaviour = { ...behaviour, unexpandedVariable: 'no-shell' };
  return { behaviour, steps, ranOut };
}

/** Works out what becomes of the process that a command starts, and not how long that takes. */
export function analyseProcess(command: readonly string[], readers: Readers, limit = Infinity): AnalysedCommand {
  const trace = startTrace(command, readers, limit);
  const process = (trace.process = new ShellProcess());
  const result = interpret(command, trace, (completion) => completion);
  const shellRun = result && !trace.mistakes.has('syntax') ? process.summarise(result, trace) : 'cannot-tell';
  return {
    behaviour: CANNOT_TELL,
    shellRun,
    steps: STEPS_PER_COMMAND - trace.steps,
    ranOut: trace.steps < trace.floor,
  };
}

/** Whether a command can end with success if these calls always fail. It is undefined where that cannot be told. */
export function canSucceed(
  command: readonly string[],
  failingCalls: FailingCalls,
  readers: Readers,
  limit: number,
): { possible: boolean | undefined; steps: number } {
  const trace = startTrace(command, readers, limit);
  trace.failingCalls = failingCalls;
  const possible = interpret(command, trace, ({ ok }) => {
    // A script that kills its own processes, or calls a program once a count has run out, may have another way out.
    const mayGiveUp = trace.killsOwnAt < Infinity || trace.callsAfterProgressTest > 0;
    return ok !== undefined && (ok.elapsed.least < Infinity || mayGiveUp);
  });
  return { possible, steps: STEPS_PER_COMMAND - trace.steps };
}
