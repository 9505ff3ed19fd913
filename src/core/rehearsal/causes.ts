// Why a container of a copy stopped badly. Each cause is reported under the rule that would find it in a manifest, an
// image or a record. The evidence is masks, exits and exit codes wherever it can be, since a busy node skews times.
import { formatDuration } from '../../base/duration.js';
import { quote } from '../../base/text.js';
import { SIGNAL_OWNERS } from '../catalog/stop-signals.js';
import type { RuleDoc } from '../findings/rule.js';
import { hookFailed } from '../rules/live/hook-failed.js';
import { failsAtEveryStop } from '../rules/measured/fails-at-every-stop.js';
import { killedAtEndOfGrace } from '../rules/measured/killed-at-end-of-grace.js';
import { preStopOverGrace } from '../rules/static/prestop-over-grace.js';
import { shellSwallowsSigterm } from '../rules/static/shell-swallows-sigterm.js';
import { sigtermLost } from '../rules/static/sigterm-lost.js';
import { sigtermUnhandled } from '../rules/static/sigterm-unhandled.js';
import { stopSignalMismatch } from '../rules/static/stop-signal-mismatch.js';
import { SHELLS } from '../shell/shell-call.js';
import { GRACE_FIELD } from '../workload/keys.js';
import type { StoppedContainer } from '../workload/stop-report.js';
import {
  isPackageManager,
  signalName,
  SIGTERM,
  type SeenContainer,
  type SeenHook,
  type SeenProcess,
} from './observation.js';

/** A fault of one container. Its message reads on from "In CONTAINER,". */
export interface Cause {
  readonly rule: RuleDoc;
  readonly message: string;
  readonly advice: string;
  /** The field of the container that is at fault, if one is. */
  readonly field?: readonly string[];
}

/** Says why the evidence fits a clean stop as well as a faulty one. It reads on from "In CONTAINER,". */
export interface Doubt {
  readonly doubt: string;
}

/** What is known of one container's stop. `app` is the last process of its chain. */
export interface Evidence extends SeenContainer, Pick<StoppedContainer, 'outcome' | 'exitCode'> {
  readonly app: SeenProcess;
  readonly graceSeconds: number;
  readonly cutRequests: boolean;
}

const PRE_STOP = ['lifecycle', 'preStop'];
const SIGKILL_EXIT_CODE = 137;
/** Many runtimes catch these, but not to stop gracefully. */
const BORROWED_SIGNALS = ['SIGQUIT', 'SIGWINCH'];

export const seconds = (value: number): string => formatDuration(Number(Math.max(value, 0).toFixed(1)));

const hasClosedPort = ({ ports }: Evidence): boolean => ports.some(({ closedAt }) => closedAt !== undefined);

function ending({ outcome, exitCode, endedAt }: Evidence): string {
  return outcome === 'killed'
    ? 'It was killed at the end of the grace period.'
    : `The container ended after ${seconds(endedAt)}, with exit code ${exitCode ?? 'unknown'}.`;
}

/** Whether a hook's shell said that it lacks a program. A script goes on after that, and may well exit with 0. */
export function lacksProgram({ output }: { readonly output: string }): boolean {
  return /sh: .*: (?:command )?not found$/m.test(output);
}

export function hookCause({ hooks, graceSeconds, endedAt, signalAt, outcome }: Evidence): Cause | Doubt | undefined {
  const hook = hooks.find((run) => run.hook === 'preStop');
  if (!hook?.end && signalAt >= graceSeconds && (hook ? endedAt > graceSeconds - 1 : outcome === 'killed')) {
    const message = `preStop still ran at the end of the grace period of ${graceSeconds}s, which left the app no time.`;
    const advice = `Make the hook return sooner, or raise ${GRACE_FIELD}.`;
    return { rule: preStopOverGrace, message, advice, field: PRE_STOP };
  }
  return hook?.end && hookFailure(hook.end);
}

