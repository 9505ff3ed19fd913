import { quote } from '../../../base/text.js';
import { likelyPortOwners } from '../../container/port-owners.js';
import { manual } from '../../findings/remedy.js';
import type { StaticRule } from '../../findings/rule.js';
import { pod, script } from '../../findings/examples.js';
import { hookFault } from '../../findings/faults.js';

const FIX = 'Move the other container ahead of this one, or make it a native sidecar.';
const WAIT = script('postStart', 'timeout 60 sh -c "until nc -z localhost 7400; do sleep 1; done"');
const CACHE = '- name: cache\n  image: cache:1.0\n  ports: [{containerPort: 7400}]';

export const postStartWaitsForLaterContainer: StaticRule = {
  id: 'poststart-waits-for-later-container',
  since: '0.1',
  summary: 'postStart waits for a container that starts only after the hook has returned.',
  reason:
    'The kubelet starts containers in order, and waits for each postStart before it starts the next. ' +
    'It is an error when the hook waits for, or depends on, a local port that only a later container has: one ' +
    'that it declares, that its image exposes, or on which its well-known program listens.',
  fix: FIX,
  severities: ['error'],
  check({ pod: { containers, hooks } }) {
    if (!hooks.some(({ behaviour }) => behaviour.localCalls.length > 0)) return [];
    const owners = likelyPortOwners(containers);
    return containers.flatMap(({ postStart: hook }, index) => {
      for (const { port, needed } of hook?.behaviour.localCalls ?? []) {
        const owner = owners.get(port);
        if (!hook || !owner || !needed || containers.indexOf(owner) <= index) continue;
        const problem = `needs port ${port} of ${quote(owner.name)}, which starts only after the hook returns.`;
        return hookFault('error', hook, problem, manual(FIX));
      }
      return [];
    });
  },
  examples: {
    failing: pod({ container: WAIT, next: CACHE }),
    passing: pod({ spec: `initContainers:\n${CACHE}\n  restartPolicy: Always`, container: WAIT }),
  },
};
