import { manual } from '../remedy.js';
import { limitOf, type StaticRule } from '../rule.js';
import { pod, script } from './examples.js';
import { hookFault } from './faults.js';

const FIX = 'Redirect both streams of the background job: >/dev/null 2>&1 &';

export const hookHoldsOutput: StaticRule = {
  id: 'hook-holds-output',
  since: '0.1',
  summary: "A background job keeps the hook's output open, so the hook does not end.",
  reason:
    'containerd waits until standard output and standard error are closed, not until the command exits. ' +
    'It is a warning when a job started with & outlives the script and has either stream. The wrapper reads the output ' +
    'itself, so a wrapped hook is not affected.',
  fix: FIX,
  severities: ['warning'],
  check({ pod, injection }) {
    return pod.hooks
      .filter((hook) => hook.behaviour.holdsOutput && !limitOf(hook, injection))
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
