// The commands that a shell runs by itself.
import { declaredByRead } from './declared-time.js';
import { ANY_TIME } from './span.js';
import { dispatch } from './commands.js';
import { runArithmeticTest, runTest } from './conditions.js';
import { runOpaque, runProgram } from './external.js';
import { waitForJobs } from './jobs.js';
import { changeFolder, sourceFile } from './script-files.js';
import { argumentsOf, assign, noteWayOut, loopsAround, mayAbort, type Scope } from './scope.js';
import { CannotFollow } from './trace.js';
import { parseScript, runText } from './scripts.js';
import {
  answer,
  attempt,
  either,
  NO_RUNS,
  spend,
  succeed,
  withProgressTest,
  type Completion,
  type ShellState,
} from './state.js';
import { exit, subshell } from './statements.js';
import { ARGUMENTS, derivedFrom, isKnown, packArguments, PROGRESS, toInteger, UNKNOWN } from './value.js';

type Builtin = (args: readonly string[], state: ShellState, scope: Scope) => Completion;

/** The status that `exit` or `return` gives. With no argument it is that of the last command, which is unknown. */
function status([code]: readonly string[], state: ShellState): Completion {
  const number = toInteger(code);
  return answer(state, number === undefined ? undefined : number % 256 === 0);
}

function jump(kind: 'broken' | 'continued'): Builtin {
  return ([count], state, scope) => {
    const levels = toInteger(count) ?? 1;
    const loops = loopsAround(scope, scope.frame.caller).slice(0, levels);
    // Shells disagree on whether `break` reaches out of a function or a subshell.
    if (scope.inLoop && loops.length < levels) throw new CannotFollow();
    const loop = loops.at(-1);
    noteWayOut(kind === 'broken' ? loops : loops.slice(0, -1), state);
    loop?.[kind].add(succeed(withProgressTest(state, false)));
    return loop ? NO_RUNS : succeed(state);
  };
}

function returnFrom(args: readonly string[], state: ShellState, scope: Scope): Completion {
  if (scope.frame.returned) return exit(status(args, state), scope, scope.frame);
  // Outside a function dash exits, and bash complains and goes on.
  exit(answer(state, undefined), scope);
  return answer(state, false);
}

function declare(note: (name: string, scope: Scope, state: ShellState) => void): Builtin {
  return (args, entry, scope) => {
    let state = entry;
    for (const arg of args) {
      const [, name, value] = /^([A-Za-z_]\w*)(?:=(.*))?$/s.exec(arg) ?? [];
      scope.trace.hasUnknownEnvironment ||= name === undefined && !isKnown(arg);
      if (name === undefined) continue;
      note(name, scope, state);
      if (value !== undefined) state = assign(state, name, value, scope);
    }
    return succeed(state);
  };
}

function overwrite(args: readonly string[], state: ShellState, value: string, scope: Scope): ShellState {
  return args
    .filter((arg) => /^[A-Za-z_]\w*$/.test(arg))
    .reduce((next, name) => assign(next, name, value, scope), state);
}

function set(args: readonly string[], entry: ShellState, scope: Scope): Completion {
  const { trace } = scope;
  let { errexit } = entry;
  for (const [index, arg] of args.entries()) {
    const before = args[index - 1] ?? '';
    if (/^[-+][a-zA-Z]*o$/.test(before)) {
      if (arg === 'errexit') errexit = before.startsWith('-');
      if (arg === 'pipefail') trace.pipefail = true;
      if (arg === 'nounset') trace.nounset = true;
    } else if (/^[-+][a-zA-Z]+$/.test(arg)) {
      if (arg.includes('u')) trace.nounset = true;
      if (arg.includes('a')) trace.hasUnknownEnvironment = true;
      if (arg.includes('e')) errexit = arg.startsWith('-');
    } else {
      const given = arg === '-' ? [UNKNOWN] : args.slice(index + Number(arg === '--'));
      return succeed(assign({ ...entry, errexit }, ARGUMENTS, packArguments(given), scope));
    }
  }
  return succeed({ ...entry, errexit });
}

/** Input comes to an end, so `while read` counts as a loop with a bound. */
function read(args: readonly string[], state: ShellState, scope: Scope): Completion {
  const timeout = declaredByRead(args);
  const waited = timeout === undefined ? state : spend(state, ANY_TIME, timeout);
  return answer(
    withProgressTest(overwrite(args, waited, UNKNOWN, scope), scope.tested || state.testedProgress),
    undefined,
  );
}

/** A trap's action may run once before the script ends, so it adds to the greatest time but not to the least. */
function trap([action = '', ...signals]: readonly string[], state: ShellState, scope: Scope): Completion {
  if (scope.forks === 1) scope.trace.process?.noteTrap(action, signals);
  if (scope.trace.process) return succeed(state);
  const aside = { ...scope, inBackground: true };
  const end = either(subshell(state, aside, (entry, inner) => runText(action === '-' ? '' : action, entry, inner)));
  const greatest = Math.max(end?.elapsed.greatest ?? 0, state.elapsed.greatest);
  return succeed({ ...state, elapsed: { least: state.elapsed.least, greatest } });
}

function evaluateLet([text = '']: readonly string[], state: ShellState, scope: Scope): Completion {
  const command = parseScript(`((${text}))`, scope).commands[0]?.command;
  return runArithmeticTest(command?.type === 'ArithmeticCommand' ? command.expression : undefined, state, scope);
}

