// The cause, if there is one, that keeps a container's stop signal from its app. Each cause belongs to one rule.
import { formatDuration } from '../../base/duration.js';
import { memoize } from '../../base/memoize.js';
import { printable, quote, truncate } from '../../base/text.js';
import { programName } from '../catalog/programs.js';
import { runsProcessPool, WITHOUT_OWN_HANDLER } from '../catalog/stop-signals.js';
import type { Origin } from '../container/origin.js';
import { packageManagerOf } from '../container/package-manager.js';
import type { AnalysedContainer } from '../container/pod.js';
import type { StayingShell } from '../container/staying-shell.js';
import { isKnown, UNKNOWN } from '../shell/value.js';
import { LEAST_SECONDS_AFTER_SIGTERM } from '../timeline/grace.js';
import type { Severity } from '../workload/policy.js';
import { runsOnce, type Workload } from '../workload/workload.js';
import { commandOn } from './commands.js';
import type { Fault } from './finding.js';
import { manual, type Remedy } from './remedy.js';
import type { RuleInput } from './rule.js';
import { mismatchOf } from './signal-mismatch.js';

/** Why an app does not get its stop signal, or has no time to act on it. */
export interface SignalFault {
  readonly rule: 'shell-swallows-sigterm' | 'sigterm-lost' | 'stop-signal-mismatch';
  /** It is false for a guess, which depends on something that we have not read. */
  readonly certain: boolean;
  /** The cause as a clause, for a finding on its symptom: "a shell keeps SIGTERM from the app". */
  readonly cause: string;
  /** The cause and its effect as a sentence, which names the container. */
  readonly message: string;
  readonly advice: string;
  readonly origins: readonly Origin[];
}

interface Input {
  readonly workload: Workload;
  readonly timeline: { readonly grace: number };
}

export function signalOf({ stopSignal }: AnalysedContainer): string {
  return truncate(printable(stopSignal), 16);
}

/** The sentence with which a guess ends. */
function howToFindOut({ view }: AnalysedContainer, workload: Workload): string {
  return `To find out, run: ${view.image ? commandOn('rehearse', workload) : 'gracekeeper check --images'}`;
}

/** The program to advise on. A script whose last command we could not follow most likely runs its arguments. */
function likelyProgramOf({ program, spec, view }: AnalysedContainer): readonly string[] {
  return isKnown(program[0] ?? UNKNOWN) ? program : (spec.args ?? view.image?.config.cmd ?? []);
}

function execAdvice(container: AnalysedContainer, { runsScript, hasAssignments }: StayingShell): string {
  const manager = packageManagerOf(likelyProgramOf(container));
  if (manager && (!manager.onlyWithDash || container.view.kindsOfSh().includes('dash')))
    return `Replace ${manager.program} with the command that it runs, such as node with its file, and put exec before that.`;
  const putExec = hasAssignments
    ? 'Put exec after the variables of the last command'
    : 'Put exec before the last command';
  if (runsScript) return `${putExec}, and make sure that the script which it runs ends with exec too.`;
  const instruction = container.origins.find(({ fact, line }) => fact === 'images' && line === undefined)?.name;
  if (instruction) return `${putExec} of ${instruction}.`;
  return `${putExec}, or have a trap pass ${signalOf(container).replace(/^SIG/, '')} on and wait for the app.`;
}

/** Making such a runtime PID 1 would end the finding, and leave an app with no handler to be killed as before. */
function handlerAdvice(container: AnalysedContainer): string {
  const program = likelyProgramOf(container);
  const runtime = packageManagerOf(program) ? 'node' : programName(program[0] ?? '');
  if (container.init || !WITHOUT_OWN_HANDLER.test(runtime)) return '';
  return ` As PID 1, ${runtime} ignores ${signalOf(container)} unless the app has a handler for it.`;
}

