// The policy's `maxGracePeriodSeconds`. It is the one limit that neither a history nor an unreadable pod gets round.
import type { Policy } from '../workload/policy.js';
import type { Workload } from '../workload/workload.js';
import type { Finding } from '../findings/finding.js';
import { ruleIds } from '../rules/index.js';
import { graceOverLimit } from '../rules/static/grace-over-limit.js';
import { actualGraceOf } from '../timeline/grace.js';

export function isPastGraceLimit(workload: Workload, { maxGracePeriodSeconds }: Policy): boolean {
  return actualGraceOf(workload) > (maxGracePeriodSeconds ?? Infinity);
}

/** Whether this is the finding that the workload is past the limit. */
export function breaksGraceLimit({ rule }: Finding, workload: Workload, policy: Policy): boolean {
  return rule === graceOverLimit.id && isPastGraceLimit(workload, policy);
}

/** The policy with every other rule turned off, for a workload whose containers cannot be read. */
export function onlyGraceLimit(policy: Policy): Policy {
  const others = ruleIds.filter((id) => id !== graceOverLimit.id).map((id) => [id, 'disabled'] as const);
  return { ...policy, rules: { ...policy.rules, ...Object.fromEntries(others) } };
}
