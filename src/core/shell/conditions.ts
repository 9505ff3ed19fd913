// Tests: `test`, `[ ]`, `[[ ]]` and `(( ))`.
import type { ArithmeticExpression, TestExpression } from 'unbash';
import { calculate, evaluate } from './arithmetic.js';
import { expandWord, type Cursor } from './expansion.js';
import { matchesPattern } from './patterns.js';
import { argumentAt, type Scope } from './scope.js';
import { fileAt } from './script-files.js';
import { answer, withProgressTest, type Completion, type ShellState } from './state.js';
import { isKnown, isProgress, toInteger } from './value.js';

/** The outcome of a test, or undefined where it cannot be told. */
type Truth = boolean | undefined;

const NUMERIC = new Map([
  ['-eq', '=='],
  ['-ne', '!='],
  ['-lt', '<'],
  ['-le', '<='],
  ['-gt', '>'],
  ['-ge', '>='],
]);

function not(truth: Truth): Truth {
  return truth === undefined ? undefined : !truth;
}

function isNonZero(value: string): Truth {
  const number = toInteger(value);
  return number === undefined ? undefined : number !== 0;
}

function compare(left: string, operator: string, right: string, scope: Scope): Truth {
  const numeric = NUMERIC.get(operator);
  if (numeric) return isNonZero(calculate(numeric, left, right, scope));
  if (operator === '=') return left === right;
  // dash has no `==`, so there the test fails even of equal strings.
  if (operator === '==') return left === right && (scope.shell === 'bash' || undefined);
  return operator === '!=' ? left !== right : undefined;
}

function truthOf(args: readonly string[], scope: Scope): Truth {
  if (args.length > 4 || !args.every(isKnown)) return undefined;
  const first = args[0] ?? '';
  const second = args[1] ?? '';
  if (args.length <= 1) return first !== '';
  if (first === '!') return not(truthOf(args.slice(1), scope));
  if (args.length === 3) return compare(first, second, args[2] ?? '', scope);
  if (args.length === 2 && (first === '-n' || first === '-z')) return (second === '') === (first === '-z');
  return undefined;
}

/**
 * Files come and go while a container runs, so we decide only what entrypoint scripts ask at its start: whether their
 * first argument is a program, or a file for their runtime.
 */
function truthOfFileTest([operator, name = '', ...rest]: readonly string[], state: ShellState, scope: Scope): Truth {
  const isAsked = scope.trace.process && (operator === '-f' || operator === '-x') && rest.length === 0;
  const file = isAsked && name === argumentAt(1, state, scope) ? fileAt(name, state, scope) : undefined;
  if (typeof file === 'object') return operator === '-f' || file.executable;
  return file === 'absent' && !name.includes('/') ? false : undefined;
}

/** Completes a test, and notes whether its operands include a counter or the clock. */
export function completeTest(
  truth: Truth,
  operands: readonly string[],
  state: ShellState,
  { trace }: Scope,
): Completion {
  if (truth !== undefined) trace.decisions++;
  trace.noteBound(operands);
  return answer(operands.some(isProgress) ? withProgressTest(state, true) : state, truth);
}

/** Runs `test`, or `[` without its closing bracket. */
export function runTest(args: readonly string[], state: ShellState, scope: Scope): Completion {
  for (const arg of args) scope.trace.testedWords.add(arg);
  return completeTest(truthOf(args, scope) ?? truthOfFileTest(args, state, scope), args, state, scope);
}

export function runArithmeticTest(
  expression: ArithmeticExpression | undefined,
  state: ShellState,
  scope: Scope,
): Completion {
  const cursor = { state };
  const value = evaluate(expression, cursor, scope);
  return completeTest(isNonZero(calculate('!=', value, '0', scope)), [value], cursor.state, scope);
}

function extendedTruth(node: TestExpression, operands: string[], cursor: Cursor, scope: Scope): Truth {
  scope.trace.charge(1);
  return scope.trace.nested(() => truthOfNode(node, operands, cursor, scope));
}

function truthOfNode(node: TestExpression, operands: string[], cursor: Cursor, scope: Scope): Truth {
  switch (node.type) {
    case 'TestUnary': {
      const operand = expandWord(node.operand, cursor, scope);
      scope.trace.testedWords.add(operand);
      return truthOf([node.operator, operand], scope);
    }
    case 'TestBinary': {
      const left = expandWord(node.left, cursor, scope);
      if (/^[=!]?=$/.test(node.operator)) {
        operands.push(left);
        const matches = matchesPattern(left, node.right, cursor, scope);
        return node.operator === '!=' ? not(matches) : matches;
      }
      const right = expandWord(node.right, cursor, scope);
      if (!NUMERIC.has(node.operator)) {
        operands.push(left, right);
        return undefined;
      }
      // Here a bare name is a variable, as in `[[ tries -lt 5 ]]`.
      const [a = '', b = ''] = [left, right].map((value) =>
        evaluate({ type: 'ArithmeticWord', value, pos: 0, end: 0 }, cursor, scope),
      );
      operands.push(a, b);
      return truthOf([a, node.operator, b], scope);
    }
    case 'TestLogical': {
      const truths = node.operands.map((operand) => extendedTruth(operand, operands, cursor, scope));
      const decisive = node.operator === '||';
      if (truths.includes(decisive)) return decisive;
      return truths.includes(undefined) ? undefined : !decisive;
    }
    case 'TestNot': {
      const truth = extendedTruth(node.operand, operands, cursor, scope);
      return node.negations.length % 2 === 0 ? truth : not(truth);
    }
    case 'TestGroup':
      return extendedTruth(node.expression, operands, cursor, scope);
  }
}

/** Runs bash's `[[ ]]`. */
export function runExtendedTest(expression: TestExpression, state: ShellState, scope: Scope): Completion {
  const cursor = { state };
  const operands: string[] = [];
  const truth = extendedTruth(expression, operands, cursor, scope);
  return completeTest(truth, operands, cursor.state, scope);
}
