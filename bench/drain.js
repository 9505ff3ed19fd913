// Times `drain-check` on one node of a large cluster, and `why` on one workload, on a real API server. A node has about
// 100 pods, and every workload has a Service, a disruption budget and a report of 20 stops.
//   node bench/drain.js [--workloads 2000] [--rounds 3]
import assert from 'node:assert/strict';
import { parseArgs } from 'node:util';
import { startApiServer } from '../test/support/apiserver.js';
import { gracekeeper } from '../test/support/cli.js';
import { recordedStop, stoppedContainer } from '../test/support/recorded-stops.js';
import { installStopReports, stopReportsPath } from '../test/support/stops.js';
import { addWorkload, makeSeeds, nameOf, NAMESPACES, namespaceOf, nodeOf, PODS_EACH } from './large-cluster.js';

const AT_ONCE = 20;

const options = { workloads: { type: 'string', default: '2000' }, rounds: { type: 'string', default: '3' } };
const { values } = parseArgs({ options });
const [workloads, rounds] = [Number(values.workloads), Number(values.rounds)];
if (!(workloads % AT_ONCE === 0 && workloads >= 100 && workloads <= 20_000 && rounds >= 1 && rounds <= 20)) {
  console.error(`--workloads is a multiple of ${AT_ONCE} from 100 to 20000, and --rounds is from 1 to 20`);
  process.exit(2);
}
const nodes = workloads / PODS_EACH;

async function addNode(api, index) {
  const allocatable = { cpu: '32', memory: '128Gi', pods: '250' };
  const images = Array.from({ length: 50 }, (_, image) => ({
    names: [`registry.example.com/${nameOf(image)}@sha256:${'a'.repeat(64)}`],
  }));
  const status = { capacity: allocatable, allocatable, images, conditions: [{ type: 'Ready', status: 'True' }] };
  await api.send('POST', '/api/v1/nodes', { metadata: { name: nodeOf(index) }, status });
  // No controller runs here to take away the taint of a new node.
  await api.send('PATCH', `/api/v1/nodes/${nodeOf(index)}`, { spec: { taints: null } });
}

async function addApplication(api, seeds, index) {
  const [name, namespace] = [nameOf(index), namespaceOf(index)];
  // Two of its replicas share a node, so that its budget makes them take turns there.
  await addWorkload(api, seeds, index, (replica) => nodeOf((index + Math.max(replica, 1)) % nodes));
  const [metadata, selector] = [{ name }, { app: name }];
  const service = { metadata, spec: { clusterIP: 'None', selector, ports: [{ port: 8080 }] } };
  await api.send('POST', `/api/v1/namespaces/${namespace}/services`, service);
  const budgets = `/apis/policy/v1/namespaces/${namespace}/poddisruptionbudgets`;
  await api.send('POST', budgets, { metadata, spec: { maxUnavailable: 1, selector: { matchLabels: selector } } });
  const counts = { expectedPods: PODS_EACH, currentHealthy: PODS_EACH, desiredHealthy: PODS_EACH - 1 };
  await api.send('PATCH', `${budgets}/${name}/status`, {
    status: { observedGeneration: 1, disruptionsAllowed: 1, ...counts },
  });
  await api.send('POST', stopReportsPath(namespace), {
    apiVersion: 'gracekeeper.dev/v1alpha1',
    kind: 'StopReport',
    metadata: { name: `deployment-${name}` },
    workload: { apiVersion: 'apps/v1', kind: 'Deployment', name },
    stops: Array.from({ length: 20 }, (_, stop) => recordedStop(`${name}-${stop}`, [stoppedContainer('app', 6)])),
  });
}

const api = await startApiServer();

/** Prints a command's median time against its target, and gives its JSON. */
async function time(args, targetSeconds) {
  const runs = [];
  for (let round = 0; round < rounds; round++) {
    const startedAt = performance.now();
    const { code, stdout, stderr } = await gracekeeper([...args, '--format=json', `--kubeconfig=${api.kubeconfig}`]);
    assert.notEqual(code, 2, stderr);
    runs.push({ seconds: (performance.now() - startedAt) / 1000, stdout });
  }
  const { seconds, stdout } = runs.toSorted((a, b) => a.seconds - b.seconds)[rounds >> 1];
  const verdict = `Under ${targetSeconds} s: ${seconds < targetSeconds ? 'met' : 'missed'}`;
  console.log(`${args[0]}, among ${workloads * PODS_EACH} pods on ${nodes} nodes: ${seconds.toFixed(2)} s. ${verdict}`);
  return JSON.parse(stdout);
}

try {
  await installStopReports(api);
  const seeds = await makeSeeds(api);
  for (let index = 0; index < NAMESPACES; index++) await api.createNamespace(namespaceOf(index));
  for (let index = 0; index < nodes; index++) await addNode(api, index);
  for (let first = 0; first < workloads; first += AT_ONCE)
    await Promise.all(Array.from({ length: AT_ONCE }, (_, offset) => addApplication(api, seeds, first + offset)));

  const forecast = await time(['drain-check', nodeOf(0)], 3);
  assert.equal(forecast.nodes[0].pods.length, PODS_EACH * PODS_EACH);
  const answer = await time(['why', `deployment/${nameOf(0)}`, `--namespace=${namespaceOf(0)}`], 2);
  assert.ok(answer.pods.length > 0);
} finally {
  await api.stop();
}
