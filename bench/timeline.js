// Runs pods of many shapes on a real kubelet, and compares when each container gets SIGTERM and SIGKILL with what
// `explain` predicts. Needs root. KUBERNETES_VERSION chooses the kubelet. Exits 1 if any time is off by over 2 s.
//
//   node bench/timeline.js [TEXT...]    only the shapes that have one of these texts in their names
import { setTimeout as sleep } from 'node:timers/promises';
import jsonPatch from 'fast-json-patch';
import { longestWaitOfDelete, parseKubernetesVersion } from '#lib/core/index.js';
import { evaluate, inject, parsePolicy, readWorkload } from '#lib/index.js';
import { startCluster } from '../test/support/cluster.js';
import { waitFor } from '../test/support/wait.js';
import { importWrapperImage } from '../test/support/webhook.js';
import { witness } from '../test/support/witness.js';
import { manifestOf, shapes } from './timeline/shapes.js';

const toleranceSeconds = 2;
const texts = process.argv.slice(2);
const chosen = shapes.filter(({ name }) => texts.length === 0 || texts.some((text) => name.includes(text)));
const collections = { Pod: '/api/v1/namespaces/default/pods', Job: '/apis/batch/v1/namespaces/default/jobs' };

/** The prediction is made before the pod runs, from the very object that is sent. */
function prepare(cluster, shape, name, context) {
  const { manifest, containers } = witness(cluster, manifestOf(shape, name));
  if (shape.inject) jsonPatch.applyPatch(manifest, inject(readWorkload(manifest).workload, context).patch);
  const { timeline } = evaluate(readWorkload(manifest).workload, context);
  return { shape, manifest, containers, timeline, path: `${collections[manifest.kind]}/${name}` };
}

async function start(cluster, { shape, manifest, containers, path }) {
  await cluster.send('POST', collections[manifest.kind], manifest);
  if (shape.deletedDuring) {
    await containers[shape.deletedDuring].until('postStart');
    return;
  }
  for (const container of Object.values(containers)) await container.until('started');
  // The kubelet acts on a delete only after it has finished starting the pod.
  const isRunning = ({ kind, status }) => kind === 'Job' || status.phase === 'Running';
  await waitFor(`${path} to run`, async () => isRunning(await cluster.get(path)), { intervalMs: 500 });
}

/** Resolves with the moment that the timeline counts from: the delete, or the end of the deadline. */
async function stop(cluster, { timeline, path }) {
  if (timeline.deadline)
    return Date.parse((await cluster.get(path)).status.startTime) + timeline.deadline.seconds * 1000;
  const now = Date.now();
  await cluster.send('DELETE', path);
  return now;
}

async function compare({ shape, containers, timeline }, origin) {
  const rows = [];
  const wait = shape.deletedDuring ? longestWaitOfDelete(timeline, shape.deletedDuring) : 0;
  for (const name of shape.timed ?? Object.keys(containers)) {
    const container = containers[name];
    const prediction = timeline.stops.find((stop) => stop.container === name);
    await container.until('ended');
    // A container that exits by itself is never sent SIGKILL.
    const signals = { SIGTERM: 'TERM', ...(!container.at('flushed') && { SIGKILL: 'ended' }) };
    for (const [signal, line] of Object.entries(signals)) {
      const predicted = wait + prediction[signal.toLowerCase()][shape.edge ?? 'greatest'];
      const observed = (container.at(line) - origin) / 1000;
      rows.push({
        pod: shape.name,
        container: name,
        signal,
        predicted,
        observed,
        error: Math.abs(observed - predicted),
      });
    }
  }
  return rows;
}

async function measure(cluster) {
  const kubernetesVersion = parseKubernetesVersion(cluster.version);
  const delivery = kubernetesVersion.minor >= 29 ? 'sidecar' : 'init';
  // This cluster has no watcher, so a postStart that blocks runs to its timeout.
  const context = { kubernetesVersion, policy: parsePolicy({ injection: { delivery, askWatcher: false } }) };
  const pods = chosen
    .filter(({ since = 0 }) => since <= kubernetesVersion.minor)
    .map((shape, index) => prepare(cluster, shape, `pod-${index}`, context));
  await importWrapperImage(cluster);

  // Starting or deleting them all in one instant would measure the machine.
  const inTurn = (some, gapMs, act) => Promise.all(some.map((pod, index) => sleep(index * gapMs).then(() => act(pod))));
  const stopAndCompare = async (pod) => compare(pod, await stop(cluster, pod));
  // A deadline and a postStart count from their pod's start, so those pods have the node to themselves.
  const early = pods.filter(({ shape }) => shape.deadline || shape.deletedDuring);
  const running = pods.filter((pod) => !early.includes(pod));
  const earlyRows = await inTurn(early, 2000, (pod) => start(cluster, pod).then(() => stopAndCompare(pod)));
  await Promise.all(running.map((pod) => start(cluster, pod)));
  const runningRows = await inTurn(running, 700, stopAndCompare);
  return { count: pods.length, rows: [...runningRows, ...earlyRows].flat() };
}

function report(version, { count, rows }) {
  const line = (pod, container, signal, ...rest) =>
    console.log(pod.padEnd(44), container.padEnd(10), signal.padEnd(8), ...rest.map((cell) => cell.padStart(9)));
  const holds = ({ error }) => error <= toleranceSeconds;
  line('Pod', 'Container', 'Signal', 'Predicted', 'Observed', 'Error', 'Target');
  for (const row of rows) {
    const figures = [row.predicted, row.observed, row.error].map((seconds) => seconds.toFixed(1));
    line(row.pod, row.container, row.signal, ...figures, holds(row) ? 'met' : 'MISSED');
  }
  const errors = rows.map(({ error }) => error).sort((a, b) => a - b);
  const met = rows.filter(holds).length;
  console.log(
    `\nKubernetes ${version}, ${count} pods: ${met} of ${rows.length} times within ${toleranceSeconds} s;`,
    `median error ${errors[errors.length >> 1].toFixed(1)} s, greatest ${errors.at(-1).toFixed(1)} s:`,
    met === rows.length ? 'met' : 'MISSED',
  );
  if (met < rows.length) process.exitCode = 1;
}

if (chosen.length === 0) throw new Error(`No shape has ${texts.join(' or ')} in its name`);
const cluster = await startCluster();
try {
  report(cluster.version, await measure(cluster));
} finally {
  await cluster.stop();
}