function shellAdvice(container: AnalysedContainer, shell: StayingShell): string {
  const signal = signalOf(container).replace(/^SIG/, '');
  switch (shell.shape) {
    case 'last-command':
      return execAdvice(container, shell) + handlerAdvice(container);
    case 'pipeline':
      return 'Drop the pipe and put exec before the app, or in bash write exec app > >(filter).';
    case 'jobs':
      return `Trap ${signal}, pass it on to each job and wait in the trap, or give each its own container.`;
    case 'not-last':
      return `End with exec and the app in the foreground, or trap ${signal} to stop it and put & wait after each long command.`;
    case 'command-behind-trap':
      return 'Start the app with &, and have the trap pass the signal on to it and wait until it has exited.';
    case 'sleep-behind-trap':
      return 'Put & wait $! after the command, since a signal does interrupt wait.';
  }
}

function subjectOf({ doubt, unlessBash }: StayingShell, name: string): string {
  if (doubt === 'entrypoint') return `if the shell in the args of ${name} stays PID 1,`;
  if (doubt === 'dash') return `if sh is dash in ${name}, it stays PID 1:`;
  if (doubt === 'variable') return `unless a variable holds exec, a shell stays PID 1 in ${name}:`;
  return unlessBash ? `a shell stays PID 1 in ${name} unless sh is bash, so` : `a shell stays PID 1 in ${name}, so`;
}

function shellMessage(container: AnalysedContainer, shell: StayingShell, grace: number): string {
  const [name, signal] = [quote(container.name), signalOf(container)];
  const killed = `is killed after ${formatDuration(grace)}`;
  if (shell.shape === 'command-behind-trap')
    return `the shell in ${name} runs its trap only after the app has ended, so the app never gets ${signal} and ${killed}.`;
  if (shell.shape === 'sleep-behind-trap')
    return `the shell in ${name} runs its trap only between commands, and one idles for all ${formatDuration(grace)} of grace or more.`;
  if (container.init)
    return `a shell stays between ${container.init.name} and the app in ${name}. It exits on ${signal}, so the app is killed at once.`;
  return `${subjectOf(shell, name)} the app never gets ${signal} and ${killed}.`;
}

/** Under an init, only SIGTERM is sure to end a shell. One with a trap waits for an app that the init signals too. */
function isHarmlessUnderInit({ init, stopSignal }: AnalysedContainer, { shape, doubt }: StayingShell): boolean {
  if (!init) return false;
  return doubt !== undefined || stopSignal !== 'SIGTERM' || (init.signalsGroup && shape.endsWith('behind-trap'));
}

function shellFault(container: AnalysedContainer, grace: number): SignalFault | undefined {
  const { shell, origins } = container;
  if (!shell || (shell.sleepSeconds ?? Infinity) < grace || isHarmlessUnderInit(container, shell)) return undefined;
  return {
    rule: 'shell-swallows-sigterm',
    certain: !shell.doubt,
    cause:
      shell.shape === 'sleep-behind-trap'
        ? 'its shell runs the trap only after a long sleep'
        : `a shell ${shell.doubt ? 'may keep' : 'keeps'} ${signalOf(container)} from the app`,
    message: shellMessage(container, shell, grace),
    advice: shellAdvice(container, shell),
    origins,
  };
}

function packageManagerFault(container: AnalysedContainer): SignalFault | undefined {
  const manager = container.packageRun;
  const kinds = manager?.onlyWithDash ? container.view.kindsOfSh() : ['dash'];
  if (!manager || !kinds.includes('dash')) return undefined;
  const { program, onlyWithDash, withholdsSignal } = manager;
  const isPid1 = container.pid1 === program;
  const mayExec = manager.scriptIsUnread && container.view.image !== undefined;
  const condition = onlyWithDash ? `${kinds.length > 1 ? 'if' : 'since'} sh is dash` : 'as Yarn 1';
  const effect = `exits on SIGTERM ${isPid1 && withholdsSignal ? 'without the app getting it' : 'before the app has stopped'}`;
  const advice =
    program === 'npx'
      ? 'Run the program itself instead, from node_modules/.bin.'
      : "Run the script's own command instead, such as node with its file.";
  return {
    rule: 'sigterm-lost',
    certain: kinds.length === 1 && !mayExec,
    cause: `${program} ${effect}`,
    message: `${program} ${isPid1 ? 'is PID 1' : 'runs the app'} in ${quote(container.name)} and, ${condition}, ${effect}${mayExec ? ', unless its script uses exec' : ''}.`,
    advice: advice + handlerAdvice(container),
    origins: container.origins,
  };
}

