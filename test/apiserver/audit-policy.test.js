import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import t from 'tap';
import { startApiServer } from '../support/apiserver.js';
import { chart, foundOn, gracekeeper, runAudit } from '../support/audit.js';
import { overGrace, populate, userWith } from '../support/objects.js';
import { run } from '../support/processes.js';
import { unpackReleased } from '../support/released.js';
import { requireTools, tool } from '../support/tools.js';

const DEPLOYMENT = '/apis/apps/v1/namespaces/platform/deployments/guard-gracekeeper';
const INSTALLED = 'Used the installed policy, from Deployment platform/guard-gracekeeper.';
const values = {
  policy: { exemptions: { namespaces: ['exempt'] } },
  webhook: {
    excludedNamespaces: ['excluded'],
    namespaceSelector: { matchExpressions: [{ key: 'unmanaged', operator: 'DoesNotExist' }] },
  },
};

t.test('the policy of an audit', async (t) => {
  if (!requireTools(t, ['helm'])) return;
  const api = await startApiServer(t);
  if (!api) return;
  const folder = t.testdir();

  /** What the chart makes for its webhook. No pod runs here, so the webhook fails open. */
  async function render(from, namespace, given) {
    const args = ['template', 'guard', from, `--namespace=${namespace}`, '--kube-version=1.34.0', '--values=-'];
    const parts = ['deployment', 'validating-webhook'].map((name) => `--show-only=templates/${name}.yaml`);
    const objects = loadAll((await run([tool('helm'), ...args, ...parts], { input: given })).stdout);
    return ['Deployment', 'ValidatingWebhookConfiguration'].map((kind) => objects.find((one) => one.kind === kind));
  }
  async function summary(args = [], kubeconfig) {
    const argv = [...gracekeeper, 'audit', '-A', `--kubeconfig=${kubeconfig ?? api.kubeconfig}`, ...args];
    const { code, stdout, stderr } = await api.run(argv, { mayFail: true });
    const text = stdout.replace(/\s+/g, ' ');
    return {
      code,
      stderr,
      used: /Used the .*?\.(?= |$)/.exec(text)?.[0],
      refused: Number(/refuse (\d+)/.exec(text)?.[1]),
    };
  }
  const outcome = (used, refused) => ({ code: 1, stderr: '', used, refused });
  const byDefault = (reason, refused) => outcome(`Used the default policy, because ${reason}.`, refused);

  for (const [name, labels] of [['shop'], ['exempt'], ['excluded'], ['unselected', { unmanaged: 'true' }]]) {
    await (await populate(api, name, labels)).make('Deployment', name, overGrace);
  }
  await api.createNamespace('platform');

  await t.test("a tenant's copy of our Deployment is not an install", async (t) => {
    const [lookAlike] = await render(chart, 'shop', { policy: { rules: { 'prestop-over-grace': 'disabled' } } });
    await api.apply([lookAlike]);
    t.strictSame(await summary(), byDefault("Gracekeeper's webhook is not installed", 4));
  });

  await t.test("that of 0.2.0's chart is used", async (t) => {
    if (!(await unpackReleased(t, 'charts', folder))) return;
    await api.apply(await render(join(folder, 'charts/gracekeeper'), 'platform', values));
    t.strictSame(await summary(), outcome(INSTALLED, 1));
  });

  await t.test('the installed one is used, with the namespaces that its webhook leaves out', async (t) => {
    await api.apply(await render(chart, 'platform', values));
    t.strictSame(await summary(), outcome(INSTALLED, 1));
    const result = await runAudit(api, ['-A']);
    t.strictSame(result.policy, { source: 'installed', description: INSTALLED });
    t.strictSame(foundOn(result, 'prestop-over-grace'), [
      'Deployment/excluded',
      'Deployment/shop',
      'Deployment/unselected',
    ]);
    for (const format of ['sarif', 'html', 'policy-report']) {
      t.match(
        (await api.run([...gracekeeper, 'audit', '-n', 'shop', `--format=${format}`], { mayFail: true })).stdout,
        INSTALLED,
        format,
      );
    }
  });

  await t.test('a flag takes its place', async (t) => {
    const file = join(folder, 'policy.yaml');
    writeFileSync(file, 'mode: warn');
    t.strictSame(await summary([`--policy=${file}`]), outcome(`Used the policy in ${file}, which --policy names.`, 4));
    t.strictSame(await summary(['--webhook-excludes=shop']), outcome(INSTALLED, 2));
  });

  await t.test('a read that is forbidden falls back, and is no gap', async (t) => {
    const listing = (...apiGroups) => ({ '*': [{ apiGroups, resources: ['*'], verbs: ['list'] }] });
    t.strictSame(
      await summary([], await userWith(api, 'tenant', listing('', 'apps', 'batch'))),
      byDefault('an install is found through validatingwebhookconfigurations, and you may not list them', 4),
    );
    t.strictSame(
      await summary([], await userWith(api, 'lister', listing('*'))),
      byDefault('the installed one is in Deployment platform/guard-gracekeeper, and you may not get it', 1),
    );
  });

  await t.test('so does a policy of a later release, and a second install', async (t) => {
    const annotations = { 'gracekeeper-policy': 'rules: { rule-of-the-future: error }' };
    await api.send('PATCH', DEPLOYMENT, { spec: { template: { metadata: { annotations } } } });
    const later =
      'this release cannot read the one in Deployment platform/guard-gracekeeper, which may be of a later release';
    t.strictSame(await summary(), byDefault(later, 1));

    const [, configuration] = await render(chart, 'shop', {});
    await api.apply([{ ...configuration, metadata: { name: 'second' } }]);
    t.strictSame(await summary(), byDefault('Gracekeeper is installed 2 times', 4));
  });
});
