import { quote } from '../../../base/text.js';
import { callsTo } from '../../container/service-calls.js';
import { entryFor } from '../../workload/injection.js';
import { manual } from '../../findings/remedy.js';
import type { StaticRule } from '../../findings/rule.js';
import { pod, script, serviceOf } from '../../findings/examples.js';
import { hookFault } from '../../findings/faults.js';

const FIX = 'Let the hook go on without it, or call localhost. A timeout only makes a restart loop.';
const LOOK_UP = 'getent hosts shop';

export const postStartWaitsForOwnService: StaticRule = {
  id: 'poststart-waits-for-own-service',
  since: '0.2',
  summary: "postStart waits for a Service that only this workload's ready pods can fill.",
  reason:
    'A pod is not ready until postStart returns, so the first pod never starts, nor does any after all have gone down. ' +
    'It is an error when the hook needs an answer from the Service, or a DNS record of a headless one. ' +
    'It is silent if the Service publishes addresses that are not ready, or may have other pods behind it.',
  fix: FIX,
  severities: ['error'],
  check({ pod, workload, context, injection }) {
    const services = context.services?.filter(
      ({ shared, publishesNotReady }) => shared === false && !publishesNotReady,
    );
    if (!services?.length) return [];
    return pod.hooks.flatMap((hook) => {
      const { seconds = Infinity, onTimeout } = entryFor(injection.hooks, hook)?.limit ?? {};
      if (hook.name !== 'postStart' || (seconds < Infinity && onTimeout === 'detach')) return [];
      const needed = services.find((service) => hook.dependsOn(callsTo(service, workload.namespace)));
      if (!needed) return [];
      const problem = `needs Service ${quote(needed.name)}, which has no ready pod until the hook returns, so the first pod never starts.`;
      return { ...hookFault('error', hook, problem, manual(FIX)), restsOn: 'services' as const };
    });
  },
  examples: {
    failing: pod({ container: script('postStart', `timeout 60 sh -c "until ${LOOK_UP}; do sleep 1; done"`) }),
    passing: pod({ container: script('postStart', `timeout 60 ${LOOK_UP} >/tmp/peers || true`) }),
    given: { text: 'the headless Service "shop" selects this pod and no other', facts: serviceOf({ headless: true }) },
  },
};
