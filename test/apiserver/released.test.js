// What each release stored in a cluster. The fixtures are in test/released.
import { X509Certificate } from 'node:crypto';
import t from 'tap';
import { registerWebhooks, releases, SECRET_FLAGS, SECRET_PATH } from '../released/fixtures.js';
import { startApiServer } from '../support/apiserver.js';
import { installReportApi, reportsIn, runAudit } from '../support/audit.js';
import { pathOf, selfLink } from '../support/objects.js';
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
  await Promise.all([api.createNamespace('shop'), installReportApi(api), registerWebhooks(api)]);
  const test = (name, body) => t.test(name, { timeout: 300_000 }, body);

  for (const { version, read } of releases) {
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
    });
  }
});
