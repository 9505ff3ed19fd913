// node bench/tenant.js [SECONDS]    what one namespace's costly reviews do to everyone else's, on a real API server.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { configurations } from '../test/apiserver/webhooks.js';
import { startApiServer } from '../test/support/apiserver.js';
import { waitFor } from '../test/support/wait.js';
import { costlyDeployment, deploymentOf, SHAPES } from '../test/webhook/costly.js';
import { pod, reviewOf } from '../test/webhook/reviews.js';
import { load, median, open, quantile } from './webhook/load.js';
import { PODS } from './webhook/pods.js';
import { startGracekeeper } from './webhook/servers.js';
import { printTable, printTargets } from './webhook/table.js';

const seconds = Number(process.argv[2] ?? 12);
const IN_FLIGHT = 20;
const KIB = 1024;

const api = await startApiServer();
await api.createNamespace('tenant', { 'gracekeeper.dev/mode': 'enforce' });
for (const name of ['shop', 'big']) await api.createNamespace(name);
const server = await startGracekeeper(['--kubeconfig', api.kubeconfig]);
for (const path of ['/validate', '/mutate'])
  await load(server, { path, next: PODS.different, expected: 'allowed', requests: 500 });

const FLOODS = { 'the costly Deployment': {}, 'the same with short scripts': { name: 'short', length: 0 } };
const DEPLOYMENTS = '/apis/apps/v1/namespaces/tenant/deployments';
for (const options of Object.values(FLOODS)) await api.send('POST', DEPLOYMENTS, costlyDeployment(options));

const clientConfig = (path) => ({ url: `https://127.0.0.1:${server.port}${path}`, caBundle: btoa(server.ca) });
await api.apply(configurations('gracekeeper', clientConfig, { timeoutSeconds: 3 }));

/** Resolves with the time that the API server took, and whether the pod was both injected and checked. */
async function createPod(namespace, change) {
  const { object } = JSON.parse(PODS.different()).request;
  object.metadata.namespace = namespace;
  change?.(object);
  const start = performance.now();
  const { body, warnings } = await api.request('POST', `/api/v1/namespaces/${namespace}/pods?dryRun=All`, object);
  const isDone = body.spec?.initContainers !== undefined && warnings.join().includes('grace-over-deadline');
  return { ms: performance.now() - start, isDone };
}
const enlarge = ({ spec }) => spec.containers[0].env.push({ name: 'SETTINGS', value: 'x'.repeat(300 * KIB) });
await waitFor('the webhooks to be called', async () => (await createPod('shop')).isDone);

let updates = 0;
async function update(options) {
  const object = costlyDeployment({ ...options, salt: `${updates++}` });
  const { status } = await api.request('PUT', `${DEPLOYMENTS}/${object.metadata.name}?dryRun=All`, object);
  assert.notEqual(status, 403, 'an update that keeps its fault is never denied');
  return { isDone: status === 200 };
}

async function repeat(lanes, until, pauseMs, attempt) {
  const results = [];
  const lane = async () => {
    for (; performance.now() < until; await sleep(pauseMs)) results.push(await attempt());
  };
  await Promise.all(Array.from({ length: lanes }, lane));
  return results;
}

/** The longest that the server's event loop was late since this was last asked. Its timer ticks every 10 ms. */
const longestDelayMs = async () => Math.max((await server.metric('nodejs_eventloop_lag_max_seconds')) * 1000 - 10, 0);
const lost = (results) => results.filter(({ isDone }) => !isDone).length;
const times = (results) => results.map(({ ms }) => ms);

const runs = [];
for (const [name, options] of [['nothing'], ...Object.entries(FLOODS)]) {
  const until = performance.now() + (options ? seconds : seconds / 3) * 1000;
  await longestDelayMs();
  const [costly, small, large] = await Promise.all([
    repeat(options ? IN_FLIGHT : 0, until, 0, () => update(options)),
    repeat(2, until, 20, () => createPod('shop')),
    repeat(1, until, 250, () => createPod('big', enlarge)),
  ]);
  runs.push({ name, costly, small, large, delay: await longestDelayMs() });
}
console.log(`${IN_FLIGHT} updates in flight for ${seconds} s, under failurePolicy Fail with a timeout of 3 s.\n`);
printTable([
  [
    'Updates of',
    'Answered',
    'Given up',
    'Pods',
    'Lost',
    'p50 ms',
    'p99 ms',
    '300 KiB pods',
    'Lost',
    'p50 ms',
    'Most ms',
    'Loop late, ms',
  ],
  ...runs.map(({ name, costly, small, large, delay }) => [
    ...[name, costly.length - lost(costly), lost(costly)],
    ...[small.length, lost(small), median(times(small)), quantile(times(small), 0.99)].map(Math.round),
    ...[large.length, lost(large), median(times(large)), Math.max(...times(large)), delay].map(Math.round),
  ]),
]);

const mainThreadCpuMs = () => readFileSync(`/proc/${server.pid}/schedstat`, 'utf8').split(' ')[0] / 1e6;
const connection = await open(server);
async function hold(path, review) {
  const body = JSON.stringify(review);
  await longestDelayMs();
  const before = mainThreadCpuMs();
  await connection.post(path, body, '30s');
  const cpu = mainThreadCpuMs() - before;
  // The timer must tick once more to show that it was late.
  await sleep(15);
  return { cpu, delay: await longestDelayMs() };
}
const shapes = [];
for (const [name, specOf] of Object.entries(SHAPES)) {
  const holds = [];
  for (const kib of [7, 24, 120, 900]) {
    const [spec, namespace] = [specOf(kib * KIB), 'tenant'];
    const object = deploymentOf(spec);
    holds.push(await hold('/validate', reviewOf(object, { namespace, operation: 'UPDATE', oldObject: object })));
    holds.push(await hold('/mutate', reviewOf(pod(undefined, spec), { namespace })));
  }
  const [cpu, delay] = ['cpu', 'delay'].map((figure) => Math.max(...holds.map((each) => each[figure])));
  shapes.push({ name, cpu, delay });
}
connection.close();
const peakMib = /VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${server.pid}/status`, 'utf8'))[1] / KIB;
await Promise.all([server.stop(), api.stop()]);

console.log('One review at a time, of 7 KiB to 900 KiB, on both routes: the worst for each shape of object.\n');
printTable([
  ['Shape', 'CPU of the main thread, ms', 'Loop late, ms'],
  ...shapes.map(({ name, cpu, delay }) => [name, Math.round(cpu), Math.round(delay)]),
]);

const flooded = runs.slice(1);
const allLost = flooded.reduce((sum, { small, large }) => sum + lost(small) + lost(large), 0);
const p99 = Math.max(...flooded.map(({ small }) => quantile(times(small), 0.99)));
printTargets([
  ['Other admissions lost', allLost, 'none', allLost === 0],
  ['Their p99', `${p99.toFixed(0)} ms`, 'under 300 ms', p99 < 300],
  ['Greatest resident memory', `${peakMib.toFixed(0)} MiB`, "under the chart's 512 MiB", peakMib < 512],
]);
