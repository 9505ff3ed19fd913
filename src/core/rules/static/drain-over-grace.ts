import { formatDuration } from '../../../base/duration.js';
import { quote } from '../../../base/text.js';
import type { AnalysedContainer } from '../../container/pod.js';
import { GRACE_FIELD } from '../../workload/keys.js';
import type { Fault } from '../../findings/finding.js';
import type { Remedy } from '../../findings/remedy.js';
import type { RuleInput, StaticRule } from '../../findings/rule.js';
import { drainsOf, meshDrainsOf, type Drain } from '../../container/declared-drains.js';
import { pod } from '../../findings/examples.js';
import { hookFault } from '../../findings/faults.js';
import { makeRoomFor } from '../../findings/grace-advice.js';
import { onceSignalled } from '../../findings/signal-faults.js';

function remedy(seconds: number, input: RuleInput): Remedy {
  return makeRoomFor('the drain', seconds, input, ', or shorten the drain');
}

/** An app begins to drain when it is signalled, so the time for which preStop has `held` the signal comes first. */
function afterSignal(drains: readonly Drain[], held: number, input: RuleInput, container?: string): Fault | undefined {
  const { grace } = input.timeline;
  const [longest] = drains;
  if (!longest || held + longest.seconds <= grace) return undefined;
  const { setting, seconds, path, origins } = longest;
  const where = container === undefined ? quote(setting) : `${quote(setting)} of ${quote(container)}`;
  const after = held > 0 ? ` after ${formatDuration(held)} of preStop,` : '';
  const message = `${where} drains for ${formatDuration(seconds)}${after} but grace is ${formatDuration(grace)}.`;
  const fix = onceSignalled(remedy(held + seconds, input), container, input);
  return { severity: 'warning', container, path, message, origins, remedy: fix };
}

function inHook({ preStop }: AnalysedContainer, input: RuleInput): Fault | undefined {
  const { grace } = input.timeline;
  const seconds = preStop?.behaviour.drainSeconds ?? 0;
  if (!preStop || seconds <= grace || preStop.behaviour.leastBeforeSignal >= grace) return undefined;
  const problem = `drains for up to ${formatDuration(seconds)} but grace is ${formatDuration(grace)}.`;
  return hookFault('warning', preStop, problem, remedy(seconds, input));
}

export const drainOverGrace: StaticRule = {
  id: 'drain-over-grace',
  since: '0.1',
  summary: 'The pod declares a drain time that is longer than its grace period.',
  reason:
    'The container is killed when grace is over, however long it was told to drain. It is a warning when a drain asks for ' +
    'more than preStop leaves of grace. Drains are read from Istio, Linkerd, Consul and Kuma annotations; from flags, ' +
    "variables and JVM options named like shutdown-timeout; from the flags of a preStop's drain command; from Sidekiq's " +
    '-t; from the mounted configuration of well-known servers; and from any other mounted file that writes the unit. ' +
    "A mesh's drain time counts only for a proxy that obeys it, which a native Istio, Kuma or Linkerd sidecar does not.",
  fix: `Raise ${GRACE_FIELD} above the drain time, or shorten the drain.`,
  severities: ['warning'],
  check(input) {
    const { workload, pod, timeline } = input;
    const signalled = new Map(timeline.stops.map(({ container, earliestSignal }) => [container, earliestSignal]));
    const inContainers = pod.containers.map((container) => {
      // A preStop that takes all of grace has a finding of its own.
      const held = signalled.get(container.name) ?? 0;
      const drains = drainsOf(container);
      return afterSignal(drains, held < timeline.grace ? held : 0, input, container.name) ?? inHook(container, input);
    });
    return [afterSignal(meshDrainsOf(workload), 0, input), ...inContainers].filter((fault) => fault !== undefined);
  },
  examples: {
    failing: pod({ container: 'args: [--shutdown-timeout=90s]' }),
    passing: pod({ spec: `${GRACE_FIELD}: 100`, container: 'args: [--shutdown-timeout=90s]' }),
  },
};
