import { formatDuration } from '../../../base/duration.js';
import { GRACE_FIELD } from '../../workload/keys.js';
import { exceededCap, LONG_GRACE_SECONDS } from '../../timeline/grace-caps.js';
import { manual } from '../../findings/remedy.js';
import type { StaticRule } from '../../findings/rule.js';
import { pod } from '../../findings/examples.js';
import { graceFault } from '../../findings/faults.js';

const FIX = 'Make the shutdown safe to cut short and to repeat.';

export const longGraceNotGuaranteed: StaticRule = {
  id: 'long-grace-not-guaranteed',
  since: '0.1',
  summary: 'A long grace period is not guaranteed: the node may cut it short or start it again.',
  reason:
    'Node-pressure eviction and node shutdown give less, and a kubelet restart runs preStop again and restarts the ' +
    'countdown. It is noted when grace is above 120s and grace-over-limit does not report it.',
  fix: FIX,
  severities: ['note'],
  check({ workload, context, timeline: { grace } }) {
    if (grace <= LONG_GRACE_SECONDS || exceededCap(grace, workload, context)) return [];
    const message = `grace is ${formatDuration(grace)}, but an eviction or node shutdown gives less, and a kubelet restart starts it again.`;
    return [graceFault('note', workload, message, manual(FIX))];
  },
  examples: { failing: pod({ spec: `${GRACE_FIELD}: 600` }), passing: pod({ spec: `${GRACE_FIELD}: 60` }) },
};
