import { formatDuration } from '../../../base/duration.js';
import { set } from '../../workload/edit.js';
import { GRACE_FIELD } from '../../workload/keys.js';
import { metadataPath } from '../../workload/workload.js';
import { exceededCap, type GraceCap } from '../../timeline/grace-caps.js';
import { actualGraceOf } from '../../timeline/grace.js';
import { choice, manual, type Remedy } from '../../findings/remedy.js';
import type { RuleInput, StaticRule } from '../../findings/rule.js';
import { pod } from '../../findings/examples.js';
import { graceFault } from '../../findings/faults.js';
import { lessGrace, setGrace } from '../../findings/grace-advice.js';
import { DO_NOT_EVICT } from '../../catalog/platforms.js';

/** A long grace period is mostly deliberate, and is honoured in a rollout. Only a cap that is an error calls for less. */
function remedy({ severity, seconds, byAutoscaler }: GraceCap, input: RuleInput): Remedy {
  const { workload } = input;
  const [key, value] = DO_NOT_EVICT[0];
  if (byAutoscaler)
    return choice(
      `Make the app safe to kill by then, or keep its node with ${key}: "${value}".`,
      set(metadataPath(workload, 'annotations', key), value),
    );
  if (severity === 'warning') return manual('Make the app safe to kill by then, or run it on other nodes.');
  const less = lessGrace(seconds, input);
  const advice = `${GRACE_FIELD} to ${less ?? seconds} or less.`;
  return less !== undefined
    ? choice(`Set ${advice}`, setGrace(workload, less))
    : manual(`Shorten preStop and any drain, and set ${advice}`);
}

export const graceOverLimit: StaticRule = {
  id: 'grace-over-limit',
  since: '0.1',
  summary: 'The grace period is more than the policy allows or the platform will give.',
  reason:
    "It is an error above the policy's maxGracePeriodSeconds, or above 120s on Kubernetes 1.3.0 to 1.3.5. It is a " +
    'warning above the 600s that cluster-autoscaler waits, or 3600s on GKE from 1.32.7, unless the pod forbids its ' +
    "eviction or is pinned to Karpenter's nodes. For a pod that is pinned to spot nodes, it is a warning above both 30s " +
    'and their notice. That is 15s on GKE, 30s on AKS, and 120s on EKS or where the provider is not known.',
  fix: `Make the app safe to kill at the limit, or forbid the autoscaler to evict it. For an error, lower ${GRACE_FIELD}.`,
  severities: ['error', 'warning'],
  check(input) {
    const { workload, context, timeline } = input;
    // The record of the author's grace can be forged, so the policy's cap is held against the field itself.
    const most = context.policy.maxGracePeriodSeconds ?? Infinity;
    const grace = actualGraceOf(workload) > most ? actualGraceOf(workload) : timeline.grace;
    const cap = exceededCap(grace, workload, context);
    if (!cap) return [];
    const message = `grace is ${formatDuration(grace)} but ${cap.source} ${formatDuration(cap.seconds)}.`;
    return [graceFault(cap.severity, workload, message, remedy(cap, input))];
  },
  examples: { failing: pod({ spec: `${GRACE_FIELD}: 3600` }), passing: pod({ spec: `${GRACE_FIELD}: 120` }) },
};
