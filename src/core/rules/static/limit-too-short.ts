import { formatDuration } from '../../../base/duration.js';
import type { AnalysedHook } from '../../container/pod.js';
import { entryFor } from '../../workload/injection.js';
import { INJECT_LABEL, TIMEOUT_ANNOTATIONS } from '../../workload/keys.js';
import { wantsInjection } from '../../injection/eligibility.js';
import { defaultPostStartTimeout } from '../../injection/choose-timeout.js';
import type { Fault } from '../../findings/finding.js';
import { choice, manual, type Remedy } from '../../findings/remedy.js';
import type { RuleInput, StaticRule } from '../../findings/rule.js';
import { pod, script } from '../../findings/examples.js';
import { annotateTimeout, hookFault } from '../../findings/faults.js';

/** A preStop's timeout also has to fit in the grace period, so its owner has to weigh the two. */
function remedy(hook: AnalysedHook, needed: number, { workload, context }: RuleInput): Remedy {
  const annotation = TIMEOUT_ANNOTATIONS[hook.name];
  if (hook.name === 'preStop') return manual(`Raise ${annotation} above ${formatDuration(needed)}, or remove it.`);
  const seconds = defaultPostStartTimeout(Math.max(needed, hook.behaviour.declaredSeconds), context.policy);
  return choice(`Raise ${annotation} to ${formatDuration(seconds)}.`, annotateTimeout(hook, seconds, workload));
}

function check(hook: AnalysedHook, input: RuleInput): Fault[] {
  if (!hook.wrapping && !(TIMEOUT_ANNOTATIONS[hook.name] in input.workload.template.metadata.annotations)) return [];
  const planned = entryFor(input.plan().hooks, hook);
  const needed = Math.max(hook.behaviour.duration.least, hook.behaviour.leastBeforeSignal);
  // A hook that never ends is given a timeout in order to be cut short.
  if (planned?.reason !== 'annotation' || needed === Infinity || planned.limit.seconds > needed) return [];
  const isKilled = planned.limit.onTimeout === 'kill';
  const fate = isKilled ? 'is always killed' : 'is never waited for to its end';
  const problem = `needs ${formatDuration(needed)} or more, but its limit is ${formatDuration(planned.limit.seconds)}, so it ${fate}.`;
  return [hookFault(isKilled ? 'error' : 'warning', hook, problem, remedy(hook, needed, input))];
}

const withTimeout = (timeout: string): string =>
  pod({
    metadata: `labels:\n  ${INJECT_LABEL}: enabled\nannotations:\n  ${TIMEOUT_ANNOTATIONS.postStart}: ${timeout}`,
    container: script('postStart', 'sleep 400; warm-cache'),
  });

export const limitTooShort: StaticRule = {
  id: 'limit-too-short',
  since: '0.2',
  summary: 'An annotated timeout is no longer than the time that the hook visibly needs.',
  reason:
    'The wrapper then cuts the hook short in every run. It is an error if the hook is killed at its timeout, since a ' +
    'killed postStart restarts its container for ever. It is a warning if the hook is detached instead.',
  fix: "Raise the timeout above the hook's time, or shorten the hook.",
  severities: ['error', 'warning'],
  check(input) {
    const { workload, context } = input;
    // With no cluster at hand, the namespace may ask for injection.
    const isInjected = !context.namespaceLabels || wantsInjection(workload, context);
    return input.pod.hooks.flatMap((hook) => (isInjected || hook.wrapping ? check(hook, input) : []));
  },
  examples: { failing: withTimeout('300s'), passing: withTimeout('600s') },
};
