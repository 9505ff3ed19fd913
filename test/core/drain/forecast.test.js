// test/kubelet/drain.test.js holds the forecast to real drains. These are the cases that two nodes cannot show.
import t from 'tap';
import {
  analyse,
  disruptionBudgetSchema,
  forecastDrain,
  observe,
  podSchedulingSchema,
  podStateSchema,
  schedulableNodeSchema,
} from '#lib/core/index.js';
import { renderForecastJson, renderForecastText } from '#lib/report/forecast.js';
import { clean, killed, stopsOf } from '../../support/stop-history.js';
import { contextOf, exec, injected, pod, read, sh } from '../../support/workloads.js';

const NOW = 1_800_000_000;
const ago = (seconds) => new Date((NOW - seconds) * 1000).toISOString();
const ZONE = 'topology.kubernetes.io/zone';
const BUDGET = 'budget-blocks-drain';

function node(name, { zone = 'east', cpu = '4', ready = 'True', ...spec } = {}) {
  const status = { allocatable: { cpu, pods: '110' }, conditions: [{ type: 'Ready', status: ready }] };
  return schedulableNodeSchema.parse({ metadata: { name, labels: { [ZONE]: zone } }, spec, status });
}

function budget(
  { allowed = 1, healthy = 10, desired = healthy - allowed, expected = 10, ...spec } = {},
  metadata = {},
) {
  const status = {
    disruptionsAllowed: allowed,
    currentHealthy: healthy,
    desiredHealthy: desired,
    expectedPods: expected,
  };
  const parsed = disruptionBudgetSchema.parse({
    metadata: { name: 'web', ...metadata },
    spec: { selector: {}, maxUnavailable: 1, ...spec },
    status,
  });
  return { ...parsed, pods: { least: expected, greatest: expected } };
}

let made = 0;
/** A pod of the Deployment `web` on the node `a`, which took 10s to become ready. */
function running({ on = 'a', ready = true, facts, metadata, status, manifest, drained, ...fields } = {}) {
  const object = manifest ?? pod({ grace: 30, labels: { app: 'web' }, ...fields });
  const name = `web-${made++}`;
  const conditions = ['Ready', 'ContainersReady'].map((type) => ({
    type,
    status: ready ? 'True' : 'False',
    lastTransitionTime: ago(990),
  }));
  const statuses = (containers = []) =>
    containers.map(({ name }) => ({ name, started: true, state: { running: { startedAt: ago(1000) } } }));
  Object.assign(object.metadata, { name, uid: name, ownerReferences: [{ controller: true }], ...metadata });
  object.spec.nodeName = on;
  object.status = {
    phase: 'Running',
    startTime: ago(1000),
    conditions,
    containerStatuses: statuses(object.spec.containers),
    initContainerStatuses: statuses(object.spec.initContainers),
    ...status,
  };
  const analysis = analyse(read(object), contextOf({ live: true, now: NOW, ...facts }));
  return {
    ...observe({ pod: podStateSchema.parse(object), now: NOW, analysis: () => analysis }),
    ...podSchedulingSchema.parse(object),
    analysis,
    controller: 'ReplicaSet',
    owner: { kind: 'Deployment', name: 'web', uid: 'web' },
    ignoredByOwners: [],
    readyReplicas: 10,
    volumeNodes: [],
    ...drained,
  };
}

const under = (one, count, fields) =>
  Array.from({ length: count }, () => running({ facts: { disruptionBudgets: [one] }, ...fields }));

function forecast(pods, { targets = ['a'], nodes = [node('a'), node('b')], ...rest } = {}) {
  const residents = new Map(pods.map((one) => [one.uid, one]));
  const drained = pods.filter(({ nodeName }) => targets.includes(nodeName));
  return forecastDrain({
    now: NOW,
    targets,
    nodes,
    pods: drained,
    residents,
    readNodes: new Set(nodes.map(({ name }) => name)),
    mayAddNodes: false,
    ...rest,
  });
}

