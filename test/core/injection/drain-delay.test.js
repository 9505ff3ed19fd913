import t from 'tap';
import { evaluate, oneLine, review } from '#lib/index.js';
import { parseKubernetesVersion } from '#lib/core/index.js';
import { contextOf, exec, findingsOf, injected, pod, read, sh } from '../../support/workloads.js';

const DELAY = 'gracekeeper.dev/drain-delay';
const namespaceLabels = { 'gracekeeper.dev/inject': 'enabled', [DELAY]: '5s' };
const old = { kubernetesVersion: parseKubernetesVersion('1.29') };
const sleep = (seconds) => ({ sleep: { seconds } });
const server = ({ container, ...options } = {}) =>
  pod({ container: { ports: [{ containerPort: 80 }], ...container }, ...options });
const delayed = (object, context) => injected(object, { namespaceLabels, ...context });

/** Each container's preStop in a few words, and then the grace period. */
function summary({ spec }) {
  const words = [...(spec.initContainers ?? []), ...spec.containers].map(({ name, lifecycle: { preStop } = {} }) => {
    if (name === 'gracekeeper' || !preStop) return name === 'gracekeeper' ? 'sidecar' : '-';
    if (preStop.sleep) return `sleep ${preStop.sleep.seconds}`;
    const command = preStop.exec?.command.join(' ') ?? '';
    return /hook sleep \d+$/.exec(command)?.[0] ?? command.match(/(?<=--)(timeout|delay) \w+/g)?.join(' ') ?? 'own';
  });
  return [...words, spec.terminationGracePeriodSeconds ?? 30].join(', ');
}

t.test('every container that has to waits first, and grace grows by as much', async (t) => {
  const sidecars = [
    { name: 'quiet', restartPolicy: 'Always' },
    { name: 'hooked', restartPolicy: 'Always', lifecycle: { preStop: sleep(2) } },
  ];
  const rows = [
    ['no hook, and so no sidecar', 'sleep 5, 35', server()],
    ['a sleep', 'sleep 8, sleep 5, 35', server({ preStop: sleep(3), others: [{ name: 'b' }] })],
    ['a program, with the reserve', 'sidecar, timeout 30s delay 5s, 40', server({ preStop: exec('/drain.sh') })],
    ['a short script', 'sidecar, timeout none delay 5s, 35', server({ preStop: sh('nginx -s quit') })],
    ['a request', 'sidecar, timeout none delay 5s, 35', server({ preStop: { httpGet: { port: 80 } } })],
    ['native sidecars', '-, sleep 7, sleep 5, 35', server({ spec: { initContainers: sidecars } })],
    ['a kubelet with no sleep handler', 'sidecar, hook sleep 5, 35', server(), old],
    [
      'room for the delay, but not the reserve too',
      'sidecar, timeout none delay 5s, 35',
      server({ preStop: exec('/drain.sh') }),
      { policy: { maxGracePeriodSeconds: 37 } },
    ],
    ["the pod's own label", 'sleep 10, 40', pod({ labels: { [DELAY]: '10s' } })],
    ['a pod that opts out', '-, 30', server({ labels: { [DELAY]: 'none' } })],
    ['no port', '-, 30', pod()],
    ['a pod that runs once', '-, 30', server({ spec: { restartPolicy: 'OnFailure' } })],
    ['a pod that waits as long by itself', 'sleep 10, 30', server({ preStop: sleep(10) })],
  ];
  for (const [name, expected, object, context] of rows) {
    const once = delayed(object, context);
    t.equal(summary(once), expected, name);
    t.strictSame(delayed(once, context), once, 'and a second time changes nothing');
    t.equal(
      summary(delayed({ ...once, metadata: { labels: once.metadata.labels } }, context)),
      expected,
      'nor does a copy',
    );
    t.strictSame(
      findingsOf(once, { namespaceLabels, ...context, live: true }).filter(({ severity }) => severity !== 'note'),
      [],
    );
  }
});

t.test('a debug copy with a further container is not delayed again', async (t) => {
  const { spec } = delayed(server({ labels: { app: 'shop' } }));
  const copy = { ...pod(), spec: { ...spec, containers: [...spec.containers, { name: 'debugger' }] } };
  t.equal(summary(delayed(copy)), 'sleep 5, -, 35');
});

