import { entryFor } from '../../workload/injection.js';
import { manual } from '../../findings/remedy.js';
import type { StaticRule } from '../../findings/rule.js';
import { pod, script } from '../../findings/examples.js';
import { hookFault } from '../../findings/faults.js';

const FIX = 'Redirect both streams of the background job: >/dev/null 2>&1 &';

export const hookHoldsOutput: StaticRule = {
  id: 'hook-holds-output',
  since: '0.1',
  summary: "A background job keeps the hook's output open, so the hook does not end.",
  reason:
    'containerd waits until standard output and standard error are closed, not until the command exits. ' +
    'It is a warning when a job started with & outlives the script and has either stream. It is silent on a ' +
    'wrapped postStart, whose output the wrapper reads, and with the provider openshift, since CRI-O does not wait.',
  fix: FIX,
  severities: ['warning'],
  check({ pod, injection, context }) {
    if (context.policy.provider === 'openshift') return [];
    return pod.hooks
      .filter((hook) => hook.behaviour.holdsOutput && !(hook.name === 'postStart' && entryFor(injection.hooks, hook)))
      .map((hook) => {
        const problem = 'leaves a background job with its output open, so it runs until that job ends.';
        return hookFault('warning', hook, problem, manual(FIX));
      });
  },
  examples: {
    failing: pod({ container: script('postStart', 'watch-quota &') }),
    passing: pod({ container: script('postStart', 'watch-quota >/dev/null 2>&1 &') }),
  },
};
