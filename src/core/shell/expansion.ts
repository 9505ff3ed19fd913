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
import { calculates, onlyCommandOf, outputOf, outputOfFailure, outputOfPwd } from './known-output.js';
import { withoutMatch } from './patterns.js';
import { argumentAt, argumentsOf, assign, innerScope, lookUp, mayAbort, type Scope } from './scope.js';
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
const FIELDS_PER_STEP = 4;

function parameter(name: string, { state }: Cursor, scope: Scope): string {
  if (/^[A-Za-z_]/.test(name))
    return name === 'BASH_SOURCE' ? (scope.script?.file ?? UNKNOWN) : lookUp(name, state, scope);
  if (name === '!' || name === '$') return OWN_PROCESS;
  if (!/^(?:\d+|[@*#])$/.test(name)) return UNKNOWN;
  const args = argumentsOf(state, scope);
  if (name === '#') return args.includes(UNKNOWN) ? PROGRESS : String(args.length);
  if (name === '0') return scope.script?.name ?? UNKNOWN;
  return name === '@' || name === '*' ? args.join(' ') : argumentAt(Number(name), state, scope);
}

/** Under `set -u`, or as `${NAME:?}`, reading a variable that is not set ends the shell. */
function required(value: string, { state }: Cursor, scope: Scope): string {
  if (value === '' || !isKnown(value)) mayAbort(state, scope);
  return value;
}

function parameterWithOperation(part: ParameterExpansionPart, cursor: Cursor, scope: Scope): string {
  const { operation } = part;
  const value = parameter(part.parameter, cursor, scope);
  if (operation?.type === 'Default' ? operation.operator.endsWith('?') : scope.trace.nounset) {
    required(value, cursor, scope);
  }
  if (part.prefix || (part.index && part.text !== '${BASH_SOURCE[0]}')) return derivedFrom(value);
  if (!operation) return value;
  if (operation.type === 'Default') return withDefault(part.parameter, value, operation, { cursor, scope });
  // On the list of arguments, an operation applies to each.
  if (part.parameter === '@' || part.parameter === '*') return UNKNOWN;
  if (operation.type === 'Remove') return withoutMatch(value, operation, cursor, scope);
  return part.text.endsWith(':0:1}') && isKnown(value) ? value.slice(0, 1) : derivedFrom(value);
}

function withDefault(
  name: string,
  value: string,
  { operator, operand }: ParameterDefaultOperation,
  { cursor, scope }: { cursor: Cursor; scope: Scope },
): string {
  if (operator.endsWith('+')) return UNKNOWN;
  if (operator.endsWith('?') || (isKnown(value) && value !== '')) return value;
  // The interpreter cannot tell unset from empty, so the default is certain only in `${NAME:-x}`, which takes both.
  const doubt = value === '' && operator.startsWith(':') ? '' : UNKNOWN;
  const chosen = doubt + expandWord(operand, cursor, scope);
  if (operator.endsWith('=')) cursor.state = assign(cursor.state, name, chosen, scope);
  return chosen;
}

/** Whether `$(NAME)`, which runs a program of that name, was meant as the variable of that name. */
function namesVariable(script: ParsedScript, { trace, functions }: Scope): boolean {
  const command = onlyCommandOf(script);
  const name = command?.type === 'Command' && command.suffix.length === 0 ? command.name?.text : undefined;
  return name !== undefined && /[A-Z_]/.test(name) && !functions.has(name) && Boolean(trace.readEnv(name));
}

export function substitute(script: ParsedScript | undefined, cursor: Cursor, scope: Scope): string {
  if (!script) return UNKNOWN;
  if (script.errors?.length) scope.trace.mistakes.add('syntax');
  if (namesVariable(script, scope)) scope.trace.runsVariableName = true;
  const output = outputOf(script, cursor, scope);
  if (output !== undefined) return output;
  const { state } = cursor;
  // dash keeps `set -e` in a substitution, and bash drops it.
  let folder: string | undefined;
  const result = subshell(state, scope, (entry, inner) => {
    const untested = innerScope(inner);
    untested.tested = untested.isLast = false;
    const end = runList(script, doubtErrexit(entry), untested);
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
    case 'Glob':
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
  let value = '';
  scope.trace.nested(() => {
    for (const part of parts) {
      const text = expandPart(part, cursor, scope);
      scope.trace.charge(0.25 + text.length / CHARACTERS_PER_STEP);
      value += text;
    }
  });
  // A number that is put together from parts, as in `1$i`, does not grow evenly with a counter.
  if (parts.length > 1 && /^-?\d+$/.test(value))
    scope.trace.uses?.push({ operator: 'join', left: Number(value), right: 0 });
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
  if (word.text === '"$@"' || word.text === '"${@}"') return argumentsOf(cursor.state, scope);
  if (parts.every(isQuoted)) return [value];
  if (parts.some(({ type }) => type === 'Glob')) return [value.replace(/[*?]|\[.*\]/g, UNKNOWN)];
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
