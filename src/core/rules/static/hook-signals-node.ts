import { manual } from '../../findings/remedy.js';
import type { StaticRule } from '../../findings/rule.js';
import { pod, script } from '../../findings/examples.js';
import { hookFault } from '../../findings/faults.js';

const FIX =
  'Signal the app by the id in its own PID file, or remove the signal: the kubelet sends SIGTERM after preStop.';

export const hookSignalsNode: StaticRule = {
  id: 'hook-signals-node',
  since: '0.2',
  summary: "A hook signals process 1 in a hostPID pod, where that is the node's init and not the app.",
  reason:
    "With hostPID the container sees the node's processes. The app never gets the signal, and the node's init may " +
    'act on it, as far as rebooting. It is an error when a hook signals process 1, its children or every process. ' +
    'It is silent on kill -0, and under nsenter or chroot, where the node is meant.',
  fix: FIX,
  severities: ['error'],
  check({ pod, workload }) {
    if (!workload.template.spec.hostPID) return [];
    return pod.hooks
      .filter(({ behaviour }) => behaviour.signalsInit)
      .map((hook) => {
        const problem = "signals process 1 or its children, but with hostPID that is the node's init.";
        const fix = hook.name === 'preStop' ? FIX : 'Signal the app by the id in its own PID file.';
        return hookFault('error', hook, problem, manual(fix));
      });
  },
  examples: {
    failing: pod({ spec: 'hostPID: true', container: script('preStop', 'kill -QUIT 1; sleep 5') }),
    passing: pod({ spec: 'hostPID: true', container: script('preStop', 'kill -QUIT "$(cat /run/web.pid)"; sleep 5') }),
  },
};
