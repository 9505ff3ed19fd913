// Parses the text of a script, and starts a shell on it.
import { parse, type ParsedScript } from 'unbash';
import { MAX_SCRIPT_LENGTH } from '../workload/input-limits.js';
import { holdsArguments } from './argv-mistakes.js';
import type { ShellCall } from './shell-call.js';
import { ANY_TIME } from './span.js';
import type { Scope } from './scope.js';
import { CannotFollow } from './trace.js';
import { attempt, spend, type Completion, type ShellState } from './state.js';
import { runList, subshell } from './statements.js';
import { ARGUMENTS, isKnown, packArguments, UNKNOWN } from './value.js';

const CHARACTERS_PER_STEP = 4;
const REREAD_CHARACTERS_PER_STEP = 32;
/** The start of a substitution, unless only plain words and simple quotes come before its end. */
const MAYBE_UNCLOSED = /[$<>]\((?!(?:(?!case)[\w\t $/.,:=|&%+-]|"[\w\t $/.,:=-]{0,80}"|'[^'\n]{0,80}'){0,120}\))/g;
/** The parser reads bash. These shells accept nothing that bash refuses; zsh and ksh do. */
const WITHIN_BASH = new Set(['sh', 'bash', 'dash', 'ash']);

export function parseScript(text: string, scope: Scope): ParsedScript {
  if (text.length > MAX_SCRIPT_LENGTH) throw new CannotFollow();
  // The parser may read on to the end for each substitution, if they turn out not to be closed.
  const substitutions = text.match(MAYBE_UNCLOSED)?.length ?? 0;
  scope.trace.charge(text.length / CHARACTERS_PER_STEP + (text.length * substitutions) / REREAD_CHARACTERS_PER_STEP);
  return parse(text);
}

/** Runs text in the current shell. */
export function runText(text: string, state: ShellState, outer: Scope): Completion {
  const file = outer.script;
  const scope = file && file.text !== text ? { ...outer, script: { ...file, text: undefined } } : outer;
  const script = parseScript(text, scope);
  scope.trace.process?.noteScript(script, text, scope);
  const errors = script.errors ?? [];
  if (errors.length === 0) return runList(script, state, scope);
  // dash, unlike bash, takes a simple command as a function's body.
  const doubtful = errors.some(({ message }) => /nesting|function body/.test(message));
  if (doubtful || !isKnown(text) || !WITHIN_BASH.has(scope.shell)) throw new CannotFollow();
  scope.trace.mistakes.add('syntax');
  return attempt(spend(state, ANY_TIME));
}

/** Whether the items after `sh -c SCRIPT` were meant as part of the script. A single word may be its name, `$0`. */
function hasLostItems(script: string, items: readonly string[]): boolean {
  const [name, ...others] = items;
  if (name === undefined || /\$\{?[\d@*#]/.test(script)) return false;
  if (others.length > 0) return true;
  return !/^(?:|_|--?|(?:\/.*\/)?(?:ba|da|a)?sh)$/.test(name) && !(/\s/.test(script) && /^[A-Za-z][\w.-]*$/.test(name));
}

/** Whether the whole script is in quotes of its own, so the shell looks for a program of that name. */
function isQuotedWhole(script: string): boolean {
  const [, , inner] = /^(['"])([^'"$]+)\1\s*$/.exec(script) ?? [];
  return inner !== undefined && holdsArguments(inner);
}

/** Runs a new shell on a script, whose arguments are the call's operands from the third on, as in `sh -c SCRIPT NAME`. */
export function runShell(call: ShellCall, script: string, entry: ShellState, outer: Scope): Completion {
  const { trace } = outer;
  // These two mistakes are made in a command's list of items, which a script in a file does not have.
  const isListed = !outer.script;
  if (isListed && isQuotedWhole(script)) trace.mistakes.add('quoted-script');
  trace.nounset ||= call.nounset;
  trace.pipefail ||= call.pipefail;
  trace.hasUnknownEnvironment ||= call.login;
  const variables = new Map<string, string>();
  for (const [name, value] of entry.variables) variables.set(name, trace.isExported(name) ? value : UNKNOWN);
  if (call.operands.length > 2) variables.set(ARGUMENTS, packArguments(call.operands.slice(2)));
  else variables.delete(ARGUMENTS);
  return subshell(entry, outer, (state, inner) => {
    const frame = { locals: new Map<string, string>(), returned: undefined, caller: undefined };
    const scope = { ...inner, frame, shell: call.shell, functions: new Map(), tested: false };
    const result = runText(script, { ...state, variables, errexit: call.errexit }, scope);
    if (isListed && !trace.usesArguments && hasLostItems(script, call.operands.slice(1)) && isKnown(script))
      trace.mistakes.add('split-script');
    return result;
  });
}
