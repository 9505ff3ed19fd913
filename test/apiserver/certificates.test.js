import { X509Certificate } from 'node:crypto';
import t from 'tap';
import { connect } from '#lib/kube/connect.js';
import { Manager } from '#lib/daemon/manager.js';
import { CaBundles } from '#lib/commands/serve/tls/ca-bundles.js';
import { certificatesIn } from '#lib/commands/serve/tls/key-pair.js';
import { OVER_GRACE, pod } from '../webhook/reviews.js';
import { call, keepTrying, startServe, temporaryFolder, writeCertificate } from '../webhook/serve.js';
import { startApiServer } from '../support/apiserver.js';
import { waitFor } from '../support/wait.js';
import { configurations, KINDS, REGISTRATION, startRelay } from './webhooks.js';
import { exactLists } from '../support/lists.js';

const HELM = { 'app.kubernetes.io/managed-by': 'Helm' };

/** One installation, in a namespace of its name: a Service, both configurations, and the least rights that do. */
async function install(t, api, name) {
  await api.createNamespace(name);
  const relay = await startRelay(t);
  const rbac = (kind, rest) => ({ apiVersion: 'rbac.authorization.k8s.io/v1', kind, metadata: { name }, ...rest });
  const grant = (kind, rules) => [
    rbac(kind, { rules }),
    rbac(`${kind}Binding`, {
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind, name },
      subjects: [{ kind: 'ServiceAccount', namespace: name, name: 'default' }],
    }),
  ];
  const collections = Object.values(KINDS).map((kind) => `${kind.toLowerCase()}s`);
  const own = { resourceNames: [name], verbs: ['list', 'watch', 'patch'] };
  const only = { matchLabels: { 'kubernetes.io/metadata.name': name } };
  const clientConfig = (path) => ({ service: { namespace: name, name: 'webhook', port: relay.port, path } });
  const objects = [
    ...grant('ClusterRole', [
      { apiGroups: [''], resources: ['namespaces', 'limitranges', 'resourcequotas'], verbs: ['list', 'watch'] },
      { apiGroups: ['admissionregistration.k8s.io'], resources: collections, ...own },
    ]),
    ...grant('Role', [{ apiGroups: [''], resources: ['secrets'], ...own, verbs: [...own.verbs, 'create'] }]),
    { apiVersion: 'v1', kind: 'Secret', metadata: { name, labels: HELM } },
    // The API server dials the external name, and checks the certificate against the Service's own.
    { apiVersion: 'v1', kind: 'Service', metadata: { name: 'webhook' }, spec: EXTERNAL },
    ...configurations(name, clientConfig, { selector: { validate: only, mutate: only } }),
  ];
  await api.apply(objects, { args: [`--namespace=${name}`] });

  const common = ['--kubeconfig', await api.kubeconfigFor(name, 'default'), '--webhook-configuration', name];
  const paths = collections.map((collection) => `${REGISTRATION}/${collection}/${name}`);
  const secretPath = `/api/v1/namespaces/${name}/secrets/${name}`;
  const bundles = () =>
    Promise.all(paths.map(async (path) => atob((await api.get(path)).webhooks[0].clientConfig.caBundle ?? '')));
  async function replica(flags) {
    const server = await startServe(t, [...common, '--shutdown-delay', '2s', ...flags]);
    await server.ready();
    relay.ports.push(server.port);
    return server;
  }
  async function admit() {
    const { status, body, warnings } = await api.request('POST', `/api/v1/namespaces/${name}/pods?dryRun=All`, POD);
    if (status !== 201 || warnings.length === 0) throw new Error(`${status} ${body.message ?? 'without a warning'}`);
    return true;
  }
  return {
    relay,
    paths,
    secretPath,
    bundles,
    admit,
    replica,
    selfIssuing: (...flags) => replica(['--tls-secret', name, '--namespace', name, '--service', 'webhook', ...flags]),
    sharedSerial: async () => new X509Certificate(atob((await api.get(secretPath)).data['tls.crt'])).serialNumber,
    /** Requests by the API server, and new connections by a stand-in for one whose caBundle is a second old. */
    async traffic(t) {
      await waitFor('the API server to trust the webhook', admit);
      let [ca] = await bundles();
      const { stop, tally } = keepTrying(
        t,
        async () => {
          void bundles().then(([bundle]) => setTimeout(() => (ca = bundle), 1000), Boolean);
          await Promise.all([admit(), admit(), call({ port: relay.port, ca, path: '/healthz', agent: false })]);
        },
        { pauseMs: 100 },
      );
      return async () => {
        const { attempts } = tally;
        await waitFor('further requests', () => tally.attempts > attempts + 5);
        return (await stop()).failures;
      };
    },
  };
}

