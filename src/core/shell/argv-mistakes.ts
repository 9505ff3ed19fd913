// Mistakes in a command's list of items, which reach the program exactly as they stand.
import { innermost } from './launchers.js';
import type { ReadEnv } from './memo.js';
import { programName, wordSet } from '../catalog/programs.js';
import { readShellCall, SHELLS } from './shell-call.js';

/** A command has no items, holds its arguments in one item, uses shell syntax with no shell, or lacks `-c SCRIPT`. */
export type ArgvMistake = 'empty' | 'one-item' | 'needs-shell' | 'missing-script';

const SHELL_WORDS = wordSet('cd source . export exec exit eval set if while until for case trap unset');
/** These programs hand their arguments to a shell, or have operators of their own. */
const TAKES_OPERATORS = wordSet(`
  ssh su sudo runuser watch tmux screen find expr test [ tr grep egrep parallel execlineb nft varnishadm
  cmd cmd.exe powershell powershell.exe pwsh pwsh.exe
`);
const OPERATOR = /^(?:&&|\|\||[|;&<]|[12&]?>>?|[12]?>&[12]|[12&]?>>? ?\/\S*)$/;
const TAKES_A_CHARACTER = /^-[dFts]$|^--.*(?:sep|delim|op)/;
/** These operators need an operand, so at the end of a command they are meant as text. */
const NEEDS_MORE = /^(?:[|<]|>>?)$/;
const SUBSTITUTION = /^(?:\$\(|`)[a-z]+ [^)`]*[)`]$/;
/** These programs give `$` a meaning of their own, in any argument. */
const OWN_DOLLAR =
  /^(?:[gm]?awk|sed|[ef]?grep|[jy]q|envsubst|ssh|su|sudo|watch|execlineb|cmd|powershell|pwsh)(?:\.exe)?$/i;
const CODE_OPTION = /^(?:-[a-zA-Z]{0,3}[ceEr]|--(?:eval|execute|command|print))$/;
const INTERPRETER = /^(?:python|perl|ruby|php|node|lua|mongo|psql|mysql|mariadb|erl|tclsh|fish|runuser|t?csh$|r?bash)/;

/** Whether one item holds a program and its arguments, and not just a path with a space, like `/opt/My App/stop.sh`. */
export function holdsArguments(item: string): boolean {
  const [first = '', ...rest] = item.trim().split(/\s+/);
  if (rest.length === 0) return item !== first;
  if (rest.some((word) => /^(?:--?[a-zA-Z]|[/$'"]|\.\/)/.test(word) || OPERATOR.test(word))) return true;
  if (item.includes('\\')) return false;
  if (!first.includes('/') || /\.\w{1,4}$|\/s?bin\/[^/]+$/.test(first)) return true;
  return !/\/|\.[a-zA-Z]\w{0,3}$/.test(rest.join(' '));
}

function hasOperator(program: string, args: readonly string[]): boolean {
  if (TAKES_OPERATORS.has(program.toLowerCase())) return false;
  if (program === 'sleep' && args.some((arg) => /[;&|]/.test(arg))) return true;
  if (args.includes('-exec')) return false;
  if (args.some((arg, index) => /^[^\s;]+;$/.test(arg) && args[index + 1] === 'sleep')) return true;
  if (!OWN_DOLLAR.test(program) && !INTERPRETER.test(program) && args.some((arg) => SUBSTITUTION.test(arg)))
    return true;
  const isOperator = (arg: string, index: number): boolean =>
    OPERATOR.test(arg) &&
    !TAKES_A_CHARACTER.test(args[index - 1] ?? '') &&
    !(index === args.length - 1 && NEEDS_MORE.test(arg));
  return args.some(isOperator);
}

export function argvMistake(command: readonly string[]): ArgvMistake | undefined {
  const [path, ...args] = innermost(command);
  if (!path) return 'empty';
  if (holdsArguments(path)) return 'one-item';
  if (SHELL_WORDS.has(path) || /^\w+=/.test(path)) return 'needs-shell';
  const program = programName(path);
  const shell = readShellCall(program, args);
  if (!shell) return hasOperator(program, args) ? 'needs-shell' : undefined;
  const [first, ...rest] = shell.operands;
  if (shell.inline) return first === undefined ? 'missing-script' : undefined;
  if (first === undefined) return undefined;
  if (holdsArguments(first)) return first.startsWith('-') || /^\S+\.sh\s/.test(first) ? 'one-item' : 'missing-script';
  return hasOperator(program, rest) ? 'needs-shell' : undefined;
}

const WHOLE_VARIABLE = /^(?:--?[\w.-]+=)?\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)(?::?-[^}]*)?\}|\(([A-Za-z_][\w.-]*)\))$/;
/** A program's path that starts with a variable, as `$HOME/stop.sh` does, is never meant literally. */
const VARIABLE_FOLDER = /^\$[{(]?[A-Za-z_]\w*[})]?\//;
const ANY_VARIABLE = /(?<![$\\])\$[{(]?([A-Za-z_]\w*)/g;

/** Whether an item is a variable that nothing will expand. */
export function hasUnexpandedVariable(command: readonly string[], readEnv: ReadEnv): boolean {
  if (!command.some((item) => item.includes('$'))) return false;
  const items = innermost(command);
  const program = programName(items[0] ?? '');
  if (OWN_DOLLAR.test(program)) return false;
  // A shell may stand anywhere, behind a program that is not known to run one.
  const shell = items.findIndex((item) => SHELLS.has(programName(item)) || item === 'flock');
  const script =
    shell < 0 ? -1 : items.findIndex((_, index) => index > shell + 1 && /^-[a-z]*c$/.test(items[index - 1] ?? ''));
  const launchers = command.slice(0, Math.max(command.length - items.length, 0));

  const isVariable = (item: string): boolean => {
    if (!item.includes('$')) return false;
    const name = WHOLE_VARIABLE.exec(item)?.slice(1).find(Boolean);
    if (name !== undefined && (!/[a-z]/.test(name) || !item.endsWith(name))) return true;
    // Inside longer text a `$` may be meant as it stands, and an item with spaces may be code.
    return !/\s/.test(item) && [...item.matchAll(ANY_VARIABLE)].some(([, each = '']) => Boolean(readEnv(each)));
  };
  const isCode = (index: number): boolean =>
    index === script ||
    (index === script + 1 && items[script] === '--') ||
    (INTERPRETER.test(program) && CODE_OPTION.test(items[index - 1] ?? '')) ||
    (program === 'node' && items[index - 1] === '-p');
  return (
    VARIABLE_FOLDER.test(items[0] ?? '') ||
    launchers.some(isVariable) ||
    items.some((item, index) => !isCode(index) && isVariable(item))
  );
}
