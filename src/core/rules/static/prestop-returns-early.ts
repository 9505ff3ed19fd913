import { manual } from '../../findings/remedy.js';
import type { StaticRule } from '../../findings/rule.js';
import { pod, script } from '../../findings/examples.js';
import { hookFault } from '../../findings/faults.js';

const FIX = 'Wait in the hook until the app has gone.';
const WAIT = 'while kill -0 1; do sleep 1; done';

export const preStopReturnsEarly: StaticRule = {
  id: 'prestop-returns-early',
  since: '0.1',
  summary: 'preStop sends a signal and does not wait, so SIGTERM follows at once.',
  reason:
    'The kubelet sends the stop signal as soon as the hook returns, which can turn a graceful stop into a quick one. ' +
    'It is noted when nothing that takes time follows a kill, pkill, killall or nginx -s.',
  fix: FIX,
  severities: ['note'],
  check({ pod }) {
    return pod.hooks
      .filter(({ name, behaviour }) => name === 'preStop' && behaviour.returnsRightAfterSignal)
      .map((hook) => {
        const problem = 'sends a signal and returns, so SIGTERM follows at once.';
        return hookFault('note', hook, problem, manual(FIX));
      });
  },
  examples: {
    failing: pod({ container: script('preStop', 'kill -QUIT 1') }),
    passing: pod({ container: script('preStop', `kill -QUIT 1; ${WAIT}`) }),
  },
};
