import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import t from 'tap';
import { connect } from '#lib/kube/connect.js';
import { WatchedFacts } from '#lib/sources/cluster/watched-facts.js';
import { readRevisions } from '#lib/sources/cluster/revisions.js';
import { validPods } from '../webhook/arbitraries.js';
import { CLEAN, deployment, largePod, OPAQUE, OVER_GRACE, pod, reviewOf, shell } from '../webhook/reviews.js';
import { call, startServe, temporaryFolder, writeCertificate } from '../webhook/serve.js';
import { startApiServer } from '../support/apiserver.js';
import { runAudit } from '../support/audit.js';
import { defineKind, limitedNamespace, podSpec, populate, userWith } from '../support/objects.js';
import { property } from '../support/property.js';
import { waitFor } from '../support/wait.js';
import { configurations, startRelay } from './webhooks.js';
import { exactLists } from '../support/lists.js';

const MODE = 'gracekeeper.dev/mode';
/** The Gateway API has served these kinds in either version, and each is found in both. */
const STREAM_ROUTES = { TLSRoute: 'v1', TCPRoute: 'v1alpha2' };
const INJECT = { 'gracekeeper.dev/inject': 'enabled' };

await t.test('the webhook on a real API server', async (t) => {
  const folder = temporaryFolder(t);
  const auditLog = join(folder, 'audit.log');
  const rules = [{ level: 'Metadata', namespaces: ['audit', 'facts'] }];
  writeFileSync(join(folder, 'audit.json'), JSON.stringify({ apiVersion: 'audit.k8s.io/v1', kind: 'Policy', rules }));
  const api = await startApiServer(t, {
    flags: [`--audit-policy-file=${join(folder, 'audit.json')}`, `--audit-log-path=${auditLog}`],
  });
  if (!api) return;
  const test = (name, body) => t.test(name, { timeout: 300_000 }, body);

  // The API server defines a kind in a group of Kubernetes' own only with this annotation.
  const annotations = { 'api-approved.kubernetes.io': 'unapproved' };
  for (const [kind, version] of Object.entries({ HTTPRoute: 'v1', ...STREAM_ROUTES }))
    await defineKind(api, kind, { group: 'gateway.networking.k8s.io', version, annotations });

  // The webhook reaches the API server through a relay, which starts out closed.
  const apiPort = Number(new URL(api.url).port);
  const relay = await startRelay(t);
  const kubeconfig = join(folder, 'kubeconfig');
  writeFileSync(kubeconfig, readFileSync(api.kubeconfig, 'utf8').replace(api.url, `https://127.0.0.1:${relay.port}`));
  const { flags, ca } = await writeCertificate(folder);
  const server = await startServe(t, ['--facts=services,configMaps', ...flags, '--kubeconfig', kubeconfig]);

  const create = (namespace, object, query = '?dryRun=All') => {
    const collection = object.kind === 'Pod' ? '/api/v1/namespaces' : `/apis/${object.apiVersion}/namespaces`;
    return api.request('POST', `${collection}/${namespace}/${object.kind.toLowerCase()}s${query}`, object);
  };
  const setMode = (name, mode) =>
    api.send('PATCH', `/api/v1/namespaces/${name}`, { metadata: { labels: { [MODE]: mode } } });
  const ask = async (path, lifecycle, namespace) =>
    (await call({ port: server.port, ca, path, body: reviewOf(pod(lifecycle), { namespace }) })).body.response;
  const modeIn = async (namespace) => (await ask('/validate', OVER_GRACE, namespace)).auditAnnotations.mode;
  const seen = (namespace, mode) => waitFor(`${namespace} in ${mode}`, async () => (await modeIn(namespace)) === mode);

  await test('it is alive but not ready until its caches are filled', async (t) => {
    t.equal((await server.probe('/healthz')).status, 200);
    t.match(await server.probe('/readyz'), {
      status: 503,
      body: 'waiting for: namespaces, limitranges, resourcequotas, version',
    });
    const isComplaint = ({ source, cause }) => source === 'namespaces' && /cannot reach the cluster/.test(cause);
    await waitFor('a complaint', () => server.logs().some(isComplaint));
    relay.ports = [apiPort];
    await server.ready();
    t.ok((await server.metric('gracekeeper_sync_failures_total{source="namespaces"}')) > 0);
  });

  await test("reviews are judged for the cluster's own Kubernetes version", async (t) => {
    const [client, background] = [connect({ kubeconfig }), new AbortController()];
    t.teardown(() => (background.abort(), client.close()));
    const facts = new WatchedFacts(client, () => {});
    facts.run(background.signal).catch(() => {});
    await waitFor('the caches', () => facts.waitingFor().length === 0);
    const { kubernetesVersion } = await facts.factsFor({}, 'injection');
    t.match(kubernetesVersion, { major: 1, minor: Number((await api.get('/version')).minor) });
  });

  const clientConfig = (path) => ({ url: `https://127.0.0.1:${server.port}${path}`, caBundle: btoa(ca) });
  await api.apply(configurations('gracekeeper', clientConfig, { selector: { mutate: { matchLabels: INJECT } } }));
  await api.createNamespace('injected', INJECT);
  await waitFor('both webhooks to be called', async () => {
    const { body, warnings } = await create('injected', pod({ ...OVER_GRACE, ...OPAQUE }));
    return body.spec.initContainers && warnings.length > 0;
  });

  await test('each mode gives its verdict, on pods and on templates', async (t) => {
    const verdicts = {
      audit: ['passed', 'passed'],
      warn: ['warned', 'warned'],
      enforce: ['denied', 'warned'],
      strict: ['denied', 'denied'],
    };
    for (const [mode, expected] of Object.entries(verdicts)) {
      await api.createNamespace(mode, { [MODE]: mode });
      await seen(mode, mode);
      for (const make of [pod, deployment]) {
        const verdictOf = async (lifecycle) => {
          const { status, warnings } = await create(mode, make(lifecycle));
          return status === 403 ? 'denied' : warnings.length > 0 ? 'warned' : status === 201 && 'passed';
        };
        const actual = await Promise.all([OVER_GRACE, OPAQUE, CLEAN].map(verdictOf));
        t.strictSame(actual, [...expected, 'passed'], `${make.name} in ${mode}`);
      }
    }
    const args = ['--namespace=enforce', '--dry-run=server'];
    const { stderr } = await api.apply(pod({ ...OVER_GRACE, ...OPAQUE }), { args, mayFail: true });
    t.match(stderr, /^Warning: poststart-unbounded: /m);
    t.match(stderr, /denied the request: prestop-over-grace: "web"/);
    const annotation = '"validate.gracekeeper.dev/findings":"error prestop-over-grace web"';
    t.ok(await waitFor('the audit event', () => readFileSync(auditLog, 'utf8').includes(annotation)));
  });

  await test("a dry run and the audit see a workload's ConfigMaps, Services, Ingresses and routes", async (t) => {
    await api.createNamespace('facts', { [MODE]: 'enforce' });
    await seen('facts', 'enforce');
    const post = (group, plural, name, rest, namespace = 'facts') =>
      api.send('POST', `/${group}/namespaces/${namespace}/${plural}`, { metadata: { name }, ...rest });
    const mounting = (name, configMap, lifecycle = { preStop: { exec: { command: ['sh', '/scripts/stop.sh'] } } }) => {
      const object = deployment(lifecycle, name);
      const { spec } = object.spec.template;
      spec.containers[0].volumeMounts = [{ name: 'scripts', mountPath: '/scripts' }];
      spec.volumes = [{ name: 'scripts', configMap: { name: configMap } }];
      return object;
    };
    async function serving(name) {
      await post('api/v1', 'services', name, { spec: { selector: { app: name }, ports: [{ port: 8080 }] } });
      const object = deployment(undefined, name);
      object.spec.replicas = 2;
      object.spec.template.spec.containers[0].ports = [{ containerPort: 8080 }];
      return object;
    }
    const warnedOf = async (object) => (await create('facts', object)).warnings.map((warning) => warning.split(':')[0]);
    const got = () =>
      readFileSync(auditLog, 'utf8')
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line))
        .filter(({ stage, verb }) => stage === 'RequestReceived' && verb !== 'create')
        .filter(({ objectRef }) => ['configmaps', 'secrets'].includes(objectRef.resource))
        .map(({ objectRef }) => objectRef.name);

    for (const name of ['slow', 'unread'])
      await post('api/v1', 'configmaps', name, { data: { 'stop.sh': 'sleep 120' } });
    const [slow, hookless, owned] = [
      mounting('slow', 'slow'),
      mounting('hookless', 'slow', {}),
      mounting('owned', 'unread'),
    ];
    owned.metadata.ownerReferences = [
      { apiVersion: 'example.com/v1', kind: 'App', name: 'a', uid: 'a', controller: true },
    ];
    t.strictSame(await Promise.all([hookless, owned, mounting('early', 'later')].map(warnedOf)), [[], [], []]);
    await waitFor('a warning of the script', async () => (await warnedOf(slow)).includes('prestop-over-grace'));
    t.equal((await create('facts', slow)).status, 201, 'which is never a denial');
    t.strictSame(new Set(got()), new Set(['later', 'slow']), "a controller's object costs no call");

    const [balanced, routed] = [await serving('balanced'), await serving('routed')];
    t.strictSame(await Promise.all([balanced, routed].map(warnedOf)), [[], []]);
    const defaultBackend = { service: { name: 'balanced', port: { number: 8080 } } };
    await post('apis/networking.k8s.io/v1', 'ingresses', 'edge', { spec: { defaultBackend } });
    const spec = { rules: [{ backendRefs: [{ name: 'routed', namespace: 'facts', port: 8080 }] }] };
    const route = { apiVersion: 'gateway.networking.k8s.io/v1', kind: 'HTTPRoute', spec };
    await post(`apis/${route.apiVersion}`, 'httproutes', 'edge', route, 'default');
    const streamed = [];
    for (const [kind, version] of Object.entries(STREAM_ROUTES)) {
      const name = kind.toLowerCase();
      streamed.push(await serving(name));
      const apiVersion = `gateway.networking.k8s.io/${version}`;
      const rules = [{ backendRefs: [{ name, port: 8080 }] }];
      await post(`apis/${apiVersion}`, `${name}s`, 'edge', { apiVersion, kind, spec: { rules } });
    }
    for (const object of [balanced, routed, ...streamed])
      await waitFor(`a warning of ${object.metadata.name}`, async () =>
        (await warnedOf(object)).includes('no-drain-delay'),
      );

    for (const object of [slow, balanced]) await create('facts', object, '');
    async function audit(args, credentials) {
      const before = got().length;
      const { findings, problems } = await runAudit(api, ['--namespace=facts', ...args], credentials);
      const found = findings.filter(({ severity }) => severity !== 'note');
      return { rules: found.map(({ rule }) => rule).sort(), problems, got: got().slice(before) };
    }
    t.strictSame(await audit([]), { rules: ['no-drain-delay', 'prestop-over-grace'], problems: [], got: ['slow'] });
    t.strictSame(await audit(['--facts=none']), { rules: [], problems: [], got: [] });
    const resources = ['namespaces', 'pods', 'events', 'limitranges', 'resourcequotas', 'replicationcontrollers'];
    const verbs = ['get', 'list'];
    const rights = [
      { apiGroups: [''], resources, verbs },
      { apiGroups: ['apps', 'batch'], resources: ['*'], verbs },
    ];
    const narrow = await userWith(api, 'narrow', { '*': rights });
    t.strictSame(await audit([], narrow), { rules: [], problems: [], got: ['slow'] }, 'a forbidden fact is no gap');
  });

  await test('what was there before enforce can be scaled, edited, replaced and deleted, but not made worse', async (t) => {
    await api.createNamespace('before');
    t.equal((await create('before', deployment(OVER_GRACE), '')).status, 201);
    t.equal((await create('before', pod(OVER_GRACE), '')).status, 201);
    await setMode('before', 'enforce');
    await seen('before', 'enforce');

    const path = '/apis/apps/v1/namespaces/before/deployments/web';
    const statusOf = async (...request) => (await api.request(...request)).status;
    t.equal(await statusOf('PATCH', `${path}/scale`, { spec: { replicas: 3 } }), 200);
    t.equal(await statusOf('PATCH', path, { spec: { replicas: 4 } }), 200);
    const worse = deployment({ ...OVER_GRACE, postStart: shell('until test -e /ready; do sleep 1; done') });
    t.equal(await statusOf('PATCH', path, { spec: worse.spec }), 403);
    const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'web', uid: '1', controller: true }];
    t.equal((await create('before', pod(OVER_GRACE, { metadata: { name: 'new', ownerReferences } }))).status, 201);
    t.equal(await statusOf('PATCH', '/api/v1/namespaces/before/pods/web', { metadata: { labels: { a: 'b' } } }), 200);
    t.equal(await statusOf('DELETE', path), 200);
  });

  await test('a revision history has what the workload owns and selects, and takes the right to list it', async (t) => {
    const { make } = await populate(api, 'history');
    const owner = await make('Deployment', 'web', podSpec());
    for (const [name, labels, options] of [
      ['first', { app: 'web', tier: 'a' }, { owner }],
      ['unselected', { app: 'web', tier: 'a', canary: 'yes' }, { owner }],
      ['foreign', { app: 'web', tier: 'a' }, { owner: await make('Deployment', 'other', podSpec()) }],
    ]) {
      await make('ReplicaSet', name, podSpec(), { ...options, metadata: { labels } });
    }
    const matchExpressions = [
      { key: 'tier', operator: 'Exists' },
      { key: 'tier', operator: 'NotIn', values: ['b', 'c'] },
      { key: 'canary', operator: 'DoesNotExist' },
    ];
    const object = { spec: { selector: { matchLabels: { app: 'web' }, matchExpressions } } };
    const request = { kind: 'Deployment', namespace: 'history', uid: owner.metadata.uid, object };
    const rules = (resource) => ({ '*': [{ apiGroups: ['apps'], resources: [resource], verbs: ['list'] }] });
    const [allowed, refused] = await Promise.all(
      ['replicasets', 'deployments'].map(async (name) =>
        connect({ kubeconfig: await userWith(api, name, rules(name)) }),
      ),
    );
    t.teardown(() => [allowed, refused].forEach((client) => client.close()));
    const templates = await waitFor('the history', async () => (await readRevisions(allowed, request)).templates);
    t.strictSame(
      templates.map(({ metadata }) => metadata.labels.app),
      ['first'],
    );
    t.match(await readRevisions(refused, request), { failure: /replicasets.apps is forbidden/ });
  });

  await test('every warning of a pod with too many arrives whole, with the count of the rest', async (t) => {
    const containers = Array.from({ length: 40 }, (_, index) => ({ name: `c${index}`, image: 'a', lifecycle: OPAQUE }));
    const crowded = pod(undefined, { containers });
    const sent = await call({
      port: server.port,
      ca,
      path: '/validate',
      body: reviewOf(crowded, { namespace: 'warn' }),
    });
    const { warnings } = await create('warn', crowded);
    t.strictSame(warnings, sent.body.response.warnings);
    t.match(warnings.at(-1), /^gracekeeper: and \d+ more/);
  });

  await test('a bare pod is injected, and can be applied again; an invalid one gets the usual error', async (t) => {
    const args = ['--namespace=injected'];
    await api.apply(pod(OPAQUE), { args });
    const { spec } = await api.get('/api/v1/namespaces/injected/pods/web');
    t.match(spec.containers[0].lifecycle.postStart.exec.command.join(' '), /^\/\.gracekeeper\/gracekeeper-hook run /);
    await api.apply(pod(OPAQUE), { args });
    t.strictSame((await api.get('/api/v1/namespaces/injected/pods/web')).spec, spec);
    const unnamed = await create('injected', pod(OPAQUE, { metadata: { name: undefined, generateName: 'web-' } }));
    t.match(unnamed.body.spec.initContainers, exactLists([{ name: 'gracekeeper' }]));
    t.match(await create('injected', pod({ postStart: { exec: {} } })), { status: 422, body: { message: /command/ } });
    const large = await create('injected', { ...largePod(1_000_000), metadata: { name: 'large' } });
    t.equal(large.body.spec.initContainers[0].name, 'gracekeeper');
  });

  const limit = { min: { cpu: '100m', memory: '32Mi' }, default: { cpu: '500m', memory: '256Mi' } };
  await limitedNamespace(api, 'limited', {}, limit);
  await limitedNamespace(api, 'limited-injected', INJECT, limit);
  const probe = pod(OPAQUE, { container: { resources: { requests: limit.min } } });
  await waitFor('the LimitRange to be heeded', async () => (await create('limited-injected', probe)).status === 201);
  let injections = 0;
  await property(
    t,
    'a pod that the API server accepts is accepted when injected too, in the same QoS class',
    fc.asyncProperty(validPods, fc.boolean(), async (object, isLimited) => {
      const namespaces = isLimited ? ['limited', 'limited-injected'] : ['warn', 'injected'];
      const [plain, injected] = await Promise.all(namespaces.map((namespace) => create(namespace, object)));
      fc.pre(plain.status === 201);
      assert.equal(injected.status, 201, injected.body.message);
      assert.equal(injected.body.status.qosClass, plain.body.status.qosClass);
      if (injected.body.spec.initContainers?.length > (plain.body.spec.initContainers?.length ?? 0)) injections++;
    }),
    { numRuns: 300 },
  );
  t.ok(injections > 60, `${injections} of those pods were injected`);

  await test("the sidecar takes none of a LimitRange's devices or disk, and is left out if it would have to", async (t) => {
    const max = { 'example.com/gpu': '1', 'ephemeral-storage': '10Gi' };
    const sidecarIn = async (namespace) => (await create(namespace, pod(OPAQUE))).body.spec.initContainers?.[0];
    await limitedNamespace(api, 'devices', INJECT, { max });
    await limitedNamespace(api, 'compulsory', INJECT, { max, min: { 'example.com/gpu': '1' } });
    // The watch is in order: once it has the second LimitRange, it has the first.
    await waitFor('the pod to be left as it is', async () => !(await sidecarIn('compulsory')));
    const { resources } = await waitFor('the defaults to be applied', async () => {
      const sidecar = await sidecarIn('devices');
      return sidecar.resources.limits?.['ephemeral-storage'] && sidecar;
    });
    t.strictSame(resources, {
      requests: { 'example.com/gpu': '0', 'ephemeral-storage': '0' },
      limits: { 'example.com/gpu': '0', 'ephemeral-storage': '10Gi' },
    });
  });

  await test('the sidecar meets a ratio in a pod with pod-level resources', async (t) => {
    await limitedNamespace(api, 'ratio', INJECT, { maxLimitRequestRatio: { memory: '1' } });
    const object = pod(OPAQUE, { container: { resources: { limits: { memory: '128Mi' } } } });
    object.spec.resources = { requests: { memory: '1Gi' } };
    const { resources } = await waitFor('the ratio to be heeded', async () => {
      const { status, body } = await create('ratio', object);
      return status === 201 && body.spec.initContainers[0].resources.limits && body.spec.initContainers[0];
    });
    t.strictSame(resources, { requests: { memory: '32Mi' }, limits: { memory: '32Mi' } });
  });

  await test("the sidecar does not take a pod past a LimitRange's total of disk", async (t) => {
    const disk = { 'ephemeral-storage': '1Gi' };
    await limitedNamespace(api, 'disk', INJECT, { default: disk }, { type: 'Pod', max: disk });
    await limitedNamespace(api, 'requested-disk', INJECT, { defaultRequest: disk }, { type: 'Pod', max: disk });
    await limitedNamespace(api, 'compulsory-disk', INJECT, { default: disk, min: disk }, { type: 'Pod', max: disk });
    await waitFor('the pod to be left as it is', async () => {
      const { status, body } = await create('compulsory-disk', pod(OPAQUE));
      return status === 201 && !body.spec.initContainers;
    });
    const none = { 'ephemeral-storage': '0' };
    const { body } = await create('disk', pod(OPAQUE));
    t.strictSame(body.spec.initContainers[0].resources, { requests: none, limits: none });
    t.match((await create('requested-disk', pod(OPAQUE))).body.message, /No limit is specified/, 'as without it');
  });

  await test('a namespace too new for the cache is waited for, and one that never comes gets the policy', async (t) => {
    await waitFor('an answer that waited', async () => {
      const name = `new-${Date.now()}`;
      const early = modeIn(name);
      await new Promise((resolve) => setTimeout(resolve, 100));
      await api.createNamespace(name, { [MODE]: 'strict' });
      return (await early) === 'strict';
    });
    t.equal(await modeIn('absent'), 'warn');
  });

  await test('the watches catch up after a dropped connection', async (t) => {
    relay.ports = [];
    relay.cut();
    await setMode('warn', 'strict');
    t.equal(await modeIn('warn'), 'warn', 'meanwhile the cache answers');
    t.equal((await server.probe('/readyz')).status, 200, 'and the server stays ready');
    relay.ports = [apiPort];
    await seen('warn', 'strict');
  });

  await test('after a 410 they list again, and forget what was deleted meanwhile', async (t) => {
    const patchIn = async (namespace) => (await ask('/mutate', OPAQUE, namespace)).patch;
    const { metadata } = await api.get('/api/v1/namespaces');
    const unlimited = await patchIn('injected');
    const requestOf = async () => {
      const body = reviewOf(pod(OPAQUE, { container: { resources: { requests: { cpu: '1' } } } }), {
        namespace: 'limited-injected',
      });
      return atob((await call({ port: server.port, ca, path: '/mutate', body })).body.response.patch);
    };
    t.match(await requestOf(), '"100m"');
    relay.ports = [];
    relay.cut();
    await setMode('warn', 'audit');
    await api.send('DELETE', '/api/v1/namespaces/limited-injected/limitranges/limits');
    // An API server knows no history from before its own start.
    await api.restart();
    const watch = `/api/v1/namespaces?watch=true&timeoutSeconds=1&resourceVersion=${metadata.resourceVersion}`;
    t.match(await waitFor('a watch', () => api.get(watch)), { type: 'ERROR', object: { code: 410 } });

    relay.ports = [apiPort];
    await seen('warn', 'audit');
    await waitFor('the LimitRange to be forgotten', async () => !(await requestOf()).includes('"100m"'));
    t.equal(await patchIn('limited-injected'), unlimited);
    await setMode('warn', 'enforce');
    await seen('warn', 'enforce');
  });

  for (const route of ['validate', 'mutate']) {
    t.equal(await server.metric(`gracekeeper_internal_errors_total{route="${route}"}`), 0, `no error on /${route}`);
  }
});
