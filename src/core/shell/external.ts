// External programs, whether a script starts them or they are the command itself.
import { declaredByVariable, declaredTimeouts, parseSleep } from './declared-time.js';
import { readLauncher, readTimeout, type TimeoutCall } from './launchers.js';
import { followsForEver, isLocalTool, MAKES_FILES, NEVER_FAILS, programName, QUESTIONS } from '../catalog/programs.js';
import { readShellCall } from './shell-call.js';
import { nameOfSignal, signalSentBy, signalsInit, startsDrain } from './signals.js';
import { ANY_TIME, earlier, exactly, hull, sum, type Span } from './span.js';
import { changeFolder, runProgramFile, runScriptFile } from './script-files.js';
import { assign, mayBeSkipped, noteRisk, type Scope } from './scope.js';
import type { OpaqueCall } from './trace.js';
import { runShell } from './scripts.js';
import {
  answer,
  attempt,
  either,
  fail,
  spend,
  succeed,
  withProgressTest,
  type Completion,
  type ShellState,
} from './state.js';
import { subshell } from './statements.js';
import { isKnown, knownPart, OWN_PROCESS, UNKNOWN } from './value.js';
import { CHANGES_ENVIRONMENT, LEAVES_CONTAINER } from '../catalog/launchers.js';

/** A call that is made again, as on each pass of a loop, is noted once. */
export function noteCall(program: string, args: readonly string[], state: ShellState, scope: Scope): OpaqueCall {
  const { trace, inLoop, inBackground, tested, mayFail } = scope;
  const key = `${program} ${args.join(' ')}`;
  const call = trace.calls.get(key) ?? {
    program,
    args,
    timeouts: declaredTimeouts(program, args),
    immediate: state.elapsed.greatest === state.elapsed.least,
    leastBefore: state.elapsed.least,
    inLoop,
    inBackground,
    tested,
    mayFail,
    optional: mayBeSkipped(scope),
  };
  trace.calls.set(key, call);
  return call;
}

function takeTime(duration: Span, declared: number, state: ShellState, { trace }: Scope): ShellState {
  trace.timedCalls++;
  trace.unawaited = undefined;
  return spend(state, duration, declared);
}

function sleep(args: readonly string[], state: ShellState, scope: Scope): Completion {
  scope.trace.sleeps++;
  const known = args.every(isKnown);
  const seconds = parseSleep(known ? args : args.map(knownPart));
  if (seconds === undefined || !known) {
    return attempt(takeTime(ANY_TIME, seconds === Infinity ? 0 : (seconds ?? 0), state, scope));
  }
  if (seconds === Infinity) noteRisk(scope, 'wait');
  scope.trace.noteDelay(seconds, scope);
  return succeed(takeTime(exactly(seconds), seconds === Infinity ? 0 : seconds, state, scope));
}

/** The longest timeout among the variables that the script hands to the programs that it runs. */
function exportedTimeout({ variables }: ShellState, { trace }: Scope): number {
  if (trace.exported.size === 0) return 0;
  let longest = 0;
  for (const [name, value] of variables) {
    if (trace.exported.has(name)) longest = Math.max(longest, declaredByVariable(name, value));
  }
  return longest;
}

const LONG_REQUEST_SECONDS = 15;

export function runOpaque(program: string, args: readonly string[], state: ShellState, scope: Scope): Completion {
  const { longest, coversTheCall, enforced } = noteCall(program, args, state, scope).timeouts;
  if (state.testedProgress && !scope.tested) scope.trace.callsAfterProgressTest++;
  if (!coversTheCall) noteRisk(scope, 'opaque');
  scope.trace.mayHaveMadeFiles ||= !scope.trace.isAbsent(program);
  const end = enforced
    ? takeTime({ least: 0, greatest: longest }, longest, state, scope)
    : takeTime(ANY_TIME, Math.max(longest, exportedTimeout(state, scope)), state, scope);
  // A request with a long timeout is expected to last as long as the drain.
  if (longest < LONG_REQUEST_SECONDS && startsDrain(program, args)) scope.trace.unawaited = 'drain';
  // dig prints nothing for a name that does not exist, and yet succeeds.
  return program !== 'dig' && scope.trace.failingCalls?.(program, args) ? fail(end) : attempt(end);
}

function runUnderTimeout({ seconds, killAfter, command }: TimeoutCall, state: ShellState, scope: Scope): Completion {
  if (seconds === 0) return runProgram(command, state, scope);
  const result = runProgram(command, state, { ...scope, worst: { risk: 'none' } });
  const end = either(result) ?? state;
  const deadline = sum(
    state.elapsed,
    seconds === undefined ? ANY_TIME : { least: seconds, greatest: seconds + killAfter },
  );
  if (end.elapsed.greatest < deadline.least) return result;
  const elapsed = earlier(end.elapsed, deadline);
  const cut = { ...end, elapsed, declared: state.declared + (seconds ?? 0) };
  const mayFinish = result.ok && result.ok.elapsed.least <= deadline.greatest;
  return mayFinish ? attempt(cut) : answer(cut, false);
}

