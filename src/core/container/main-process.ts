// What a container's main process does on its stop signal. The kernel drops a signal that PID 1 has no handler for.
import type { PipelineNode } from 'unbash';
import { MAX_SCRIPT_LENGTH } from '../workload/input-limits.js';
import type { ContainerSpec, PodSpec } from '../workload/schema.js';
import type { Container } from '../workload/workload.js';
import { CANNOT_TELL, type Behaviour } from './command.js';
import { afterExecs, endingOf, scriptOf, type Ending, type MainScript, type TextAt } from './main-script.js';
import { followsForEver, programName, wordSet } from '../catalog/programs.js';
import { ANY_SIGNAL } from '../shell/signals.js';

/**
 * What a container's main process does on SIGTERM, or on the `stopSignal` that replaces it.
 * - `swallows`: a shell stays PID 1, and the program that it runs never hears of the signal.
 * - `may-swallow`: the same, or not, depending on which shell the image has as `sh`, or on its entrypoint.
 * - `ignores`: the container only idles, in `sleep` or the like, and sits out the grace period.
 */
export type SigtermResponse = 'swallows' | 'may-swallow' | 'ignores' | 'unknown';

/** Whether the container is certain to be there still when SIGKILL comes. */
export function sitsOutGrace(response: SigtermResponse): boolean {
  return response === 'swallows' || response === 'ignores';
}

/** What a container runs, as far as its scripts can be followed. */
export interface MainProcess {
  readonly onSigterm: SigtermResponse;
  /** The command that it comes to in the end, or nothing if that cannot be told. */
  readonly program: readonly string[];
  /** The script that decides `onSigterm`, if one does. */
  readonly script?: string;
}

/** What is needed to follow one container's command. */
interface Reader {
  readonly spec: ContainerSpec;
  readonly textAt: TextAt;
  readonly analyse: (command: readonly string[]) => Behaviour;
}

/** A container that sleeps for less is doing a short task, and may well end before its grace period does. */
const LEAST_IDLE_SECONDS = 60;

function whileIdle({ duration }: Behaviour): SigtermResponse {
  return duration.greatest < LEAST_IDLE_SECONDS ? 'unknown' : 'ignores';
}

/** A shell runs these by itself, so it cannot replace itself with one. */
const BUILT_IN = wordSet('wait echo printf true false : exit test [ kill');
const BRANCHES = wordSet('If Case Subshell BraceGroup');

type Shell = 'bash' | 'busybox' | 'dash';

/** What `sh` is, by the distribution that an image is named for. */
const SH_BY_IMAGE: readonly (readonly [RegExp, Shell])[] = [
  [/alpine|busybox/, 'busybox'],
  [/(?<![a-z])(?:ubi|rhel|redhat|centos|fedora|rockylinux|almalinux|amazonlinux|oraclelinux)(?![a-z])/, 'bash'],
  [/debian|ubuntu|bullseye|bookworm|trixie|focal|jammy|noble|-slim\b/, 'dash'],
];

/** The shells that a program may be. `sh` may be any of the three, unless the image's name gives it away. */
function shellsMeantBy(program: string, image: string): readonly Shell[] {
  if (program !== 'sh') return [program === 'ash' ? 'busybox' : program === 'dash' ? 'dash' : 'bash'];
  const known = SH_BY_IMAGE.find(([name]) => name.test(image));
  return known ? [known[1]] : ['bash', 'busybox', 'dash'];
}

/**
 * Whether the shell replaces itself with the last command of `-c`. bash does for a simple one with no redirection.
 * busybox's does unless a newline follows, even from inside a branch. Debian's dash never does, nor any shell in a file.
 */
function execsLastCommand(shell: Shell, { text, isFile }: MainScript, last: PipelineNode | undefined): boolean {
  if (shell === 'dash' || isFile || !last) return false;
  const isProgram = last.type === 'Command' && !BUILT_IN.has(last.name?.text ?? '');
  if (shell === 'bash') return isProgram && last.redirects.length === 0;
  return !text.endsWith('\n') && (isProgram || BRANCHES.has(last.type));
}

/** Scripts trap these for other reasons than to stop. */
const NOT_FOR_STOPPING = wordSet('SIGPIPE SIGHUP SIGINT SIGERR SIGUSR1 SIGUSR2 SIGCHLD SIGWINCH');

/** Where the manifest names no stop signal the image may, so a trap on SIGQUIT or the like is taken to be for it. */
function mayHandleStop({ handledSignals }: Behaviour, { lifecycle }: ContainerSpec): boolean {
  const stopSignal = lifecycle?.stopSignal;
  return handledSignals.some((signal) =>
    stopSignal ? signal === stopSignal || signal === ANY_SIGNAL : !NOT_FOR_STOPPING.has(signal),
  );
}

/** The app may be started by the sourced file itself, or by one of its functions, and either may use exec. */
function mayComeFromSourcedFile(last: PipelineNode | undefined): boolean {
  return last?.type === 'Command' && /^(?:\.|source|main|run|start|\w*_\w+)$/.test(last.name?.text ?? '');
}

