// The shell script that a container starts with, whether it is written inline or mounted, and how that script ends.
import { parse, type PipelineNode } from 'unbash';
import { MAX_SCRIPT_LENGTH } from '../workload/input-limits.js';
import { readLauncher } from '../shell/launchers.js';
import { programName, wordSet } from '../catalog/programs.js';
import { inlineScript, readShellCall, shellOfShebang } from '../shell/shell-call.js';

/** A script that a shell runs as a container's main process. */
export interface MainScript {
  /** The shell, by the name under which it is started. */
  readonly shell: string;
  readonly text: string;
  readonly isFile: boolean;
  /** A command that runs the script inline, for the interpreter. */
  readonly command: readonly string[];
}

/** Gives the text of a file, if a ConfigMap or a Secret provides it. */
export type TextAt = (path: string) => string | undefined;

/** These replace themselves with the command that they are given. */
const EXECS_ITS_COMMAND = wordSet('env gosu su-exec nice ionice nohup stdbuf');
const MAX_LAUNCHERS = 4;

/** The command that is left running once `env`, `gosu` and their like have replaced themselves. */
export function afterExecs(given: readonly string[]): readonly string[] {
  let command = given;
  for (let count = 0; count < MAX_LAUNCHERS; count++) {
    const program = programName(command[0] ?? '');
    const launch = EXECS_ITS_COMMAND.has(program) ? readLauncher(program, command.slice(1)) : undefined;
    if (!launch) break;
    command = launch.command;
  }
  return command;
}

/** The script of `sh -c SCRIPT`, of `sh FILE`, or of a `FILE` whose first line names a shell. */
export function scriptOf(command: readonly string[], textAt: TextAt): MainScript | undefined {
  const [path = '', ...args] = command;
  const inline = inlineScript(command);
  if (inline !== undefined) return { shell: programName(path), text: inline, isFile: false, command };
  const given = readShellCall(programName(path), args);
  const operands = given ? given.operands : command;
  const text = (given ? given.runsFile : path.includes('/')) ? textAt(operands[0] ?? '') : undefined;
  if (text === undefined || text.length > MAX_SCRIPT_LENGTH || text.includes('\r')) return undefined;
  const call = given ?? shellOfShebang(text);
  if (!call) return undefined;
  const { shell, errexit } = call;
  // The interpreter takes an operand that an inline script never reads for a mistake.
  const passed = operands.length > 1 || /\$\{?0/.test(text) ? operands : [];
  return { shell, text, isFile: true, command: [shell, errexit ? '-ec' : '-c', text, ...passed] };
}

/** How a script ends. */
export interface Ending {
  /** Its last command, unless that runs in the background. */
  readonly last: PipelineNode | undefined;
  /** The words of that command, if it is a simple one and no fallback after `||`. */
  readonly words: readonly string[];
  readonly hasBackgroundJob: boolean;
}

export function endingOf(script: string): Ending {
  const { commands } = parse(script);
  const final = commands.at(-1);
  const command = final?.background ? undefined : final?.command;
  const last = command?.type === 'AndOr' ? command.commands.at(-1) : command;
  const isFallback = command?.type === 'AndOr' && command.operators.at(-1) === '||';
  const words = last?.type === 'Command' && last.name && !isFallback ? [last.name, ...last.args] : [];
  return {
    last,
    words: words.map((word) => (word.type === 'Word' ? word.value : word.text)),
    hasBackgroundJob: commands.some(({ background }) => background),
  };
}
