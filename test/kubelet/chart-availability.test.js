// With Helm 4 and failurePolicy: Fail, where any gap in service refuses somebody's pod.
import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { nativeArchives } from '../../scripts/images/archives.js';
import { chart } from '../support/chart.js';
import { busybox, startCluster } from '../support/cluster.js';
import { together } from '../support/hooked-pod.js';
import { run } from '../support/processes.js';
import { buildImages, buildNeeds, CONFIGURATIONS, releaseOn, SECRET } from '../support/release.js';
import { requireTools } from '../support/tools.js';
import { waitFor } from '../support/wait.js';
import { controllerTests } from './chart/controllers.js';

// The long timeout keeps a busy machine from counting as an outage.
const webhook = { failurePolicy: 'Fail', timeoutSeconds: 20 };
const base = { webhook, audit: { enabled: false } };
const lifecycle = { postStart: { exec: { command: ['/warm-up'] } } };
const probe = {
  metadata: { name: 'probe', labels: { 'gracekeeper.dev/inject': 'enabled' } },
  spec: { terminationGracePeriodSeconds: 3600, containers: [{ name: 'app', image: busybox, lifecycle }] },
};

/** A new CA, and a certificate from it for the Service, as the data of a Secret. */
async function issue(folder, authority) {
  const request = (name, subject, ...more) => {
    const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', `${name}.key`];
    return run(['openssl', 'req', '-x509', ...key, '-days', '2', '-subj', subject, '-out', `${name}.crt`, ...more], {
      cwd: folder,
    });
  };
  await request('ca', `/CN=${authority}`);
  const extensions = ['subjectAltName=DNS:gracekeeper.gracekeeper.svc', 'basicConstraints=CA:FALSE'];
  await request(
    'tls',
    '/CN=gracekeeper',
    '-CA',
    'ca.crt',
    '-CAkey',
    'ca.key',
    ...extensions.flatMap((text) => ['-addext', text]),
  );
  return Object.fromEntries(
    ['ca.crt', 'tls.crt', 'tls.key'].map((name) => [name, readFileSync(join(folder, name), 'base64')]),
  );
}

const fingerprintOf = (data) => new X509Certificate(atob(data['tls.crt'])).fingerprint256;

