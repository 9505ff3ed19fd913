import { formatDuration } from '../../../base/duration.js';
import { quote } from '../../../base/text.js';
import { GRACE_FIELD } from '../../workload/keys.js';
import { graceOf, LEAST_SECONDS_AFTER_SIGTERM } from '../../timeline/grace.js';
import { manual } from '../../findings/remedy.js';
import type { RuleInput, StaticRule } from '../../findings/rule.js';
import { graceFault } from '../../findings/faults.js';
import { makeRoomFor } from '../../findings/grace-advice.js';
import { deployment, stopsTaking } from '../../findings/stop-examples.js';
import {
  historiesOf,
  isKill,
  killHistoriesOf,
  MOST_OF_GRACE,
  type ContainerStop,
} from '../../findings/stop-history.js';
import { isLate } from '../../pod/outcome.js';
import { recordedPreStop } from '../../pod/prestop.js';

/** The time that a container took, without the drain delay, for which injection adds grace of its own. */
function ownSeconds({ seconds, stop }: ContainerStop, { injection }: RuleInput): number {
  const added = Math.max((stop.graceSeconds ?? 0) - stop.originalGraceSeconds, 0);
  return (seconds ?? 0) - Math.min(injection.delaySeconds, added);
}

export const stopNearGrace: StaticRule = {
  id: 'stop-near-grace',
  since: '0.2',
  restsOn: 'stops',
  summary: 'The slowest recent stop used more than four fifths of the grace period.',
  reason:
    'A stop that is a little slower will end in SIGKILL. The finding depends on the recorded stops under the present ' +
    'grace period, hooks and commands, and leaves out any drain delay. It is silent while pods are being killed, ' +
    'which killed-at-end-of-grace reports.',
  fix: `Raise ${GRACE_FIELD} to the value that the finding gives. A pod that stops sooner does not wait for it.`,
  severities: ['note'],
  check(input) {
    if (killHistoriesOf(input).length > 0) return [];
    const [slowest] = historiesOf(input)
      .flatMap(({ container, stops }) =>
        stops.map((ending) => ({ container, ending, seconds: ownSeconds(ending, input) })),
      )
      .filter(({ ending }) => !ending.stop.containers.some(isKill) && !isLate(ending, ending.stop))
      .sort((a, b) => b.seconds - a.seconds);
    const grace = graceOf(input.workload);
    // Times are whole seconds and include the kubelet's own delay, so the shortest say nothing about the app.
    if (!slowest || slowest.seconds <= Math.max(grace * MOST_OF_GRACE, LEAST_SECONDS_AFTER_SIGTERM)) return [];

    const { container, ending, seconds } = slowest;
    // A hook that never ends takes whatever it is given, so raising grace for it would lead in a circle.
    const recorded = recordedPreStop(ending);
    const hookRanOut = recorded
      ? recorded.outcome === 'timed-out' && recorded.seconds > grace * MOST_OF_GRACE
      : container.preStop !== undefined && seconds >= grace;
    const remedy = hookRanOut
      ? manual(
          `Its preStop may never have ended. Make it return sooner or, if its work takes longer, raise ${GRACE_FIELD}.`,
        )
      : makeRoomFor('the stop', seconds / MOST_OF_GRACE, input);
    const message = `${quote(container.name)} took ${formatDuration(seconds)} in its slowest recent stop, and grace is ${formatDuration(grace)}.`;
    return [{ ...graceFault('note', input.workload, message, remedy), container: container.name }];
  },
  examples: {
    given: { text: 'its last three pods took 12s, 28s and 19s to stop', facts: { stops: stopsTaking([12, 28, 19]) } },
    failing: deployment(),
    passing: deployment(45),
  },
};
