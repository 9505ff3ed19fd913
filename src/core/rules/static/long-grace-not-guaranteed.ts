import { formatDuration } from '../../../base/duration.js';
import { pod } from './examples.js';
import { exceededLimit, LONG_GRACE_SECONDS } from './grace-limits.js';
import { GRACE_FIELD, graceFault } from '../phrases.js';
import type { Rule } from '../rule.js';

export const longGraceNotGuaranteed: Rule = {
  id: 'long-grace-not-guaranteed',
  summary: 'A long grace period is a wish: the node may cut it short or start it again.',
  reason:
    'Node-pressure eviction and node shutdown give less, and a kubelet restart runs preStop again and restarts the ' +
    'countdown. It is noted when grace is above 120s and within every limit.',
  fix: 'Make the shutdown safe to cut short and to repeat.',
  severities: ['note'],
  check({ workload, context, timeline: { grace } }) {
    if (grace <= LONG_GRACE_SECONDS || exceededLimit(grace, workload, context)) return [];
    const message = `grace is ${formatDuration(grace)}, but an eviction or node shutdown gives less, and a kubelet restart starts it again.`;
    const fix = `Make the shutdown safe to cut short and to repeat, or fit it in ${formatDuration(LONG_GRACE_SECONDS)}.`;
    return [graceFault('note', workload, message, { fix, seconds: LONG_GRACE_SECONDS })];
  },
  examples: { failing: pod({ spec: `${GRACE_FIELD}: 600` }), passing: pod({ spec: `${GRACE_FIELD}: 60` }) },
};
