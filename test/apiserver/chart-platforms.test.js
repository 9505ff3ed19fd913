// The chart beside what managed platforms and other tools do to a cluster. Their part is imitated, on a real API server.
import { readFileSync } from 'node:fs';
import { load } from 'js-yaml';
import t from 'tap';
import { startApiServer } from '../support/apiserver.js';
import { reportDefinitions } from '../support/audit.js';
import { chart } from '../support/chart.js';
import { CONFIGURATIONS } from '../support/release.js';
import { requireTools, tool } from '../support/tools.js';
import { waitFor } from '../support/wait.js';

const PLURALS = ['policyreports', 'clusterpolicyreports'];
const pathOf = (plural) => `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${plural}.wgpolicyk8s.io`;
const DEPLOYMENT = '/apis/apps/v1/namespaces/gracekeeper/deployments/gracekeeper';
const AKS_EXCLUSIONS = [
  { key: 'control-plane', operator: 'NotIn', values: ['true'] },
  { key: 'kubernetes.azure.com/managedby', operator: 'NotIn', values: ['aks'] },
];

/** Does once what AKS's admissions enforcer does after each change to a webhook configuration. */
async function enforce(api) {
  for (const path of CONFIGURATIONS) {
    const configuration = await api.get(path);
    if (configuration.metadata.annotations['admissions.enforcer/disabled'] === 'true') continue;
    for (const { namespaceSelector } of configuration.webhooks) {
      const others = namespaceSelector.matchExpressions.filter(
        ({ key }) => !AKS_EXCLUSIONS.some((one) => one.key === key),
      );
      namespaceSelector.matchExpressions = [...others, ...AKS_EXCLUSIONS];
    }
    await api.send('PUT', `${path}?fieldManager=admissionsenforcer`, configuration);
  }
}

