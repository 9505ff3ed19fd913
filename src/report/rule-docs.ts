import type { RuleDoc } from '../core/index.js';
import { asTyped, paint, SEVERITY_STYLES, wrap, type Terminal } from './terminal.js';

const PROSE_COLUMNS = 100;

function severitiesOf({ severities }: RuleDoc, terminal: Terminal): string {
  return severities.map((severity) => paint(terminal, SEVERITY_STYLES[severity], severity)).join(', ') || 'disabled';
}

/** Where the rule runs, unless that is everywhere. */
function reachOf({ examples, restsOn, onlyRehearsed }: RuleDoc): string {
  if (onlyRehearsed) return '  (rehearse only)';
  if (restsOn === 'stops') return '  (webhook and audit, from recorded stops)';
  return examples ? '' : '  (audit only)';
}

function failingHeading({ given }: NonNullable<RuleDoc['examples']>): string {
  return given ? `Reported, when ${given.text}` : 'Reported';
}

export function renderRuleList(rules: readonly RuleDoc[], terminal: Terminal): string {
  const lines = rules.flatMap((rule) => [
    `${paint(terminal, 'bold', rule.id)}  ${severitiesOf(rule, terminal)}${reachOf(rule)}`,
    ...wrap(rule.summary, 2, terminal.columns),
  ]);
  const hint = asTyped('Run `gracekeeper rules RULE` for its reason, its fix and examples.', terminal);
  return [...lines, '', hint, ''].join('\n');
}

export function renderRule(rule: RuleDoc, terminal: Terminal): string {
  const prose = (text: string): string[] => wrap(asTyped(text, terminal), 2, Math.min(terminal.columns, PROSE_COLUMNS));
  const section = (heading: string, body: string[]): string[] => ['', paint(terminal, 'bold', heading), ...body];
  const manifest = (yaml: string): string[] =>
    yaml
      .trim()
      .split('\n')
      .map((line) => `  ${line}`);
  const { examples } = rule;
  return [
    `${paint(terminal, 'bold', rule.id)}  ${severitiesOf(rule, terminal)}${reachOf(rule)}`,
    ...prose(rule.summary),
    ...section('Why', prose(rule.reason)),
    ...section('Fix', prose(rule.fix)),
    ...(examples ? section(failingHeading(examples), manifest(examples.failing)) : []),
    ...(examples ? section('Accepted', manifest(examples.passing)) : []),
    '',
  ].join('\n');
}

/** The body of a rule's section in docs/reference/rules.md, and its help in SARIF. */
export function ruleAsMarkdown({ summary, reason, fix, examples }: RuleDoc): string {
  const fenced = (heading: string, yaml: string): string => `${heading}:\n\n\`\`\`yaml\n${yaml.trim()}\n\`\`\``;
  const manifests = examples
    ? [fenced(failingHeading(examples), examples.failing), fenced('Accepted', examples.passing)]
    : [];
  return [summary, reason, `**Fix.** ${fix}`, ...manifests].join('\n\n');
}