const EXTERNAL = { type: 'ExternalName', externalName: 'localhost' };
const POD = pod(OVER_GRACE);
const serialOf = async (server) => (await server.probe('/healthz')).serial;
const allServe = (servers, serial) =>
  waitFor(`every replica to serve ${serial}`, async () =>
    (await Promise.all(servers.map(serialOf))).every((served) => served === serial),
  );
const complaints = (servers) => servers.flatMap(({ logs }) => logs().filter(({ level }) => level !== 'info'));

await t.test('certificates on a real API server', async (t) => {
  const api = await startApiServer(t);
  if (!api) return;
  const test = (name, body) => t.test(name, { timeout: 600_000 }, body);
  const site = await install(t, api, 'shared');
  let replicas;

  await test('two replicas that start at once end with one certificate, and the API server trusts it', async (t) => {
    replicas = await Promise.all([site.selfIssuing(), site.selfIssuing()]);
    const serial = await site.sharedSerial();
    t.strictSame(await Promise.all(replicas.map(serialOf)), [serial, serial]);
    const { data } = await api.get(site.secretPath);
    t.strictSame(Object.keys(data), ['ca.crt', 'tls.crt', 'tls.key']);
    t.strictSame(await site.bundles(), [atob(data['ca.crt']), atob(data['ca.crt'])]);
    t.ok(await waitFor('a pod to be admitted', site.admit));
  });

  await test('a blanked or spoilt caBundle is put back', async (t) => {
    const before = await site.bundles();
    const path = '/webhooks/0/clientConfig/caBundle';
    const patch = (at, operation) =>
      api.send('PATCH', at, [operation], { 'content-type': 'application/json-patch+json' });
    await patch(site.paths[0], { op: 'remove', path });
    await patch(site.paths[1], { op: 'replace', path, value: btoa('\n') });
    await waitFor('caBundle', async () => String(await site.bundles()) === String(before));
    t.ok(await waitFor('a pod to be admitted', site.admit));
  });

  await test('no request fails while each replica is replaced in turn, and nothing is rewritten', async (t) => {
    const versions = () =>
      Promise.all([site.secretPath, ...site.paths].map(async (path) => (await api.get(path)).metadata.resourceVersion));
    const before = await versions();
    const failures = await site.traffic(t);
    for (const [index, old] of replicas.entries()) {
      replicas[index] = await site.selfIssuing();
      const exited = old.child.stop('SIGTERM');
      await waitFor('it to turn unready', async () => (await old.probe('/readyz')).status === 503, { intervalMs: 20 });
      site.relay.ports = site.relay.ports.filter((port) => port !== old.port);
      t.strictSame(await exited, { code: 0, signal: null });
    }
    t.strictSame(await failures(), []);
    t.strictSame(await versions(), before);
  });

  await test('a deleted Secret comes back with a new certificate, and no request fails', async (t) => {
    const before = await site.sharedSerial();
    const failures = await site.traffic(t);
    await api.send('DELETE', site.secretPath);
    const after = await waitFor('the Secret', site.sharedSerial);
    t.not(after, before);
    await allServe(replicas, after);
    t.strictSame(await failures(), []);
    t.match(
      (await api.get(site.secretPath)).metadata,
      exactLists({ labels: HELM, ownerReferences: [{ kind: KINDS.validate }] }),
    );
    t.strictSame(complaints(replicas), []);
  });

  await test('after an API server restart, what changed meanwhile is still healed', async (t) => {
    await api.restart();
    const before = await site.bundles();
    const blank = [{ op: 'remove', path: '/webhooks/0/clientConfig/caBundle' }];
    await api.send('PATCH', site.paths[0], blank, { 'content-type': 'application/json-patch+json' });
    const [bundle] = await waitFor('caBundle', async () => (await site.bundles())[0] && site.bundles());
    t.ok(before[0].includes(bundle));
    t.ok(await waitFor('a pod to be admitted', site.admit));
  });

  await test('an uninstall is not undone, and a replica without configurations stays ready', async (t) => {
    for (const path of site.paths) await api.send('DELETE', path);
    const late = await site.selfIssuing();
    await api.send('DELETE', site.secretPath);
    for (const { child } of [...replicas, late]) t.strictSame(await child.stop('SIGTERM'), { code: 0, signal: null });
    t.equal(await api.get(site.secretPath), undefined);
  });

  await test('a short-lived certificate is renewed with both CAs trusted, and no request fails', async (t) => {
    const site = await install(t, api, 'renewed');
    await api.send('PATCH', site.secretPath, { data: { 'tls.crt': btoa('not a certificate') } });
    const replicas = await Promise.all([1, 2].map(() => site.selfIssuing('--certificate-lifetime', '36s')));
    const first = await site.sharedSerial();
    const failures = await site.traffic(t);
    const bundlesHold = (count) =>
      waitFor(`${count} CAs`, async () => (await site.bundles()).every((pem) => certificatesIn(pem).length === count));
    await bundlesHold(2);
    const second = await site.sharedSerial();
    t.not(second, first);
    await allServe(replicas, second);
    await bundlesHold(1);
    t.strictSame(await failures(), []);
    t.strictSame(complaints(replicas), []);
  });

  await test('files from a new CA reach the replicas at different times, and no request fails', async (t) => {
    const site = await install(t, api, 'files');
    const names = ['webhook.files.svc', '127.0.0.1'];
    const folders = [temporaryFolder(t), temporaryFolder(t)];
    const issued = await Promise.all(folders.map((folder) => writeCertificate(folder, names)));
    // Each starts with a CA of its own, as when a kubelet is late with a Secret volume.
    const replicas = await Promise.all(
      issued.map(({ flags, files }) => site.replica([...flags, '--tls-ca', files.ca])),
    );
    await waitFor('both CAs', async () => (await site.bundles()).every((pem) => certificatesIn(pem).length === 2));
    const failures = await site.traffic(t);
    const { cert } = await writeCertificate(folders[0], names);
    await allServe([replicas[0]], new X509Certificate(cert).serialNumber);
    t.strictSame(await failures(), []);
    t.equal(certificatesIn((await site.bundles())[1]).length, 3);
    await Promise.all(replicas.map(({ child }) => child.stop()));

    const [client, background, errors] = [connect({ kubeconfig: api.kubeconfig }), new AbortController(), []];
    const bundles = new CaBundles(client, 'files', { onError: (error) => errors.push(error) });
    const running = new Manager().add(...bundles.informers).run(background.signal);
    try {
      await waitFor('the configurations', () => bundles.synced);
      const [needed, now] = [certificatesIn(issued[1].ca), Date.now()];
      for (const seconds of [0, 299]) t.strictSame(await bundles.publish(needed, now + seconds * 1000), []);
      await bundles.publish(needed, now + 300_000);
    } finally {
      // The informers end here, since a teardown can run after the API server has stopped.
      background.abort();
      await running;
      client.close();
    }
    t.strictSame(await site.bundles(), [issued[1].ca, issued[1].ca], 'a CA that is not needed goes after five minutes');
    t.strictSame(errors, []);
  });
});
