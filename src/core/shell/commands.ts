// Simple commands: their assignments and redirections, and the search for what their name means.
import type { Command, CommandNode, CompoundList } from 'unbash';
import { ANY_SIGNAL, trappedSignal } from './signals.js';
import { BUILTINS } from './builtins.js';
import { expandFields, expandWord, type Cursor } from './expansion.js';
import { runProgram } from './external.js';
import { redirected, redirectOutputs } from './redirections.js';
import { assign, JumpTarget, lookUp, newFrame, type Scope } from './scope.js';
import { attempt, mapResult, succeed, type Completion, type ShellState } from './state.js';
import { run } from './statements.js';
import { PROGRESS, UNKNOWN } from './value.js';

/** Gives variables back the values that `local` or a prefix assignment hid. */
function restoring(hidden: ReadonlyMap<string, string>, result: Completion, scope: Scope): Completion {
  let restored = result;
  for (const [name, value] of hidden) restored = mapResult(restored, (end) => assign(end, name, value, scope));
  return restored;
}

function callFunction(
  body: CommandNode | CompoundList,
  args: readonly string[],
  state: ShellState,
  scope: Scope,
): Completion {
  const returned = new JumpTarget();
  const frame = newFrame(args, returned, scope.loop);
  returned.add(run(body, state, { ...scope, frame }));
  return restoring(frame.locals, returned.result, scope);
}

/** Notes the signals that the script's own shell may handle once this builtin has run. */
function noteHandlers(builtin: string, args: readonly string[], { trace }: Scope): void {
  if (builtin === 'trap') for (const signal of args.slice(1)) trace.handledSignals.add(trappedSignal(signal));
  // A program that replaces the shell may handle any signal, and so may code that is evaluated.
  if ((builtin === 'exec' && args.length > 0) || builtin === 'eval') trace.handledSignals.add(ANY_SIGNAL);
}

/** Looks a name up as a shell does: among its functions, its builtins, then the programs. */
export function dispatch(argv: readonly string[], state: ShellState, scope: Scope): Completion {
  const name = argv[0] ?? '';
  const body = scope.functions.get(name);
  if (body) return callFunction(body, argv.slice(1), state, scope);
  const builtin = BUILTINS.get(name);
  if (!builtin) return runProgram(argv, state, scope);
  const args = argv.slice(1);
  if (scope.forks === 1) noteHandlers(name, args, scope);
  return builtin(args, state, scope);
}

export function runCommand(node: Command, entry: ShellState, scope: Scope): Completion {
  const cursor: Cursor = { state: entry, mayHaveFailed: false };
  const argv: string[] = [];
  if (node.name) expandFields(node.name, argv, cursor, scope);
  for (const word of node.args) expandFields(word, argv, cursor, scope);
  if (argv.length > 0 && node.prefix.length === 0 && node.redirects.length === 0)
    return dispatch(argv, cursor.state, scope);

  const assigned: string[] = [];
  for (const item of node.prefix) {
    if (item.type !== 'Assignment') continue;
    const value = item.value.type === 'Word' ? expandWord(item.value, cursor, scope) : UNKNOWN;
    cursor.state = assign(cursor.state, item.name, item.append ? PROGRESS : item.index ? UNKNOWN : value, scope);
    assigned.push(item.name);
  }
  if (argv.length === 1 && argv[0] === 'exec')
    scope.output.descriptors = redirectOutputs(node.redirects, scope.output.descriptors);

  return redirected(node.redirects, cursor.state, scope, (state, inner) => {
    if (argv.length === 0) return cursor.mayHaveFailed ? attempt(state) : succeed(state);
    for (const name of assigned) scope.trace.exported.add(name);
    const hidden = new Map(assigned.map((name) => [name, lookUp(name, entry, scope)]));
    return restoring(hidden, dispatch(argv, state, inner), scope);
  });
}
