import { manual } from '../../findings/remedy.js';
import type { StaticRule } from '../../findings/rule.js';
import { pod, script } from '../../findings/examples.js';
import { hookFault } from '../../findings/faults.js';

const FIX = 'Wait in the hook until the app has gone.';
const WAIT_FOR_DRAIN =
  'Unless the answer waits for the drain, wait in the hook. To find out, run gracekeeper rehearse.';
const WAIT = 'while kill -0 1; do sleep 1; done';

export const preStopReturnsEarly: StaticRule = {
  id: 'prestop-returns-early',
  since: '0.1',
  summary: 'preStop starts a graceful stop and does not wait for it, so the stop signal follows at once.',
  reason:
    'The kubelet sends the stop signal as soon as the hook returns, which can turn a graceful stop into a quick one. ' +
    'It is noted when nothing that takes time follows a kill, pkill, killall or nginx -s, or a local request that ' +
    'starts a drain. A hook that sends the stop signal itself cuts nothing short.',
  fix: FIX,
  severities: ['note'],
  check({ pod }) {
    return pod.containers.flatMap(({ preStop, stopSignal }) => {
      const started = preStop?.behaviour.unawaited;
      if (!preStop || preStop.meshOwned || started === undefined || started === stopSignal) return [];
      if (started !== 'drain')
        return hookFault('note', preStop, `sends a signal and returns, so ${stopSignal} follows at once.`, manual(FIX));
      const problem = `ends with a request that starts a drain, so ${stopSignal} follows as soon as that is answered.`;
      return hookFault('note', preStop, problem, manual(WAIT_FOR_DRAIN));
    });
  },
  examples: {
    failing: pod({ container: script('preStop', 'kill -QUIT 1') }),
    passing: pod({ container: script('preStop', `kill -QUIT 1; ${WAIT}`) }),
  },
};
