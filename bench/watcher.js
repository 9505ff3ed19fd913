// Stops pods by synthetic statuses, as fast as a real API server takes them, and checks what the watcher made of each.
// On the way the watcher is frozen for a while, and the API server restarts, which expires the watch.
//   PODS=20000 node bench/watcher.js
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { connect } from '#lib/kube/connect.js';
import { identitySchema, Informer } from '#lib/kube/informer.js';
import { STOP_REPORTS } from '#lib/kube/resources.js';
import { startApiServer } from '../test/support/apiserver.js';
import { exec, ownedBy, podSpec, populate, selfLink } from '../test/support/objects.js';
import { installStopReports, markRunning, markStopped, startWatcher, stopReportsPath } from '../test/support/stops.js';
import { waitFor } from '../test/support/wait.js';

const PODS = Number(process.env.PODS ?? 20_000);
/** As many as a report holds, so that every stop can be looked for. */
const PODS_EACH = 20;
const NAMESPACES = 10;
const REQUESTS_AT_ONCE = 16;
/** One workload in this many has a pod that is killed. */
const WORKLOADS_FOR_EACH_KILL = 3;
/** How many pods are stopping at any time. At 100 a second, each stop then lasts 3 s. */
const STOPPING = Math.min(300, PODS / 5);
const FREEZE_MS = 5000;
const [MAX_MIB, MAX_KILL_SECONDS] = [256, 10];

if (!(PODS % 100 === 0 && PODS >= 500 && PODS <= 50_000)) {
  console.error('PODS is a multiple of 100, from 500 to 50000');
  process.exit(2);
}

async function forRange(from, to, action, atOnce = REQUESTS_AT_ONCE) {
  let next = Math.floor(from);
  const work = async () => {
    while (next < Math.floor(to)) await action(next++);
  };
  await Promise.all(Array.from({ length: atOnce }, work));
}

/** Makes the Deployments through the API, and copies one running pod straight into etcd, which is much quicker. */
async function seed(api) {
  const places = [];
  await forRange(0, NAMESPACES, async (index) => (places[index] = await populate(api, `team-${index}`)));
  const spec = podSpec({ nodeName: 'node', lifecycle: { preStop: exec('sleep', '5') } });
  spec.containers[0].env = Array.from({ length: 12 }, (_, index) => ({ name: `SETTING_${index}`, value: 'value' }));
  const model = await markRunning(api, await places[0].make('Pod', 'model', spec));
  await api.send('DELETE', selfLink(model), { gracePeriodSeconds: 0 });

  const pods = [];
  await forRange(0, PODS / PODS_EACH, async (workload) => {
    const { make, namespace } = places[workload % NAMESPACES];
    const owner = await make('Deployment', `web-${workload}`, spec, { replicas: PODS_EACH });
    const replicaSet = await make('ReplicaSet', `web-${workload}-abc`, spec, { owner, replicas: PODS_EACH });
    const success = Array.from({ length: PODS_EACH }, (_, replica) => {
      const identity = { name: `web-${workload}-abc-${replica}`, namespace, uid: randomUUID() };
      const isKilled = replica === PODS_EACH / 2 && workload % WORKLOADS_FOR_EACH_KILL === 0;
      pods[workload * PODS_EACH + replica] = { apiVersion: 'v1', kind: 'Pod', metadata: identity, isKilled };
      const metadata = { ...model.metadata, ...identity, ...ownedBy(replicaSet), resourceVersion: undefined };
      const [key, value] = [`/registry/pods/${namespace}/${identity.name}`, JSON.stringify({ ...model, metadata })];
      return { requestPut: { key: btoa(key), value: btoa(value) } };
    });
    const answer = await fetch(`${api.etcdUrl}/v3/kv/txn`, { method: 'POST', body: JSON.stringify({ success }) });
    assert.equal(answer.status, 200, await answer.text());
  });
  await waitFor('the last pod', () => api.get(selfLink(pods.at(-1))));
  return pods;
}

/** Notes when each stop first shows in a report. */
function followReports(api, signal) {
  const reportedAt = new Map();
  function onEvent({ object }) {
    for (const { uid } of object?.stops ?? []) if (!reportedAt.has(uid)) reportedAt.set(uid, performance.now());
  }
  const client = connect({ kubeconfig: api.kubeconfig });
  const schema = z.looseObject({ metadata: identitySchema });
  const options = { resource: STOP_REPORTS, schema, needsEveryEvent: true, onError() {} };
  new Informer(client, { ...options, onEvent }).run(signal).catch(() => client.close());
  return reportedAt;
}

/** The watcher reads nothing for a while, as if a scan had blocked it. */
async function freeze(watcher) {
  watcher.kill('SIGSTOP');
  await sleep(FREEZE_MS);
  watcher.kill('SIGCONT');
}

async function restartAndExpire(api) {
  const { resourceVersion } = (await api.get('/api/v1/pods?limit=1')).metadata;
  // Any later write makes the new server's cache begin after the version that the watcher has.
  const body = JSON.stringify({ key: btoa('/later'), value: '' });
  await api.restart(() => fetch(`${api.etcdUrl}/v3/kv/put`, { method: 'POST', body }));
  const watch = `/api/v1/pods?watch=true&timeoutSeconds=1&resourceVersion=${resourceVersion}`;
  await waitFor('the old watch to be expired', async () => (await api.get(watch)).object?.code === 410);
}

