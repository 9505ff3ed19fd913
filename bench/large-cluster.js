// Fills a real API server with Deployments and their running pods, for the benchmarks of a large cluster.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { exec, populate, selfLink } from '../test/support/objects.js';

export const PODS_EACH = 10;
export const NAMESPACES = 50;
// Each copy gets its own names in place of these, of the same length.
const SEED = { namespace: 'seed-nspc', workload: 'seed-work', node: 'seed-node', suffix: 'zzzzz' };

const wait = `for i in $(seq 1 20); do wget -q -O- http://localhost:8080/${SEED.workload} && break; sleep 1; done`;
/** Three workloads in four have a hook, and one in four has an error. */
const LIFECYCLES = [
  undefined,
  { preStop: exec('sleep', '5') },
  { postStart: exec('sh', '-c', wait), preStop: exec('/app/drain', SEED.workload) },
  { preStop: exec('sh', '-c', `echo stopping ${SEED.workload}; sleep 75`) },
];

function specWith(lifecycle) {
  const probe = { httpGet: { path: '/healthz', port: 8080 } };
  const app = {
    name: 'app',
    image: `registry.example.com/${SEED.workload}:1.2.3`,
    env: Array.from({ length: 12 }, (_, index) => ({ name: `SETTING_${index}`, value: `value-${index}` })),
    ports: [{ name: 'http', containerPort: 8080 }],
    resources: { requests: { cpu: '100m', memory: '128Mi' }, limits: { memory: '256Mi' } },
    volumeMounts: [{ name: 'config', mountPath: '/etc/app' }],
    readinessProbe: probe,
    livenessProbe: probe,
    lifecycle,
  };
  return { nodeName: SEED.node, containers: [app], volumes: [{ name: 'config', configMap: { name: SEED.workload } }] };
}

function runningStatus() {
  const now = new Date();
  const types = ['PodReadyToStartContainers', 'Initialized', 'Ready', 'ContainersReady', 'PodScheduled'];
  const state = { running: { startedAt: now } };
  const ids = { image: 'app', imageID: `sha256:${'a'.repeat(64)}`, containerID: `containerd://${'b'.repeat(64)}` };
  return {
    phase: 'Running',
    startTime: now,
    conditions: types.map((type) => ({ type, status: 'True', lastTransitionTime: now })),
    containerStatuses: [{ name: 'app', ready: true, started: true, state, ...ids }],
  };
}

async function etcd(api, call, body) {
  const response = await fetch(`${api.etcdUrl}/v3/kv/${call}`, { method: 'POST', body: JSON.stringify(body) });
  assert.ok(response.ok, `etcd answered ${response.status}`);
  return response.json();
}

/** For each shape, a Deployment, three ReplicaSets and a running pod, in the bytes that the API server stored. */
export async function makeSeeds(api) {
  const { make, setStatus } = await populate(api, SEED.namespace);
  const seeds = [];
  for (const spec of LIFECYCLES.map(specWith)) {
    const owner = await make('Deployment', SEED.workload, spec, { replicas: PODS_EACH });
    const objects = [owner];
    for (const [hash, replicas] of Object.entries({ b5d8f7c9b: 0, c6f9d8b7c: 0, d7b5c9f8d: PODS_EACH })) {
      objects.push(await make('ReplicaSet', `${SEED.workload}-${hash}`, spec, { owner, replicas }));
    }
    const labelled = { owner: objects[3], metadata: { labels: { app: SEED.workload } } };
    const pod = await make('Pod', `${objects[3].metadata.name}-${SEED.suffix}`, spec, labelled);
    objects.push(await setStatus(pod, runningStatus()));
    const stored = [];
    for (const object of objects) {
      const key = `/registry/${object.kind.toLowerCase()}s/${SEED.namespace}/${object.metadata.name}`;
      const { kvs } = await etcd(api, 'range', { key: btoa(key) });
      stored.push({ key, value: atob(kvs[0].value), uid: object.metadata.uid });
      await api.send('DELETE', selfLink(object), { gracePeriodSeconds: 0 });
    }
    seeds.push(stored);
  }
  return seeds;
}

export const nameOf = (index) => `app-${String(index).padStart(5, '0')}`;
export const nodeOf = (index) => `node-${String(index).padStart(4, '0')}`;
export const namespaceOf = (index) => `team-${String(index % NAMESPACES).padStart(4, '0')}`;

/** Copies go straight into etcd: creating 28,000 objects through the API would take minutes. */
export async function addWorkload(api, seeds, index, nodeOfReplica = () => nodeOf(0)) {
  const seed = seeds[index % seeds.length];
  const names = [
    [SEED.namespace, namespaceOf(index)],
    [SEED.workload, nameOf(index)],
    ...seed.slice(0, -1).map(({ uid }) => [uid, randomUUID()]),
  ];
  function put({ key, value }, own = []) {
    const rename = (bytes) => btoa([...names, ...own].reduce((all, [from, to]) => all.replaceAll(from, to), bytes));
    return { requestPut: { key: rename(key), value: rename(value) } };
  }
  const pod = seed.at(-1);
  const pods = Array.from({ length: PODS_EACH }, (_, replica) =>
    put(pod, [
      [SEED.suffix, String(replica).padStart(5, 'b')],
      [SEED.node, nodeOfReplica(replica)],
      [pod.uid, randomUUID()],
    ]),
  );
  await etcd(api, 'txn', { success: [...seed.slice(0, -1).map((object) => put(object)), ...pods] });
}