function hookFailure({ started, exitCode, output }: NonNullable<SeenHook['end']>): Cause | Doubt | undefined {
  if (exitCode === 0 && lacksProgram({ output }))
    return { doubt: 'preStop exited with 0, but its shell did not find a program, so its work may be undone.' };
  // A hook that waits for PID 1 is killed with it.
  if (exitCode === 0 || exitCode === SIGKILL_EXIT_CODE) return undefined;
  const [message, advice] = started
    ? [
        `preStop failed with exit code ${exitCode}, and the stop went on without it.`,
        'Fix the hook. On a terminal, this command shows what it printed.',
      ]
    : [
        'preStop could not start, because its program is not in the image or cannot be run.',
        'Use a program that the image has. To wait, use the sleep handler, which needs none.',
      ];
  return { rule: hookFailed, message, advice, field: PRE_STOP };
}

function wrongSignal(evidence: Evidence): Cause | undefined {
  const { signal, processes, chain, app, outcome, cutRequests } = evidence;
  const name = signalName(signal);
  const owners = SIGNAL_OWNERS.filter((owner) => owner.signal === name);
  if (signal === SIGTERM || processes.some(({ program }) => owners.some(({ programs }) => programs.test(program))))
    return undefined;
  const waiter = chain.find(({ handled }) => handled(SIGTERM) && !handled(signal));
  // These two take SIGQUIT as the order to drop their work, and then exit with 0.
  const wentBadly = outcome !== 'clean' || cutRequests || /^(?:gunicorn|celery)$/.test(app.program);
  const isUnheard = waiter !== undefined && (outcome === 'killed' || evidence.exitCode === 128 + signal);
  const isDraining = outcome === 'killed' && hasClosedPort(evidence);
  if (!isUnheard && !(BORROWED_SIGNALS.includes(name) && wentBadly && !isDraining)) return undefined;
  return {
    rule: stopSignalMismatch,
    message: `the stop signal was ${name}, on which ${quote((waiter ?? app).program)} does not stop gracefully. ${ending(evidence)}`,
    advice: 'Add STOPSIGNAL SIGTERM to the Dockerfile. An image inherits its stop signal from its base image.',
    field: ['image'],
  };
}

function launcherInTheWay(evidence: Evidence): Cause | undefined {
  const { chain, app, signal, signalAt, endedAt, outcome, exitCode } = evidence;
  const launchers = chain.slice(0, -1);
  // An app that ended before its launcher was not cut off.
  if (app.exitedAt !== undefined) return undefined;
  const isKilled = outcome === 'killed';
  const shell = launchers.find(
    ({ program, handled }) =>
      SHELLS.has(program) && (handled(signal) ? isKilled && app.reaction === 'slept' : isKilled || exitCode !== 0),
  );
  const manager = launchers.find(isPackageManager);
  const isOrphaned = launchers.some(({ exitedAt }) => exitedAt !== undefined && exitedAt < endedAt);
  const [name, victim] = [signalName(signal), quote(app.program)];
  if (manager && shell !== chain[0] && (shell !== undefined || isOrphaned || (exitCode !== 0 && !isKilled))) {
    const fate = isKilled ? 'did not pass it on' : `exited ${seconds(endedAt - signalAt)} later`;
    return {
      rule: sigtermLost,
      message: `${quote(manager.program)} got ${name} and ${fate}, so ${victim} was killed while it was running.`,
      advice: `Start ${victim} directly, with the command that the package's script runs.`,
    };
  }
  // An app with no handler loses nothing by being cut off.
  if (!shell || !(isKilled || app.handled(SIGTERM))) return undefined;
  const message = `${name} reached the shell ${quote(shell.program)}, which did not pass it on to ${victim}. ${ending(evidence)}`;
  return { rule: shellSwallowsSigterm, message, advice: shellAdvice(shell, evidence) };
}

function shellAdvice(shell: SeenProcess, { signal, processes }: Evidence): string {
  const children = processes.filter(({ parent }) => parent === shell.pid);
  if (children.some(({ program }) => program === 'tee' || program === 'cat'))
    return 'A shell stays for as long as its pipeline runs, even with exec. Drop the pipe and put exec before the app.';
  return shell.handled(signal)
    ? 'A shell runs a trap only between commands. Start the app with exec, or have the trap pass the signal on and wait.'
    : "Put exec right before the name of the app's program. In a Dockerfile, write CMD and ENTRYPOINT as JSON lists.";
}