/** A script that asks whether a program is there can do without it. */
function asksAbout(args: readonly string[], state: ShellState, { trace }: Scope): Completion {
  for (const arg of args) trace.testedWords.add(arg);
  return answer(state, undefined);
}

function command(args: readonly string[], state: ShellState, scope: Scope): Completion {
  if (args[0]?.startsWith('-')) return asksAbout(args, state, scope);
  return scope.trace.nested(() => dispatch(args, state, { ...scope, functions: new Map() }));
}

function evaluateText(args: readonly string[], state: ShellState, scope: Scope): Completion {
  const text = args.join(' ');
  const { trace } = scope;
  // Where we only ask what becomes of the shell, it is enough to know the program, as in `eval exec java $OPTIONS`.
  if (isKnown(text) || (trace.process && /^[\w/.-]+ /.test(text))) return runText(text, state, scope);
  trace.hasUnknownEnvironment = true;
  trace.process?.noteUnknownCode(state, scope);
  return runOpaque('eval', [], state, scope);
}

function exec(args: readonly string[], state: ShellState, scope: Scope): Completion {
  if (args.length === 0) return succeed(state);
  const { process } = scope.trace;
  const argv = args.slice(args[0] === '-a' ? 2 : Number(args[0] === '--'));
  if (!process || scope.forks > 1) {
    process?.noteChild(argv, state, scope);
    return exit(runProgram(argv, state, scope), scope);
  }
  process.noteExec(argv, state, scope);
  noteWayOut(loopsAround(scope), state);
  return NO_RUNS;
}

function shift([count]: readonly string[], state: ShellState, scope: Scope): Completion {
  const args = argumentsOf(state, scope);
  const dropped = toInteger(count ?? '1') ?? Infinity;
  const isCertain = dropped >= 0 && dropped <= args.length && !args.slice(0, dropped).includes(UNKNOWN);
  const shifted = assign(state, ARGUMENTS, isCertain ? packArguments(args.slice(dropped)) : UNKNOWN, scope);
  if (isCertain) return succeed(shifted);
  // dash exits when there is nothing left to shift.
  mayAbort(state, scope);
  // Arguments run out, so a loop that tests `shift` has a bound.
  return attempt(withProgressTest(shifted, scope.tested || state.testedProgress));
}

/** bash's `printf -v NAME` assigns, and its `%(…)T` reads the clock. */
function printf(args: readonly string[], state: ShellState, scope: Scope): Completion {
  const [option, name = '', format = ''] = args;
  if (option !== '-v') return succeed(state);
  return succeed(overwrite([name], state, format.includes(')T') ? PROGRESS : derivedFrom(args.join('')), scope));
}

const succeeds: Builtin = (_, state) => succeed(state);
const local = declare((name, scope, state) => {
  const { locals } = scope.frame;
  const hidden = state.variables.get(name);
  // If another path or pass has hidden a different value of this variable, the value to restore is unknown.
  locals.set(name, !locals.has(name) || locals.get(name) === hidden ? hidden : UNKNOWN);
});

/** A file that a script file sources is often its configuration, which may replace any of the script's defaults. */
function afterUnreadFile(state: ShellState, { trace, script }: Scope): ShellState {
  trace.sourcedUnreadFile = trace.hasUnknownEnvironment = true;
  if (!script) return state;
  const doubted = [...state.variables].map(([name, value]) => [name, /^\w/.test(name) ? UNKNOWN : value] as const);
  return { ...state, variables: new Map(doubted) };
}

const source: Builtin = (args, state, scope) => {
  scope.trace.usesArguments = true;
  const result = sourceFile(args, state, scope);
  if (result) return result;
  if (scope.isLast) scope.trace.process?.noteChild(['source', ...args], state, scope);
  return runOpaque('source', args, afterUnreadFile(state, scope), scope);
};

export const BUILTINS = new Map<string, Builtin>([
  ...[':', 'umask', 'ulimit', 'shopt', 'alias', 'disown'].map((name) => [name, succeeds] as const),
  ['cd', (args, state, scope) => attempt(changeFolder(args.at(-1) ?? UNKNOWN, state, scope))],
  ['type', asksAbout],
  ['hash', asksAbout],
  ['test', runTest],
  ['[', (args, state, scope) => runTest(args.slice(0, -1), state, scope)],
  ['exit', (args, state, scope) => exit(status(args, state), scope)],
  ['return', returnFrom],
  ['break', jump('broken')],
  ['continue', jump('continued')],
  ['exec', exec],
  ['export', declare((name, { trace }) => trace.exported.add(name))],
  ['readonly', declare(() => undefined)],
  ['local', local],
  ['declare', local],
  ['typeset', local],
  ['unset', (args, state, scope) => succeed(overwrite(args, state, args.includes('-f') ? UNKNOWN : '', scope))],
  ['set', set],
  ['shift', shift],
  ['read', read],
  ['getopts', (args, state, scope) => read(args, shift([UNKNOWN], state, scope).ok ?? state, scope)],
  ['printf', printf],
  ['trap', trap],
  ['wait', waitForJobs],
  ['let', evaluateLet],
  ['eval', evaluateText],
  ['command', command],
  ['builtin', command],
  ['source', source],
  ['.', source],
]);