t.test('the chart on platforms', async (t) => {
  const api = requireTools(t, ['helm3', 'helm4']) && (await startApiServer(t));
  if (!api) return;
  await api.createNamespace('gracekeeper');
  const test = (name, body) => t.test(name, { timeout: 300_000 }, body);
  const helmOf =
    (program) =>
    (command, ...args) =>
      api.run([tool(program), command, 'gracekeeper', ...args, '--namespace=gracekeeper'], { mayFail: true });
  const helm = helmOf('helm4');
  const succeeds = (t, result, message) => t.equal(result.code, 0, message, { stderr: result.stderr });
  const selectors = async () =>
    (await Promise.all(CONFIGURATIONS.map((path) => api.get(path))))
      .flatMap(({ webhooks }) => webhooks)
      .map(({ namespaceSelector }) => namespaceSelector.matchExpressions);
  const sparesAks = async () =>
    (await selectors()).map((expressions) => AKS_EXCLUSIONS.every(({ key }) => expressions.some((e) => e.key === key)));

  await test("off AKS, a namespace cannot get past the webhook with AKS's labels", async (t) => {
    const { stdout } = await helm('install', chart, '--dry-run=server');
    t.match(stdout, 'kind: ValidatingWebhookConfiguration');
    t.notMatch(stdout, /managedby|control-plane/);
  });

  const managedBy = (name) =>
    api.send('PATCH', '/api/v1/namespaces/kube-system', {
      metadata: { labels: { 'kubernetes.azure.com/managedby': name } },
    });
  await managedBy('aks');

  await test('on AKS, Helm 4 upgrades and rolls back, and leaves the namespaces of AKS alone', async (t) => {
    for (const args of [
      ['install', chart],
      ['upgrade', chart, '--set=policy.injection.everywhere=true,webhook.excludedNamespaces={shop}'],
      ['rollback'],
    ]) {
      succeeds(t, await helm(...args), args[0]);
      t.strictSame(new Set(await sparesAks()), new Set([true]));
      await enforce(api);
    }
    await helm('uninstall');
  });

  await test('on AKS, an upgrade of selectors that the enforcer has edited is never half applied', async (t) => {
    /** Installs webhooks like those of 0.1, which left the enforcer on and its work undone. */
    async function installEnforced(program) {
      await managedBy(null);
      await program('install', chart, '--set-string=webhook.annotations.admissions\\.enforcer/disabled=false');
      await managedBy('aks');
      await enforce(api);
    }
    await installEnforced(helm);

    const before = await api.get(DEPLOYMENT);
    const upgrade = () => helm('upgrade', chart, '--reset-values');
    const refusal = await upgrade();
    t.match(refusal, { code: 1, stderr: /Nothing was changed/ });
    t.strictSame(await api.get(DEPLOYMENT), before);
    for (const [, args] of refusal.stderr.matchAll(/^kubectl (.*)/gm))
      await api.run(['sh', '-c', `"$0" ${args}`, tool('kubectl')]);
    await enforce(api);
    succeeds(t, await upgrade(), 'what the refusal says to do');
    await enforce(api);
    succeeds(t, await helm('upgrade', chart, '--set=webhook.excludedNamespaces={shop}'), 'is needed only once');
    succeeds(t, await helm('rollback'), 'a rollback');
    await helm('uninstall');

    await installEnforced(helmOf('helm3'));
    succeeds(t, await upgrade(), 'a release that Helm 3 installed is applied client-side');
    t.strictSame(new Set(await sparesAks()), new Set([true]));
    await helm('uninstall');
  });

  await test('where every node is on Fargate, an install asks for another port', async (t) => {
    const install = (...flags) => helm('install', chart, '--dry-run=server', ...flags);
    const addNode = (name, labels) => api.send('POST', '/api/v1/nodes', { metadata: { name, labels } });
    await api.send('POST', '/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations', {
      metadata: { name: '0500-amazon-eks-fargate-mutation.amazonaws.com' },
    });
    await addNode('fargate', { 'eks.amazonaws.com/compute-type': 'fargate' });
    t.match(await install(), { code: 1, stderr: /webhook\.port: on EKS Fargate/ });
    succeeds(t, await install('--set=webhook.port=10260'), 'another port');
    await addNode('ec2', {});
    succeeds(t, await install(), 'another node');
  });

  for (const program of ['helm3', 'helm4']) {
    await test(`${program} creates a report definition that is missing, and touches no other`, async (t) => {
      const helm = helmOf(program);
      const values = '--set=audit.installReportCRD=true,webhook.enabled=false';
      async function remove(plural) {
        await api.send('DELETE', pathOf(plural));
        await waitFor('the definition to go', async () => !(await api.get(pathOf(plural))));
      }
      async function othersBring(plural) {
        const definition = load(readFileSync(`${reportDefinitions}/${plural}.yaml`, 'utf8'));
        definition.spec.versions[0].schema.openAPIV3Schema.properties.theirs = { type: 'string' };
        await api.apply(definition, { args: ['--server-side', '--field-manager=helm'] });
      }
      const isTheirs = async (plural) =>
        (await api.get(pathOf(plural)))?.spec.versions[0].schema.openAPIV3Schema.properties.theirs !== undefined;

      await othersBring('policyreports');
      succeeds(t, await helm('install', chart, values), 'install');
      t.ok(await isTheirs('policyreports'), "another release's definition is left as it is");
      t.ok(await api.get(pathOf('clusterpolicyreports')), 'the missing one is made');

      await Promise.all(PLURALS.map(remove));
      await othersBring('clusterpolicyreports');
      for (const args of [['upgrade', chart, values], ['rollback'], ['uninstall']]) {
        succeeds(t, await helm(...args), args[0]);
        t.ok(await isTheirs('clusterpolicyreports'), 'leaves one that has taken the place of ours');
        t.ok(await api.get(pathOf('policyreports')), 'and one that the upgrade made');
      }
      await Promise.all(PLURALS.map(remove));
    });
  }
});
