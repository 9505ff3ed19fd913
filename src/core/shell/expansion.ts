// Word expansion: variables, command substitutions and field splitting.
import type {
  CommandArgument,
  ParameterDefaultOperation,
  ParameterExpansionPart,
  ParsedScript,
  Word,
  WordPart,
} from 'unbash';
import { evaluate } from './arithmetic.js';
import { folderOf } from './file-paths.js';
import { calculates, outputOf, outputOfFailure, outputOfPwd } from './known-output.js';
import { assign, lookUp, mayAbort, type Scope } from './scope.js';
import { doubtErrexit, either, type ShellState } from './state.js';
import { runList, subshell } from './statements.js';
import { derivedFrom, isKnown, OWN_PROCESS, PROGRESS, toInteger, UNKNOWN } from './value.js';

/** Expanding a word can take time and assign variables, so the state moves on while a command's words are read. */
export interface Cursor {
  state: ShellState;
  /** A command substitution ran that may have failed. */
  mayHaveFailed?: boolean;
}

const CHARACTERS_PER_STEP = 64;
export const FIELDS_PER_STEP = 4;

function parameter(name: string, { state }: Cursor, scope: Scope): string {
  if (name === '!' || name === '$') return OWN_PROCESS;
  if (!/^(?:\d+|[@*#])$/.test(name)) return /^\w/.test(name) ? lookUp(name, state, scope) : UNKNOWN;
  const { frame } = scope;
  frame.usesArgs = true;
  if (name === '#') return frame.args ? String(frame.args.length) : PROGRESS;
  if (name === '0') return scope.script?.name ?? UNKNOWN;
  if (!frame.args) return UNKNOWN;
  if (name !== '@' && name !== '*') return frame.args[Number(name) - 1] ?? '';
  scope.trace.charge(frame.args.length / FIELDS_PER_STEP);
  return frame.args.join(' ');
}

/** Under `set -u`, or as `${NAME:?}`, reading a variable that is not set ends the shell. */
function required(value: string, { state }: Cursor, scope: Scope): string {
  if (value === '' || !isKnown(value)) mayAbort(state, scope);
  return value;
}

/** The ways in which a script asks where it is, so as to find the files beside it. */
const OWN_PATH = new Map<string, (script: NonNullable<Scope['script']>) => string>([
  ['${BASH_SOURCE[0]}', ({ file }) => file],
  ['${BASH_SOURCE}', ({ file }) => file],
  ['${BASH_SOURCE%/*}', ({ file }) => folderOf(file)],
  ['${0%/*}', ({ name }) => folderOf(name)],
]);

function parameterWithOperation(part: ParameterExpansionPart, cursor: Cursor, scope: Scope): string {
  const { operation } = part;
  const value = parameter(part.parameter, cursor, scope);
  if (operation?.type === 'Default' ? operation.operator.endsWith('?') : scope.trace.nounset) {
    required(value, cursor, scope);
  }
  const ownPath = scope.script && OWN_PATH.get(part.text)?.(scope.script);
  if (ownPath !== undefined) return ownPath;
  if (part.prefix || part.index) return derivedFrom(value);
  if (!operation) return value;
  if (operation.type !== 'Default') return derivedFrom(value);
  if (operation.operator.endsWith('+')) return UNKNOWN;
  if (operation.operator.endsWith('?') || (isKnown(value) && value !== '')) return value;
  return withDefault(part.parameter, value === '', operation, { cursor, scope });
}

function withDefault(
  name: string,
  isEmpty: boolean,
  { operator, operand }: ParameterDefaultOperation,
  { cursor, scope }: { cursor: Cursor; scope: Scope },
): string {
  // The interpreter cannot tell unset from empty, so the default is certain only in `${NAME:-x}`, which takes both.
  const doubt = isEmpty && operator.startsWith(':') ? '' : UNKNOWN;
  const chosen = doubt + expandWord(operand, cursor, scope);
  if (operator.endsWith('=')) cursor.state = assign(cursor.state, name, chosen, scope);
  return chosen;
}

/** `$(NAME)` is how Kubernetes writes a variable elsewhere in a pod. In a script it runs a program of that name. */
function namesVariable(script: ParsedScript, { trace, functions }: Scope): boolean {
  const command = script.commands.length === 1 ? script.commands[0]?.command : undefined;
  const name = command?.type === 'Command' && command.suffix.length === 0 ? command.name?.text : undefined;
  return name !== undefined && /[A-Z_]/.test(name) && !functions.has(name) && trace.readEnv(name) !== undefined;
}

export function substitute(script: ParsedScript | undefined, cursor: Cursor, scope: Scope): string {
  if (!script) return UNKNOWN;
  if (script.errors?.length) scope.trace.mistakes.add('syntax');
  if (namesVariable(script, scope)) scope.trace.usesKubernetesVariable = true;
  const output = outputOf(script, cursor, scope);
  if (output !== undefined) return output;
  const { state } = cursor;
  // dash keeps `set -e` in a substitution, and bash drops it.
  let folder: string | undefined;
  const result = subshell(state, scope, (entry, inner) => {
    const end = runList(script, doubtErrexit(entry), { ...inner, tested: false });
    folder = end.ok && outputOfPwd(script, end.ok, scope);
    return end;
  });
  cursor.state = either(result) ?? state;
  if (result.failed) cursor.mayHaveFailed = true;
  return folder ?? outputOfFailure(script, state, scope) ?? (calculates(script) ? PROGRESS : UNKNOWN);
}

function expandPart(part: WordPart, cursor: Cursor, scope: Scope): string {
  switch (part.type) {
    case 'Literal':
    case 'SingleQuoted':
      return part.value;
    case 'DoubleQuoted':
    case 'LocaleString':
      return expandParts(part.parts, cursor, scope);
    case 'SimpleExpansion': {
      const value = parameter(part.text.slice(1), cursor, scope);
      return scope.trace.nounset ? required(value, cursor, scope) : value;
    }
    case 'ParameterExpansion':
      return parameterWithOperation(part, cursor, scope);
    case 'CommandExpansion':
      return substitute(part.script, cursor, scope);
    case 'ArithmeticExpansion':
      return evaluate(part.expression, cursor, scope);
    default:
      return UNKNOWN;
  }
}

export function expandParts(parts: readonly WordPart[], cursor: Cursor, scope: Scope): string {
  scope.trace.descend();
  let value = '';
  for (const part of parts) {
    const text = expandPart(part, cursor, scope);
    scope.trace.charge(0.25 + text.length / CHARACTERS_PER_STEP);
    value += text;
  }
  scope.trace.ascend();
  return value;
}

export function expandWord(word: Word, cursor: Cursor, scope: Scope): string {
  const { parts } = word;
  if (parts) return expandParts(parts, cursor, scope);
  scope.trace.charge(0.25 + word.value.length / CHARACTERS_PER_STEP);
  return word.value;
}

/** The numbers of bash's `{1..30}`. */
export function braceRange(word: Word, scope: Scope): string[] | undefined {
  if (word.parts?.[0]?.type !== 'BraceExpansion') return undefined;
  const [from, to] = (/^\{(\d+)\.\.(\d+)\}$/.exec(word.text) ?? []).slice(1).map(toInteger);
  if (from === undefined || to === undefined) return undefined;
  const length = Math.abs(to - from) + 1;
  scope.trace.charge(length / FIELDS_PER_STEP);
  return Array.from({ length }, (_, index) => String(from + index * Math.sign(to - from)));
}

const QUOTED = new Set(['Literal', 'SingleQuoted', 'DoubleQuoted', 'LocaleString', 'AnsiCQuoted']);
const isQuoted = ({ type }: WordPart): boolean => QUOTED.has(type);

function fieldsOf(word: Word, parts: readonly WordPart[], cursor: Cursor, scope: Scope): readonly string[] {
  const value = expandParts(parts, cursor, scope);
  if (word.text === '"$@"' || word.text === '"${@}"') return scope.frame.args ?? [UNKNOWN];
  if (parts.every(isQuoted)) return [value];
  if (parts.some(isQuoted)) return [/\s/.test(value) ? derivedFrom(value) : value];
  if (cursor.state.variables.has('IFS') || /[*?[]/.test(value)) return [derivedFrom(value)];
  const fields = value.match(/\S+/g) ?? [];
  scope.trace.charge(fields.length / FIELDS_PER_STEP);
  return fields;
}

/** Adds to `fields` the arguments that a word becomes. An unknown word adds one, though it may be any number. */
export function expandFields(word: CommandArgument, fields: string[], cursor: Cursor, scope: Scope): void {
  if (word.type === 'Assignment') {
    const value = word.value.type === 'Word' && !word.append ? expandWord(word.value, cursor, scope) : UNKNOWN;
    fields.push(`${word.name}=${value}`);
  } else if (word.parts) {
    for (const field of fieldsOf(word, word.parts, cursor, scope)) fields.push(field);
  } else {
    fields.push(expandWord(word, cursor, scope));
  }
}
