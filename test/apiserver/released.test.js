// What each release stored in a cluster. The fixtures are in test/released.
import { X509Certificate } from 'node:crypto';
import t from 'tap';
import { registerWebhooks, releases, SECRET_FLAGS, SECRET_PATH } from '../released/fixtures.js';
import { startApiServer } from '../support/apiserver.js';
import { chart, foundOn, installReportApi, reportsIn, runAudit } from '../support/audit.js';
import { ownedBy, pathOf, selfLink } from '../support/objects.js';
import { unpackReleased } from '../support/released.js';
import {
  finishStop,
  installStopReports,
  markRunning,
  reportWith,
  startWatcher,
  stopReportsPath,
} from '../support/stops.js';
import { requireTools, tool } from '../support/tools.js';
import { waitFor } from '../support/wait.js';
import { startServe } from '../webhook/serve.js';
import { REGISTRATION } from './webhooks.js';

const unsaved = (object) => ({ ...object, metadata: { ...object.metadata, resourceVersion: undefined } });

/** A report's name comes from its owner's uid, and the API gives each new object a uid. So this goes through etcd. */
async function restoreDeployment(api, stored) {
  const deployment = unsaved({ apiVersion: 'apps/v1', kind: 'Deployment', ...stored });
  const key = `/registry/deployments/${stored.metadata.namespace}/${stored.metadata.name}`;
  const body = JSON.stringify({ key: btoa(key), value: btoa(JSON.stringify(deployment)) });
  await fetch(`${api.etcdUrl}/v3/kv/put`, { method: 'POST', body });
  const isRestored = async () => (await api.get(selfLink(deployment))).metadata.uid === stored.metadata.uid;
  await waitFor('the Deployment', isRestored);
}

t.test('what a release stored', async (t) => {
  const api = await startApiServer(t);
  if (!api) return;
  await Promise.all([
    api.createNamespace('shop'),
    installReportApi(api),
    installStopReports(api),
    registerWebhooks(api),
  ]);
  const test = (name, body) => t.test(name, { timeout: 300_000 }, body);

  for (const { version, has, read } of releases) {
    await test(`the certificate Secret of ${version} is adopted unchanged`, async (t) => {
      const secret = unsaved(read('throwaway-key.secret.json'));
      const stored = await api.send('POST', pathOf(secret), secret);
      const server = await startServe(t, [`--kubeconfig=${api.kubeconfig}`, ...SECRET_FLAGS]);
      await server.ready();
      t.equal((await server.probe('/healthz')).serial, new X509Certificate(atob(secret.data['tls.crt'])).serialNumber);
      const { webhooks } = await api.get(`${REGISTRATION}/validatingwebhookconfigurations/gracekeeper`);
      t.match(atob(webhooks[0].clientConfig.caBundle), atob(secret.data['ca.crt']), 'its CA is trusted');
      await server.child.stop('SIGTERM');
      t.strictSame(await api.get(SECRET_PATH), stored);
      await api.send('DELETE', SECRET_PATH);
    });

    await test(`a report of ${version} is recognised, and not duplicated`, async (t) => {
      await restoreDeployment(api, read('published-report-owner.json'));
      const report = unsaved(read('published-report.json'));
      const stored = await api.send('POST', pathOf(report), report);
      t.match((await runAudit(api, ['--namespace=shop', '--publish'])).stderr, /\b0 created, [01] updated, 0 removed/);
      const reports = await reportsIn(api, 'shop');
      t.strictSame(
        reports.map(({ metadata }) => metadata.uid),
        [stored.metadata.uid],
      );
      const [{ policy, properties }] = report.results;
      const kept = reports[0].results.filter((result) => result.policy === policy);
      t.strictSame(
        kept.map((result) => result.properties.resultID),
        [properties.resultID],
      );
      await api.send('DELETE', selfLink(report));
      await api.send('DELETE', '/apis/apps/v1/namespaces/shop/deployments/storefront');
    });

    if (!has('stop-report.json')) continue;
    await test(`a StopReport of ${version} still counts, and keeps its stops when one is added`, async (t) => {
      const owner = read('stop-report-owner.json');
      await restoreDeployment(api, owner);
      const report = unsaved(read('stop-report.json'));
      await api.send('POST', pathOf(report), report);
      t.strictSame(foundOn(await runAudit(api, ['--namespace=shop']), 'killed-at-end-of-grace'), ['Deployment/worker']);

      // The new stop is that of a pod which the old version injected, with the record that its sidecar left.
      const { metadata, spec, status } = read('stopped-pod.json');
      const watcher = await startWatcher(api);
      const pod = await api.send('POST', '/api/v1/namespaces/shop/pods', {
        metadata: { name: 'later', annotations: metadata.annotations, ...ownedBy(owner) },
        spec,
      });
      await markRunning(api, pod);
      const { message } = status.initContainerStatuses[0].state.terminated;
      await finishStop(api, await api.send('DELETE', selfLink(pod)), { gracekeeper: { message } });
      const { stops } = await reportWith(api, 'shop', report.metadata.name, report.stops.length + 1);
      await watcher.stop('SIGTERM');
      t.strictSame(stops.slice(0, -1), report.stops);
      const hooksIn = ({ containers }) => containers.map(({ name, digest, hooks }) => ({ name, digest, hooks }));
      t.hasStrict(hooksIn(stops.at(-1)), hooksIn(report.stops.find(({ uid }) => uid === metadata.uid)));
    });
  }
});

