// Follows a container's command through launchers, inits and scripts, to the program that it runs in the end.
import { followsForEver, programName } from '../catalog/programs.js';
import { EXECS_ITS_COMMAND, INITS, RUNTIMES, signalsGroup } from '../catalog/stop-signals.js';
import { parseSleep } from '../shell/declared-time.js';
import { readLauncher } from '../shell/launchers.js';
import type { Readers } from '../shell/memo.js';
import type { ShellRun, Started } from '../shell/process.js';
import { absolutePath, currentFolder } from '../shell/script-files.js';
import { SHELLS } from '../shell/shell-call.js';
import type { Variables } from '../shell/state.js';
import type { Place } from '../shell/trace.js';
import { isKnown, UNKNOWN } from '../shell/value.js';
import type { PodSpec } from '../workload/schema.js';
import type { Container } from '../workload/workload.js';
import { Origins, type Origin } from './origin.js';
import { packageRunOf, type PackageRun } from './package-manager.js';
import { behindTrap, mayHandleStop, stayingShell, type StayingShell } from './staying-shell.js';
import type { ContainerView } from './view.js';

/**
 * What PID 1 does on the stop signal. The kernel drops a signal that PID 1 has no handler for.
 * - `swallows`: a shell stays PID 1, and the program that it runs never hears of the signal.
 * - `may-swallow`: the same, or not, depending on something that we have not read.
 * - `ignores`: the container only idles, in `sleep` or the like, and sits out the grace period.
 */
type SigtermResponse = 'swallows' | 'may-swallow' | 'ignores' | 'unknown';

/** Whether the container is certain to be there still when SIGKILL comes. */
export function sitsOutGrace(response: SigtermResponse): boolean {
  return response === 'swallows' || response === 'ignores';
}

/** Where a command leads. */
export interface Followed {
  /** The command that it comes to in the end, or nothing if that cannot be told. */
  readonly program: readonly string[];
  /** The variables and files as that program sees them. */
  readonly readers?: Readers | undefined;
  /** The name of the program that its own process ends up as, if that can be told. */
  readonly process?: string | undefined;
  /** The text of the last shell script on the way. */
  readonly script?: string | undefined;
  /** The line of a script that starts the program. */
  readonly place?: Place | undefined;
  /** A shell on the way that keeps the stop signal from the program. */
  readonly shell?: StayingShell | undefined;
  /** An init on the way. */
  readonly init?: { readonly name: string; readonly signalsGroup: boolean } | undefined;
  /** The program only sleeps, or follows a file. */
  readonly idles?: boolean;
  /** The program is a script that we could not read or follow, so it may start any other. */
  readonly isUnreadScript?: boolean | undefined;
}

/** What a container runs, as far as its scripts can be followed. */
export interface MainProcess extends Omit<Followed, 'readers' | 'process' | 'place' | 'idles'> {
  readonly packageRun?: PackageRun | undefined;
  readonly onSigterm: SigtermResponse;
  /** The name of the program that is PID 1, if that can be told. */
  readonly pid1: string | undefined;
  /** What runs is decided in an image that was not read. */
  readonly programIsUnread: boolean;
  /** Where the command is written that starts the program, if not in the object itself. */
  readonly origins: readonly Origin[];
}

/** Runs the interpreter on a command, if that starts a shell script which can be followed. */
export type RunShell = (command: readonly string[], readers: Readers) => ShellRun | 'cannot-tell' | undefined;

interface Walk {
  readonly view: ContainerView;
  readonly runShell: RunShell;
  readonly readers: Readers;
  /** How many more commands may be followed. It is shared by all branches. */
  readonly budget: { commands: number };
}

const MAX_COMMANDS = 16;
/** A container that sleeps for less is doing a short task, and may well end before its grace period does. */
const LEAST_IDLE_SECONDS = 60;
/** A script that ends in so long a sleep has only been setting things up. */
const KEEP_ALIVE_SECONDS = 24 * 60 * 60;
/** A script that idles after one of these words, or follows a log, keeps the container up for a daemon. */
const STARTS_A_DAEMON = /start|daemon|serve|nohup|nginx|httpd|cron|sshd|\blogs?\b| -d\b/i;
const LOOKS_LIKE_A_SCRIPT = /\.(?:ba)?sh$|entrypoint/;

