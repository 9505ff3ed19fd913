import { formatDuration } from '../../../base/duration.js';
import { quote } from '../../../base/text.js';
import { WITHOUT_OWN_HANDLER } from '../../catalog/stop-signals.js';
import type { AnalysedContainer } from '../../container/pod.js';
import { GRACE_FIELD } from '../../workload/keys.js';
import { graceOf } from '../../timeline/grace.js';
import { manual } from '../../findings/remedy.js';
import type { RuleInput, StaticRule } from '../../findings/rule.js';
import { graceFault } from '../../findings/faults.js';
import { signalFaultOf, type SignalFault } from '../../findings/signal-faults.js';
import { deployment, stopsTaking } from '../../findings/stop-examples.js';
import { commandOn } from '../../findings/commands.js';
import { recordedPreStop } from '../../pod/prestop.js';
import { isKill, killHistoriesOf, MOST_OF_GRACE, STOPS_TO_CLEAR } from '../../findings/stop-history.js';
import type { ContainerHistory, ContainerStop } from '../../findings/stop-history.js';

/** Why a container was killed, as a clause, and what to do then. */
type Cause = Partial<Pick<SignalFault, 'cause' | 'origins'>> & { readonly advice: string };

const HANDLE_IT = 'Handle SIGTERM in the app, or exec it from its start script. More grace will not help.';

/** The signs that the app never hears the signal. They come first, since more time cannot fix that. */
function signalCause({ container, stops }: ContainerHistory, input: RuleInput): Cause | undefined {
  const found = signalFaultOf(container, input);
  // What loses the signal ends the container at once, and so explains no kill.
  const fault = found?.rule === 'sigterm-lost' ? undefined : found;
  if (fault?.certain) return fault;
  const isDeaf = container.onSigterm === 'ignores' && !container.preStop?.behaviour.signalsApp;
  if (isDeaf || stops.findLast(isKill)?.sigterm === 'unhandled')
    return { cause: 'its PID 1 does not act on SIGTERM', advice: fault?.advice ?? HANDLE_IT };
  return fault && { ...fault, advice: `To find out, run: ${commandOn('rehearse', input.workload)}` };
}

/** A guess ends with the command that settles it. */
function otherCause({ container, stops }: ContainerHistory, input: RuleInput): Cause {
  const rehearse = `run: ${commandOn('rehearse', input.workload)}`;
  if (preStopSeconds(container, stops.filter(isKill)) > graceOf(input.workload) * MOST_OF_GRACE) {
    const advice = `Make the hook return sooner or, if its work takes that long, raise ${GRACE_FIELD}.`;
    return { cause: 'its preStop took up the time', advice };
  }
  // A clean stop before the first kill or after the last may be of another image.
  if (stops.slice(stops.findIndex(isKill), stops.findLastIndex(isKill)).some(({ outcome }) => outcome === 'clean')) {
    const advice = `Raise ${GRACE_FIELD} above its longest task, or have it give work back on SIGTERM.`;
    return { cause: 'it sometimes needs more time', advice };
  }
  if (WITHOUT_OWN_HANDLER.test(container.pid1 ?? ''))
    return {
      cause: `${container.pid1 ?? ''} is PID 1, and most likely has no handler for SIGTERM`,
      advice: `Add one. To be sure, ${rehearse}`,
    };
  return { advice: `To find the cause, ${rehearse}` };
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
    'SIGKILL loses whatever the app was doing. The finding names the cause where the manifest, the image or the record ' +
    `shows it. It ends after ${STOPS_TO_CLEAR} clean stops, when the command changes, or when the app gets more time after its ` +
    'signal. A crash or an unrelated change, such as an added sleep, does not end it. A stop under a shortened grace ' +
    'period does not count, and neither does a grace period of 1s or less.',
  fix:
    `If the app is still finishing its work, raise ${GRACE_FIELD}. If it never acts on SIGTERM, more time ` +
    'will not help: give it a handler, or `exec` it from its start script. `gracekeeper rehearse` tells which.',
  severities: ['warning'],
  check(input) {
    return killHistoriesOf(input).map((history) => {
      const { container, stops } = history;
      const kills = stops.filter(isKill);
      const { cause, advice, origins } = signalCause(history, input) ?? otherCause(history, input);
      // No pod and no time is named, so a published result changes only when the count does.
      const count = stops.length === 1 ? 'its last stop' : `${kills.length} of its last ${stops.length} stops`;
      const after = formatDuration(kills.at(-1)?.stop.originalGraceSeconds ?? 0);
      const message = `${quote(container.name)} was killed after ${after} in ${count}${cause ? `: ${cause}` : ''}.`;
      return {
        ...graceFault('warning', input.workload, message, manual(advice)),
        container: container.name,
        ...(origins && { origins }),
      };
    });
  },
  examples: {
    given: {
      text: 'its last three pods were killed after 30s',
      facts: { stops: stopsTaking([30, 30, 30]) },
    },
    failing: deployment(),
    passing: deployment(90),
  },
};
