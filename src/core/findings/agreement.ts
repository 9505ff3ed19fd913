// Runs the static rules, and makes the remedies of one workload agree with each other.
import { toFinding, type Finding } from './finding.js';
import { withOrigins } from './origins.js';
import { manual } from './remedy.js';
import { mergeSharedCauses } from './shared-causes.js';
import type { RuleInput, StaticRule } from './rule.js';

/** A timeout does not help a postStart that has one of these faults. It only turns the fault into a restart loop. */
const NOT_FIXED_BY_A_TIMEOUT = [
  'poststart-waits-for-own-service',
  'poststart-waits-for-later-container',
  'poststart-races-server',
];

function graceIn({ remedy }: Finding): number[] {
  return remedy.kind === 'manual' || remedy.grace === undefined ? [] : [remedy.grace];
}

function disagrees(finding: Finding, agreedGrace: number): boolean {
  // That rule would advise less grace, or a deadline that fits only the present one.
  if (finding.rule === 'grace-over-deadline') return agreedGrace > 0;
  return graceIn(finding).some((grace) => grace < agreedGrace);
}

function afterItsCause(finding: Finding, findings: readonly Finding[]): Finding {
  if (finding.rule !== 'poststart-unbounded') return finding;
  const cause = findings.find(
    ({ rule, container }) => container === finding.container && NOT_FIXED_BY_A_TIMEOUT.includes(rule),
  );
  if (!cause) return finding;
  const remedy = manual(`Fix ${cause.rule} first: by itself, a timeout would only restart the container.`);
  return { ...finding, remedy, fix: remedy.advice };
}

/** Where rules advise different grace periods, those that asked for less are asked again, to advise the longest. */
export function runRules(rules: readonly StaticRule[], input: RuleInput): Finding[] {
  const run = (rule: StaticRule, given: RuleInput): Finding[] =>
    rule.check(given).map((fault) => toFinding(rule, fault));
  const byRule = rules.map((rule) => ({ rule, found: run(rule, input) })).filter(({ found }) => found.length > 0);
  if (byRule.length === 0) return [];
  const agreedGrace = Math.max(0, ...byRule.flatMap(({ found }) => found.flatMap(graceIn)));
  const findings = byRule.flatMap(({ rule, found }) =>
    found.some((finding) => disagrees(finding, agreedGrace)) ? run(rule, { ...input, agreedGrace }) : found,
  );
  const causes = findings.filter(({ rule }) => NOT_FIXED_BY_A_TIMEOUT.includes(rule));
  const { pod } = input;
  // Rules may warn of a hook that was too much work to read, but give an error only for what is certain.
  const isUnsure = pod.hooks.some(({ handler }) => handler.type === 'exec' && pod.unread.includes(handler.command));
  const named = findings.map((finding) => withOrigins(afterItsCause(finding, causes), pod));
  return mergeSharedCauses(named).map((finding) =>
    isUnsure && finding.severity !== 'error' ? { ...finding, unsure: true } : finding,
  );
}