function poolFault({ name, init, program, origins }: AnalysedContainer): SignalFault | undefined {
  if (!init?.signalsGroup || !runsProcessPool(program)) return undefined;
  const effect = "signals the worker's whole pool, which drops its tasks";
  return {
    rule: 'sigterm-lost',
    certain: true,
    cause: `${init.name} ${effect}`,
    message: `${init.name} is PID 1 in ${quote(name)} and ${effect}.`,
    advice:
      init.name === 'dumb-init'
        ? 'Set the env variable DUMB_INIT_SETSID to "0".'
        : "Remove tini's -g, or the env variable TINI_KILL_PROCESS_GROUP.",
    origins,
  };
}

/** Whether a container's preStop runs a program that we have not read, which may stop the app by itself. */
function mayStopApp({ preStop }: AnalysedContainer): boolean {
  return preStop?.handler.type === 'exec' && preStop.behaviour.runsUnreadProgram;
}

function findSignalFault(container: AnalysedContainer, { workload, timeline }: Input): SignalFault | undefined {
  const { shareProcessNamespace, hostPID } = workload.template.spec;
  if (container.role === 'init' || container.preStop?.behaviour.signalsApp) return undefined;
  const mismatch = mismatchOf(container);
  const shell = mismatch && container.shell?.trapsSigterm ? undefined : shellFault(container, timeline.grace);
  const getsSigterm = container.stopSignal === 'SIGTERM' && !shareProcessNamespace && !hostPID;
  const lost = getsSigterm ? (packageManagerFault(container) ?? poolFault(container)) : undefined;
  const faults = [shell, mismatch, lost];
  const fault = faults.find((each) => each?.certain) ?? faults.find(Boolean);
  if (!fault || !mayStopApp(container)) return fault;
  return { ...fault, certain: false, message: `${fault.message} Its preStop may stop the app, though.` };
}

/** A cause that we are sure of comes before a guess. There is none where preStop signals the app by itself. */
export const signalFaultOf = memoize(findSignalFault);

/** More grace would end the finding, and do nothing for an app that never gets its signal, so it is not applied. */
export function onceSignalled(remedy: Remedy, name: string | undefined, input: RuleInput): Remedy {
  const container = input.pod.containers.find((each) => each.name === name);
  const fault = container && signalFaultOf(container, input);
  return fault?.certain ? manual(`Resolve ${fault.rule} first, since ${fault.cause}. ${remedy.advice}`) : remedy;
}

/** A fault in what a container runs, at the field that decides it. */
export function commandFault(severity: Severity, container: AnalysedContainer, message: string, advice: string): Fault {
  const { name, path, spec, origins } = container;
  const field = spec.command?.length ? 'command' : spec.args?.length ? 'args' : 'image';
  return { severity, container: name, path: [...path, field], message, remedy: manual(advice), origins };
}

/** The faults of one of the three rules. A guess is a note, and so is a fault in a pod that ends by itself. */
export function signalFaults(
  rule: SignalFault['rule'],
  containers: readonly AnalysedContainer[],
  input: Input,
): Fault[] {
  if (input.timeline.grace <= LEAST_SECONDS_AFTER_SIGTERM) return [];
  return containers.flatMap((container) => {
    const fault = signalFaultOf(container, input);
    if (fault?.rule !== rule) return [];
    const { certain, message, advice, origins } = fault;
    const fix = certain ? advice : `${advice} ${howToFindOut(container, input.workload)}`;
    const isWarning = certain && (!runsOnce(input.workload) || container.role === 'sidecar');
    return { ...commandFault(isWarning ? 'warning' : 'note', container, message, fix), origins };
  });
}
