// Simple commands: their assignments and redirections, and the search for what their name means.
import type { Command } from 'unbash';
import { BUILTINS } from './builtins.js';
import { expandFields, expandWord, type Cursor } from './expansion.js';
import { runProgram } from './external.js';
import { redirected, redirectOutputs } from './redirections.js';
import { assign, JumpTarget, type Scope, type ShellFunction } from './scope.js';
import { attempt, mapResult, succeed, type Completion, type ShellState } from './state.js';
import { run } from './statements.js';
import { ARGUMENTS, packArguments, PROGRESS, UNKNOWN } from './value.js';

/** Gives variables back the values that `local` or a prefix assignment hid. */
function restoring(hidden: ReadonlyMap<string, string | undefined>, result: Completion, scope: Scope): Completion {
  let restored = result;
  for (const [name, value] of hidden) restored = mapResult(restored, (end) => assign(end, name, value, scope));
  return restored;
}

function callFunction(
  { body, script }: ShellFunction,
  args: readonly string[],
  state: ShellState,
  scope: Scope,
): Completion {
  const returned = new JumpTarget();
  const locals = new Map([[ARGUMENTS, state.variables.get(ARGUMENTS)]]);
  const frame = { locals, returned, caller: scope.loop };
  returned.add(run(body, assign(state, ARGUMENTS, packArguments(args), scope), { ...scope, frame, script }));
  return restoring(locals, returned.result, scope);
}

/** Looks a name up as a shell does: among its functions, its builtins, then the programs. */
export function dispatch(argv: readonly string[], state: ShellState, scope: Scope): Completion {
  const name = argv[0] ?? '';
  const called = scope.functions.get(name);
  if (called) return callFunction(called, argv.slice(1), state, scope);
  const builtin = BUILTINS.get(name);
  if (builtin) return builtin(argv.slice(1), state, scope);
  scope.trace.process?.noteChild(argv, state, scope);
  return runProgram(argv, state, scope);
}

function expandCommand(node: Command, cursor: Cursor, scope: Scope): string[] {
  const { uses } = scope.trace;
  const [before, usesBefore] = [cursor.state, uses?.length ?? 0];
  const argv: string[] = [];
  if (node.name) expandFields(node.name, argv, cursor, scope);
  for (const word of node.args) expandFields(word, argv, cursor, scope);
  // A loop's passes are still alike if they print its counter.
  if (uses && argv[0] === 'echo' && cursor.state === before && !scope.functions.has('echo')) uses.length = usesBefore;
  return argv;
}

export function runCommand(node: Command, entry: ShellState, scope: Scope): Completion {
  const { trace } = scope;
  const cursor: Cursor = { state: entry, mayHaveFailed: false };
  const argv = expandCommand(node, cursor, scope);
  trace.moveTo(node, scope.script);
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
    trace.moveTo(node, scope.script);
    for (const name of assigned) trace.exported.add(name);
    const hidden = new Map(assigned.map((name) => [name, entry.variables.get(name)]));
    return restoring(hidden, dispatch(argv, state, inner), scope);
  });
}
