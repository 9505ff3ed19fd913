// The few programs whose output decides how often a loop runs.
import type { ParsedScript } from 'unbash';
import { programName } from '../programs.js';
import { calculate } from './arithmetic.js';
import { expandFields, type Cursor } from './expansion.js';
import { type Scope } from './scope.js';
import { isProgress, PROGRESS, toInteger, UNKNOWN } from './value.js';

const LONGEST_SEQUENCE = 100_000;

function sequence(args: readonly string[], scope: Scope): string {
  const numbers = args.map(toInteger);
  const last = numbers.at(-1);
  const first = numbers.length > 1 ? numbers[0] : 1;
  const step = numbers.length === 3 ? numbers[1] : 1;
  if (numbers.length > 3 || last === undefined || first === undefined || !step) return UNKNOWN;
  const length = Math.max(Math.floor((last - first) / step) + 1, 0);
  if (length > LONGEST_SEQUENCE) return UNKNOWN;
  scope.trace.charge(length / 16);
  return Array.from({ length }, (_, index) => first + index * step).join('\n');
}

function expression([left = '', operator = '', right = '', ...rest]: readonly string[]): string {
  return rest.length === 0 ? calculate(operator, left, right) : PROGRESS;
}

const PRINTERS = new Map<string, (args: readonly string[], scope: Scope) => string>([
  ['seq', sequence],
  ['expr', expression],
  ['date', () => PROGRESS],
  ['echo', (args) => (args.some((arg) => /^-|\\/.test(arg) && !isProgress(arg)) ? UNKNOWN : args.join(' '))],
]);

/** What a command substitution gives, if it is a lone call of one of these programs. */
export function outputOf(script: ParsedScript, cursor: Cursor, scope: Scope): string | undefined {
  const command = script.commands.length === 1 ? script.commands[0]?.command : undefined;
  if (command?.type !== 'Command' || command.redirects.length > 0) return undefined;
  const name = programName(command.name?.text ?? '');
  const print = scope.functions.has(name) ? undefined : PRINTERS.get(name);
  if (!print) return undefined;
  const args: string[] = [];
  for (const word of command.args) expandFields(word, args, cursor, scope);
  const output = print(args, scope);
  // expr fails when its result is zero.
  if (name === 'expr' && !toInteger(output)) cursor.mayHaveFailed = true;
  return output;
}

/** Whether a substitution ends in a calculator or the clock, as `echo "$n + 1" | bc` does. Its output may be a counter. */
export function calculates(script: ParsedScript): boolean {
  const last = script.commands.at(-1)?.command;
  const stages = last?.type === 'Pipeline' ? last.commands : [last];
  return stages.some(
    (stage) => stage?.type === 'Command' && /^(?:bc|dc|expr|date)$/.test(programName(stage.name?.text ?? '')),
  );
}
