// What a pod learns by calling the webhook itself, and what the webhook's own account can change.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { startApiServer } from '../support/apiserver.js';
import { chart, render } from '../support/chart.js';
import { CONFIGURATIONS } from '../support/release.js';
import { killed, stopsOf } from '../support/stop-history.js';
import { requireTools, tool } from '../support/tools.js';
import { waitFor } from '../support/wait.js';
import { deployment, OPAQUE, pod, reviewOf } from '../webhook/reviews.js';
import { call, startServe, temporaryFolder, writeCertificate } from '../webhook/serve.js';

const ACCOUNT = { 'impersonate-user': 'system:serviceaccount:gracekeeper:gracekeeper' };
const AS_JSON_PATCH = { 'content-type': 'application/json-patch+json' };

function webWith(container, spec) {
  const object = deployment();
  object.spec.replicas = 2;
  Object.assign(object.spec.template.spec.containers[0], container);
  Object.assign(object.spec.template.spec, spec);
  return object;
}

/** Fills a namespace with objects in which every name and number comes from `secret` and `number`. */
async function fill(api, namespace, secret, number) {
  await api.createNamespace(namespace, { 'gracekeeper.dev/inject': secret, [`gracekeeper.dev/${secret}`]: 'yes' });
  const post = (group, plural, metadata, rest) =>
    api.send('POST', `/${group}/namespaces/${namespace}/${plural}`, { metadata, ...rest });
  const ports = [{ name: secret, port: number, targetPort: 8000 + number }];
  await post('api/v1', 'services', { name: secret }, { spec: { selector: { app: 'web' }, ports } });
  const attributes = `deregistration_delay.timeout_seconds=${number}`;
  const annotations = { 'alb.ingress.kubernetes.io/target-group-attributes': attributes };
  const defaultBackend = { service: { name: secret, port: { number } } };
  await post('apis/networking.k8s.io/v1', 'ingresses', { name: secret, annotations }, { spec: { defaultBackend } });
  const annotated = { 'service.beta.kubernetes.io/aws-load-balancer-target-group-attributes': attributes };
  const balanced = { type: 'LoadBalancer', selector: { app: 'edge' }, ports };
  await post('api/v1', 'services', { name: `${secret}-edge`, annotations: annotated }, { spec: balanced });
  await post('api/v1', 'configmaps', { name: 'scripts' }, { data: { 'stop.sh': `sleep ${100 + number}` } });

  const web = await post('apis/apps/v1', 'deployments', { name: 'web' }, { spec: webWith().spec });
  const owner = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' };
  const metadata = { name: 'deployment-web', ownerReferences: [{ ...owner, uid: web.metadata.uid }] };
  const stops = stopsOf(web, Array(number % 7).fill(killed()));
  const report = { apiVersion: 'gracekeeper.dev/v1alpha1', kind: 'StopReport', workload: owner, stops };
  await post('apis/gracekeeper.dev/v1alpha1', 'stopreports', metadata, report);
  return web;
}

const sleeping = (seconds) => ({ lifecycle: { preStop: { sleep: { seconds } } } });
const listening = (containerPort) => ({ name: `port-${containerPort}`, image: 'a', ports: [{ containerPort }] });
const edge = webWith();
edge.spec.template.metadata.labels = { app: 'edge' };
const script = {
  lifecycle: { preStop: { exec: { command: ['sh', '/scripts/stop.sh'] } } },
  volumeMounts: [{ name: 'scripts', mountPath: '/scripts' }],
};
const PROBES = {
  'an Ingress': webWith(),
  'a load balancer': edge,
  'a guess of the port': webWith({}, { containers: [8011, 8026].map(listening) }),
  'a guess of the deregistration time': webWith(sleeping(20)),
  'a ConfigMap': webWith(script, { volumes: [{ name: 'scripts', configMap: { name: 'scripts' } }] }),
  'a made-up UID': { ...webWith(), metadata: { name: 'web', uid: 'made-up' } },
  'a denial': webWith(sleeping(45)),
  'a pod': pod(OPAQUE, { metadata: { labels: { app: 'web' } } }),
};

