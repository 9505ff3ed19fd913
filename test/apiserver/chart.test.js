// Which requests the chart's selectors and matchConditions let through, as a real API server decides it.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import t from 'tap';
import { startApiServer } from '../support/apiserver.js';
import { chart, render, template } from '../support/chart.js';
import { run } from '../support/processes.js';
import { requireTools, tool } from '../support/tools.js';
import { waitFor } from '../support/wait.js';
import { exactLists } from '../support/lists.js';

const INJECT = 'gracekeeper.dev/inject';
const DELAY = 'gracekeeper.dev/drain-delay';
const CONFIGURATIONS = '/apis/admissionregistration.k8s.io/v1';
const lifecycle = { postStart: { exec: { command: ['/warm-up'] } } };
const pod = (metadata = {}, spec = {}) => ({
  metadata: { name: 'web', ...metadata },
  spec: { containers: [{ name: 'web', image: 'web', lifecycle }], ...spec },
});
const hookless = (metadata) => pod(metadata, { containers: [{ name: 'web', image: 'web' }] });
const labelled = (value) => (value ? { [INJECT]: value } : {});
const as = (user, ...groups) => ({ 'impersonate-user': user, 'impersonate-group': ['system:masters', ...groups] });
const pods = (namespace) => `/api/v1/namespaces/${namespace}/pods`;

