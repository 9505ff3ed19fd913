// Launchers are programs that run another program, such as `env`, `sudo` and `timeout`.
import { optionValues, parseSleep } from './declared-time.js';
import { isLocalTool, programName } from '../catalog/programs.js';
import { SHELLS } from './shell-call.js';
import { LAUNCHERS } from '../catalog/launchers.js';

function readOptions(
  args: readonly string[],
  valued: readonly string[],
): { options: Map<string, string>; rest: string[] } {
  const options = new Map<string, string>();
  let index = 0;
  while (args[index]?.startsWith('-')) {
    const [name = '', joined] = (args[index++] ?? '').split('=', 2);
    if (name === '--') break;
    options.set(name, joined ?? (valued.includes(name) ? (args[index++] ?? '') : ''));
  }
  return { options, rest: args.slice(index) };
}

/** The command that a launcher runs, and the variables that it sets for it. */
interface Launch {
  readonly env: readonly (readonly [name: string, value: string])[];
  readonly command: readonly string[];
}

/** `su - postgres -c SCRIPT` hands the script to a shell, or to whatever `-s` names. */
function readSwitchUser(args: readonly string[]): Launch | undefined {
  const valueOf = (name: RegExp): string | undefined => optionValues(args).find(([option]) => name.test(option))?.[1];
  const script = valueOf(/^(?:-[lmp]*c|--command)$/);
  const shell = valueOf(/^(?:-s|--shell)$/) ?? 'sh';
  return script === undefined || !SHELLS.has(programName(shell))
    ? undefined
    : { env: [], command: [shell, '-c', script] };
}

/** Without `-u`, runuser is su by another name. */
function switchesUser(program: string, args: readonly string[]): boolean {
  return program === 'su' || (program === 'runuser' && !/^(?:-u|--user(?:=.*)?)$/.test(args[0] ?? ''));
}

export function readLauncher(program: string, args: readonly string[]): Launch | undefined {
  if (switchesUser(program, args)) return readSwitchUser(args);
  const syntax = LAUNCHERS.get(program);
  if (!syntax) return undefined;
  const { valued = [], operands = 0, assignment, opaque } = syntax;
  const { options, rest } = readOptions(args, valued);
  if ([...options.keys()].some((option) => opaque?.test(option))) return undefined;
  const start = rest.findIndex((arg, index) => index >= operands && !assignment?.test(arg));
  // xargs runs its command any number of times, which makes no difference only if that takes no time.
  if (start < 0 || (program === 'xargs' && !isLocalTool(programName(rest[0] ?? ''), rest))) return undefined;
  const assignments = assignment ? rest.slice(0, start) : [];
  const env = assignments.map((arg) => [arg.slice(0, arg.indexOf('=')), arg.slice(arg.indexOf('=') + 1)] as const);
  return { env, command: rest.slice(start) };
}

/** A command that runs under the `timeout` program. */
export interface TimeoutCall {
  /** The timeout. It is undefined if its value cannot be read, and zero turns it off. */
  readonly seconds: number | undefined;
  /** The seconds from the timeout until SIGKILL. */
  readonly killAfter: number;
  readonly command: readonly string[];
}

export function readTimeout(program: string, args: readonly string[]): TimeoutCall | undefined {
  if (program !== 'timeout') return undefined;
  const { options, rest } = readOptions(args, ['-s', '-k', '-t', '--signal', '--kill-after']);
  // Older busybox takes the duration as `-t N`.
  const duration = options.get('-t') ?? rest.shift() ?? '';
  const killAfter = parseSleep([options.get('-k') ?? options.get('--kill-after') ?? '0']) ?? Infinity;
  const seconds = parseSleep([duration]);
  return rest.length > 0 ? { seconds: seconds === Infinity ? 0 : seconds, killAfter, command: rest } : undefined;
}

const MAX_LAUNCHERS = 8;

/** The command that is left once `env`, `timeout` and their like are taken off its front. */
export function innermost(command: readonly string[]): readonly string[] {
  let inner = command;
  for (let count = 0; count < MAX_LAUNCHERS; count++) {
    const program = programName(inner[0] ?? '');
    const next = readTimeout(program, inner.slice(1)) ?? readLauncher(program, inner.slice(1));
    if (!next) break;
    inner = next.command;
  }
  return inner;
}
