// Whether the shell that runs a container's script stays in the way of its stop signal, and how.
import { programName, wordSet } from '../catalog/programs.js';
import type { ShellKind } from '../catalog/shells.js';
import type { ShellRun, Started } from '../shell/process.js';
import { ANY_SIGNAL } from '../shell/signals.js';
import type { Place } from '../shell/trace.js';
import { isKnown } from '../shell/value.js';
import { idleSeconds, type Followed } from './main-process.js';
import type { ContainerView } from './view.js';

/** A shell that does not pass the stop signal on. */
export interface StayingShell {
  /** How the script runs the app, which decides the fix. */
  readonly shape: 'last-command' | 'pipeline' | 'jobs' | 'not-last' | 'command-behind-trap' | 'sleep-behind-trap';
  /** The unread thing on which the answer depends: whether `sh` is dash, the entrypoint, or a variable with `exec`. */
  readonly doubt?: 'dash' | 'entrypoint' | 'variable' | undefined;
  /** `sh` is not known, and bash would not stay. Few images have bash as `sh`, so this is no doubt. */
  readonly unlessBash?: boolean;
  readonly place: Place | undefined;
  /** The script, if it is an item of a command and no file. */
  readonly inlineText: string | undefined;
  /** The app is started by a further script, which also lacks `exec`, or may. */
  readonly runsScript?: boolean;
  /** The last command starts with assignments, which `exec` would take for the program's name. */
  readonly hasAssignments?: boolean;
  readonly innerPlace?: Place | undefined;
  /** The script has a trap for SIGTERM, but is stopped with another signal. */
  readonly trapsSigterm?: boolean;
  readonly sleepSeconds?: number;
}

/** Scripts trap these for other reasons than to stop. */
const NOT_FOR_STOPPING = wordSet('SIGPIPE SIGHUP SIGINT SIGERR SIGUSR1 SIGUSR2 SIGCHLD SIGWINCH');
/** The app may be started by a sourced file itself, or by one of its functions, and either may use exec. */
const MAY_BE_SOURCED = /^(?:source|main|run|start|\w*_\w+)$/;

/** An image that was not read may set the stop signal, so a trap on SIGQUIT or the like is taken to be for it. */
export function mayHandleStop({ signals }: ShellRun, { stopSignal }: ContainerView): boolean {
  return signals.some((signal) =>
    stopSignal ? signal === stopSignal || signal === ANY_SIGNAL : !NOT_FOR_STOPPING.has(signal),
  );
}

function inlineTextOf({ file, text }: ShellRun): string | undefined {
  return file === undefined ? text : undefined;
}

/** A shell runs a trap only once its foreground command has ended. Only `wait` is cut short by a signal. */
export function behindTrap(run: ShellRun, { stopSignal = 'SIGTERM' }: ContainerView): StayingShell | undefined {
  if (run.waits) return undefined;
  const held = run.children.filter(({ traps, runsAs }) => traps.includes(stopSignal) && runsAs !== 'job');
  const inlineText = inlineTextOf(run);
  const secondsOf = ({ argv }: Started): number => (argv.every(isKnown) ? (idleSeconds(argv) ?? 0) : 0);
  const [sleep] = held.filter((each) => secondsOf(each) > 0).sort((a, b) => secondsOf(b) - secondsOf(a));
  // A program that follows a loop or a sleep is more likely to clean up than to be the app.
  const app = sleep || held.some(({ inLoop }) => inLoop) ? undefined : held.find(({ isLast }) => isLast);
  if (app && !run.sourcesUnreadFile) return { shape: 'command-behind-trap', place: app.place, inlineText };
  return sleep && { shape: 'sleep-behind-trap', place: sleep.place, inlineText, sleepSeconds: secondsOf(sleep) };
}

/**
 * Whether the shell replaces itself with the last command of `-c`. bash does for a simple one with no redirection.
 * busybox's does unless a newline follows, even from inside a branch. Debian's dash never does, nor any shell in a file.
 */
function execsLastCommand(shell: ShellKind, { file, text, endsWith }: ShellRun): boolean {
  if (shell === 'dash' || file !== undefined || endsWith === 'other') return false;
  return shell === 'bash' ? endsWith === 'program' : !text.endsWith('\n');
}

function kindsOf(run: ShellRun, view: ContainerView): readonly ShellKind[] {
  if (run.shell !== 'sh') return [run.shell === 'ash' ? 'busybox' : run.shell === 'dash' ? 'dash' : 'bash'];
  // Finding `sh` takes an image's lowest layer, so we look only if the answer depends on it.
  return execsLastCommand('bash', run) || execsLastCommand('busybox', run) ? view.kindsOfSh() : ['dash'];
}

function shapeOf(work: readonly Started[], last: readonly Started[]): StayingShell['shape'] {
  if (work.some(({ runsAs }) => runsAs === 'job')) return 'jobs';
  if (last.length === 0) return 'not-last';
  return last.some(({ runsAs }) => runsAs === 'subshell') ? 'pipeline' : 'last-command';
}

/** The shell of a script with neither `exec` nor a trap, unless it gives way to its last command, which leads to `next`. */
export function stayingShell(
  run: ShellRun,
  next: Followed,
  view: ContainerView,
): StayingShell | 'cannot-tell' | undefined {
  const work = run.children.filter(({ argv }) => idleSeconds(argv) === undefined);
  const last = work.filter(({ isLast }) => isLast);
  if (run.sourcesUnreadFile && last.some(({ argv }) => MAY_BE_SOURCED.test(argv[0] ?? ''))) return 'cannot-tell';
  const kinds = kindsOf(run, view);
  const staying = kinds.filter((kind) => !execsLastCommand(kind, run));
  if (staying.length === 0) return undefined;
  const isUnnamed = ({ argv }: Started): boolean => !isKnown(programName(argv[0] ?? ''));
  const mayHideExec =
    (last.length === 0 && work.every(isUnnamed)) ||
    last.some((each) => each.isHidden || (isUnnamed(each) && /\bexec\b/.test(run.text)));
  const dependsOnSh = staying.length < kinds.length;
  return {
    shape: shapeOf(work, last),
    doubt: dependsOnSh && staying.length === 1 ? 'dash' : mayHideExec ? 'variable' : undefined,
    unlessBash: dependsOnSh && staying.length > 1,
    place: (last[0] ?? work.findLast(({ runsAs }) => runsAs === 'job') ?? work.at(-1))?.place,
    inlineText: inlineTextOf(run),
    runsScript: next.shell !== undefined || next.isUnreadScript === true,
    hasAssignments: last.some((each) => each.hasAssignments),
    innerPlace: next.shell?.place,
    trapsSigterm: run.signals.includes('SIGTERM'),
  };
}