function killed(evidence: Evidence): Cause | Doubt {
  const { app, signal, signalAt, graceSeconds, chain } = evidence;
  const [name, program] = [signalName(signal), quote(app.program)];
  if (!app.handled(signal) && app.handledAtEnd(signal))
    return {
      doubt: `${program} set its handler only after ${name} had come. Give it a readiness probe, and try again.`,
    };
  // Node catches the signal once by itself, only to raise it again, which PID 1 ignores.
  const mayBeNodesOwn = /^node(?:js)?$/.test(app.program) && !hasClosedPort(evidence);
  if (!app.handled(signal) || (mayBeNodesOwn && !app.handledAtEnd(signal))) {
    return {
      rule: sigtermUnhandled,
      message: `${program} has no handler for ${name}, and so ignored it. ${ending(evidence)}`,
      advice: SHELLS.has(app.program)
        ? 'Add a trap for the signal to the script, and have it wait with "sleep N & wait". More grace cannot help.'
        : `Handle ${name} in the app: finish the work in hand, and exit. More grace cannot help.`,
    };
  }
  const isWorking = app.cpuSeconds >= 0.1;
  if (mayBeNodesOwn && app.reaction === 'slept' && !isWorking)
    return {
      doubt: `${program} was killed, but was not seen to run after ${name}. Its machine may be busy. Try again.`,
    };
  const state = isWorking
    ? 'It was still working.'
    : 'It was idle, and a handler that waits for work looks the same as one that is stuck.';
  const behindShell = chain.slice(0, -1).some((one) => SHELLS.has(one.program)) && !hasClosedPort(evidence);
  return {
    rule: killedAtEndOfGrace,
    message: `${program} handles ${name}, but had not exited ${seconds(graceSeconds - signalAt)} after it, and was killed. ${state}`,
    advice: `${behindShell ? "Check that the script's trap passes the signal on. " : ''}Raise ${GRACE_FIELD} above the time of its longest task. If it is killed then too, its handler never exits.`,
  };
}

function crashed({ app, signal, outcome, exitCode, endedAt }: Evidence): Cause | undefined {
  if (outcome === 'clean' || exitCode === 128 + signal) return undefined;
  const [problem, advice] =
    outcome === 'out-of-memory'
      ? ['ran out of memory', 'Raise its memory limit, or have it use less as it stops.']
      : [
          `failed with exit code ${exitCode ?? 'unknown'}`,
          `Have it handle ${signalName(signal)}, finish its work, and exit with 0.`,
        ];
  return {
    rule: failsAtEveryStop,
    message: `${quote(app.program)} ${problem}, ${seconds(endedAt)} into its stop.`,
    advice,
  };
}

/** A trap that exits without waiting for the app looks the same as an app that exits at once. */
function trapDoubt(evidence: Evidence): Doubt | undefined {
  const { chain, app, endedAt, signalAt } = evidence;
  const isBehindTrap = chain.slice(0, -1).some(({ program, handled }) => SHELLS.has(program) && handled(SIGTERM));
  const hasReacted = hasClosedPort(evidence) || (app.reaction !== 'slept' && endedAt - signalAt > 0.5);
  if (!isBehindTrap || app.exitedAt !== undefined || hasReacted) return undefined;
  return {
    doubt: `a script's trap ended the container, and ${quote(app.program)} was not seen to stop first. It may have exited at once, or been cut off. Try again with --request and a slow path, or start it with exec.`,
  };
}

/** What became of the container's stop signal. It gives nothing for a container that stopped well. */
export function signalCause(evidence: Evidence): Cause | Doubt | undefined {
  const { outcome, hooks } = evidence;
  // The preStop has stopped the app, so no signal came.
  if (hooks.some(({ hook, end }) => hook === 'preStop' && !end))
    return outcome === 'killed' ? undefined : crashed(evidence);
  return (
    wrongSignal(evidence) ??
    launcherInTheWay(evidence) ??
    (outcome === 'killed' ? killed(evidence) : (crashed(evidence) ?? trapDoubt(evidence)))
  );
}
