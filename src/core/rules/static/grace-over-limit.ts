import { formatDuration } from '../../../base/duration.js';
import { GRACE_FIELD } from '../../model/keys.js';
import { exceededCap } from '../../timeline/grace-caps.js';
import { actualGraceOf } from '../../timeline/grace.js';
import { usesUp } from '../../timeline/timeline.js';
import { choice } from '../remedy.js';
import type { StaticRule } from '../rule.js';
import { pod } from './examples.js';
import { graceFault, setGrace } from './faults.js';

export const graceOverLimit: StaticRule = {
  id: 'grace-over-limit',
  since: '0.1',
  summary: 'The grace period is more than the policy allows or the platform will give.',
  reason:
    "Above the policy's maxGracePeriodSeconds, or above 120s on Kubernetes 1.3.0 to 1.3.5, it is an error. " +
    'It is a warning above the 600s that an autoscaler waits, and above both 30s and the notice of spot nodes that the ' +
    "pod is pinned to: 15s on GKE, 30s on AKS, 120s on EKS, and for Karpenter the provider's, or else 120s.",
  fix: `Lower ${GRACE_FIELD}, or make the app safe to kill at the limit.`,
  severities: ['error', 'warning'],
  check({ workload, context, timeline: { grace: original, stops } }) {
    // The record of the author's grace can be forged, so the policy's cap is held against the field itself.
    const most = context.policy.maxGracePeriodSeconds ?? Infinity;
    const grace = actualGraceOf(workload) > most ? actualGraceOf(workload) : original;
    const cap = exceededCap(grace, workload, context);
    if (!cap) return [];
    const { severity, source, seconds } = cap;
    const message = `grace is ${formatDuration(grace)} but ${source} ${formatDuration(seconds)}.`;
    const otherwise = severity === 'error' ? '' : ', or make the app safe to kill by then';
    const verb = stops.some((stop) => usesUp(stop, seconds)) ? 'Shorten preStop and set' : 'Set';
    const fix = `${verb} ${GRACE_FIELD} to ${seconds} or less${otherwise}.`;
    return [graceFault(severity, workload, message, choice(fix, setGrace(workload, seconds)))];
  },
  examples: { failing: pod({ spec: `${GRACE_FIELD}: 3600` }), passing: pod({ spec: `${GRACE_FIELD}: 120` }) },
};