await t.test('the chart on a real API server', async (t) => {
  const api = requireTools(t, ['helm3', 'helm4']) && (await startApiServer(t));
  if (!api) return;
  const test = (name, body) => t.test(name, { timeout: 300_000 }, body);
  const { gitVersion, minor } = await api.get('/version');
  const helm = (program, ...args) => api.run([tool(program), ...args, 'gracekeeper', chart, '--namespace=gracekeeper']);
  await api.createNamespace('gracekeeper');
  const values = { facts: { configMaps: true } };
  const objects = await render(values, { kubernetes: gitVersion });
  const isApplied = ({ kind }) => /Account|Role|Definition|Admission|Webhook/.test(kind);

  await test('the notes suggest a command that works in this cluster', async (t) => {
    const suggestion = async (...flags) =>
      /already here:\n\n {2}(.*)\n\n/.exec((await helm('helm4', 'install', '--dry-run=server', ...flags)).stdout)[1];
    t.equal(await suggestion(), 'gracekeeper audit -A');
    t.equal(await suggestion('--set=audit.installReportCRD=true'), 'kubectl get policyreports -A');
    t.equal(await suggestion('--set=audit.installReportCRD=true,audit.publish=false'), 'gracekeeper audit -A');
  });

  await test('no sidecar is injected while a kubelet is too old to start one', async (t) => {
    const delivery = async () =>
      /delivery: (\w+)/.exec((await helm('helm3', 'template', '--dry-run=server', '--kube-version=1.30.0')).stdout)[1];
    const addNode = (name, kubeletVersion) =>
      api.send('POST', '/api/v1/nodes', { metadata: { name }, status: { nodeInfo: { kubeletVersion } } });
    await addNode('new', 'v1.29.0');
    t.equal(await delivery(), 'sidecar');
    await addNode('old', 'v1.28.15-eks-1');
    t.equal(await delivery(), 'init');
  });

  await api.apply(objects.filter((object) => isApplied(object) && !object.webhooks));

  await test('a forged review learns no name, number or stop of the namespace that it names', async (t) => {
    await waitFor('StopReport to be served', () => api.get('/apis/gracekeeper.dev/v1alpha1/stopreports'));
    const webs = { one: await fill(api, 'one', 'apricot', 11), two: await fill(api, 'two', 'banana', 26) };
    const folder = temporaryFolder(t);
    const { flags, ca } = await writeCertificate(folder);
    // With these severities, a note would be shown too.
    writeFileSync(join(folder, 'policy.yaml'), 'mode: strict\nrules: {no-drain-delay: error}');
    const { args } = objects.named('Deployment').spec.template.spec.containers[0];
    const server = await startServe(t, [
      ...[...flags, args.find((arg) => arg.startsWith('--facts')), '--policy', join(folder, 'policy.yaml')],
      ...['--kubeconfig', await api.kubeconfigFor('gracekeeper', 'gracekeeper')],
    ]);
    await server.ready();
    const ask = async (path, object, request) =>
      JSON.stringify((await call({ port: server.port, ca, path, body: reviewOf(object, request) })).body.response);

    for (const [namespace, web] of Object.entries(webs)) {
      const isWarned = (answer) => /killed-at-end-of-grace/.test(answer) && /while its Ingress still/.test(answer);
      t.ok(
        await waitFor('every fact', async () => isWarned(await ask('/validate', web, { namespace }))),
        'with its own UID, a workload is warned of its stops',
      );
    }
    t.match(await ask('/validate', edge, { namespace: 'one' }), 'while the load balancer of its Service still');
    for (const [name, object] of Object.entries(PROBES)) {
      const answers = await Promise.all(
        Object.keys(webs).map(async (namespace) => [
          await ask('/validate', object, { namespace }),
          await ask('/validate', object, { namespace, operation: 'UPDATE', oldObject: webWith() }),
          await ask('/mutate', object, { namespace }),
        ]),
      );
      t.strictSame(answers[0], answers[1], `${name}: both namespaces give the same answers`);
    }
  });

  const skip = Number(minor) < 30 && 'this Kubernetes has no ValidatingAdmissionPolicy';
  await t.test("the webhook's account can change caBundle, and nothing else", { skip }, async (t) => {
    await api.apply(objects.filter(({ webhooks }) => webhooks));
    const add = (path, value) => ({ op: 'add', path, value });
    const rule = { apiGroups: [''], apiVersions: ['v1'], resources: ['secrets'], operations: ['CREATE'] };
    const changes = {
      'a rule on Secrets': [add('/webhooks/0/rules/-', rule)],
      'another Service': [add('/webhooks/0/clientConfig/service/namespace', 'elsewhere')],
      'a URL': [add('/webhooks/0/clientConfig', { url: 'https://127.0.0.1/' })],
      'another webhook': [{ op: 'copy', from: '/webhooks/0', path: '/webhooks/0' }, add('/webhooks/0/name', 'a.b.c')],
      'no webhooks': [{ op: 'remove', path: '/webhooks' }],
      'no conditions': [{ op: 'remove', path: '/webhooks/0/matchConditions' }],
      'a wider selector': [add('/webhooks/0/namespaceSelector', {})],
      'failing closed': [add('/webhooks/0/failurePolicy', 'Fail')],
      'an annotation': [add('/metadata/annotations/a', 'b')],
      'no labels': [{ op: 'remove', path: '/metadata/labels' }],
      'a finalizer': [add('/metadata/finalizers', ['example.com/hold'])],
      'an owner': [add('/metadata/ownerReferences', [{ apiVersion: 'v1', kind: 'Node', name: 'a', uid: 'a' }])],
    };
    const caBundle = add('/webhooks/0/clientConfig/caBundle', readFileSync(api.caFile, 'base64'));
    async function outcome(path, operations, user = ACCOUNT, query = '?dryRun=All') {
      const { status, body } = await api.request('PATCH', path + query, operations, { ...user, ...AS_JSON_PATCH });
      return status === 200
        ? 'changed'
        : /ValidatingAdmissionPolicy 'gracekeeper'/.test(body.message)
          ? 'denied'
          : body.message;
    }
    await waitFor('the policy', async () => (await outcome(CONFIGURATIONS[0], changes['an annotation'])) === 'denied');
    for (const path of CONFIGURATIONS) {
      for (const [name, operations] of Object.entries(changes)) {
        const outcomes = [await outcome(path, [caBundle, ...operations]), await outcome(path, operations, {})];
        t.strictSame(outcomes, ['denied', 'changed'], `${name} takes an administrator`);
      }
      for (const operation of [caBundle, { ...caBundle, value: btoa('other') }])
        t.equal(await outcome(path, [operation], ACCOUNT, ''), 'changed');
    }

    const create = async (type) => {
      const metadata = { name: 'gracekeeper-tls', annotations: { 'kubernetes.io/service-account.name': 'default' } };
      const path = '/api/v1/namespaces/gracekeeper/secrets/gracekeeper-tls?dryRun=All&fieldManager=test';
      const headers = { ...ACCOUNT, 'content-type': 'application/apply-patch+yaml' };
      return (await api.request('PATCH', path, { apiVersion: 'v1', kind: 'Secret', metadata, type }, headers)).status;
    };
    t.strictSame([await create(undefined), await create('kubernetes.io/service-account-token')], [201, 403]);
  });
});
