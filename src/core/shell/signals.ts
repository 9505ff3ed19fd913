// The signals that a command sends, and those that a script traps.
import { HTTP_CLIENTS, isLocalTool, KILLERS, programName } from '../catalog/programs.js';
import { SHELLS } from './shell-call.js';
import { isKnown } from './value.js';

const STOP_ARGUMENT = /^(?:(?:--?)?(?:graceful-)?(?:stop|quit|shutdown|terminate)|quiet|leave|(?:SIG)?TERM)$/i;
/** A verb inside an argument: `horizon:terminate`, `stop_app`, `--signal=quit`, `db.shutdownServer()`. */
const STOP_VERB = /(?:^|[\s:.=;])(?:stop|quit|shutdown|terminate|halt|kill|ldm|STOP|SHUTDOWN)(?![a-z]|\.\w)/;
/** `shutdown.sh`, `stopServer.sh` or `kafka-server-stop.sh`. A script that is only named for the hook says nothing. */
const STOP_PROGRAM = /(?:^|(?<![pP]re)[-_.])(?:[sS]top|[sS]hutdown|[kK]ill)(?![a-z])|^s6-svc(?:scanctl)?$/;
const STOP_URL = /\/(?:quitquitquit|quit|shutdown|stop|terminate)\/?(?:\?|$)/;

/** A command `returns-at-once`, before the app can have stopped, or has `sent` its signal and may wait for the app. */
type Signalling = 'returns-at-once' | 'sent';

/** The signal that a `kill` or its like names, as it is written. A lowercase letter is one of the program's options. */
function signalArgument(args: readonly string[]): string | undefined {
  const option = args.findIndex((arg) => arg === '-s' || arg === '--signal');
  if (option >= 0) return args[option + 1];
  return args
    .find((arg) => /^-(?:[\dA-Z]+|[a-z]{3,}\d?|l)$|^--signal=/.test(arg) && arg !== '-P')
    ?.replace(/^-(?:-signal=)?/, '');
}

/** The signal that `kill`, `nginx -s` or their like sends, in the form `SIGTERM`. */
export function nameOfSignal(program: string, args: readonly string[]): string {
  if (program === 'nginx') return args.includes('quit') ? 'SIGQUIT' : 'SIGTERM';
  return trappedSignal(signalArgument(args) ?? 'TERM');
}

const LOCAL_URL = /^(?:https?:\/\/)?(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])(?:[:/]|$)/;
const DRAIN_WORD = /drain|shut[-_]?(?:ting)?[-_]?down|decommission|quiesce|healthcheck\/fail/i;

/** Whether a command is a local request that by its words starts a drain, and does not ask to wait for its end. */
export function startsDrain(program: string, args: readonly string[]): boolean {
  if (!HTTP_CLIENTS.has(program) || !args.some((arg) => LOCAL_URL.test(arg))) return false;
  return args.some((arg) => DRAIN_WORD.test(arg)) && !args.some((arg) => /wait|block|sync/i.test(arg));
}

function signalOfKiller(program: string, args: readonly string[]): Signalling | undefined {
  const named = signalArgument(args);
  if (named === '0' || (named === 'l' && program === 'kill')) return undefined;
  return /^(?:9|(?:SIG)?KILL)$/i.test(named ?? '') ? 'sent' : 'returns-at-once';
}

function asksToStop(program: string, args: readonly string[]): boolean {
  if (args.some((arg) => STOP_ARGUMENT.test(arg) || STOP_URL.test(arg))) return true;
  if (program === 'sv') return args.includes('down');
  if (program === 'fuser') return args.some((arg) => /^-[a-z]*k/.test(arg));
  // A word like "shutdown" in an HTTP request may only be a notice to someone else, so there only the URL counts.
  return !HTTP_CLIENTS.has(program) && args.some((arg) => STOP_VERB.test(arg));
}

/** Whether a command tells the app to stop, or by its words may do so. */
export function signalSentBy(program: string, args: readonly string[]): Signalling | undefined {
  if (KILLERS.has(program)) return signalOfKiller(program, args);
  if (program === 'nginx') return args.includes('quit') || args.includes('stop') ? 'returns-at-once' : undefined;
  if (program === 'find' && args.some((arg) => KILLERS.has(programName(arg)))) return 'sent';
  if (isLocalTool(program, args)) return undefined;
  const name = SHELLS.has(program) ? programName(args.find((arg) => !arg.startsWith('-')) ?? '') : program;
  return STOP_PROGRAM.test(name) || asksToStop(program, args) || !isKnown(name) ? 'sent' : undefined;
}

/** Whether a command that sends a signal aims it at process 1, at its children, or at every process. */
export function signalsInit(program: string, args: readonly string[]): boolean {
  if (program === 'killall5') return true;
  if (program === 'pkill') return /^(?:-[\dA-Z]+ )?(?:-P ?|--parent[ =])1$/.test(args.join(' '));
  if (program !== 'kill' || /^(?:-L|--list|--table)/.test(args[0] ?? '')) return false;
  const takesValue = /^(?:-[sn]|--signal)$/.test(args[0] ?? '');
  if (takesValue && args[1] === '0') return false;
  const targets = args.slice(takesValue ? 2 : args[0]?.startsWith('-') ? 1 : 0);
  return targets.includes('1') || targets.includes('-1');
}

/** Stands in a list of handled signals when any signal may be among them. */
export const ANY_SIGNAL = '*';

/** The numbers that Linux gives signals on x86 and ARM. */
const SIGNAL_NUMBERS = new Map(
  Object.entries({ 1: 'HUP', 2: 'INT', 3: 'QUIT', 9: 'KILL', 10: 'USR1', 12: 'USR2', 15: 'TERM', 28: 'WINCH' }),
);

/** A signal's name in the form `SIGTERM`, from `TERM`, `sigterm` or `15`. */
export function signalNamed(text: string): string {
  const name = SIGNAL_NUMBERS.get(text) ?? text.toUpperCase().replace(/^SIG/, '');
  return /^[A-Z]{2,6}(?:[+-]?\d{1,2})?$/.test(name) ? `SIG${name}` : 'another signal';
}

/** The signal that an argument of `trap` names, in the form `SIGTERM`. bash runs an EXIT trap on any fatal signal. */
export function trappedSignal(argument: string): string {
  const name = /^(?:SIG)?([A-Z]+[12]?)$/.exec(
    SIGNAL_NUMBERS.get(String(Number(argument))) ?? argument.toUpperCase(),
  )?.[1];
  return name === undefined || name === 'EXIT' ? ANY_SIGNAL : `SIG${name}`;
}