const api = await startApiServer();
const background = new AbortController();
try {
  await installStopReports(api);
  const pods = await seed(api);
  const watcher = await startWatcher(api);
  const reportedAt = followReports(api, background.signal);

  const deleting = new Map();
  async function step(index) {
    if (index < PODS) deleting.set(index, api.send('DELETE', selfLink(pods[index])));
    const pod = pods[index - STOPPING];
    if (!pod) return;
    const deleted = await deleting.get(index - STOPPING);
    deleting.delete(index - STOPPING);
    await markStopped(api, deleted, pod.isKilled ? { app: { seconds: 30, exitCode: 137 } } : {});
    pod.endedAt = performance.now();
    await api.send('DELETE', selfLink(pod), { gracePeriodSeconds: 0 });
  }
  let loadMs = 0;
  async function load(from, to) {
    const startedAt = performance.now();
    await forRange(from * (PODS + STOPPING), to * (PODS + STOPPING), step);
    await Promise.all(deleting.values());
    loadMs += performance.now() - startedAt;
    console.error(`${Math.round(to * 100)}% of the pods have stopped, in ${Math.round(loadMs / 1000)} s`);
  }

  const outages = [];
  async function outage(action) {
    const from = performance.now();
    await action();
    outages.push({ from, to: performance.now() });
  }

  const firstStopAt = performance.now();
  await load(0, 0.3);
  await Promise.all([load(0.3, 0.6), outage(() => freeze(watcher))]);
  await outage(() => restartAndExpire(api));
  await load(0.6, 1);

  // A kill must get there by itself. The clean stops that still wait for their minute are flushed at shutdown.
  const kills = pods.filter(({ isKilled }) => isKilled);
  const areReported = () => kills.every(({ metadata }) => reportedAt.has(metadata.uid));
  await waitFor('the kills', areReported, { seconds: 90 });
  const peakMiB = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${watcher.pid}/status`, 'utf8'))[1] / 1024;
  const beforeFlush = (await api.get(stopReportsPath())).items;
  const minutes = (performance.now() - firstStopAt) / 60_000;
  assert.equal((await watcher.stop('SIGTERM')).code, 0, watcher.output());

  const reports = (await api.get(stopReportsPath())).items;
  const stops = reports.flatMap((report) => report.stops);
  const outcomes = new Map(stops.map(({ uid, containers }) => [uid, containers[0].outcome]));
  const outcomeOf = ({ metadata }) => outcomes.get(metadata.uid);
  const missed = pods.filter((pod) => !outcomeOf(pod)).length;
  const unknown = pods.filter((pod) => outcomeOf(pod) === 'unknown').length;
  const wrong = pods.filter((pod) => outcomeOf(pod) === (pod.isKilled ? 'clean' : 'killed')).length;
  // The time for which the watcher was frozen, or the API server down, is not held against the watcher.
  const delays = kills
    .filter((pod) => outcomeOf(pod) === 'killed')
    .map(({ metadata, endedAt }) => {
      const seenAt = reportedAt.get(metadata.uid);
      const overlaps = outages.map(({ from, to }) => Math.max(Math.min(to, seenAt) - Math.max(from, endedAt), 0));
      return overlaps.reduce((left, overlap) => left - overlap, seenAt - endedAt) / 1000;
    })
    .sort((a, b) => a - b);
  const writesOf = (some) => some.reduce((sum, { metadata }) => sum + metadata.generation, 0);
  const calm = beforeFlush.filter(({ summary }) => summary.killed === 0);
  const mostWrites = Math.max(...calm.map(({ metadata }) => metadata.generation));

  console.table({
    'pods stopped': PODS,
    'stops a second': Math.round(PODS / (loadMs / 1000)),
    missed,
    'counted twice': stops.length - outcomes.size,
    'wrong outcome': wrong,
    'unknown, across the restart': unknown,
    'kills measured': delays.length,
    'kill to report, median (s)': Number(delays[delays.length >> 1].toFixed(1)),
    'kill to report, longest (s)': Number(delays.at(-1).toFixed(1)),
    reports: reports.length,
    'writes of reports': writesOf(reports),
    [`most writes for a workload with no kill, in ${minutes.toFixed(1)} min`]: mostWrites,
    'peak memory, with the audit (MiB)': Math.round(peakMiB),
  });
  assert.deepEqual({ missed, twice: stops.length - outcomes.size, wrong }, { missed: 0, twice: 0, wrong: 0 });
  assert.ok(unknown <= 2 * STOPPING, 'only the pods that were stopping at the restart may be unknown');
  assert.ok(delays.at(-1) <= MAX_KILL_SECONDS, `a kill must be in its report within ${MAX_KILL_SECONDS} s`);
  assert.ok(mostWrites <= 1 + minutes, 'clean stops may cost one write a minute for a workload');
  assert.ok(peakMiB < MAX_MIB, `memory must stay under ${MAX_MIB} MiB`);
} finally {
  background.abort();
  await api.stop();
}
