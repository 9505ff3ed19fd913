import { GracekeeperError } from '../base/errors.js';
import { nearest } from '../base/nearest.js';
import { DRAIN_COSTS, rules as allRules, type Policy, type RuleDoc } from '../core/index.js';
import { quote } from '../base/text.js';
import { renderRule, renderRuleList } from '../report/rule-docs.js';
import { loadPolicy, offlineCommand, type OfflineOptions } from '../cli/options.js';
import { print, terminal } from '../cli/print.js';

export const rules = offlineCommand('rules')
  .description('list the rules, or describe one')
  .argument('[rule]', "a rule's id")
  .action(async (id: string | undefined, options: OfflineOptions) => {
    const policy = loadPolicy(options.policy);
    const documents = allRules.map((rule) => underPolicy(rule, policy));
    await print(id === undefined ? renderRuleList(documents, terminal()) : renderRule(find(id, documents), terminal()));
  });

function underPolicy(rule: RuleDoc, policy: Policy): RuleDoc {
  const override = policy.rules[rule.id];
  return override ? { ...rule, severities: override === 'disabled' ? [] : [override] } : rule;
}

function find(id: string, documents: readonly RuleDoc[]): RuleDoc {
  const rule = documents.find((candidate) => candidate.id === id);
  if (rule) return rule;
  if (DRAIN_COSTS.some((cost) => cost === id))
    throw new GracekeeperError(
      'unknown-rule',
      `${quote(id)} is not a rule, but a cost that drain-check names and explains`,
    );
  const ids = documents.map((candidate) => candidate.id);
  throw new GracekeeperError('unknown-rule', `there is no rule ${quote(id)}: did you mean "${nearest(id, ids)}"?`);
}
