// Shell arithmetic: `$((…))`, `((…))` and `let`.
import type { ArithmeticBinary, ArithmeticExpression, ArithmeticUnary, ArithmeticWord } from 'unbash';
import { expandParts, substitute, type Cursor } from './expansion.js';
import { argumentAt, assign, lookUp, mayAbort, type Scope } from './scope.js';
import { join } from './state.js';
import { PROGRESS, toInteger, UNKNOWN } from './value.js';

const OPERATORS = new Map<string, (a: number, b: number) => number | boolean>([
  ['+', (a, b) => a + b],
  ['-', (a, b) => a - b],
  ['*', (a, b) => a * b],
  ['/', (a, b) => Math.trunc(a / b)],
  ['%', (a, b) => a % b],
  ['<', (a, b) => a < b],
  ['<=', (a, b) => a <= b],
  ['>', (a, b) => a > b],
  ['>=', (a, b) => a >= b],
  ['==', (a, b) => a === b],
  ['!=', (a, b) => a !== b],
  ['&&', (a, b) => a !== 0 && b !== 0],
  ['||', (a, b) => a !== 0 || b !== 0],
  [',', (_, b) => b],
]);
const COMPARISONS = new Set(['<', '<=', '>', '>=', '==', '!=']);

/** A result that cannot be worked out is taken for a counter, so that a loop that tests it is not called endless. */
export function calculate(operator: string, left: string, right: string, { trace }: Scope): string {
  const a = toInteger(left);
  const b = toInteger(right);
  if (a !== undefined && b !== undefined) trace.uses?.push({ operator, left: a, right: b });
  const value = a === undefined || b === undefined ? NaN : Number(OPERATORS.get(operator)?.(a, b));
  if (Number.isSafeInteger(value)) return String(value);
  return COMPARISONS.has(operator) && !`${left}${right}`.includes(PROGRESS) ? UNKNOWN : PROGRESS;
}

function wordValue({ value, parts }: ArithmeticWord, cursor: Cursor, scope: Scope): string {
  const text = parts ? expandParts(parts, cursor, scope) : value;
  const name = /^\$?([A-Za-z_]\w*)$/.exec(text)?.[1];
  if (name) return lookUp(name, cursor.state, scope);
  if (!/^\$[\d#]$/.test(text)) return text;
  const argument = text === '$#' ? '' : argumentAt(Number(text[1]), cursor.state, scope);
  return argument === '' || argument === UNKNOWN ? PROGRESS : argument;
}

/** The shell exits if the word is not a number. */
function readWord(word: ArithmeticWord, cursor: Cursor, scope: Scope): string {
  const value = wordValue(word, cursor, scope);
  if (toInteger(value) === undefined) mayAbort(cursor.state, scope);
  return value;
}

function store(target: ArithmeticExpression, value: string, cursor: Cursor, scope: Scope): string {
  if (target.type !== 'ArithmeticWord') return value;
  cursor.state = assign(cursor.state, target.value, value, scope);
  // The expression's value goes on to be used, which is as good as another read of the variable.
  scope.trace.uses?.push(target.value);
  return value;
}

function unary({ operator, operand, prefix }: ArithmeticUnary, cursor: Cursor, scope: Scope): string {
  const value = evaluate(operand, cursor, scope);
  if (operator === '!') return calculate('==', value, '0', scope);
  if (operator !== '++' && operator !== '--') return calculate(operator, '0', value, scope);
  const stepped = store(operand, calculate(operator.slice(1), value, '1', scope), cursor, scope);
  return prefix || stepped === PROGRESS ? stepped : value;
}

function binary({ operator, left, right }: ArithmeticBinary, cursor: Cursor, scope: Scope): string {
  if (operator === '=') return store(left, evaluate(right, cursor, scope), cursor, scope);
  const first = evaluate(left, cursor, scope);
  const before = cursor.state;
  const second = evaluate(right, cursor, scope);
  // The right side of these two may not run, and so may not assign.
  if (operator === '&&' || operator === '||') cursor.state = join(before, cursor.state);
  // A test of `n % 10` picks out every tenth pass. It does not end the loop, so it is no test of the counter.
  if (operator === '%' && scope.inLoop) return UNKNOWN;
  if (operator === '+' || COMPARISONS.has(operator)) scope.trace.noteBound([first, second]);
  const assigns = operator.endsWith('=') && !COMPARISONS.has(operator);
  return assigns
    ? store(left, calculate(operator.slice(0, -1), first, second, scope), cursor, scope)
    : calculate(operator, first, second, scope);
}

export function evaluate(expression: ArithmeticExpression | undefined, cursor: Cursor, scope: Scope): string {
  if (!expression) return UNKNOWN;
  scope.trace.charge(1);
  return scope.trace.nested(() => valueOf(expression, cursor, scope));
}

function valueOf(expression: ArithmeticExpression, cursor: Cursor, scope: Scope): string {
  switch (expression.type) {
    case 'ArithmeticWord':
      return readWord(expression, cursor, scope);
    case 'ArithmeticGroup':
      return evaluate(expression.expression, cursor, scope);
    case 'ArithmeticUnary':
      return unary(expression, cursor, scope);
    case 'ArithmeticBinary':
      return binary(expression, cursor, scope);
    case 'ArithmeticCommandExpansion':
      return substitute(expression.script, cursor, scope);
    case 'ArithmeticTernary': {
      const test = toInteger(evaluate(expression.test, cursor, scope));
      if (test === undefined) return PROGRESS;
      return evaluate(test === 0 ? expression.alternate : expression.consequent, cursor, scope);
    }
  }
}
