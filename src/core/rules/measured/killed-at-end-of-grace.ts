import { formatDuration } from '../../../base/duration.js';
import { quote } from '../../../base/text.js';
import type { SigtermResponse } from '../../container/main-process.js';
import type { AnalysedContainer } from '../../container/pod.js';
import { GRACE_FIELD } from '../../workload/keys.js';
import { graceOf } from '../../timeline/grace.js';
import { manual } from '../../findings/remedy.js';
import type { StaticRule } from '../../findings/rule.js';
import { graceFault } from '../../findings/faults.js';
import { signalFaultOf } from '../../findings/signal-faults.js';
import { deployment, stopsTaking } from '../../findings/stop-examples.js';
import {
  historiesOf,
  isKill,
  isStillKilled,
  MOST_OF_GRACE,
  recordedPreStop,
  STOPS_TO_CLEAR,
} from '../../findings/stop-history.js';
import type { ContainerHistory, ContainerStop } from '../../findings/stop-history.js';

/** What can be known of why a container was killed, and what to do then. Each pair fits in one admission warning. */
const CAUSES = {
  deaf: [
    'its PID 1 does not act on SIGTERM',
    'Handle SIGTERM in the app, or exec it from its start script. More grace will not help.',
  ],
  shell: ['a shell keeps SIGTERM from the app', 'More grace will not help.'],
  likelyShell: ['its shell may keep SIGTERM from the app', ''],
  preStop: [
    'its preStop took up the time',
    `Make the hook return sooner or, if its work takes that long, raise ${GRACE_FIELD}.`,
  ],
  slow: [
    'it catches SIGTERM but does not exit in time',
    `Raise ${GRACE_FIELD} above its longest task. If it is killed when idle too, make its handler exit.`,
  ],
  sometimesSlow: [
    'it sometimes needs more time',
    `Raise ${GRACE_FIELD} above its longest task, or have it give work back on SIGTERM.`,
  ],
  unknown: [
    'it ignores SIGTERM or needs more time',
    'Follow its log as a pod stops. If it never reacts, make it handle SIGTERM. If it is still finishing work, raise grace.',
  ],
} as const;

type Cause = keyof typeof CAUSES;

const BY_MANIFEST: Partial<Record<SigtermResponse, Cause>> = {
  ignores: 'deaf',
  swallows: 'shell',
  'may-swallow': 'likelyShell',
};

/** The signs that the app never hears the signal come first, since more time cannot cure that. */
function causeOf({ container, stops }: ContainerHistory, grace: number): Cause {
  const kills = stops.filter(isKill);
  const sigterm = kills.findLast((kill) => kill.sigterm)?.sigterm;
  if (sigterm === 'unhandled') return 'deaf';
  // The manifest counts only where the record is silent, and where no preStop signals the app in the kubelet's place.
  const shown = sigterm || container.preStop?.behaviour.signalsApp ? undefined : BY_MANIFEST[container.onSigterm];
  if (shown) return shown;
  if (preStopSeconds(container, kills) > grace * MOST_OF_GRACE) return 'preStop';
  // A clean stop before the first kill or after the last may be of another image.
  const between = stops.slice(stops.findIndex(isKill), stops.findLastIndex(isKill));
  if (between.some(({ outcome }) => outcome === 'clean')) return 'sometimesSlow';
  return sigterm === 'handled' ? 'slow' : 'unknown';
}

/** How long the preStop kept the signal from the app. One that signals the app and waits is slow only because the app is. */
function preStopSeconds({ preStop }: AnalysedContainer, kills: readonly ContainerStop[]): number {
  if (!preStop) return 0;
  const { signalsApp, leastBeforeSignal } = preStop.behaviour;
  const recorded = kills.flatMap((kill) => recordedPreStop(kill) ?? []).at(-1);
  return recorded && !signalsApp ? recorded.seconds : leastBeforeSignal;
}

export const killedAtEndOfGrace: StaticRule = {
  id: 'killed-at-end-of-grace',
  since: '0.2',
  restsOn: 'stops',
  summary: 'Recent pods were still running when their grace period ended, and were killed.',
  reason:
    'SIGKILL loses whatever the app was doing. The finding counts the recorded stops under the present grace period, ' +
    'hooks and commands, whatever the image, and gives the cause where the record or the manifest shows it. It ends ' +
    `when one of those changes, or when the newest ${STOPS_TO_CLEAR} stops were in time. A stop under a shortened grace period ` +
    'does not count, and neither does a grace period of 1s or less.',
  fix:
    `If the app is still finishing its work, raise ${GRACE_FIELD}. If it never acts on SIGTERM, more time ` +
    'will not help: give it a handler, or `exec` it from its start script. To tell which, follow its log as a pod stops.',
  severities: ['warning'],
  check(input) {
    const grace = graceOf(input.workload);
    return historiesOf(input)
      .filter(isStillKilled)
      .map((history) => {
        const { container, stops } = history;
        const key = causeOf(history, grace);
        const [cause, general] = CAUSES[key];
        const isShell = key === 'shell' || key === 'likelyShell';
        const advice = isShell ? `${signalFaultOf(container, input)?.advice ?? ''} ${general}`.trim() : general;
        // No pod and no time is named, so a published result changes only when the count does.
        const count =
          stops.length === 1 ? 'its last stop' : `${stops.filter(isKill).length} of its last ${stops.length} stops`;
        const message = `${quote(container.name)} was killed after ${formatDuration(grace)} in ${count}: ${cause}.`;
        return { ...graceFault('warning', input.workload, message, manual(advice)), container: container.name };
      });
  },
  examples: {
    given: {
      text: 'its last three pods caught SIGTERM, and were killed after 30s',
      facts: { stops: stopsTaking([30, 30, 30], 'handled') },
    },
    failing: deployment(),
    passing: deployment(90),
  },
};