function shellResponse(behaviour: Behaviour, script: MainScript, { last }: Ending, image: string): SigtermResponse {
  const { duration, programs } = behaviour;
  if (duration.greatest === 0 || programs === 'unnamed') return 'unknown';
  if (programs === 'none') return whileIdle(behaviour);
  if (behaviour.sourcesUnreadFile && mayComeFromSourcedFile(last)) return 'unknown';
  const shells = shellsMeantBy(script.shell, image);
  const staying = shells.filter((shell) => !execsLastCommand(shell, script, last));
  if (staying.length === 0) return 'unknown';
  return staying.length === shells.length ? 'swallows' : 'may-swallow';
}

const MAX_NESTED_SCRIPTS = 3;
/** A script that ends in so long a sleep has only been setting things up. */
const KEEP_ALIVE_SECONDS = 24 * 60 * 60;
const EXECS_A_PROGRAM = /(?:^|[;&|(){]|\b(?:then|else|do)\b)[ \t]{0,80}exec +(?!\d*[<>&])/gm;
/** A script that idles after one of these words, or follows a log, keeps the container up for a daemon. */
const STARTS_A_DAEMON = /start|daemon|serve|nohup|nginx|httpd|cron|sshd|\blogs?\b| -d\b/i;

function follow(given: readonly string[], reader: Reader, depth = 0): MainProcess {
  const command = afterExecs(given);
  const script = depth < MAX_NESTED_SCRIPTS ? scriptOf(command, reader.textAt) : undefined;
  if (script) return followScript(script, reader, depth);
  const program = programName(command[0] ?? '');
  const idles = program === 'sleep' || followsForEver(program, command.slice(1));
  return { program: command, onSigterm: idles ? whileIdle(reader.analyse(command)) : 'unknown' };
}

/** Where the shell gives way to its last command, or only sets things up for an idle one, that command decides. */
function followScript(script: MainScript, reader: Reader, depth: number): MainProcess {
  const { spec, analyse } = reader;
  const { text } = script;
  const behaviour = analyse(script.command);
  if (behaviour === CANNOT_TELL || text.length > MAX_SCRIPT_LENGTH) return { program: [], onSigterm: 'unknown' };
  const ending = endingOf(text);
  const isHandled = mayHandleStop(behaviour, spec);
  const onSigterm = isHandled ? 'unknown' : shellResponse(behaviour, script, ending, spec.image ?? '');

  const execs = ending.words[0] === 'exec';
  // A trap lasts until the shell is replaced, and an earlier exec may mean that the last command is never reached.
  const mayEndOtherwise = (text.match(EXECS_A_PROGRAM)?.length ?? 0) > Number(execs) || (isHandled && !execs);
  if (mayEndOtherwise) return { program: [], onSigterm, script: text };
  const next = follow(ending.words.slice(Number(execs)), reader, depth + 1);
  const onlyIdles = (): boolean =>
    behaviour.programs === 'none' ||
    (!ending.hasBackgroundJob &&
      !STARTS_A_DAEMON.test(text) &&
      analyse(next.program).duration.least >= KEEP_ALIVE_SECONDS);
  const nextDecides =
    next.onSigterm === 'ignores' ? onlyIdles() : onSigterm === 'unknown' && next.onSigterm !== 'unknown';
  return nextDecides ? next : { program: next.program, onSigterm, script: text };
}

/** These images have no entrypoint, so `args` alone are the command. */
const NO_ENTRYPOINT = /(?:^|\/)(?:busybox|alpine|debian|ubuntu)(?:[:@]|$)/;

export function mainProcessOf({ role, spec }: Container, pod: PodSpec, reader: Omit<Reader, 'spec'>): MainProcess {
  if (role === 'init') return { program: [], onSigterm: 'unknown' };
  const main = follow([...(spec.command ?? []), ...(spec.args ?? [])], { spec, ...reader });
  if (pod.shareProcessNamespace || pod.hostPID || spec.lifecycle?.stopSignal === 'SIGKILL')
    return { ...main, onSigterm: 'unknown' };
  if (spec.command?.length || NO_ENTRYPOINT.test(spec.image ?? '')) return main;
  // An entrypoint that is given a program's name mostly execs it, but it may be an init, so nothing is certain.
  const swallows = main.onSigterm === 'swallows' || main.onSigterm === 'may-swallow';
  return { ...main, onSigterm: swallows ? 'may-swallow' : 'unknown' };
}

export function mayHaveDash({ image }: ContainerSpec): boolean {
  return shellsMeantBy('sh', image ?? '').includes('dash');
}

/** What keeps `exec` before a script's last command from bringing SIGTERM to the app. */
export type ObstacleToExec = 'pipeline' | 'background-job' | 'no-last-program';

export function obstacleToExec(script: string): ObstacleToExec | undefined {
  const { last, hasBackgroundJob } = endingOf(script);
  if (hasBackgroundJob) return 'background-job';
  if (last?.type === 'Pipeline') return 'pipeline';
  if (last?.type !== 'Command') return last && !BRANCHES.has(last.type) ? 'no-last-program' : undefined;
  const name = programName(last.name?.text ?? '');
  // sleep and tail ignore SIGTERM as PID 1, just as the shell does.
  return BUILT_IN.has(name) || name === 'sleep' || name === 'tail' ? 'no-last-program' : undefined;
}

/** Whether the script starts jobs and ends them itself, as one that stops a proxy once a Job's work is done. */
export function supervisesJobs(script: string): boolean {
  return /\bp?kill\b/.test(script) && endingOf(script).hasBackgroundJob;
}
