import { formatDuration } from '../../../base/duration.js';
import { usesUp } from '../../timeline/timeline.js';
import { pod } from './examples.js';
import { exceededLimit } from './grace-limits.js';
import { GRACE_FIELD, graceFault } from '../phrases.js';
import type { Rule } from '../rule.js';

export const graceOverLimit: Rule = {
  id: 'grace-over-limit',
  summary: 'The grace period is more than the policy allows or the platform will give.',
  reason:
    "Above the policy's maxGracePeriodSeconds, or above 120s on Kubernetes 1.3.0 to 1.3.5, it is an error. " +
    'It is a warning above the 600s that an autoscaler waits, and above both 30s and the notice of spot nodes that the ' +
    "pod is pinned to: 15s on GKE, 30s on AKS, 120s on EKS, and for Karpenter the provider's, or else 120s.",
  fix: `Lower ${GRACE_FIELD}, or make the app safe to kill at the limit.`,
  severities: ['error', 'warning'],
  check({ workload, context, timeline: { grace, stops } }) {
    const limit = exceededLimit(grace, workload, context);
    if (!limit) return [];
    const { severity, source, seconds } = limit;
    const message = `grace is ${formatDuration(grace)} but ${source} ${formatDuration(seconds)}.`;
    const otherwise = severity === 'error' ? '' : ', or make the app safe to kill by then';
    const set = stops.some((stop) => usesUp(stop, seconds)) ? 'Shorten preStop and set' : 'Set';
    const fix = `${set} ${GRACE_FIELD} to ${seconds} or less${otherwise}.`;
    return [graceFault(severity, workload, message, { fix, seconds })];
  },
  examples: { failing: pod({ spec: `${GRACE_FIELD}: 3600` }), passing: pod({ spec: `${GRACE_FIELD}: 120` }) },
};
