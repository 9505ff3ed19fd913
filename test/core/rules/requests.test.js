import t from 'tap';
import { applyEdits, parseKubernetesVersion } from '#lib/core/index.js';
import { asKind, exec, findingsOf, pod, ruleTable, sh } from '../../support/workloads.js';

const http = { name: 'http', port: 80, targetPort: 8080, protocol: 'TCP' };
const routes = [{ kind: 'Ingress', name: 'shop', port: http }];
const behind = (fields, more) => ({
  services: [{ name: 'shop', type: 'ClusterIP', ports: [http], routes: [], shared: false, ...fields }],
  ...more,
});
const claim = { name: 'data', persistentVolumeClaim: { claimName: 'data' } };
const ingress = behind({ routes });

function server({ container, ...options } = {}, fields = { replicas: 2 }, kind = 'Deployment') {
  return asKind(kind, pod({ container: { ports: [{ containerPort: 8080 }], ...container }, ...options }), fields);
}

ruleTable(t, 'no-drain-delay', [
  ['behind an Ingress', ['warning', /while Ingress "shop" still sends/], server(), ingress],
  [
    'behind a load balancer',
    ['warning', /sleep of 15s, and raise grace to 45s/],
    server(),
    behind({ type: 'LoadBalancer' }),
  ],
  ['a grace period of 1s', ['warning', /sleep of 15s, and raise grace to 18s/], server({ grace: 1 }), ingress],
  [
    "a sleep would outlast the mesh's proxy",
    ['warning', /Make Istio's proxy a native sidecar/],
    server({ annotations: { 'sidecar.istio.io/nativeSidecar': 'false' } }),
    behind({ type: 'LoadBalancer' }),
  ],
  [
    'a proxy that can sleep too',
    ['warning', /Give each container a preStop sleep/],
    server({ others: [{ name: 'linkerd-proxy', image: 'linkerd/proxy:1' }] }),
    ingress,
  ],
  ['behind another Service', 'note', server(), behind()],
  ['a port that is not declared', 'warning', server({ container: { ports: undefined } }), ingress],
  [
    'a preStop that only signals',
    ['warning', /drain-delay: 15s/],
    server({ preStop: exec('nginx', '-s', 'quit') }),
    ingress,
  ],
  ['one replica that is rolled', 'warning', server({}, {}), ingress],
  ['one replica that shares its Service', 'warning', server({}, {}, 'StatefulSet'), behind({ routes, shared: true })],
  ['a DaemonSet', 'warning', server({}, {}, 'DaemonSet'), ingress],
  [
    'a short delay',
    ['note', /after 5s, but Ingress "shop" drains it for 30s/],
    server({ preStop: sh('sleep 5') }),
    behind({ routes, deregistrationSeconds: 30 }),
  ],
  ["Istio's gateway, which serves on by itself", null, server({ container: { name: 'istio-proxy' } }), ingress],
  ['no Service is known', null, server()],
  ['a single pod on a claim', null, server({ spec: { volumes: [claim] } }, { replicas: 1 }), ingress],
  ['two pods on a claim', 'warning', server({ spec: { volumes: [claim] } }), ingress],
  ['a server that never gets SIGTERM', null, server({ container: { command: ['bash', '-c', 'app; :'] } }), ingress],
  ['a sleep', null, server({ preStop: { sleep: { seconds: 5 } } }), ingress],
  [
    'a trap that only exits',
    'warning',
    server({ container: { command: ['sh', '-c', 'trap exit TERM; httpd & wait'] } }),
    ingress,
  ],
  ['a sleep before a signal', null, server({ preStop: sh('sleep 5; nginx -s quit') }), ingress],
  [
    'a hook that may wait',
    null,
    server({ preStop: exec('/wait-shutdown') }),
    behind({ routes, deregistrationSeconds: 30 }),
  ],
  ['a delay in the app', null, server({ container: { args: ['--shutdown-delay', '10s'] } }), ingress],
  [
    'a delay in its configuration',
    null,
    server(),
    { ...ingress, configMaps: new Map([['dns', new Map([['Corefile', 'lameduck 5s']])]]) },
  ],
  ["the pod's drain delay", null, server({ labels: { 'gracekeeper.dev/drain-delay': '5s' } }), ingress],
  [
    "the namespace's",
    null,
    server(),
    { ...ingress, namespaceLabels: { 'gracekeeper.dev/inject': 'enabled', 'gracekeeper.dev/drain-delay': '5s' } },
  ],
  ['metrics', null, server({ container: { ports: [{ name: 'metrics', containerPort: 8080 }] } }), ingress],
  ['a headless Service', null, server(), behind({ headless: true })],
  ['one replica that is recreated', null, server({}, { strategy: { type: 'Recreate' } }), ingress],
  ['one replica with no surge', null, server({}, { strategy: { rollingUpdate: { maxSurge: '0%' } } }), ingress],
  ['one replica of a StatefulSet', null, server({}, { replicas: 1 }, 'StatefulSet'), ingress],
  ['no replicas', null, server({}, { replicas: 0 }), ingress],
  ['a bare Pod', null, server({}, {}, 'Pod'), ingress],
]);

t.test('the remedy shifts the stop of every container, and is offered only where it works', async (t) => {
  const object = server({ others: [{ name: 'log' }] });
  const remedyOf = (context) => findingsOf(object, { ...ingress, ...context })[0].remedy;
  const mended = applyEdits(object, remedyOf().edits);
  const { containers, terminationGracePeriodSeconds: grace } = mended.spec.template.spec;
  t.strictSame([...containers.map(({ lifecycle }) => lifecycle.preStop.sleep.seconds), grace], [15, 15, 45]);
  t.strictSame(findingsOf(mended, ingress), []);
  t.equal(remedyOf({ kubernetesVersion: parseKubernetesVersion('1.29') }).kind, 'manual');
  t.equal(remedyOf({ policy: { maxGracePeriodSeconds: 30 } }).kind, 'manual');
});

const arbiter = { name: 'arbiter', ports: [{ containerPort: 7100 }] };
const draining = {
  env: [
    { name: 'SHUTDOWN_TIMEOUT', value: '20s' },
    { name: 'PEER', value: 'localhost:7100' },
  ],
};
const meshed = (annotations, seconds = 20) => pod({ preStop: sh(`sleep ${seconds}`), annotations });
const istio = { 'sidecar.istio.io/nativeSidecar': 'false' };
const linkerd = { 'config.alpha.linkerd.io/proxy-enable-native-sidecar': 'false' };

ruleTable(t, 'sidecar-stops-first', [
  [
    'a preStop that calls it',
    ['warning', /whose preStop calls it/],
    pod({ preStop: sh('curl localhost:7100/leave'), others: [arbiter] }),
  ],
  ['one that only stops it', null, pod({ preStop: sh('curl -X POST localhost:7100/quitquitquit'), others: [arbiter] })],
  [
    'one that calls a helper which waits',
    null,
    pod({ preStop: sh('curl localhost:7100'), others: [{ ...arbiter, lifecycle: { preStop: sh('sleep 9') } }] }),
  ],
  ['an app that drains', ['warning', /drains for up to 20s/], pod({ container: draining, others: [arbiter] })],
  [
    'a helper that drains as long',
    null,
    pod({ container: draining, others: [{ ...arbiter, args: ['--shutdown-timeout=25s'] }] }),
  ],
  ["Istio's proxy", ['warning', /Istio's proxy stops by 5s/], meshed(istio)],
  ['within its drain', null, meshed(istio, 5)],
  ['with a longer drain', null, meshed({ ...istio, 'proxy.istio.io/config': 'terminationDrainDuration: 25s' })],
  ['a proxy that may be a native sidecar', null, meshed({ 'sidecar.istio.io/inject': 'true' })],
  ["Linkerd's proxy", ['warning', /Linkerd's proxy stops at once/], meshed(linkerd)],
  ['with a wait', null, meshed({ ...linkerd, 'config.alpha.linkerd.io/proxy-wait-before-exit-seconds': '25' })],
]);