const findingsOf = (result) => JSON.parse(renderForecastJson(result, '')).findings;
const cpu = (amount, rest) => ({ container: { resources: { requests: { cpu: amount } } }, ...rest });

t.test('how long it takes', async (t) => {
  const preStop = exec('sleep', '10');
  const measured = (endings) => running({ facts: { stops: stopsOf(pod({ grace: 30 }), endings) } });
  const deleted = { deletionTimestamp: ago(-10), deletionGracePeriodSeconds: 30 };
  for (const [name, pods, least, greatest] of [
    ['an empty node', [], 0, 2],
    ['from the hook to the end of grace', [running({ preStop })], 10, 40],
    ['side by side', [running({ preStop }), running({ grace: 100 })], 10, 110],
    ['measured stops', [measured([clean(7), clean(9)])], 4, 25],
    ['one stop says too little', [measured([clean(7)])], 0, 40],
    ['killed every time', [measured([killed(), killed()])], 29, 40],
    ['the rest of a stop that has begun', [running({ preStop, metadata: deleted })], 0, 20],
    ['a finished pod', [running({ preStop, status: { phase: 'Succeeded' } })], 0, 10],
    ['a budget with room for all', under(budget({ allowed: 3 }), 3, { preStop }), 10, 40],
    ['three turns', under(budget(), 3, { preStop }), 20, 120],
    ['two at a time', under(budget({ allowed: 2 }), 3, { preStop }), 15, 80],
    [
      "a StatefulSet's turn includes the stop",
      under(budget(), 2, { preStop, drained: { controller: 'StatefulSet' } }),
      20,
      120,
    ],
  ]) {
    const { finishes, seconds } = forecast(pods);
    t.strictSame({ finishes, ...seconds }, { finishes: true, least, greatest }, name);
  }
});