/** Allows everything and notes the paths called. At /add-hook, it is somebody else's webhook, which adds a hook. */
async function startRecorder(t, api) {
  const calls = [];
  const tls = { cert: readFileSync(api.caFile), key: readFileSync(join(api.folder, 'apiserver.key')) };
  const server = createServer(tls, async (incoming, outgoing) => {
    const { apiVersion, kind, request } = await json(incoming);
    const [path] = incoming.url.split('?');
    calls.push(path);
    const patch = btoa(JSON.stringify([{ op: 'add', path: '/spec/containers/0/lifecycle', value: lifecycle }]));
    const response = {
      uid: request.uid,
      allowed: true,
      ...(path === '/add-hook' && { patch, patchType: 'JSONPatch' }),
    };
    outgoing.setHeader('content-type', 'application/json').end(JSON.stringify({ apiVersion, kind, response }));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.teardown(() => server.close().closeAllConnections());
  const caBundle = tls.cert.toString('base64');
  return { calls, clientConfig: (path) => ({ url: `https://127.0.0.1:${server.address().port}${path}`, caBundle }) };
}

t.test("the chart's webhook configurations", async (t) => {
  const api = requireTools(t, ['helm4']) && (await startApiServer(t));
  if (!api) return;
  const recorder = await startRecorder(t, api);
  const { gitVersion } = await api.get('/version');
  const lacksConditions = Number(gitVersion.split('.')[1]) < 28 && 'this Kubernetes has no matchConditions';
  for (const value of ['enabled', 'observe', 'disabled', ''])
    await api.createNamespace(value || 'silent', labelled(value));
  await api.createNamespace('gracekeeper', labelled('enabled'));

  /** Sends a dry run, and gives its status and the paths that it caused to be called. */
  async function send(method, path, body, headers) {
    recorder.calls.length = 0;
    const { status, body: answer } = await api.request(method, `${path}?dryRun=All`, body, headers);
    return { status, message: answer.message, calls: recorder.calls.map((call) => call.replace(/^\/\d+/, '')) };
  }
  const callsFor = async (...request) => (await send(...request)).calls;

  // Each set of configurations has paths of its own, by which we see that the API server has taken it up.
  let generation = 0;
  async function configure(values, kubernetes = gitVersion) {
    const prefix = `/${++generation}`;
    // Failing closed makes an expression that throws visible.
    const objects = await render({ ...values, webhook: { failurePolicy: 'Fail', ...values.webhook } }, { kubernetes });
    for (const configuration of objects.filter(({ webhooks }) => webhooks)) {
      for (const webhook of configuration.webhooks) {
        webhook.clientConfig = recorder.clientConfig(prefix + webhook.clientConfig.service.path);
        webhook.timeoutSeconds = 30;
      }
      const collection = `${CONFIGURATIONS}/${configuration.kind.toLowerCase()}s`;
      await api.request('DELETE', `${collection}/gracekeeper`);
      await api.send('POST', collection, configuration);
    }
    await waitFor('the new configurations', async () => {
      await send('POST', pods('enabled'), pod());
      return recorder.calls.join() === `${prefix}/mutate,${prefix}/validate`;
    });
  }

  for (const everywhere of [false, true]) {
    await t.test(`with everywhere: ${everywhere}, a pod's label wins over its namespace's`, async (t) => {
      await configure({ policy: { injection: { everywhere } } });
      const namespaces = { enabled: true, observe: true, disabled: false, silent: everywhere };
      for (const [namespace, inherited] of Object.entries(namespaces)) {
        for (const [label, injected] of [
          ['enabled', true],
          ['observe', true],
          ['disabled', false],
          ['', inherited],
          ['typo', inherited],
        ]) {
          const calls = await callsFor('POST', pods(namespace), pod({ labels: labelled(label) }));
          t.strictSame(
            calls,
            injected ? ['/mutate', '/validate'] : ['/validate'],
            `namespace ${namespace}, pod "${label}"`,
          );
        }
      }
      for (const namespace of ['kube-system', 'gracekeeper']) {
        const result = await send('POST', pods(namespace), pod({ labels: labelled('enabled') }));
        t.hasStrict(result, { status: 201 });
        t.strictSame(result.calls, [], `${namespace} is never sent`);
      }
    });
  }

  await t.test("the user's selectors and exclusions narrow every webhook", async (t) => {
    const skip = { matchExpressions: [{ key: 'skip', operator: 'DoesNotExist' }] };
    await api.createNamespace('skipped', { skip: '' });
    await configure({ webhook: { excludedNamespaces: ['silent'], namespaceSelector: skip, objectSelector: skip } });
    const labels = labelled('enabled');
    t.strictSame(await callsFor('POST', pods('silent'), pod({ labels })), []);
    t.strictSame(await callsFor('POST', pods('skipped'), pod({ labels })), []);
    t.strictSame(await callsFor('POST', pods('gracekeeper'), pod({ labels })), []);
    t.strictSame(await callsFor('POST', pods('enabled'), pod({ labels: { ...labels, skip: '' } })), []);
  });

  await t.test('every workload kind is checked, and scaling is not', async (t) => {
    await configure({});
    const labels = { app: 'web' };
    const podTemplate = pod({ labels });
    const replicated = { selector: { matchLabels: labels }, template: podTemplate };
    const job = { template: pod({}, { restartPolicy: 'Never' }) };
    for (const [group, resource, spec] of [
      ['api/v1', 'replicationcontrollers', { template: podTemplate }],
      ...['deployments', 'replicasets', 'statefulsets', 'daemonsets'].map((name) => ['apis/apps/v1', name, replicated]),
      ['apis/batch/v1', 'jobs', job],
      ['apis/batch/v1', 'cronjobs', { schedule: '@daily', jobTemplate: { spec: job } }],
    ]) {
      const path = `/${group}/namespaces/silent/${resource}`;
      t.strictSame(
        await callsFor('POST', path, { metadata: { name: 'web' }, spec }),
        ['/validate'],
        `${resource}: create`,
      );
      await api.send('POST', path, { metadata: { name: 'web' }, spec });
      t.strictSame(await callsFor('PATCH', `${path}/web`, {}), ['/validate'], `${resource}: an unchanged apply`);
    }
    const scale = '/apis/apps/v1/namespaces/silent/deployments/web/scale';
    t.strictSame(await send('PATCH', scale, { spec: { replicas: 3 } }), { status: 200, message: undefined, calls: [] });
  });

  await t.test("a built-in controller's pods are injected but not checked", { skip: lacksConditions }, async (t) => {
    const controller = 'system:serviceaccount:kube-system:replicaset-controller';
    const owner = { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'web', uid: '1' };
    const owned = pod({ ownerReferences: [{ ...owner, controller: true }] });
    const both = ['/mutate', '/validate'];
    await configure({});
    t.strictSame(await callsFor('POST', pods('enabled'), owned, as(controller)), ['/mutate']);
    t.strictSame(await callsFor('POST', pods('enabled'), owned, as('alice')), both, 'a person may see warnings');
    t.strictSame(await callsFor('POST', pods('enabled'), pod({ ownerReferences: [owner] }), as(controller)), both);
    await configure({ policy: { exemptions: { controllerUsers: ['alice'] } } });
    t.strictSame(
      await callsFor('POST', pods('enabled'), owned, as(controller)),
      both,
      'unless controllerUsers leaves it out',
    );
  });

  await t.test("the controllers' accounts are ones that Kubernetes has", { skip: lacksConditions }, async (t) => {
    const { items } = await api.get('/apis/rbac.authorization.k8s.io/v1/clusterrolebindings');
    const known = items.flatMap(({ subjects = [] }) => subjects.map(({ name }) => name));
    const named = (await template()).stdout.match(/(?<=system:serviceaccount:kube-system:)[\w-]+/g);
    t.strictSame(
      named.filter((name) => !known.includes(name)),
      [],
    );
  });

  await t.test('what the policy exempts is injected but not checked', { skip: lacksConditions }, async (t) => {
    const user = 'o\'brien "<restore>"\\';
    await configure({ policy: { exemptions: { namespaces: ['silent'], users: [user], groups: ['on-call'] } } });
    t.strictSame(await callsFor('POST', pods('silent'), pod({ labels: labelled('enabled') })), ['/mutate']);
    t.strictSame(await callsFor('POST', pods('enabled'), pod(), as(user)), ['/mutate']);
    t.strictSame(await callsFor('POST', pods('enabled'), pod(), as('alice', 'on-call')), ['/mutate']);
    t.strictSame(await callsFor('POST', pods('enabled'), pod(), as('on-call', user)), ['/mutate', '/validate']);
  });

  await t.test('a namespace that a pattern exempts is not checked either', { skip: lacksConditions }, async (t) => {
    await configure({ policy: { exemptions: { namespaces: ['sil*', '*serv*', 'nable*'] } } });
    t.strictSame(await send('POST', pods('silent'), pod()), { status: 201, message: undefined, calls: [] });
    t.strictSame(await callsFor('POST', pods('observe'), pod()), ['/mutate']);
    t.strictSame(await callsFor('POST', pods('disabled'), pod()), ['/validate']);
  });

  await t.test('a finalizer can be removed unseen, and a mirror pod made', { skip: lacksConditions }, async (t) => {
    await configure({});
    const path = '/apis/apps/v1/namespaces/silent/deployments/web';
    await api.send('PATCH', path, { metadata: { finalizers: ['example.com/hold'] } });
    await api.send('DELETE', path);
    t.strictSame(await callsFor('PATCH', path, { metadata: { finalizers: null } }), []);
    const longer = { spec: { template: { spec: { terminationGracePeriodSeconds: 900 } } } };
    t.strictSame(await callsFor('PATCH', path, longer), ['/validate']);
    const mirror = pod({ annotations: { 'kubernetes.io/config.mirror': 'x' } }, { nodeName: 'node' });
    t.strictSame(await send('POST', pods('enabled'), mirror), { status: 201, message: undefined, calls: [] });
  });

  await t.test('an update reaches /mutate when there may be something to restore', async (t) => {
    const injected = pod({ name: 'injected' }, { volumes: [{ name: 'gracekeeper', emptyDir: {} }] });
    for (const namespace of ['enabled', 'silent']) await api.send('POST', pods(namespace), injected);
    await api.send('POST', pods('enabled'), pod({ name: 'plain' }));
    const annotations = { 'injected.gracekeeper.dev/grace': '{"original":30,"reserve":0,"delay":5}' };
    for (const namespace of ['observe', 'silent'])
      await api.send('POST', pods(namespace), pod({ name: 'delayed', annotations }));
    const unwrap = { spec: { containers: [{ name: 'web', image: 'web' }] } };
    const relabel = { metadata: { labels: { a: 'b' } } };

    await configure({}, '1.27.0');
    t.strictSame(await callsFor('PATCH', `${pods('enabled')}/injected`, unwrap), ['/mutate'], 'by label, before 1.28');
    t.strictSame(await callsFor('PATCH', `${pods('observe')}/delayed`, unwrap), ['/mutate']);
    t.strictSame(await callsFor('PATCH', `${pods('silent')}/injected`, relabel), []);
    if (lacksConditions) return;
    await configure({});
    t.strictSame(
      await callsFor('PATCH', `${pods('silent')}/injected`, unwrap),
      ['/mutate'],
      'even with its label gone',
    );
    t.strictSame(await callsFor('PATCH', `${pods('enabled')}/injected`, { spec: { volumes: null } }), ['/mutate']);
    t.strictSame(await callsFor('PATCH', `${pods('enabled')}/injected`, relabel), []);
    t.strictSame(await callsFor('PATCH', `${pods('enabled')}/plain`, unwrap), []);
    t.strictSame(await callsFor('PATCH', `${pods('silent')}/delayed`, unwrap), ['/mutate'], 'a delay has no volume');
    t.strictSame(await callsFor('PATCH', `${pods('silent')}/delayed`, relabel), []);
  });

  await t.test('skipPodsWithoutHooks skips no pod that may get a drain delay', { skip: lacksConditions }, async (t) => {
    const delay = { [DELAY]: '5s' };
    for (const value of ['enabled', 'disabled', '']) {
      await api.createNamespace(`delayed-${value || 'silent'}`, { ...labelled(value), ...delay });
    }
    for (const everywhere of [false, true]) {
      await configure({ webhook: { skipPodsWithoutHooks: true }, policy: { injection: { everywhere } } });
      for (const [namespace, makePod, labels, isSent] of [
        ['enabled', hookless, {}, false],
        ['enabled', hookless, delay, true],
        ['silent', hookless, labelled('observe'), false],
        ['silent', hookless, { ...labelled('observe'), ...delay }, true],
        ['silent', hookless, delay, everywhere],
        ['delayed-enabled', hookless, {}, true],
        ['delayed-enabled', pod, delay, true],
        ['delayed-enabled', pod, labelled('enabled'), true],
        ['delayed-enabled', hookless, labelled('disabled'), false],
        ['delayed-disabled', hookless, {}, false],
        ['delayed-disabled', hookless, labelled('enabled'), true],
        ['delayed-silent', hookless, {}, everywhere],
      ]) {
        t.strictSame(
          await callsFor('POST', pods(namespace), makePod({ labels })),
          isSent ? ['/mutate', '/validate'] : ['/validate'],
          `everywhere: ${everywhere}, namespace ${namespace}, ${makePod.name} with ${JSON.stringify(labels)}`,
        );
      }
    }
  });

  await t.test('no condition throws on a pod that is not valid', { skip: lacksConditions }, async (t) => {
    await configure({ webhook: { skipPodsWithoutHooks: true } });
    const odd = [
      {},
      { metadata: { name: 'web', annotations: null }, spec: null },
      pod({ labels: null }, { containers: null }),
      pod({}, { containers: [null, {}], initContainers: [] }),
      pod({}, { containers: [{ lifecycle: { postStart: { exec: {} } } }], initContainers: [null] }),
    ];
    for (const object of odd) {
      t.match(await send('POST', pods('enabled'), object), { status: 422 }, JSON.stringify(object));
    }
    const sidecar = { name: 'proxy', image: 'proxy', restartPolicy: 'Always', lifecycle };
    t.match(
      await callsFor('POST', pods('enabled'), pod({}, { containers: null, initContainers: [sidecar] })),
      exactLists(['/mutate']),
    );
    t.strictSame(await callsFor('POST', pods('enabled'), hookless()), ['/validate']);
  });

  await t.test('a hook that a later webhook adds reaches /mutate', async (t) => {
    await configure({});
    const later = {
      name: 'add-hook.example.com',
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      clientConfig: recorder.clientConfig('/add-hook'),
      objectSelector: { matchLabels: { hook: 'later' } },
      rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['pods'], operations: ['CREATE'] }],
    };
    await api.send('POST', `${CONFIGURATIONS}/mutatingwebhookconfigurations`, {
      metadata: { name: 'later' },
      webhooks: [later],
    });
    const create = () => callsFor('POST', pods('enabled'), hookless({ labels: { hook: 'later' } }));
    await waitFor('the later webhook', async () => (await create()).includes('/add-hook'));
    t.strictSame(await create(), ['/mutate', '/add-hook', '/mutate', '/validate']);
    if (lacksConditions) return;
    await configure({ webhook: { skipPodsWithoutHooks: true } });
    t.strictSame(
      await create(),
      ['/add-hook', '/validate'],
      'but not with skipPodsWithoutHooks, which is why that is off',
    );
  });

  await t.test('an install sees that the cluster is OpenShift', async (t) => {
    async function install() {
      const command = ['install', 'second', chart, '--dry-run=server', `--kubeconfig=${api.kubeconfig}`];
      const env = { ...process.env, KUBECACHEDIR: join(api.folder, 'helm'), NO_PROXY: '127.0.0.1' };
      return (await run([tool('helm4'), ...command], { env })).stdout;
    }
    t.notMatch(await install(), /provider: openshift/);
    const version = { name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } };
    const names = { kind: 'SecurityContextConstraints', plural: 'securitycontextconstraints' };
    await api.send('POST', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', {
      metadata: { name: `${names.plural}.security.openshift.io` },
      spec: { group: 'security.openshift.io', scope: 'Cluster', names, versions: [version] },
    });
    await waitFor('the API to be served', () => api.get('/apis/security.openshift.io/v1'));

    t.match(await install(), 'provider: openshift');
  });
});

