import { isAfter, type Policy } from '../workload/policy.js';
import type { Finding } from '../findings/finding.js';

/**
 * Whether a finding may ever be the reason for a denial. One that rests on something outside the object may not, since
 * that can change while the workload does not. One that only a later release finds may not until the operator asks,
 * so that an upgrade refuses nothing new. Nor may one that could come from our having given up on a hook.
 */
export function isDeniable(
  { rule, since, restsOn, unsure }: Finding,
  { denyRulesUpTo = 'latest', rules }: Policy,
): boolean {
  if (restsOn || unsure) return false;
  return denyRulesUpTo === 'latest' || !isAfter(since, denyRulesUpTo) || Object.hasOwn(rules, rule);
}
