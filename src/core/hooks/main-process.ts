// What a container's main process does on its stop signal. The kernel drops a signal that PID 1 has no handler for.
import { parse, type PipelineNode } from 'unbash';
import { MAX_SCRIPT_LENGTH } from '../model/input-limits.js';
import type { ContainerSpec, PodSpec } from '../model/schema.js';
import type { Container } from '../model/workload.js';
import type { Behaviour } from './command.js';
import { readLauncher } from './launchers.js';
import { followsForEver, programName, wordSet } from './programs.js';
import { inlineScript } from './shell-call.js';
import { ANY_SIGNAL } from './signals.js';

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

/** Works out what a command does in one container. */
export type CommandAnalyser = (command: readonly string[]) => Behaviour;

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

function lastCommand(script: string): PipelineNode | undefined {
  const last = parse(script).commands.at(-1);
  if (last?.background) return undefined;
  return last?.command.type === 'AndOr' ? last.command.commands.at(-1) : last?.command;
}

/**
 * Whether the shell replaces itself with the last command of `-c`. bash does for a simple one with no redirection.
 * busybox's does unless a newline follows, even from inside a branch. Debian's dash never does.
 */
function execsLastCommand(shell: Shell, script: string, last: PipelineNode | undefined): boolean {
  if (shell === 'dash' || !last) return false;
  const isProgram = last.type === 'Command' && !BUILT_IN.has(last.name?.text ?? '');
  if (shell === 'bash') return isProgram && last.redirects.length === 0;
  return !script.endsWith('\n') && (isProgram || BRANCHES.has(last.type));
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

function shellResponse(behaviour: Behaviour, script: string, shells: readonly Shell[]): SigtermResponse {
  const { duration, programs } = behaviour;
  if (duration.greatest === 0 || programs === 'unnamed') return 'unknown';
  if (programs === 'none') return whileIdle(behaviour);
  const last = lastCommand(script);
  if (behaviour.sourcesUnreadFile && mayComeFromSourcedFile(last)) return 'unknown';
  const staying = shells.filter((shell) => !execsLastCommand(shell, script, last));
  if (staying.length === 0) return 'unknown';
  return staying.length === shells.length ? 'swallows' : 'may-swallow';
}

/** With no `command`, `args` go to the image's entrypoint, and one that is given a program's name mostly execs it. */
function mainCommand({ command, args }: ContainerSpec): readonly string[] {
  const given = [...(command ?? []), ...(args ?? [])];
  return (programName(given[0] ?? '') === 'env' ? readLauncher('env', given.slice(1))?.command : undefined) ?? given;
}

/** The program that is PID 1 unless a shell stays there: the container's command, or the last one of its script. */
export function mainProgram(spec: ContainerSpec): readonly string[] {
  const command = mainCommand(spec);
  const script = inlineScript(command);
  if (script === undefined) return command;
  if (script.length > MAX_SCRIPT_LENGTH) return [];
  if (!/\b(?:p?npm|yarn|dumb-init|tini)\b/.test(script) || /\btrap\b/.test(script)) return [];
  const last = lastCommand(script);
  const words =
    last?.type === 'Command' && last.name
      ? [last.name, ...last.suffix].flatMap((word) => ('text' in word ? word.text : []))
      : [];
  return words[0] === 'exec' ? words.slice(1) : words;
}

export function mayHaveDash({ image }: ContainerSpec): boolean {
  return shellsMeantBy('sh', image ?? '').includes('dash');
}

/** What keeps `exec` before a script's last command from bringing SIGTERM to the app. */
export type ObstacleToExec = 'pipeline' | 'background-job' | 'no-last-program';

export function obstacleToExec(spec: ContainerSpec): ObstacleToExec | undefined {
  const script = inlineScript(mainCommand(spec)) ?? '';
  if (parse(script).commands.some(({ background }) => background)) return 'background-job';
  const last = lastCommand(script);
  if (last?.type === 'Pipeline') return 'pipeline';
  if (last?.type !== 'Command') return last && !BRANCHES.has(last.type) ? 'no-last-program' : undefined;
  const name = programName(last.name?.text ?? '');
  // sleep and tail ignore SIGTERM as PID 1, just as the shell does.
  return BUILT_IN.has(name) || name === 'sleep' || name === 'tail' ? 'no-last-program' : undefined;
}

/** Whether the script starts jobs and ends them itself, as one that stops a proxy once a Job's work is done. */
export function supervisesJobs(spec: ContainerSpec): boolean {
  return obstacleToExec(spec) === 'background-job' && /\bp?kill\b/.test(inlineScript(mainCommand(spec)) ?? '');
}

export function sigtermResponse(container: Container, pod: PodSpec, analyse: CommandAnalyser): SigtermResponse {
  const response = responseAsPid1(container, pod, analyse);
  if (container.spec.command?.length) return response;
  // The image's entrypoint may be an init, so nothing is certain.
  return response === 'swallows' || response === 'may-swallow' ? 'may-swallow' : 'unknown';
}

function responseAsPid1({ role, spec }: Container, pod: PodSpec, analyse: CommandAnalyser): SigtermResponse {
  if (role === 'init' || pod.shareProcessNamespace || pod.hostPID) return 'unknown';
  if (spec.lifecycle?.stopSignal === 'SIGKILL') return 'unknown';
  const command = mainCommand(spec);
  const [path = '', ...args] = command;
  const program = programName(path);
  if (program === 'sleep' || followsForEver(program, args)) return whileIdle(analyse(command));
  const script = inlineScript(command);
  if (script === undefined) return 'unknown';
  const behaviour = analyse(command);
  if (mayHandleStop(behaviour, spec)) return 'unknown';
  return shellResponse(behaviour, script, shellsMeantBy(program, spec.image ?? ''));
}
