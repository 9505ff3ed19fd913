// Programs that, as PID 1, keep SIGTERM from the app or send it to the wrong processes.
import { findSource, type ConfigFacts } from './config-source.js';
import { innermost } from '../shell/launchers.js';
import { mayHaveDash } from './main-process.js';
import type { AnalysedContainer } from './pod.js';
import { programName, wordSet } from '../catalog/programs.js';

/** What is known of one such program. To add one, first see the real program do it as PID 1. */
interface SignalLauncher {
  readonly program: string;
  /** Whether SIGTERM goes astray with these arguments, in this container. */
  readonly losesSignal: (args: readonly string[], container: AnalysedContainer, facts: ConfigFacts) => boolean;
  /** What happens, as the end of a sentence that begins "PROGRAM is PID 1 in CONTAINER". */
  readonly effect: string;
  /** What happens where an init runs the program, if that is no cure. */
  readonly effectUnderInit?: string;
  readonly advice: string;
}

const NPM_RUNS = wordSet('run run-script start exec');
/** pnpm and Yarn take any other subcommand for the name of a script. */
const NO_SCRIPT = wordSet('node install i add exec dlx');
/** Hadoop has a program that is called yarn too. */
const HADOOP_DAEMONS = /^(?:\w+manager|(?:timeline|proxy|history)(?:server|reader)|router|registrydns|jar)$/;

function namesScript(args: readonly string[]): boolean {
  return args.some((argument) => !argument.startsWith('-')) && !args.some((argument) => NO_SCRIPT.has(argument));
}

const CELERY_VALUED = /^(?:-[Ab]|--(?:app|broker|result-backend|loader|config|workdir))$/;

/** Celery's default pool is of processes, and one of those that gets SIGTERM drops its task. */
function runsProcessPool(args: readonly string[]): boolean {
  const words = args.flatMap((argument) => argument.split(/[\s;]+/));
  const names = words.map(programName);
  // Airflow 1 starts its Celery worker as `airflow worker`.
  const start = names.indexOf(names.includes('celery') ? 'celery' : 'airflow');
  const rest = start < 0 ? [] : words.slice(start + 1);
  const subcommand = rest.find((word, index) => !word.startsWith('-') && !CELERY_VALUED.test(rest[index - 1] ?? ''));
  const pool = /(?:^| )(?:--pool[= ]|-P ?)(\S+)/.exec(rest.join(' '))?.[1] ?? 'prefork';
  return subcommand === 'worker' && /^(?:prefork|processes)$/.test(pool);
}

function optionsOf(args: readonly string[]): string[] {
  const end = args.findIndex((argument) => argument === '--' || !argument.startsWith('-'));
  return args.slice(0, end);
}

/** With `--rewrite` the pool gets another signal, and a variable that we cannot read may have any value. */
function maySparePool(args: readonly string[], container: AnalysedContainer, facts: ConfigFacts): boolean {
  if (optionsOf(args).some((option) => /^(?:-v?[cr]|--single-child|--rewrite)/.test(option))) return true;
  const { spec, variable, variableNames, script = '' } = container;
  const name = 'DUMB_INIT_SETSID';
  if (script.includes(name) || [spec.command, spec.args].flat().includes(`${name}=0`)) return true;
  if (variableNames().includes(name)) return (variable(name) ?? '0') === '0';
  return (spec.envFrom ?? []).some(
    ({ configMapRef, secretRef }) =>
      !findSource(facts, configMapRef ? 'configMaps' : 'secrets', configMapRef ?? secretRef ?? {}),
  );
}

function signalsGroup(args: readonly string[], { variableNames }: AnalysedContainer): boolean {
  return (
    optionsOf(args).some((option) => /^-[svw]*g/.test(option)) || variableNames().includes('TINI_KILL_PROCESS_GROUP')
  );
}

const RUN_DIRECTLY = "Run the script's own command instead, such as node with its file.";
const EXITS_EARLY = 'exits on SIGTERM before the app has stopped.';
const ENDS_POOL = "and signals the worker's whole pool, which drops its tasks.";

/** bash and busybox's sh replace themselves with a script's last command, which then gets the signal and its time. */
const THROUGH_DASH = {
  effect: 'and, where sh is dash, exits on SIGTERM without the app getting it.',
  effectUnderInit: `and, where sh is dash, ${EXITS_EARLY}`,
  advice: RUN_DIRECTLY,
};

const LAUNCHERS: readonly SignalLauncher[] = [
  {
    program: 'npm',
    losesSignal: (args, { spec }) => args.some((argument) => NPM_RUNS.has(argument)) && mayHaveDash(spec),
    ...THROUGH_DASH,
  },
  {
    program: 'npx',
    losesSignal: (args, { spec }) => args.length > 0 && mayHaveDash(spec),
    ...THROUGH_DASH,
    advice: 'Run the program itself instead, from node_modules/.bin.',
  },
  {
    program: 'pnpm',
    losesSignal: (args, { spec }) => namesScript(args) && mayHaveDash(spec),
    ...THROUGH_DASH,
    effect: THROUGH_DASH.effectUnderInit,
  },
  {
    program: 'yarn',
    losesSignal: (args) => namesScript(args) && !args.some((argument) => HADOOP_DAEMONS.test(argument)),
    effect: `and, as Yarn 1, ${EXITS_EARLY}`,
    effectUnderInit: `and, as Yarn 1, ${EXITS_EARLY}`,
    advice: RUN_DIRECTLY,
  },
  {
    program: 'dumb-init',
    losesSignal: (args, container, facts) => runsProcessPool(args) && !maySparePool(args, container, facts),
    effect: ENDS_POOL,
    advice: 'Set the env variable DUMB_INIT_SETSID to "0".',
  },
  {
    program: 'tini',
    losesSignal: (args, container) => runsProcessPool(args) && signalsGroup(args, container),
    effect: ENDS_POOL,
    advice: "Remove tini's -g, or the env variable TINI_KILL_PROCESS_GROUP.",
  },
];

/** A launcher that loses a container's SIGTERM. */
export interface LostSignal extends Pick<SignalLauncher, 'program' | 'effect' | 'advice'> {
  readonly isPid1: boolean;
}

/** An entrypoint script or Corepack that is given a command runs it. */
const RUNS_ITS_ARGUMENTS = /entrypoint|^corepack$/;

export function lostSignalOf(container: AnalysedContainer, facts: ConfigFacts): LostSignal | undefined {
  const losing = ([path = '', ...args]: readonly string[]): SignalLauncher | undefined => {
    const name = programName(path).replace(/-static$/, '');
    return LAUNCHERS.find(({ program, losesSignal }) => program === name && losesSignal(args, container, facts));
  };
  const first = losing(container.program);
  if (first) return { ...first, isPid1: true };
  const inner = innermost(container.program);
  const under = losing(inner.slice(Number(RUNS_ITS_ARGUMENTS.test(programName(inner[0] ?? '')))));
  return under?.effectUnderInit ? { ...under, effect: under.effectUnderInit, isPid1: false } : undefined;
}
