// Patterns, as in `case`, `[[ a == b* ]]` and `${name#prefix}`. Only text with `*` at its ends is understood.
import type { ParameterRemoveOperation, Word } from 'unbash';
import { expandWord, type Cursor } from './expansion.js';
import type { Scope } from './scope.js';
import { derivedFrom, isKnown } from './value.js';

/** A pattern's fixed text, and whether any text may come before and after it. */
interface Pattern {
  readonly text: string;
  readonly openStart: boolean;
  readonly openEnd: boolean;
}

function patternOf(word: Word, cursor: Cursor, scope: Scope): Pattern | undefined {
  const value = expandWord(word, cursor, scope);
  const openStart = word.text.startsWith('*');
  const openEnd = word.text.length > 1 && word.text.endsWith('*');
  const text = value.slice(Number(openStart), value.length - Number(openEnd));
  return isKnown(value) && !/[*?[(]/.test(text) && !word.text.includes('\\') ? { text, openStart, openEnd } : undefined;
}

/** Whether a value matches, or undefined if that cannot be told. */
export function matchesPattern(value: string, word: Word, cursor: Cursor, scope: Scope): boolean | undefined {
  if (word.text === '*') return true;
  const pattern = patternOf(word, cursor, scope);
  if (!pattern || !isKnown(value)) return undefined;
  const { text, openStart, openEnd } = pattern;
  if (openStart) return openEnd ? value.includes(text) : value.endsWith(text);
  return openEnd ? value.startsWith(text) : value === text;
}

/** The value of `${name#pattern}` or `${name%pattern}`, or of their longest forms. */
export function withoutMatch(value: string, operation: ParameterRemoveOperation, cursor: Cursor, scope: Scope): string {
  const pattern = patternOf(operation.operand, cursor, scope);
  const fromStart = operation.operator.startsWith('#');
  if (!pattern?.text || !isKnown(value) || (fromStart ? pattern.openEnd : pattern.openStart)) return derivedFrom(value);
  const { text, openStart, openEnd } = pattern;
  const isLongest = operation.operator.length === 2;
  const isOpen = openStart || openEnd;
  const searchesBackwards = fromStart === (isOpen && isLongest);
  const index = searchesBackwards ? value.lastIndexOf(text) : value.indexOf(text);
  if (index < 0 || (!isOpen && index !== (fromStart ? 0 : value.length - text.length))) return value;
  return fromStart ? value.slice(index + text.length) : value.slice(0, index);
}
