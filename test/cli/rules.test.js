import { join } from 'node:path';
import t from 'tap';
import { rules } from '#lib/core/index.js';
import { folderWith, gracekeeper, ROOT } from '../support/cli.js';
import { run } from '../support/processes.js';

t.test('every rule is listed with its severities and summary', async (t) => {
  const { stdout } = await gracekeeper(['rules']);
  for (const { id, severities, summary } of rules) {
    t.match(stdout, `${id}  ${severities.join(', ')}`);
    t.match(stdout, summary);
  }
});

t.test('a rule that does not run everywhere says where it does', async (t) => {
  const { stdout } = await gracekeeper(['rules']);
  t.match(stdout, 'hook-malformed  error\n');
  t.match(stdout, 'killed-at-end-of-grace  warning  (webhook and audit, from recorded stops)\n');
  t.match(stdout, 'sidecar-down  error  (audit only)\n');
  t.match((await gracekeeper(['rules', 'stop-near-grace'])).stdout, 'Reported, when its last three pods took');
});

t.test('one rule is shown with its reason, fix and examples', async (t) => {
  const { id, reason, fix, examples } = rules.find((rule) => rule.examples);
  const squeeze = (text) => text.replace(/\s+/g, ' ').trim();
  const { stdout } = await gracekeeper(['rules', id]);
  for (const part of [reason, fix, examples.failing, examples.passing]) t.match(squeeze(stdout), squeeze(part));
});

t.test("a policy's overrides show", async (t) => {
  const cwd = folderWith(t, { 'policy.yaml': 'rules: {uneven-shutdown: disabled, hook-malformed: note}' });
  const { stdout } = await gracekeeper(['rules', '--policy', 'policy.yaml'], { cwd });
  t.match(stdout, 'uneven-shutdown  disabled\n');
  t.match(stdout, 'hook-malformed  note\n');
});

t.test('a mistyped rule or command is given the nearest one', async (t) => {
  t.match(await gracekeeper(['rules', 'prestop-over-grase']), { code: 2, stderr: /did you mean "prestop-over-grace"/ });
  t.match(await gracekeeper(['rules', 'job-fails']), { code: 2, stderr: /a cost that drain-check names/ });
  t.match(await gracekeeper(['chekc']), { code: 2, stderr: /Did you mean check/ });
});

t.test('it takes the flags of the other offline commands', async (t) => {
  const flags = ['--kubernetes-version', '1.29', '--provider', 'gke'];
  t.match(await gracekeeper(['rules', ...flags]), { code: 0, stdout: /grace-over-limit/ });
});

t.test('the help lists every command', async (t) => {
  const { code, stdout } = await gracekeeper(['--help']);
  t.equal(code, 0);
  t.match(stdout, /serve[^]*check[^]*inject[^]*explain[^]*audit[^]*release[^]*rules/);
});

t.test('docs/reference/rules.md is current', async (t) => {
  const result = await run([process.execPath, join(ROOT, 'scripts/rule-docs.js'), '--check'], { mayFail: true });
  t.strictSame(result, { code: 0, stdout: '', stderr: '' });
});
