import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import t from 'tap';
import { listFiles } from '#lib/manifests/read/files.js';
import { readInput } from '#lib/sources/files/index.js';

const object = (apiVersion, kind, name, namespace, rest) => ({
  apiVersion,
  kind,
  metadata: { name, namespace },
  ...rest,
});

function deployment({ name = 'web', namespace, labels = { app: 'web' }, volume } = {}) {
  const containers = [{ name: 'web', volumeMounts: [{ name: 'scripts', mountPath: '/scripts' }] }];
  const volumes = [{ name: 'scripts', ...(volume ?? { configMap: { name: 'scripts' } }) }];
  const template = { metadata: { labels }, spec: { containers, volumes } };
  return object('apps/v1', 'Deployment', name, namespace, { spec: { selector: { matchLabels: labels }, template } });
}
const configMap = (text, namespace) => object('v1', 'ConfigMap', 'scripts', namespace, { data: { 'stop.sh': text } });
const service = ({ namespace, ...spec } = {}) =>
  object('v1', 'Service', 'web', namespace, {
    spec: { selector: { app: 'web' }, ports: [{ name: 'http', port: 80, targetPort: 8080 }], ...spec },
  });
const ingress = (name, port = { number: 80 }) =>
  object('networking.k8s.io/v1', 'Ingress', name, undefined, {
    spec: { rules: [{ http: { paths: [{ backend: { service: { name: 'web', port } } }] } }] },
  });
const route = (namespace, backend) =>
  object('gateway.networking.k8s.io/v1', 'HTTPRoute', 'edge', namespace, {
    spec: { rules: [{ backendRefs: [{ name: 'web', port: 80, ...backend }] }] },
  });

/** The facts of each workload, in the order of the files' names. */
async function factsOf(t, files) {
  const folder = t.testdir();
  for (const [name, objects] of Object.entries(files)) {
    const path = join(folder, `${name}.yaml`);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, objects.map((one) => `---\n${JSON.stringify(one)}\n`).join(''));
  }
  const { workloads, problems } = await readInput({ files: listFiles([relative('.', folder)]) });
  t.strictSame(problems, []);
  return workloads.map(({ facts }) => facts);
}

function table(title, view, cases) {
  for (const [name, files, expected] of cases)
    t.test(`${title}: ${name}`, async (t) => t.strictSame((await factsOf(t, files)).map(view), expected));
}

const [web, inShop] = [deployment(), deployment({ namespace: 'shop' })];
const [a, b] = [configMap('a'), configMap('b')];

table('a ConfigMap', ({ configMaps }) => configMaps?.get('scripts').get('stop.sh'), [
  ['before the workload', { all: [a, web] }, ['a']],
  ['after the workload', { all: [web, a] }, ['a']],
  ['in another folder', { 'app/web': [web], 'config/scripts': [a] }, ['a']],
  [
    'in a List',
    { all: [{ apiVersion: 'v1', kind: 'List', items: [web, a, deployment({ name: 'api' })] }] },
    ['a', 'a'],
  ],
  ['not in the input', { all: [web, service()] }, [undefined]],
  ['of each file', { dev: [web, a], prod: [b, web] }, ['a', 'b']],
  ['of each folder', { 'dev/c': [a], 'dev/w': [web], 'prod/c': [b], 'prod/w': [web] }, ['a', 'b']],
  ['twice in one stream', { all: [web, a, web, b] }, [undefined, undefined]],
  ['twice and alike', { all: [web, a, a] }, ['a']],
  ['in two overlays of one base', { 'base/w': [web], 'dev/c': [a], 'prod/c': [b] }, [undefined]],
  ['only in the other overlay', { 'dev/w': [web], 'prod/c': [b], 'prod/w': [web] }, [undefined, 'b']],
  ['of another namespace', { all: [inShop, configMap('a', 'bank')] }, [undefined]],
  ['of each namespace', { all: [inShop, configMap('a', 'bank'), configMap('b', 'shop'), configMap('c')] }, ['b']],
  ['with no namespace, nearby', { all: [inShop, a] }, ['a']],
  ['with an empty namespace', { 'app/w': [web], 'other/c': [configMap('a', '')] }, ['a']],
  ['with no namespace, far away', { 'app/w': [inShop], 'other/c': [a] }, [undefined]],
  ['with a namespace that the workload lacks', { all: [web, configMap('a', 'shop')] }, ['a']],
  ['with two such namespaces', { all: [web, configMap('a', 'shop'), configMap('b', 'bank')] }, [undefined]],
]);

const withSecret = deployment({ volume: { projected: { sources: [{ secret: { name: 'scripts' } }] } } });
const secret = (rest) => object('v1', 'Secret', 'scripts', undefined, rest);
const encoded = (text) => Buffer.from(text).toString('base64');

table('a Secret', ({ secrets }) => secrets && Object.fromEntries(secrets.get('scripts')), [
  [
    'is decoded',
    { all: [withSecret, a, secret({ data: { a: encoded('100% é'), b: '/w==', c: '' }, stringData: { c: 'c' } })] },
    [{ a: '100% é', b: undefined, c: 'c' }],
  ],
  ['that is encrypted', { all: [withSecret, secret({ stringData: { a: 'ENC[…]' }, sops: {} })] }, [undefined]],
]);

const canary = deployment({ name: 'canary' });
const helmTest = object('v1', 'Pod', 'test', undefined, {
  metadata: { name: 'test', labels: { app: 'web' }, annotations: { 'helm.sh/hook': 'test' } },
  spec: { containers: [{ name: 'wget' }] },
});