t.test("a probe's own grace grows too", async (t) => {
  const { spec } = delayed(server({ container: { livenessProbe: { terminationGracePeriodSeconds: 3 } } }));
  t.equal(spec.containers[0].livenessProbe.terminationGracePeriodSeconds, 8);
});

t.test('the timeline is the same one, shifted', async (t) => {
  const object = server({ preStop: sh('sleep 4'), others: [{ name: 'b' }] });
  for (const [form, live] of [[object], [delayed(object), true]]) {
    const { stops } = evaluate(read(form), contextOf({ namespaceLabels, live })).timeline;
    t.strictSame(
      stops.map(({ sigterm, sigkill }) => [sigterm.least, sigkill.greatest]),
      [
        [9, 35],
        [5, 35],
      ],
    );
  }
});

t.test('if one container cannot wait, none does, and a warning says why', async (t) => {
  const request = { name: 'b', lifecycle: { preStop: { httpGet: { port: 80, host: 'a' } } } };
  const rows = [
    [server({ others: [request] }), /in "b", with host or hostNetwork/],
    [server({ spec: { nodeSelector: { 'cloud.google.com/gke-spot': 'true' } } }), /does not let grace be raised/],
    [server(), /does not let grace be raised/, { policy: { injection: { addReserve: false } } }],
    [server({ container: { resources: { limits: { memory: '32Mi' } } } }), /under 64Mi/, old],
    [server({ spec: { os: { name: 'windows' } } }), /runs on Windows/],
  ];
  for (const [object, reason, { policy, ...facts } = {}] of rows) {
    t.strictSame(delayed(object, { policy, ...facts }), object);
    const context = contextOf({ namespaceLabels, policy: { ...policy, mode: 'strict' }, ...facts });
    const { allowed, warnings } = review({ operation: 'CREATE', workload: read(object), user: {} }, context);
    t.match(warnings.map(oneLine).join('\n'), reason);
    t.ok(allowed, "and the namespace's label refuses nothing");
  }
});

t.test('the label needs injection, and a value that is a duration', async (t) => {
  const messages = (labels) =>
    findingsOf(server(), { namespaceLabels: labels })
      .map(({ message }) => message)
      .join();
  t.match(messages({ [DELAY]: '5s' }), /has no effect: the pod is not injected/);
  t.match(messages({ ...namespaceLabels, [DELAY]: 'soon' }), /cannot be "soon"/);
  t.strictSame(findingsOf(server({ labels: { 'gracekeeper.dev/inject': 'disabled' } }), { namespaceLabels }), []);
});

t.test('a container that a later webhook adds is delayed too, or the delay is taken back', async (t) => {
  const withLater = (container) => {
    const object = delayed(server());
    object.spec.containers.push(container);
    return delayed(object);
  };
  t.equal(summary(withLater({ name: 'istio-proxy' })), 'sleep 5, sleep 5, 35');
  const takenBack = withLater({ name: 'istio-proxy', lifecycle: { preStop: exec('pilot-agent', 'drain') } });
  t.strictSame([summary(takenBack), takenBack.metadata.annotations], ['-, own, 30', {}]);
});

t.test("the delay stays beside a mesh's native proxy, whose own preStop is left as it is", async (t) => {
  const proxies = [
    ['istio-proxy', exec('pilot-agent', 'request', '--debug-port=15020', 'POST', 'drain')],
    ['kuma-sidecar', exec('killall', '-USR2', 'kuma-dp')],
  ];
  for (const [name, preStop] of proxies) {
    const initContainers = [{ name, restartPolicy: 'Always', lifecycle: { preStop } }];
    const first = delayed(server());
    const reinvoked = delayed({ ...first, spec: { ...first.spec, initContainers } });
    t.equal(summary(reinvoked), 'own, sleep 5, 35', `${name} is added later`);
    t.equal(summary(delayed(server({ spec: { initContainers } }))), 'own, sleep 5, 35', `${name} is there first`);
  }
});
