import { quote } from '../../../base/text.js';
import { commandOn } from '../../findings/commands.js';
import { manual } from '../../findings/remedy.js';
import type { StaticRule } from '../../findings/rule.js';
import { deployment, stopsTaking } from '../../findings/stop-examples.js';
import { historiesOf, isKill, STOPS_TO_CLEAR, type ContainerStop } from '../../findings/stop-history.js';
import { hasPreStopFailed, signalOfExit } from '../../pod/outcome.js';

/** One failure may be chance. */
const LEAST_STOPS = 2;
/** The signals with which common images ask to be stopped, and which end a program that does not expect them. */
const STOP_SIGNALS = new Set(['SIGQUIT', 'SIGHUP', 'SIGUSR1', 'SIGUSR2', 'SIGRTMIN+3']);

function hasCrashed({ outcome }: ContainerStop): boolean {
  return outcome === 'failed' || outcome === 'out-of-memory';
}

function describeCrash({ outcome, exitCode }: ContainerStop): string {
  if (outcome === 'out-of-memory') return 'it runs out of memory';
  const signal = signalOfExit(exitCode ?? 0) ?? '';
  const hint = STOP_SIGNALS.has(signal) ? `, as on ${signal}, which may be its image's STOPSIGNAL` : '';
  return `it exits with code ${exitCode ?? 0}${hint}`;
}

export const failsAtEveryStop: StaticRule = {
  id: 'fails-at-every-stop',
  since: '0.3',
  restsOn: 'stops',
  summary: 'Recent stops all ended in a crash or a failed preStop hook.',
  reason:
    'An app that crashes as it stops loses its work as surely as one that is killed, and a preStop that fails has not ' +
    `done its own. It is reported when that is so for the newest ${STOPS_TO_CLEAR} stops under the present grace period, ` +
    `hooks and commands, of which there must be at least ${LEAST_STOPS}. An exit by the container's own stop signal is clean.`,
  fix: 'Run `gracekeeper rehearse`, which shows the signal that comes and what the hook prints.',
  severities: ['warning'],
  check(input) {
    return historiesOf(input).flatMap(({ container: { name, path, preStop }, stops }) => {
      const recent = stops.slice(-STOPS_TO_CLEAR);
      const last = recent.at(-1);
      // A kill is for killed-at-end-of-grace to explain.
      const allFail = recent.every((ending) => hasCrashed(ending) || (hasPreStopFailed(ending) && !isKill(ending)));
      if (!last || recent.length < LEAST_STOPS || !allFail) return [];
      const how = hasCrashed(last) ? describeCrash(last) : 'its preStop hook fails';
      return {
        severity: 'warning',
        container: name,
        path: hasCrashed(last) ? path : (preStop?.path ?? path),
        message: `${quote(name)} has failed at every recent stop: ${how}.`,
        remedy: manual(`To see why, run: ${commandOn('rehearse', input.workload)}`),
      };
    });
  },
  examples: {
    given: {
      text: 'its last three pods exited with code 131 as they stopped',
      facts: { stops: stopsTaking([1, 1, 1], 131) },
    },
    failing: deployment(),
    passing: `${deployment().trimEnd()}\n        command: [webd, --graceful]\n`,
  },
};