t.test('StopReports outlast an upgrade from 0.2.0, a rollback and an uninstall', async (t) => {
  const api = requireTools(t, ['helm3', 'helm4']) && (await startApiServer(t));
  if (!api || !(await unpackReleased(t, 'charts', api.folder))) return;
  const oldChart = `${api.folder}/charts/gracekeeper`;
  const definition = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions/stopreports.gracekeeper.dev';
  const workload = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' };
  const report = {
    apiVersion: 'gracekeeper.dev/v1alpha1',
    kind: 'StopReport',
    metadata: { name: 'a' },
    workload,
    stops: [],
  };

  for (const program of ['helm3', 'helm4']) {
    await t.test(program, { timeout: 600_000 }, async (t) => {
      const helm = (...args) => api.run([tool(program), ...args, `--namespace=${program}`]);
      // No pod runs here, so the API server is given no webhook to call.
      const install = (name, from) => helm('install', name, from, '--create-namespace', '--set=webhook.enabled=false');
      const audit = `/apis/apps/v1/namespaces/${program}/deployments/gracekeeper-audit`;
      const watches = async () =>
        (await api.get(audit)).spec.template.spec.containers[0].args.includes('--record-stops');

      await install('gracekeeper', oldChart);
      const { metadata } = await waitFor('a report', () => api.send('POST', stopReportsPath('default'), report));
      await helm('upgrade', 'gracekeeper', chart, '--reuse-values');
      const state = async () => [await watches(), (await api.get(`${stopReportsPath('default')}/a`))?.metadata.uid];
      t.strictSame(await state(), [true, metadata.uid], 'an upgrade that reuses the values');
      await helm('rollback', 'gracekeeper', '1');
      t.strictSame(await state(), [true, metadata.uid], 'a rollback');
      await helm('upgrade', 'gracekeeper', chart, '--set=webhook.enabled=false');
      t.strictSame(await state(), [true, metadata.uid], 'an upgrade after it');
      t.match(
        (await helm('get', 'manifest', 'gracekeeper')).stdout,
        'kind: CustomResourceDefinition',
        'which manages it',
      );
      await helm('uninstall', 'gracekeeper');
      await install('another', chart);
      t.equal(
        (await api.get(`${stopReportsPath('default')}/a`))?.metadata.uid,
        metadata.uid,
        'a release of another name',
      );

      await helm('uninstall', 'another');
      await api.send('DELETE', definition);
      await waitFor('the definition to go', async () => !(await api.get(definition)));
    });
  }
});
