// node bench/webhook.js [ROUNDS] [SECONDS] [FOLDER]    Gracekeeper, Pepr and bare fastify under one load, in turns.
// FOLDER, or else MANIFESTS, names real workloads, whose pods are sent with scripts that were never seen before.
// NODE_OPTIONS reaches only Gracekeeper, so the image's setting can be measured too.
import { load, median } from './webhook/load.js';
import { PODS, realPods } from './webhook/pods.js';
import { assertWork, startFloor, startGracekeeper, startPepr, WORK } from './webhook/servers.js';
import { printTable, printTargets } from './webhook/table.js';

const [rounds = 5, seconds = 2] = process.argv.slice(2, 4).map(Number);
const folder = process.argv[4] ?? process.env.MANIFESTS;
const mixes = { ...(folder && { real: realPods(folder) }), ...PODS };
/** A count, not a time, so that every server's code is compiled however busy the machine is. */
const WARM_UP_REQUESTS = 6000;

const [ours, pepr, floor] = [await startGracekeeper(), await startPepr(), await startFloor()];
await assertWork(ours);
await assertWork(pepr);

const runs = [];
for (const route of ['/validate', '/mutate']) {
  for (const pods of Object.keys(mixes)) {
    for (const server of [ours, pepr]) {
      const work = route === '/mutate' ? 'JSONPatch' : WORK[server.name].says[0];
      const expected = pods === 'real' ? 'allowed' : work;
      runs.push({ server, route, pods, expected, results: [] });
    }
  }
}
runs.unshift({ server: floor, route: '/validate', pods: 'repeated', expected: 'allowed', results: [] });

for (let round = 0; round <= rounds; round++) {
  for (const { server, route, pods, expected, results } of round % 2 ? runs.toReversed() : runs) {
    const work = { path: server.pathOf(route), next: mixes[pods], expected };
    const result = await load(server, round === 0 ? { ...work, requests: WARM_UP_REQUESTS } : { ...work, seconds });
    if (round > 0) results.push(result);
    server.emptyLog();
  }
}
await ours.assertNoErrors();
await Promise.all([ours, pepr, floor].map((server) => server.stop()));

const figure = (results, name) => median(results.map((result) => result[name]));
console.log(`Medians of ${rounds} rounds of ${seconds} s, on 16 connections, with Node ${process.version}.\n`);
printTable([
  ['Route', 'Pods', 'Server', 'Requests/s', 'p50 ms', 'p99 ms', 'CPU µs', 'Resident MiB'],
  ...runs.map(({ route, pods, server, results }) => [
    ...[route, pods, server.name, figure(results, 'perSecond').toFixed(0)],
    ...['p50', 'p99'].map((name) => figure(results, name).toFixed(2)),
    ...['cpuMicros', 'residentMib'].map((name) => figure(results, name).toFixed(0)),
  ]),
]);

/** The median of the ratios in each round, so that what slows one round slows both sides. */
function ratio(peer, route, pods, name) {
  const of = (server) => runs.find((run) => run.server === server && run.route === route && run.pods === pods).results;
  return median(of(ours).map((result, round) => result[name] / of(peer)[round][name]));
}
const times = (value) => `${value.toFixed(2)} x`;
const peak = (server) =>
  Math.max(...runs.filter((run) => run.server === server).flatMap(({ results }) => results.map((r) => r.residentMib)));

const targets = runs
  .filter(({ server }) => server === ours)
  .flatMap(({ route, pods }) => {
    const [speed, p99] = ['perSecond', 'p99'].map((name) => ratio(pepr, route, pods, name));
    const wanted = pods === 'repeated' || (pods === 'real' && route === '/mutate') ? 3 : 2;
    return [
      [`${route}, ${pods} pods: requests/s against Pepr`, times(speed), `at least ${wanted} x`, speed >= wanted],
      [`${route}, ${pods} pods: p99 against Pepr`, times(p99), 'under 1 x', p99 < 1],
    ];
  });
const memory = peak(ours) / peak(pepr);
printTargets([...targets, ['Greatest resident memory against Pepr', times(memory), 'at most 0.5 x', memory <= 0.5]]);
