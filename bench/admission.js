// node bench/admission.js [PODS]    what the webhook adds to creating a pod on a real API server, and to large pods.
import assert from 'node:assert/strict';
import { largePod, reviewOf } from '../test/webhook/reviews.js';
import { configurations } from '../test/apiserver/webhooks.js';
import { startApiServer } from '../test/support/apiserver.js';
import { waitFor } from '../test/support/wait.js';
import { load, median, open, quantile, residentMib } from './webhook/load.js';
import { PODS } from './webhook/pods.js';
import { ask, startFloor, startGracekeeper } from './webhook/servers.js';
import { printTable, printTargets } from './webhook/table.js';

const count = Number(process.argv[2] ?? 600);
const WARM_UP = 100;
const MIB = 1024 * 1024;

const api = await startApiServer();
// The webhooks' selectors tell these apart, so one API server gives all the figures side by side.
const NAMESPACES = {
  none: 'no webhook',
  checked: '/validate',
  shop: '/mutate and /validate',
  floor: 'both, to bare fastify with a ready-made patch',
};
for (const name of Object.keys(NAMESPACES)) await api.createNamespace(name);
const server = await startGracekeeper(['--kubeconfig', api.kubeconfig]);
const within = (...values) => ({ matchExpressions: [{ key: 'kubernetes.io/metadata.name', operator: 'In', values }] });
function register(name, { port, ca }, selector) {
  const clientConfig = (path) => ({ url: `https://127.0.0.1:${port}${path}`, caBundle: btoa(ca) });
  return api.apply(configurations(name, clientConfig, { selector }));
}
await register('gracekeeper', server, { validate: within('checked', 'shop'), mutate: within('shop') });
const floor = await startFloor((await ask(server, '/mutate', PODS.different())).patch);
await register('floor', floor, { validate: within('floor'), mutate: within('floor') });

async function create(namespace) {
  const { object } = JSON.parse(PODS.different()).request;
  object.metadata.namespace = namespace;
  const start = performance.now();
  const { status, body, warnings } = await api.request('POST', `/api/v1/namespaces/${namespace}/pods`, object);
  const ms = performance.now() - start;
  assert.equal(status, 201, body.message);
  assert.equal(warnings.join().includes('grace-over-deadline'), namespace === 'checked' || namespace === 'shop');
  assert.equal(body.spec.initContainers !== undefined, namespace === 'shop' || namespace === 'floor');
  return ms;
}
await waitFor('the webhooks to be called', async () => (await create('shop')) && create('floor'));
// The figures are for a server that has been running for a while, with its code compiled.
for (const path of ['/validate', '/mutate']) {
  for (const each of [server, floor])
    await load(each, { path, next: PODS.different, expected: 'allowed', requests: 5000 });
}
const times = Object.fromEntries(Object.keys(NAMESPACES).map((name) => [name, []]));
for (let index = -WARM_UP; index < count; index++) {
  for (const namespace of index % 2 ? Object.keys(times).reverse() : Object.keys(times)) {
    const ms = await create(namespace);
    if (index >= 0) times[namespace].push(ms);
  }
}
const added = (namespace) => median(times[namespace]) - median(times.none);
console.log(`Creating ${count} pods that all differ, one at a time, in each namespace in turn.\n`);
printTable([
  ['Calls', 'p50 ms', 'p99 ms', 'Added at p50'],
  ...Object.entries(NAMESPACES).map(([name, calls]) => [
    calls,
    ...[median(times[name]), quantile(times[name], 0.99), added(name)].map((ms) => ms.toFixed(2)),
  ]),
]);

const [large, small] = [await open(server), await open(server)];
async function amongSmall(path, bytes) {
  const body = JSON.stringify(reviewOf(largePod(bytes)));
  const start = performance.now();
  let ms;
  const answered = large.post(path, body).finally(() => (ms = performance.now() - start));
  let slowest = 0;
  while (ms === undefined) {
    const sent = performance.now();
    await small.post('/validate', PODS.repeated());
    slowest = Math.max(slowest, performance.now() - sent);
    await new Promise((resolve) => setTimeout(resolve, 5));
  }
  assert.match(await answered, path === '/mutate' ? /JSONPatch/ : /poststart-unbounded/);
  return { path, bytes, ms, slowest, resident: residentMib(server.pid) };
}
// The largest goes first, and so pays for starting the thread.
const results = [];
for (const bytes of [3 * MIB, MIB, MIB / 5]) {
  for (const path of ['/mutate', '/validate']) results.push(await amongSmall(path, bytes));
}
for (const { close } of [large, small]) close();
await server.assertNoErrors();
await Promise.all([server.stop(), floor.stop(), api.stop()]);

console.log('A pod that is nearly all hook scripts, while small reviews go on.\n');
printTable([
  ['Route', 'MiB', 'Answered in ms', 'Slowest small one, ms', 'Resident MiB'],
  ...results.map(({ path, bytes, ms, slowest, resident }) => [
    ...[path, (bytes / MIB).toFixed(1)],
    ...[ms, slowest, resident].map((value) => value.toFixed(0)),
  ]),
]);
const worst = (name) => Math.max(...results.map((result) => result[name]));
printTargets([
  ['Added to creating a pod, checked', `${added('checked').toFixed(2)} ms`, 'under 5 ms', added('checked') < 5],
  ['Added to creating a pod, injected too', `${added('shop').toFixed(2)} ms`, 'under 5 ms', added('shop') < 5],
  ['A 3 MiB pod', `${worst('ms').toFixed(0)} ms`, 'under half of the 3 s timeout', worst('ms') < 1500],
  ['A small review meanwhile', `${worst('slowest').toFixed(0)} ms`, 'under a tenth of it', worst('slowest') < 300],
]);