t.test('whether a replacement has a place', async (t) => {
  const one = budget();
  const two = (fields) => under(one, 2, fields);
  const b = (fields) => ({ nodes: [node('a'), node('b', fields)] });
  const taints = [{ key: 'gpu', value: 'yes', effect: 'NoSchedule' }];
  const tolerating = (toleration) => two({ spec: { tolerations: [toleration] } });
  const inZone = (zone) => ({ drained: { volumeNodes: [[[{ key: ZONE, operator: 'In', values: [zone] }]]] } });
  const local = { drained: { volumeNodes: [[[{ key: 'metadata.name', operator: 'In', values: ['a'] }]]] } };
  const port = { container: { ports: [{ containerPort: 80, hostPort: 80, protocol: 'TCP' }] } };
  const zoned = {
    requiredDuringSchedulingIgnoredDuringExecution: [
      { topologyKey: ZONE, labelSelector: { matchLabels: { app: 'db' } } },
    ],
  };
  const database = running({ on: 'a', labels: { app: 'db' }, drained: { controller: 'DaemonSet' } });
  for (const [name, pods, cluster, finishes, reason] of [
    ['a taint', two(), b({ taints }), false, /b has the taint "gpu"/],
    ['that is tolerated', tolerating({ key: 'gpu', value: 'yes' }), b({ taints }), true],
    ['with another value', tolerating({ key: 'gpu', value: 'no' }), b({ taints }), false],
    ['a pod that tolerates the cordon', tolerating({ operator: 'Exists' }), { nodes: [node('a')] }, true],
    ['no budget waits for it', under(one, 1), b({ taints }), true],
    ['a cordoned node', two(), b({ unschedulable: true }), false, /each of a and b will be cordoned/],
    ['a node that is down', two(), b({ ready: 'Unknown' }), false, /b is not ready/],
    ['a volume in another zone', two(inZone('east')), b({ zone: 'west' }), false, /b cannot reach the pod's volume/],
    ['a volume in its zone', two(inZone('east')), b(), true],
    ['a host port', [...two(port), running({ on: 'b', ...port })], b(), false, /host port/],
    [
      'a pod that it must be beside',
      [...two({ spec: { affinity: { podAffinity: zoned } } }), database],
      b({ zone: 'west' }),
      false,
      /must be beside/,
    ],
    ['a full node', [...two(cpu('1')), running(cpu('3500m', { on: 'b' }))], b(), false, /no room left \(cpu\)/],
    [
      'whose pods it can preempt',
      [...two(cpu('1', { spec: { priority: 9 } })), running(cpu('3500m', { on: 'b' }))],
      b(),
      true,
    ],
    ['an autoscaler', two(cpu('1')), { ...b({ cpu: '0' }), mayAddNodes: true }, null, /autoscaler may add/],
    ['which cannot move a local volume', two(local), { mayAddNodes: true }, false],
    ['room that another pod may take first', [...two(cpu('1')), running(cpu('3500m'))], b(), null, /compete/],
    ['pods that nothing replaces', two({ drained: { controller: undefined } }), b(), false, /no controller/],
  ]) {
    const result = forecast(pods, cluster);
    t.equal(result.finishes, finishes, name);
    if (reason) t.match(findingsOf(result).find(({ rule }) => rule === BUDGET).message, reason, name);
  }
  t.strictSame(forecast(two(), { readNodes: new Set(['a']) }).unreadNodes, ['b'], "it asks for a node's pods");
  t.strictSame(forecast(under(one, 1), { readNodes: new Set(['a']) }).unreadNodes, [], 'only if a budget waits');
});

t.test('a budget that allows nothing now', async (t) => {
  const spent = budget({ allowed: 0, healthy: 9 });
  const beside = (fields) => [...under(spent, 1), ...under(spent, 1, { ready: false, ...fields })];
  const managed = budget({ allowed: 0, maxUnavailable: 0 }, { ownerReferences: [{ controller: true }] });
  for (const [name, pods, finishes] of [
    ['a pod elsewhere is broken', beside({ on: 'b' }), false],
    ['a pod elsewhere is starting', beside({ on: 'b', status: { startTime: ago(5) } }), null],
    ['the broken pod is evicted too', beside(), null],
    ['only the broken pod is here', under(spent, 1, { ready: false }), true],
    [
      'a pending pod needs no leave',
      under(budget({ allowed: 0, maxUnavailable: 0 }), 1, { ready: false, status: { phase: 'Pending' } }),
      true,
    ],
    ['an operator may open it', under(managed, 1), null],
  ]) {
    t.equal(forecast(pods).finishes, finishes, name);
  }
});

t.test('a pool is cordoned as a whole, and drained in turn', async (t) => {
  const one = budget();
  const pods = [...under(one, 1), ...under(one, 1, { on: 'b' })];
  const targets = ['a', 'b'];
  t.strictSame(
    forecast(pods, { targets }).nodes.map(({ finishes }) => finishes),
    [true, false],
  );
  const { nodes, seconds } = forecast(pods, { targets, nodes: ['a', 'b', 'c'].map((name) => node(name)) });
  t.strictSame(
    [...nodes.map((each) => each.seconds.greatest), seconds.greatest],
    [40, 80, 120],
    'b waits for the replacement from a',
  );
});

t.test('a postStart that runs', async (t) => {
  const creating = {
    phase: 'Pending',
    containerStatuses: [{ name: 'web', state: { waiting: { reason: 'ContainerCreating' } } }],
  };
  const since = (seconds, { hearsWatcher, ...fields }) =>
    running({
      ready: false,
      status: creating,
      drained: { events: [{ container: 'web', reason: 'Started', lastAt: NOW - seconds }], hearsWatcher },
      ...fields,
    });
  const waiting = { postStart: sh('until nc -z db 5432; do sleep 1; done') };
  const blocking = (context) =>
    injected(pod({ ...waiting, grace: 30, container: { startupProbe: exec('true') } }), context);
  const watcher = { address: '10.96.0.9:8444', publicKey: 'key' };
  for (const [name, one, finishes, least, greatest] of [
    ['for a known time', since(20, { postStart: exec('sleep', '100') }), true, 79, 120],
    [
      'and then a finalizer',
      since(20, { postStart: exec('sleep', '100'), metadata: { finalizers: ['example.com/keep'] } }),
      null,
      79,
      Infinity,
    ],
    ['that may yet end', since(20, waiting), null, 0, Infinity],
    ['that has hung', since(400, waiting), false, 0, Infinity],
    ['under a timeout, which may have doubled', since(20, { manifest: blocking({ live: true }) }), true, 0, 2421],
    [
      'that the watcher ends',
      since(20, { manifest: blocking({ live: true, watcher }), hearsWatcher: true }),
      true,
      0,
      43,
    ],
    ['whose sidecar does not reach it', since(20, { manifest: blocking({ live: true, watcher }) }), true, 0, 2421],
  ]) {
    const { seconds, ...result } = forecast([one]);
    t.strictSame([result.finishes, seconds.least, seconds.greatest], [finishes, least, greatest], name);
  }
});

t.test('the flags that the command needs, and what they cost', async (t) => {
  const scratch = { spec: { volumes: [{ name: 'scratch', emptyDir: {} }] } };
  const bare = { drained: { controller: undefined } };
  const stops = stopsOf(pod({ grace: 30 }), [killed(), killed(), killed()]);
  const services = [{ name: 'web', type: 'LoadBalancer', ports: [{ port: 80, targetPort: 80 }], routes: [] }];
  for (const [name, fields, flags, rules] of [
    ['one replica of many', {}, [], []],
    ['the only replica', { drained: { readyReplicas: 1 } }, [], ['loses-only-replica']],
    ['an emptyDir', scratch, ['--delete-emptydir-data'], ['emptydir-deleted']],
    ['our own volume', { manifest: injected(pod({ postStart: exec('warm') })) }, ['--delete-emptydir-data'], []],
    ['a bare pod', bare, ['--force'], ['pod-not-replaced']],
    ['that has finished', { ...bare, ...scratch, status: { phase: 'Failed' } }, [], []],
    ['a static pod', { ...bare, annotations: { 'kubernetes.io/config.mirror': 'x' } }, [], []],
    ["a DaemonSet's pod", { ...scratch, drained: { controller: 'DaemonSet' } }, [], []],
    [
      "a Job's pod",
      { metadata: { finalizers: ['batch.kubernetes.io/job-tracking'] }, drained: { controller: 'Job' } },
      [],
      ['job-starts-again'],
    ],
    [
      'with one retry left',
      { drained: { controller: 'Job', job: { uid: 'j', retriesLeft: 1 } } },
      [],
      ['job-starts-again'],
    ],
    ['with none', { drained: { controller: 'Job', job: { uid: 'j', retriesLeft: 0 } } }, [], ['job-fails']],
    ['a volume that no other node reaches', { drained: { volumeNodes: [[]] } }, [], ['no-other-node']],
    ['recorded kills', { facts: { stops } }, [], ['killed-at-end-of-grace']],
    [
      'which its owner ignores',
      { facts: { stops }, drained: { ignoredByOwners: [{ rule: 'killed-at-end-of-grace' }] } },
      [],
      [],
    ],
    ['a PID 1 that only sleeps', { container: { command: ['sleep', '3600'] } }, [], ['killed-at-end-of-grace']],
    ['a server with no delay', { facts: { services } }, [], ['no-drain-delay']],
  ]) {
    const result = forecast([running(fields)]);
    t.strictSame(
      [result.finishes, result.flags, findingsOf(result).map(({ rule }) => rule)],
      [true, ['--ignore-daemonsets', ...flags], rules],
      name,
    );
  }
});

t.test('the drawing has the pod that decides the time on top', async (t) => {
  const slow = running({ grace: 600, drained: { owner: { kind: 'StatefulSet', name: 'db', uid: 'db' } } });
  const text = renderForecastText(forecast([running(), running(), slow]), 'kubectl drain a', {
    colour: false,
    columns: 100,
  });
  t.strictSame(text.match(/shop\/\w+/g), ['shop/db', 'shop/web']);
  t.match(text, /will finish in 0s to 610s:\n {2}kubectl drain a\n$/);
});