table(
  'a Service',
  ({ services }) => services?.map(({ shared, routes }) => [shared, ...routes.map(({ name }) => name)]),
  [
    ['alone', { all: [web, service()] }, [[[false]]]],
    ['with another selector', { all: [web, service({ selector: { app: 'web', tier: 'a' } })] }, [undefined]],
    ['with no selector', { all: [web, service({ selector: null })] }, [undefined]],
    ['of another namespace', { all: [inShop, service({ namespace: 'bank' })] }, [undefined]],
    [
      'that may select pods outside the input',
      { all: [deployment({ labels: { app: 'web', track: 'stable' } }), service()] },
      [[[undefined]]],
    ],
    ['of two workloads', { all: [web, canary, service()] }, [[[true]], [[true]]]],
    ["with a chart's test pod", { all: [web, helmTest, service()] }, [[[false]], undefined]],
    ['behind an Ingress that comes first', { a: [ingress('in')], b: [service()], c: [web] }, [[[false, 'in']]]],
    ['reached by the name of its port', { all: [web, service(), ingress('in', { name: 'http' })] }, [[[false, 'in']]]],
    ['without the port that is asked for', { all: [web, service(), ingress('in', { number: 81 })] }, [[[false]]]],
    ['behind a route', { all: [web, service(), route()] }, [[[false, 'edge']]]],
    ['with no weight in a route', { all: [web, service(), route(undefined, { weight: 0 })] }, [[[false]]]],
    [
      'behind a route of another namespace',
      { all: [inShop, service({ namespace: 'shop' }), route('edge', { namespace: 'shop' }), route('bank')] },
      [[[false, 'edge']]],
    ],
    [
      'with an Ingress in one overlay',
      { 'dev/all': [web, service()], 'prod/all': [web, service(), ingress('in')] },
      [[[false]], [[false, 'in']]],
    ],
    [
      'that selects in the other overlay only',
      { 'dev/all': [web, service({ selector: { app: 'old' } })], 'prod/service': [service()] },
      [undefined],
    ],
    ['twice in one stream', { all: [web, service(), service({ type: 'LoadBalancer' })] }, [undefined]],
  ],
);

t.test('a Service comes with its ports, and with what its load balancer declares', async (t) => {
  const balanced = ingress('in');
  const attributes = 'stickiness.enabled=true,deregistration_delay.timeout_seconds=45';
  balanced.metadata.annotations = { 'alb.ingress.kubernetes.io/target-group-attributes': attributes };
  const [{ services }] = await factsOf(t, { all: [web, service({ clusterIP: 'None' }), balanced] });
  const port = { name: 'http', port: 80, targetPort: 8080, protocol: 'TCP' };
  t.strictSame(services, [
    {
      name: 'web',
      type: 'ClusterIP',
      ports: [port],
      headless: true,
      publishesNotReady: false,
      deregistrationSeconds: 45,
      shared: false,
      routes: [{ kind: 'Ingress', name: 'in', port }],
    },
  ]);
});

const istio = (spec, ...route) =>
  object('networking.istio.io/v1', 'VirtualService', 'edge', undefined, { spec: { http: [{ route }], ...spec } });
const to = (host, more) => ({ destination: { host }, ...more });
const onGateway = { gateways: ['istio-system/public'] };
const openShift = (spec, apiVersion = 'route.openshift.io/v1') =>
  object(apiVersion, 'Route', 'edge', undefined, { spec: { to: { kind: 'Service', name: 'web' }, ...spec } });
const routed = (router) => ({ all: [inShop, service({ namespace: 'shop' }), router] });

table('a route', ({ services }) => services[0].routes.map(({ kind }) => kind).join(), [
  ['a VirtualService on a gateway', routed(istio(onGateway, to('web'))), ['VirtualService']],
  ["with the Service's full name", routed(istio(onGateway, to('web.shop.svc.cluster.local'))), ['VirtualService']],
  ["to another namespace's Service", routed(istio(onGateway, to('web.bank.svc.cluster.local'))), ['']],
  ['to a host outside the cluster', routed(istio(onGateway, to('web.example.com'))), ['']],
  ['with no weight left', routed(istio(onGateway, to('web'), to('next', { weight: 100 }))), ['']],
  ['only inside the mesh', routed(istio({ gateways: ['mesh'] }, to('web'))), ['']],
  ['with no gateway', routed(istio({}, to('web'))), ['']],
  ['an OpenShift Route', routed(openShift({})), ['Route']],
  ['as old Templates write it', routed(openShift({}, 'v1')), ['Route']],
  ["to the Service's port by name", routed(openShift({ port: { targetPort: 'http' } })), ['Route']],
  ["to the pod's port by number", routed(openShift({ port: { targetPort: 8080 } })), ['Route']],
  ['to another port', routed(openShift({ port: { targetPort: 9090 } })), ['']],
  ["Knative's Route", routed(openShift({}, 'serving.knative.dev/v1')), ['']],
]);

const namespace = (name, labels) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } });

table('a Namespace', ({ namespaceLabels }) => namespaceLabels, [
  ['gives its labels', { 'app/w': [inShop], ns: [namespace('bank', {}), namespace('shop', { a: 'b' })] }, [{ a: 'b' }]],
  ['is not that of a workload with none', { all: [web, namespace('shop', { a: 'b' })] }, [undefined]],
]);
