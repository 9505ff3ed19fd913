// Writes docs/reference/rules.md from the rules themselves. With --check it only says whether the file is current.
import { readFileSync, writeFileSync } from 'node:fs';
import { rules } from '#lib/core/index.js';
import { ruleAsMarkdown } from '#lib/report/rule-docs.js';

const target = new URL('../docs/reference/rules.md', import.meta.url);

function table(members) {
  const rows = members.map(
    ({ id, severities, summary }) =>
      `| [${id}](#${id}) | ${severities.join(', ')} | ${summary.replaceAll('|', '\\|')} |`,
  );
  return ['| Rule | Severity | Fault |', '|---|---|---|', ...rows].join('\n');
}

const page = `<!-- Written by \`npm run docs\` from src/core/rules. -->

# Rules

An **error** will not work as written, a **warning** is a likely risk, and a **note** is worth knowing. What cannot be
seen into is never an error. To change a severity or turn a rule off, see [the policy](policy.md).
\`gracekeeper rules RULE\` prints any section of this page.

These rules read a manifest, in the webhook, in \`check\` and in \`audit\`:

${table(rules.filter(({ examples, restsOn }) => examples && restsOn !== 'stops'))}

These read how a workload's pods really stopped, in the webhook and in \`audit\`. They need the watcher, and never deny:

${table(rules.filter(({ restsOn }) => restsOn === 'stops'))}

These read a cluster's live state, in \`audit\` only:

${table(rules.filter(({ examples }) => !examples))}

${rules.map((rule) => `## ${rule.id}\n\n${ruleAsMarkdown(rule)}`).join('\n\n')}
`;

if (!process.argv.includes('--check')) {
  writeFileSync(target, page);
} else if (readFileSync(target, 'utf8') !== page) {
  console.error('docs/reference/rules.md is out of date: run `npm run build && npm run docs`');
  process.exitCode = 1;
}
