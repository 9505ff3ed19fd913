import { formatDuration } from '../../../base/duration.js';
import { quote } from '../../../base/text.js';
import type { AnalysedHook } from '../../hooks/pod.js';
import { reserveOf } from '../../model/injection.js';
import { GRACE_FIELD } from '../../model/keys.js';
import { usesUp, type Stop } from '../../timeline/timeline.js';
import type { Fault } from '../finding.js';
import { manual } from '../remedy.js';
import type { RuleInput, StaticRule } from '../rule.js';
import { pod, script } from './examples.js';
import { hookFault, makeRoomFor, sinceLimitWasLost } from './faults.js';

function describe(hook: AnalysedHook, { preStop, earliestSignal, sigterm, sigkill }: Stop, input: RuleInput): Fault {
  const grace = formatDuration(input.timeline.grace);
  const left = `leaving ${formatDuration(sigkill.greatest - sigterm.greatest)} after SIGTERM`;
  if (earliestSignal === Infinity) {
    return hookFault(
      'error',
      hook,
      `never ends, so it uses all ${grace} of grace, ${left}.`,
      manual('Make the hook return.'),
    );
  }
  const container = hook.container.name;
  const time = formatDuration(earliestSignal);
  const takes = earliestSignal === preStop?.limit?.seconds ? `reaches its limit of ${time}` : `sleeps ${time}`;
  return {
    severity: 'error',
    container,
    path: hook.path,
    message: `${quote(container)} ${takes} in preStop but grace is ${grace}, ${left}.`,
    remedy: makeRoomFor('the hook', earliestSignal, input),
  };
}

export const preStopOverGrace: StaticRule = {
  id: 'prestop-over-grace',
  since: '0.1',
  summary: 'preStop uses up the grace period, so the app is killed almost as soon as it is signalled.',
  reason:
    'preStop runs inside the grace period, and SIGTERM comes only after it. It is an error when the least time that the ' +
    'hook takes, before it ends or itself signals the app, is the whole grace period or more. ' +
    'A sleep after a signal, or after a command that by its words stops the app, is a wait and does not count.',
  fix: `Raise ${GRACE_FIELD} above the hook's time plus the app's own, or shorten the hook.`,
  severities: ['error'],
  check(input) {
    const { pod, timeline, injection } = input;
    return timeline.stops
      .filter((stop) => usesUp(stop, timeline.grace))
      .flatMap((stop) => {
        const hook = pod.containers.find(({ name }) => name === stop.container)?.preStop;
        // A default limit ends the hook when the author's grace is over, and the reserve is then left to the app.
        const leavesReserve = reserveOf(injection) > 0 && stop.earliestSignal === stop.preStop?.limit?.seconds;
        return hook && !leavesReserve ? { ...describe(hook, stop, input), since: sinceLimitWasLost(hook, input) } : [];
      });
  },
  examples: {
    failing: pod({ container: script('preStop', 'sleep 75') }),
    passing: pod({ spec: `${GRACE_FIELD}: 85`, container: script('preStop', 'sleep 75') }),
  },
};