/** Notes what a `kill`, an `nginx -s quit` or the like means for the app, or for the script's own jobs. */
function noteSignal(program: string, args: readonly string[], state: ShellState, scope: Scope): ShellState {
  const { trace } = scope;
  const signal = signalSentBy(program, args);
  if (!signal) return state;
  trace.signalsInit ||= !scope.outsideContainer && signalsInit(program, args);
  if (args.some((arg) => arg.includes(OWN_PROCESS) || arg.startsWith('%'))) {
    trace.killsOwnAt = Math.min(trace.killsOwnAt, state.elapsed.least);
    return { ...state, outputCloses: undefined, jobsEnd: state.jobsEnd && hull(state.jobsEnd, state.elapsed) };
  }
  trace.signalsAt = Math.min(trace.signalsAt, state.elapsed.least);
  if (state.testedProgress) trace.callsAfterProgressTest++;
  if (signal === 'returns-at-once') trace.unawaited = nameOfSignal(program, args);
  return state;
}

function runTool(program: string, args: readonly string[], entry: ShellState, scope: Scope): Completion {
  if (followsForEver(program, args)) {
    noteRisk(scope, 'wait');
    scope.trace.noteDelay(Infinity, scope);
    const never = args.at(-1) === '/dev/null' && !args.some((arg) => arg.startsWith('--pid'));
    return attempt(takeTime(never ? exactly(Infinity) : ANY_TIME, 0, entry, scope));
  }
  const state = noteSignal(program, args, entry, scope);
  scope.trace.hasFallback ||= scope.optional && !NEVER_FAILS.has(program) && !scope.trace.isAbsent(program);
  return (isLocalTool(program, args) ? runLocalTool : runOpaque)(program, args, state, scope);
}

function runLocalTool(program: string, args: readonly string[], state: ShellState, scope: Scope): Completion {
  if (NEVER_FAILS.has(program)) return succeed(state);
  scope.trace.mayHaveMadeFiles ||= MAKES_FILES.has(program);
  if (program === 'which') for (const arg of args) scope.trace.testedWords.add(arg);
  if (program === 'false') return answer(state, false);
  // `kill -0` on one of the script's own jobs, such as `sleep 60 &`, is a test of the clock.
  if (args.includes('-0') && args.includes(OWN_PROCESS))
    return answer(withProgressTest(state, scope.trace.jobRisk !== 'wait'), undefined);
  return QUESTIONS.has(program) || args.includes('-0') ? answer(state, undefined) : attempt(state);
}

function mayChangeFolder(program: string, args: readonly string[]): boolean {
  if (program === 'env') return args.some((arg) => /^(?:-C|--chdir)/.test(arg));
  return ['su', 'runuser', 'pushd', 'popd'].includes(program);
}

export function runProgram(argv: readonly string[], before: ShellState, scope: Scope): Completion {
  const calls = scope.trace.calls.size;
  const ran = runProgramFile(argv, before, scope);
  if (!ran) return runByName(argv, before, scope);
  // A script that is told `stop` may do so through a program whose arguments say nothing to us.
  if (scope.trace.calls.size > calls) noteSignal('', argv.slice(1), either(ran) ?? before, scope);
  return ran;
}

function runByName(argv: readonly string[], before: ShellState, scope: Scope): Completion {
  const program = programName(argv[0] ?? '');
  const args = argv.slice(1);
  const state = mayChangeFolder(program, args) ? changeFolder(UNKNOWN, before, scope) : before;
  if (program === 'sleep') return sleep(args, state, scope);

  const timeout = readTimeout(program, args);
  if (timeout) return scope.trace.nested(() => runUnderTimeout(timeout, state, scope));

  const shell = readShellCall(program, args);
  const script = shell?.operands[0];
  if (shell?.inline && script !== undefined && !scope.trace.skipsChildren) return runShell(shell, script, state, scope);
  if (shell) return runScriptFile(shell, state, scope) ?? runTool(program, args, state, scope);

  const launcher = readLauncher(program, args);
  if (!launcher) return runTool(program, args, state, scope);
  scope.trace.hasUnknownEnvironment ||= CHANGES_ENVIRONMENT.has(program);
  return subshell(state, scope, (entry, inner) => {
    for (const [name] of launcher.env) scope.trace.exported.add(name);
    const withEnv = launcher.env.reduce((next, [name, value]) => assign(next, name, value, scope), entry);
    const outsideContainer = inner.outsideContainer || LEAVES_CONTAINER.has(program);
    return scope.trace.nested(() => runProgram(launcher.command, withEnv, { ...inner, outsideContainer }));
  });
}