t.test('the chart, failing closed', async (t) => {
  if (!requireTools(t, ['helm4', ...buildNeeds], { root: true })) return;
  const cluster = await startCluster(t);
  if (!cluster) return;
  await buildImages();
  for (const { file } of nativeArchives) await cluster.importImage(file);
  const release = releaseOn(cluster, 'helm4');
  t.afterEach(async (test) => test.passing() || t.comment(await release.diagnosis()));

  /** Why a pod was not both injected and checked, or undefined if it was. */
  async function fault() {
    const { status, body, warnings } = await cluster.request(
      'POST',
      '/api/v1/namespaces/default/pods?dryRun=All',
      probe,
    );
    if (status !== 201) return body.message;
    return body.spec.initContainers && warnings.length > 0 ? undefined : 'admitted unseen';
  }
  const answers = () => waitFor('the webhook to answer', async () => (await fault()) === undefined);

  /** Sends at most 20 dry runs a second for as long as `disturb` takes, and asserts that none fails. */
  async function withoutAGap(t, disturb) {
    await answers();
    const outcomes = [];
    let isOver = false;
    const stream = async () => {
      for (; !isOver; await sleep(100)) outcomes.push(await fault());
    };
    await Promise.all([stream(), stream(), disturb().finally(() => (isOver = true))]);
    t.strictSame(outcomes.filter(Boolean), [], `none of ${outcomes.length} requests failed`);
    t.ok(outcomes.length > 0);
  }

  /** Waits until every replica serves the certificate in a Secret, and gives its fingerprint. */
  const agreed = (secret = SECRET) =>
    waitFor('one certificate everywhere', async () => {
      const stored = fingerprintOf((await cluster.get(secret)).data);
      return (await release.servedCertificates()).every((served) => served === stored) && stored;
    });
  const processes = async () =>
    (await release.pods()).map(({ metadata, status }) => [metadata.uid, status.containerStatuses[0].restartCount]);

  await t.test('it installs, with the report definition if asked', async (t) => {
    await release.install({ ...base, audit: { enabled: false, installReportCRD: true } });
    await t.resolves(agreed());
    t.ok(await cluster.get('/apis/apiextensions.k8s.io/v1/customresourcedefinitions/policyreports.wgpolicyk8s.io'));
  });

  await t.test('no request fails while a replica is deleted', async (t) => {
    await withoutAGap(t, async () => {
      const [{ metadata }] = await release.pods();
      await cluster.send('DELETE', `/api/v1/namespaces/gracekeeper/pods/${metadata.name}`);
      await release.settled();
    });
  });

  await t.test('a blanked caBundle, a deleted Secret and an API server restart heal in the same pods', async (t) => {
    const before = await processes();
    async function blank() {
      const patch = [{ op: 'remove', path: '/webhooks/0/clientConfig/caBundle' }];
      for (const path of CONFIGURATIONS)
        await cluster.send('PATCH', path, patch, { 'content-type': 'application/json-patch+json' });
      await waitFor('caBundle to be put back', async () => (await release.caBundles()).every(Boolean));
      await answers();
    }
    await t.resolves(blank(), 'caBundle');
    await withoutAGap(t, async () => {
      await cluster.send('DELETE', SECRET);
      await agreed();
    });
    await cluster.restartApiServer();
    await t.resolves(answers(), 'the API server');
    await t.resolves(blank(), 'and the watches work after it');
    t.strictSame(await processes(), before);
  });

  await t.test('with every replica down and the Secret gone, ours come back with one certificate', async (t) => {
    const spec = { nodeSelector: { absent: 'node' }, containers: [{ name: 'app', image: busybox }] };
    const controllers = await controllerTests(cluster);
    await cluster.send('POST', '/api/v1/namespaces/default/pods', {
      metadata: { name: 'held', finalizers: ['example.com/hold'] },
      spec,
    });
    await release.scale(0);
    t.match(await fault(), /failed calling webhook/, "other people's pods are refused");
    const update = await cluster.request('PATCH', '/api/v1/namespaces/default/pods/held', {
      metadata: { finalizers: null },
    });
    t.equal(update.status, 200, 'but a finalizer can be removed');
    await together(t, "Kubernetes' own controllers, each under its own account", controllers);
    await cluster.send('DELETE', SECRET);
    await release.scale(2);
    const certificate = await agreed();
    await answers();
    t.strictSame(await release.servedCertificates(), [certificate, certificate]);
  });

  await t.test("the user's own Secret can take over, and change its CA, with no failed request", async (t) => {
    const path = '/api/v1/namespaces/gracekeeper/secrets';
    const folder = t.testdir();
    await cluster.send('POST', path, {
      metadata: { name: 'mine' },
      type: 'kubernetes.io/tls',
      data: await issue(folder, 'first'),
    });
    await withoutAGap(t, async () => {
      await release.upgrade({ ...base, certificates: { source: 'secret', secret: { name: 'mine' } } });
      await release.settled();
    });
    const pods = await release.pods();
    const [before, first] = [await processes(), await agreed(`${path}/mine`)];

    await withoutAGap(t, async () => {
      await cluster.send('PATCH', `${path}/mine`, { data: await issue(folder, 'second') });
      // A change to a pod makes the kubelet refresh its volumes now, not within a minute. One replica goes first.
      for (const [index, { metadata }] of pods.entries()) {
        await cluster.send('PATCH', `/api/v1/namespaces/gracekeeper/pods/${metadata.name}`, {
          metadata: { annotations: { refresh: 'now' } },
        });
        await waitFor('the new certificate', async () => (await release.servedCertificates())[index] !== first);
        await sleep(2000);
      }
    });
    t.not(await agreed(`${path}/mine`), first);
    t.strictSame(await processes(), before, 'with no restart');
    t.match((await release.helm(['test', 'gracekeeper'])).stdout, /Phase:\s+Succeeded/);
  });

  await t.test('the off switch works at once, and an upgrade turns it back on', async (t) => {
    await cluster.kubectl(['delete', 'validatingwebhookconfiguration,mutatingwebhookconfiguration', 'gracekeeper']);
    await t.resolves(waitFor('pods to pass unseen', async () => (await fault()) === 'admitted unseen'));
    await release.helm(['upgrade', 'gracekeeper', chart, '--reuse-values']);
    await t.resolves(answers());
  });

  await t.test('no request fails on the way back to a self-issued certificate, or while it is renewed', async (t) => {
    await withoutAGap(t, async () => {
      await release.upgrade({ ...base, certificates: { lifetime: '30s' } });
      await release.settled();
      const [before, first] = [await processes(), await agreed()];
      const { validTo } = new X509Certificate(atob((await cluster.get(SECRET)).data['tls.crt']));
      await waitFor('a renewal', async () => (await agreed()) !== first);
      await waitFor('the old certificate to expire', () => Date.now() > Date.parse(validTo) + 2000);
      t.strictSame(await processes(), before, 'with no restart');
    });
  });

  await t.test("it serves from the node's network", async (t) => {
    await release.upgrade({ ...base, replicas: 1, webhook: { ...webhook, hostNetwork: true, port: 10260 } });
    const [{ status }] = await release.settled(1);
    t.equal(status.podIP, status.hostIP);
    await t.resolves(answers());
  });

  await t.test('uninstall removes even a Secret that the pods put back', async (t) => {
    await cluster.send('DELETE', SECRET);
    await waitFor('the Secret', () => cluster.get(SECRET));
    await release.helm(['uninstall', 'gracekeeper', '--wait']);
    await waitFor('the pods to go', async () => (await release.pods()).length === 0);
    await t.resolves(waitFor('the Secret to go', async () => !(await cluster.get(SECRET))));
    t.equal(await fault(), 'admitted unseen');
  });
});