/** How long a command idles. It is undefined for one that does something else. */
export function idleSeconds([path = '', ...args]: readonly string[]): number | undefined {
  const program = programName(path);
  if (program === 'sleep') return parseSleep(args) ?? LEAST_IDLE_SECONDS;
  if (!followsForEver(program, args)) return undefined;
  return args.at(-1) === '/dev/null' ? Infinity : LEAST_IDLE_SECONDS;
}

/** The walk for a program that a script or `env` starts with these variables. */
function inheriting(walk: Walk, variables: Variables, mayHaveOthers = false): Walk {
  const { readEnv, readFile } = walk.readers;
  const folder = currentFolder({ variables });
  const inheritedEnv: Readers['readEnv'] = (name) => {
    const value = variables.get(name) ?? readEnv(name);
    return mayHaveOthers && value === '' ? undefined : value;
  };
  const inheritedFiles: Readers['readFile'] = (path) => {
    const resolved = absolutePath(path, folder);
    return isKnown(resolved) ? readFile?.(resolved) : undefined;
  };
  return { ...walk, readers: { readEnv: inheritedEnv, readFile: readFile && inheritedFiles } };
}

function underInit(name: string, options: readonly string[], inner: Followed, { readers, view }: Walk): Followed {
  const variable = (each: string): string | undefined => {
    const value = readers.readEnv(each) ?? (name === 'dumb-init' && view.variables.hasUnreadSource ? UNKNOWN : '');
    return value === '' ? undefined : value;
  };
  return { ...inner, process: name, idles: false, init: { name, signalsGroup: signalsGroup(name, options, variable) } };
}

function follow(command: readonly string[], walk: Walk): Followed {
  if (command.length === 0 || walk.budget.commands-- <= 0) return { program: [] };
  const name = programName(command[0] ?? '');
  const launch = EXECS_ITS_COMMAND.has(name) || INITS.has(name) ? readLauncher(name, command.slice(1)) : undefined;
  // Under another root, the files that we know are not the ones that run.
  if (name === 'chroot' && !command.includes('/')) return { program: [] };
  if (launch) {
    const inner = follow(launch.command, inheriting(walk, new Map(launch.env)));
    return INITS.has(name) ? underInit(name, command.slice(1, -launch.command.length), inner, walk) : inner;
  }
  return followProgram(name, command, walk);
}

function followProgram(name: string, command: readonly string[], walk: Walk): Followed {
  const plain = { program: command, readers: walk.readers, process: isKnown(name) ? name : undefined };
  const idle = idleSeconds(command);
  if (idle !== undefined) return { ...plain, idles: idle >= LEAST_IDLE_SECONDS };
  if (RUNTIMES.test(name)) return plain;
  const run = SHELLS.has(name) || walk.readers.readFile ? walk.runShell(command, walk.readers) : undefined;
  if (typeof run === 'object') return { script: run.text, ...followScript(run, walk) };
  const isUnreadScript = run === 'cannot-tell' || SHELLS.has(name) || LOOKS_LIKE_A_SCRIPT.test(name);
  return isUnreadScript ? { program: command, isUnreadScript } : plain;
}

/** Follows the commands of a script's several branches. We know no more than they agree on. */
function followEach(started: readonly Started[], run: ShellRun, walk: Walk): Followed {
  const [first = { program: [] }, ...others] = started.map(({ argv, variables, place }): Followed => {
    const followed = follow(argv, inheriting(walk, variables, run.hasUnknownEnvironment));
    return { ...followed, place: followed.place ?? place };
  });
  const outcome = ({ program, process, shell, idles }: Followed): string =>
    JSON.stringify([program[0], process, shell?.shape, shell?.doubt, idles]);
  if (others.some((other) => outcome(other) !== outcome(first))) return { program: [] };
  const shared = first.program.findIndex((word, index) => others.some(({ program }) => program[index] !== word));
  return shared < 0 ? first : { ...first, program: [...first.program.slice(0, shared), UNKNOWN] };
}

