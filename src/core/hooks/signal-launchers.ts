// Programs that, as PID 1, keep SIGTERM from the app or send it to the wrong processes.
import type { ContainerSpec } from '../model/schema.js';
import { mainProgram, mayHaveDash } from './main-process.js';
import { programName } from './programs.js';

/** What is known of one such program. To add one, first see the real program do it as PID 1. */
export interface SignalLauncher {
  readonly program: string;
  /** Whether SIGTERM goes astray with these arguments, in this container. */
  readonly losesSignal: (args: readonly string[], spec: ContainerSpec) => boolean;
  /** What happens, as the end of a sentence that begins "PROGRAM is PID 1 in CONTAINER". */
  readonly effect: string;
  readonly advice: string;
}

const RUN_DIRECTLY = "Run the script's own command instead, such as node with its file.";
const RUNS_SCRIPT = /^(?:run|run-script|start)$/;

function subcommandOf(args: readonly string[]): string {
  return args.find((argument) => !argument.startsWith('-')) ?? '';
}

/** Any other shell replaces itself with the script's command, which then gets the signal and its time. */
function runsScriptInDash(args: readonly string[], spec: ContainerSpec): boolean {
  return args.some((argument) => RUNS_SCRIPT.test(argument)) && mayHaveDash(spec);
}

/** Celery's default pool is of processes, and one of those that gets SIGTERM drops its task. */
function runsProcessPool(args: readonly string[]): boolean {
  const line = args.join(' ');
  const start = line.search(/\bcelery\b/);
  return start >= 0 && /\bworker\b/.test(line.slice(start)) && !/(?:--pool[= ]|-P ?)(?!prefork|processes)/.test(line);
}

function optionsOf(args: readonly string[]): string[] {
  const end = args.findIndex((argument) => argument === '--' || !argument.startsWith('-'));
  return args.slice(0, end);
}

/** A variable from `envFrom` or `valueFrom` may have any value. */
function mayKeepToOneChild(args: readonly string[], { env, envFrom }: ContainerSpec): boolean {
  if (optionsOf(args).some((option) => option === '-c' || option === '--single-child')) return true;
  const setting = env?.findLast(({ name }) => name === 'DUMB_INIT_SETSID');
  return setting ? (setting.value ?? '0') === '0' : Boolean(envFrom?.length);
}

const ENDS_POOL = "and signals the worker's whole pool, which drops its tasks.";

const LAUNCHERS: readonly SignalLauncher[] = [
  {
    program: 'npm',
    losesSignal: runsScriptInDash,
    effect: 'and, where sh is dash, exits on SIGTERM without the app getting it.',
    advice: RUN_DIRECTLY,
  },
  {
    program: 'pnpm',
    losesSignal: runsScriptInDash,
    effect: 'and, where sh is dash, exits on SIGTERM before the app has stopped.',
    advice: RUN_DIRECTLY,
  },
  {
    program: 'yarn',
    losesSignal: (args) => !/^(?:|node|install|exec|dlx)$/.test(subcommandOf(args)),
    effect: 'and, as Yarn 1, exits on SIGTERM before the app has stopped.',
    advice: RUN_DIRECTLY,
  },
  {
    program: 'dumb-init',
    losesSignal: (args, spec) => runsProcessPool(args) && !mayKeepToOneChild(args, spec),
    effect: ENDS_POOL,
    advice: 'Set the env variable DUMB_INIT_SETSID to "0".',
  },
  {
    program: 'tini',
    losesSignal: (args) => runsProcessPool(args) && optionsOf(args).some((option) => /^-[svw]*g/.test(option)),
    effect: ENDS_POOL,
    advice: "Remove tini's -g.",
  },
];

/** The launcher that loses this container's SIGTERM, if one does. */
export function signalLauncherOf(spec: ContainerSpec): SignalLauncher | undefined {
  const [path = '', ...args] = mainProgram(spec);
  return LAUNCHERS.find(({ program, losesSignal }) => program === programName(path) && losesSignal(args, spec));
}