// Argo CD and Flux render the chart and apply it, client-side or server-side, again and again.
for (const serverSide of [false, true]) {
  t.test(`a sync with --server-side=${serverSide} keeps what the pods wrote, and sees no drift`, async (t) => {
    const api = requireTools(t, ['helm4']) && (await startApiServer(t));
    if (!api) return;
    await api.createNamespace('gracekeeper');
    const { gitVersion } = await api.get('/version');
    async function sync(command, values) {
      const options = { kubernetes: gitVersion, args: ['--skip-tests'] };
      const input = (await template({ networkPolicy: { enabled: true }, ...values }, options)).stdout;
      return api.kubectl([command, `--server-side=${serverSide}`, '--filename=-'], { input, mayFail: true });
    }
    t.hasStrict(await sync('apply'), { code: 0, stderr: '' });

    const secret = '/api/v1/namespaces/gracekeeper/secrets/gracekeeper-tls';
    const mutating = `${CONFIGURATIONS}/mutatingwebhookconfigurations/gracekeeper`;
    const value = readFileSync(api.caFile, 'base64');
    const patch = [{ op: 'add', path: '/webhooks/0/clientConfig/caBundle', value }];
    await api.send('PATCH', mutating, patch, { 'content-type': 'application/json-patch+json' });
    await api.send('PATCH', secret, { data: { 'ca.crt': value } });

    t.hasStrict(await sync('diff'), { code: 0, stdout: '' });
    t.hasStrict(await sync('apply', { webhook: { timeoutSeconds: 9 } }), { code: 0, stderr: '' });
    t.hasStrict((await api.get(mutating)).webhooks[0], { timeoutSeconds: 9, clientConfig: { caBundle: value } });
    t.strictSame((await api.get(secret)).data, { 'ca.crt': value });
  });
}