/** Whether a script that ends in an idle command has only been setting things up for it. */
function onlyIdles({ children, text }: ShellRun, next: Followed): boolean {
  if (children.every(({ argv }) => idleSeconds(argv) !== undefined)) return true;
  const startsDaemon = children.some(({ runsAs }) => runsAs === 'job') || STARTS_A_DAEMON.test(text);
  return !startsDaemon && (idleSeconds(next.program) ?? 0) >= KEEP_ALIVE_SECONDS;
}

function followScript(run: ShellRun, walk: Walk): Followed {
  const { view } = walk;
  const { execs, children, shell: process } = run;
  if (execs.length > 0) {
    // A script that drops its privileges starts itself again, and then takes one of its other ways.
    const onward = execs.filter(({ argv }) => !argv.some((item) => item === run.file));
    const next = run.mayStay ? { program: [] } : followEach(onward, run, walk);
    return { ...next, idles: next.idles === true && onlyIdles(run, next) };
  }
  if (mayHandleStop(run, view)) return { program: [], process, shell: behindTrap(run, view) };
  const last = children.filter(({ isLast, runsAs }) => isLast && runsAs === 'command');
  const next = followEach(last, run, walk);
  if (children.every(({ argv }) => idleSeconds(argv) !== undefined))
    return { ...next, process: undefined, idles: run.greatestSeconds >= LEAST_IDLE_SECONDS };
  if (next.idles && onlyIdles(run, next)) return { ...next, process: undefined };
  const shell = stayingShell(run, next, view);
  if (shell === 'cannot-tell') return { program: [] };
  // Where this shell may give way to one that is sure to stay, that one is the cause to name.
  if (!shell || (shell.doubt && next.shell && !next.shell.doubt)) return { ...next, idles: false };
  return { program: next.program, readers: next.readers, process: shell.doubt ? undefined : process, shell };
}

function responseOf({ shell, idles, init }: Followed): SigtermResponse {
  if (!shell || init || shell.shape === 'sleep-behind-trap') return idles ? 'ignores' : 'unknown';
  return shell.doubt ? 'may-swallow' : 'swallows';
}

function originsOf({ program, shell, place }: Followed, view: ContainerView, read: Origins): Origin[] {
  const written = view.originsOfItem(shell ? shell.inlineText : program[0]);
  const places = shell ? [shell.place ?? (written.length > 0 ? undefined : place), shell.innerPlace] : [place];
  return [...written, ...read.at(...places).filter(({ fact, line }) => fact !== 'images' || line !== undefined)];
}

/** An entrypoint that is given a program's name mostly execs it, but it may be an init, so nothing is certain. */
function behindUnreadEntrypoint(main: Followed): Followed {
  return { ...main, process: undefined, idles: false, shell: main.shell && { ...main.shell, doubt: 'entrypoint' } };
}

export function mainProcessOf({ role }: Container, pod: PodSpec, view: ContainerView, runShell: RunShell): MainProcess {
  if (role === 'init' || view.command.length === 0) {
    const programIsUnread = role !== 'init' && !view.image;
    return { program: [], onSigterm: 'unknown', pid1: undefined, programIsUnread, origins: [] };
  }
  const read = new Origins();
  const walk = { view, runShell, readers: view.readers(read.note), budget: { commands: MAX_COMMANDS } };
  const followed = follow(view.command, walk);
  const main = view.isWholeCommand ? followed : behindUnreadEntrypoint(followed);
  const isPid1 = !pod.shareProcessNamespace && !pod.hostPID;
  const hasChoice = isPid1 && view.stopSignal !== 'SIGKILL';
  return {
    program: main.program,
    script: main.script,
    init: main.init,
    packageRun: packageRunOf(main.program, main.readers, runShell),
    isUnreadScript: main.isUnreadScript,
    shell: hasChoice ? main.shell : undefined,
    onSigterm: hasChoice ? responseOf(main) : 'unknown',
    pid1: isPid1 ? main.process : undefined,
    programIsUnread: !view.image && (!view.isWholeCommand || main.isUnreadScript === true),
    origins: originsOf(main, view, read),
  };
}
