import { formatDuration } from '../../../base/duration.js';
import { quote } from '../../../base/text.js';
import type { AnalysedHook } from '../../container/pod.js';
import { reserveOf } from '../../workload/injection.js';
import { GRACE_FIELD } from '../../workload/keys.js';
import { DEFAULT_GRACE_SECONDS, LEAST_SECONDS_AFTER_SIGTERM } from '../../timeline/grace.js';
import { usesUp, type Stop } from '../../timeline/timeline.js';
import type { Fault } from '../../findings/finding.js';
import { manual } from '../../findings/remedy.js';
import type { RuleInput, StaticRule } from '../../findings/rule.js';
import { pod, script } from '../../findings/examples.js';
import { hookFault } from '../../findings/faults.js';
import { makeRoomFor } from '../../findings/grace-advice.js';
import { onceSignalled } from '../../findings/signal-faults.js';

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
    remedy: onceSignalled(makeRoomFor('the hook', earliestSignal, input), container, input),
  };
}

/** Whether preStop ends in time, but leaves the app no more than it would get after a hook that had not. */
function leavesTooLittle({ earliestSignal, sigkill }: Stop): boolean {
  return earliestSignal > 0 && sigkill.least - earliestSignal <= LEAST_SECONDS_AFTER_SIGTERM;
}

/** Injection reads no ConfigMap, so a mounted script gets the default timeout even where it visibly needs more. */
function cutShortByDefault(hook: AnalysedHook, timeout: number, input: RuleInput): Fault[] {
  const needed = hook.behaviour.leastBeforeSignal;
  if (hook.origins.length === 0 || needed <= timeout) return [];
  const cut = `is cut off when the ${formatDuration(timeout)} of grace are over.`;
  if (needed === Infinity) return [hookFault('error', hook, `never ends, and ${cut}`, manual('Make the hook return.'))];
  return [
    hookFault('error', hook, `sleeps ${formatDuration(needed)}, but ${cut}`, makeRoomFor('the hook', needed, input)),
  ];
}

export const preStopOverGrace: StaticRule = {
  id: 'prestop-over-grace',
  since: '0.1',
  summary: 'preStop uses up the grace period, so the app is killed almost as soon as it is signalled.',
  reason:
    'preStop runs inside the grace period, and SIGTERM comes only after it. It is an error when the least time that the ' +
    'hook takes, before it ends or itself signals the app, is the whole grace period or more. If it leaves 2s or less, it is ' +
    'a warning under the default grace period, and a note under one that was chosen just above the sleep. ' +
    'A sleep after a signal, or after a command such as stop or quit, only waits for the app and does not count.',
  fix: `Raise ${GRACE_FIELD} above the hook's time plus the app's own, or shorten the hook.`,
  severities: ['error', 'warning', 'note'],
  check(input) {
    const { pod, timeline, injection } = input;
    return timeline.stops
      .filter(
        (stop) =>
          usesUp(stop, timeline.grace) || (reserveOf(injection) === 0 && stop.role === 'app' && leavesTooLittle(stop)),
      )
      .flatMap((stop) => {
        const hook = pod.containers.find(({ name }) => name === stop.container)?.preStop;
        // A default timeout ends the hook when the author's grace is over, and the reserve is then left to the app.
        const leavesReserve = reserveOf(injection) > 0 && stop.earliestSignal === stop.preStop?.limit?.seconds;
        if (!hook) return [];
        if (leavesReserve) return cutShortByDefault(hook, stop.earliestSignal, input);
        const fault = describe(hook, stop, input);
        if (usesUp(stop, timeline.grace)) return fault;
        // The API server fills in the default, so a grace period of 30s may never have been chosen.
        return { ...fault, severity: timeline.grace === DEFAULT_GRACE_SECONDS ? 'warning' : 'note' };
      });
  },
  examples: {
    failing: pod({ container: script('preStop', 'sleep 75') }),
    passing: pod({ spec: `${GRACE_FIELD}: 85`, container: script('preStop', 'sleep 75') }),
  },
};
