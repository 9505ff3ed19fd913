// The few programs whose output decides how often a loop runs, or which file a script goes on to read.
import type { ParsedScript, PipelineNode, Redirection, Statement } from 'unbash';
import { folderOf } from './file-paths.js';
import { programName } from '../catalog/programs.js';
import { calculate } from './arithmetic.js';
import { expandFields, type Cursor } from './expansion.js';
import { currentFolder, programAt } from './script-files.js';
import { type Scope } from './scope.js';
import type { ShellState } from './state.js';
import { isKnown, isProgress, PROGRESS, toInteger, UNKNOWN } from './value.js';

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

function expression([left = '', operator = '', right = '', ...rest]: readonly string[], scope: Scope): string {
  return rest.length === 0 ? calculate(operator, left, right, scope) : PROGRESS;
}

const PRINTERS = new Map<string, (args: readonly string[], scope: Scope) => string>([
  ['seq', sequence],
  ['expr', expression],
  ['date', () => PROGRESS],
  ['echo', (args) => (args.some((arg) => /^-|\\/.test(arg) && !isProgress(arg)) ? UNKNOWN : args.join(' '))],
]);

/** A script in a file finds the files beside it with these. */
const PATH_PRINTERS = new Map<string, (args: readonly string[], scope: Scope) => string>([
  ['dirname', (args) => (args.every(isKnown) ? folderOf(args.at(-1) ?? '') : UNKNOWN)],
  ['realpath', ownPath],
  ['readlink', (args, scope) => (args[0] === '-f' ? ownPath(args, scope) : UNKNOWN)],
]);

/** A script that is a link mostly lies among links to its other files, so its own path serves as the real one. */
function ownPath(args: readonly string[], { script }: Scope): string {
  return script && args.at(-1) === script.file ? script.file : UNKNOWN;
}

/** What `command -v NAME` or `which NAME` prints, if we know that the program is there. */
function pathOfProgram(words: readonly string[], { state }: Cursor, scope: Scope): string | undefined {
  const name = words.at(-1) ?? '';
  const file = /^(?:command -v|which) [^\s-]\S*$/.test(words.join(' ')) ? programAt(name, state, scope) : undefined;
  return typeof file === 'object' && file.executable ? file.path : undefined;
}

export function onlyCommandOf({ commands }: ParsedScript): Statement['command'] | undefined {
  return commands.length === 1 ? commands[0]?.command : undefined;
}

/** What a command substitution gives, if it is a lone call of one of these programs. */
export function outputOf(script: ParsedScript, cursor: Cursor, scope: Scope): string | undefined {
  const command = onlyCommandOf(script);
  if (command?.type !== 'Command' || command.redirects.length > 0) return undefined;
  const name = programName(command.name?.text ?? '');
  if (['command', 'which'].includes(name)) return pathOfProgram(wordsOf(command, cursor.state, scope), cursor, scope);
  const print = scope.functions.has(name)
    ? undefined
    : (PRINTERS.get(name) ?? (scope.script && PATH_PRINTERS.get(name)));
  if (!print) return undefined;
  const args: string[] = [];
  for (const word of command.args) expandFields(word, args, cursor, scope);
  const output = print(args, scope);
  // expr fails when its result is zero.
  if (name === 'expr' && !toInteger(output)) cursor.mayHaveFailed = true;
  return output;
}

/** What `$(cd FOLDER && pwd)` gives in a script file, where `end` is the state after it. */
export function outputOfPwd(script: ParsedScript, end: ShellState, scope: Scope): string | undefined {
  const last = script.commands.at(-1)?.command;
  const command = last?.type === 'AndOr' ? last.commands.at(-1) : last;
  const folder = currentFolder(end);
  return scope.script && command?.type === 'Command' && command.name?.text === 'pwd' && folder.startsWith('/')
    ? folder
    : undefined;
}

/** A stage's words, expanded aside so that the state does not move on. */
function wordsOf(stage: PipelineNode, state: ShellState, scope: Scope): string[] {
  const words: string[] = [];
  if (stage.type !== 'Command' || !stage.name) return words;
  for (const word of [stage.name, ...stage.args]) expandFields(word, words, { state }, scope);
  return words;
}

/** What a filter prints when it is given nothing. */
function outputOfFilter([program = '', ...args]: readonly string[]): string | undefined {
  if (program === 'wc' || (program === 'grep' && args.includes('-c'))) return '0';
  if (program === 'awk') return args.some((arg) => /BEGIN|END/.test(arg)) ? undefined : '';
  return /^(?:e?grep|cut|sed|tr|sort|uniq|head|tail|jq)$/.test(program) ? '' : undefined;
}

/** What a pipeline prints if its first stage is one of the calls that are taken to fail. */
function outputOfStages(
  [first, ...filters]: readonly PipelineNode[],
  state: ShellState,
  scope: Scope,
): string | undefined {
  if (!first || !scope.trace.failingCalls || ('redirects' in first && first.redirects.some(joinsErrors)))
    return undefined;
  const [path = '', ...args] = wordsOf(first, state, scope);
  const program = programName(path);
  if (!scope.trace.failingCalls(program, args)) return undefined;
  const isSilent = /^(?:curl|wget|getent|redis-cli)$/.test(program) || args.includes('+short');
  let output = isSilent ? '' : undefined;
  if (args.some((arg) => arg.includes('%{'))) output = args.includes('%{http_code}') ? '000' : undefined;
  for (const filter of filters) output = output === '' ? outputOfFilter(wordsOf(filter, state, scope)) : undefined;
  return output;
}

function joinsErrors(redirect: Redirection): boolean {
  return redirect.type === 'Redirect' && redirect.operator === '>&';
}

/** What a substitution gives if it starts with one of the calls that are taken to fail. */
export function outputOfFailure(script: ParsedScript, state: ShellState, scope: Scope): string | undefined {
  const command = onlyCommandOf(script);
  if (command?.type === 'Command') return outputOfStages([command], state, scope);
  return command?.type === 'Pipeline' ? outputOfStages(command.commands, state, scope) : undefined;
}

/** Whether a pipeline ends in a grep that finds nothing, because a call that is taken to fail gives it no input. */
export function searchesNothing(stages: readonly PipelineNode[], state: ShellState, scope: Scope): boolean {
  const last = stages.at(-1);
  const isGrep = last?.type === 'Command' && /^[ef]?grep$/.test(last.name?.text ?? '');
  return isGrep && outputOfStages(stages.slice(0, -1), state, scope) === '';
}

/** Whether a substitution ends in a calculator or the clock, as `echo "$n + 1" | bc` does. Its output may be a counter. */
export function calculates(script: ParsedScript): boolean {
  const last = script.commands.at(-1)?.command;
  const stages = last?.type === 'Pipeline' ? last.commands : [last];
  return stages.some(
    (stage) => stage?.type === 'Command' && /^(?:bc|dc|expr|date)$/.test(programName(stage.name?.text ?? '')),
  );
}
