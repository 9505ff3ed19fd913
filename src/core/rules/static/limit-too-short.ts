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

/** A preStop's limit also has to fit in the grace period, so its owner has to weigh the two. */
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
  // A hook that never ends is given a limit in order to be cut short.
  if (planned?.reason !== 'annotation' || needed === Infinity || planned.limit.seconds > needed) return [];
  const isKilled = planned.limit.onTimeout === 'kill';
  const fate = isKilled ? 'is always killed' : 'is never waited for to its end';
  const problem = `needs ${formatDuration(needed)} or more, but its limit is ${formatDuration(planned.limit.seconds)}, so it ${fate}.`;
  return [hookFault(isKilled ? 'error' : 'warning', hook, problem, remedy(hook, needed, input))];
}

const limited = (limit: string): string =>
  pod({
    metadata: `labels:\n  ${INJECT_LABEL}: enabled\nannotations:\n  ${TIMEOUT_ANNOTATIONS.postStart}: ${limit}`,
    container: script('postStart', 'sleep 400; warm-cache'),
  });

export const limitTooShort: StaticRule = {
  id: 'limit-too-short',
  since: '0.2',
  summary: 'An annotated limit is no longer than the time that the hook visibly needs.',
  reason:
    'The wrapper then cuts the hook short in every run. That is an error with kill, since a killed postStart restarts its ' +
    'container for ever, and a warning with detach.',
  fix: "Raise the limit above the hook's time, or shorten the hook.",
  severities: ['error', 'warning'],
  check(input) {
    const {
      workload,
      context,
      pod: { hooks },
    } = input;
    // With no cluster at hand, the namespace may ask for injection.
    const isInjected = !context.namespaceLabels || wantsInjection(workload, context);
    return hooks.flatMap((hook) => (isInjected || hook.wrapping ? check(hook, input) : []));
  },
  examples: { failing: limited('300s'), passing: limited('600s') },
};
