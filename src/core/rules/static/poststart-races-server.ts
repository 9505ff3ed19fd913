import { portOwners } from '../../model/ports.js';
import { manual } from '../remedy.js';
import type { StaticRule } from '../rule.js';
import { pod, script } from './examples.js';
import { hookFault } from './faults.js';

const FIX = 'Retry the call for a limited time, in an exec hook.';
const PORTS = 'ports: [{containerPort: 8080}]';

export const postStartRacesServer: StaticRule = {
  id: 'poststart-races-server',
  since: '0.1',
  summary: "postStart calls its own container's server, which may not be listening yet.",
  reason:
    'postStart starts at the same moment as the app, a refused connection is not retried, and a failed hook restarts ' +
    'the container. It is a warning when the hook makes one such call, with no wait before it and no retry.',
  fix: FIX,
  severities: ['warning'],
  check({ pod: { containers, hooks }, workload }) {
    if (!hooks.some(({ behaviour }) => behaviour.localCalls.length > 0)) return [];
    const owners = portOwners(containers);
    return containers.flatMap((container) => {
      const hook = container.postStart;
      // An undeclared port is the container's own only if nothing else shares its network.
      const alone =
        !workload.template.spec.hostNetwork && containers.every((each) => each === container || each.role === 'init');
      const isOwn = (port: number, assumed: boolean): boolean => owners.get(port) === container || (alone && !assumed);
      const [call, ...others] = hook?.behaviour.localCalls ?? [];
      if (!hook || !call || hook.meshOwned || !call.immediate || call.waits || !isOwn(call.port, call.assumed))
        return [];
      if (others.some(({ port, waits }) => port === call.port && (waits || call.tested))) return [];
      const problem = `calls its own port ${call.port} once, when the app may not be listening yet.`;
      return hookFault('warning', hook, problem, manual(FIX));
    });
  },
  examples: {
    failing: pod({ container: `${PORTS}\n${script('postStart', 'curl -f -m 5 localhost:8080/warm')}` }),
    passing: pod({
      container: `${PORTS}\n${script('postStart', 'curl -f -m 5 --retry 10 --retry-connrefused localhost:8080/warm')}`,
    }),
  },
};
