// Counts the requests that rollouts drop, with and without a drain delay on the namespace. Needs root.
// KUBERNETES_VERSION chooses the cluster. Exits 1 unless the delay saves at least 95% of them.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { abruptServer, importAbruptServer } from '../test/support/abrupt-server.js';
import { startCluster } from '../test/support/cluster.js';
import { isReady } from '../test/support/hooked-pod.js';
import { waitFor } from '../test/support/wait.js';
import { startWebhook } from '../test/support/webhook.js';

const ROLLOUTS = 5;
const REPLICAS = 2;
const DELAY = '5s';
const TARGET_PERCENT = 95;
const loadScript = fileURLToPath(new URL('rollout/load.js', import.meta.url));

const labels = { app: 'server' };
const service = { metadata: { name: 'server' }, spec: { selector: labels, ports: [{ port: 80, targetPort: 8080 }] } };
const revisionOf = (revision) => ({ metadata: { labels: { ...labels, revision: String(revision) } } });
const deployment = {
  metadata: { name: 'server' },
  spec: {
    replicas: REPLICAS,
    selector: { matchLabels: labels },
    strategy: { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } },
    template: {
      ...revisionOf(0),
      spec: { containers: [{ ...abruptServer, readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1 } }] },
    },
  },
};

/** Resolves with the pods once all are ready and of this revision, so that every old pod's stop has been counted. */
function rolledOut(cluster, namespace, revision) {
  const isCurrent = (pod) => isReady(pod) && pod.metadata.labels.revision === String(revision);
  return waitFor(`revision ${revision} in ${namespace}`, async () => {
    const { items } = await cluster.get(`/api/v1/namespaces/${namespace}/pods`);
    return items.length === REPLICAS && items.every(isCurrent) && items;
  });
}

function describePreStop({ spec: { containers, initContainers } }) {
  const preStop = containers[0].lifecycle?.preStop;
  if (!preStop) return 'none';
  if (preStop.sleep) return 'sleep handler';
  return `wrapper, by ${initContainers[0].restartPolicy ? 'sidecar' : 'init container'}`;
}

async function rollOutUnderLoad(cluster, namespace) {
  const deployments = `/apis/apps/v1/namespaces/${namespace}/deployments`;
  const { spec } = await cluster.send('POST', `/api/v1/namespaces/${namespace}/services`, service);
  await cluster.send('POST', deployments, deployment);
  const [pod] = await rolledOut(cluster, namespace, 0);

  const load = cluster.spawn([process.execPath, loadScript, spec.clusterIP]);
  const closed = once(load, 'close');
  await waitFor(`the load on ${namespace}`, () => load.output().includes('sending'));
  for (let revision = 1; revision <= ROLLOUTS; revision++) {
    await cluster.send('PATCH', `${deployments}/server`, { spec: { template: revisionOf(revision) } });
    await rolledOut(cluster, namespace, revision);
  }
  assert.equal(load.exitCode, null, `the load ended before the rollouts: ${load.output()}`);
  load.stdin.end();
  await closed;

  const { answered = 0, ...failures } = JSON.parse(load.output().trim().split('\n').at(-1));
  const dropped = Object.values(failures).reduce((sum, count) => sum + count, 0);
  return { namespace, preStop: describePreStop(pod), sent: answered + dropped, dropped, failures };
}

function report(version, [plain, delayed]) {
  const line = (namespace, preStop, sent, dropped, how) =>
    console.log(namespace.padEnd(10), preStop.padEnd(27), `${sent}`.padStart(6), `${dropped}`.padStart(8), ` ${how}`);
  line('Namespace', 'preStop', 'Sent', 'Dropped', 'How');
  for (const { namespace, preStop, sent, dropped, failures } of [plain, delayed]) {
    const how = Object.entries(failures).map(([outcome, count]) => `${count} ${outcome}`);
    line(namespace, preStop, sent, dropped, how.join(', '));
  }
  assert.ok(plain.dropped > 0, 'nothing was dropped without the delay, so there is nothing to compare');
  // The delayed rollouts take longer and so see more requests. Counts are compared, which does not favour them.
  const percent = 100 * (1 - delayed.dropped / plain.dropped);
  console.log(
    `\nKubernetes ${version}, ${ROLLOUTS} rollouts: a delay of ${DELAY} drops ${percent.toFixed(1)}% fewer;`,
    `at least ${TARGET_PERCENT}%: ${percent >= TARGET_PERCENT ? 'met' : 'MISSED'}`,
  );
  if (percent < TARGET_PERCENT) process.exitCode = 1;
}

const cluster = await startCluster();
try {
  const injected = { 'gracekeeper.dev/inject': 'enabled' };
  const namespaces = [
    await cluster.createNamespace('plain', injected),
    await cluster.createNamespace('delayed', { ...injected, 'gracekeeper.dev/drain-delay': DELAY }),
  ];
  await Promise.all([importAbruptServer(cluster), startWebhook(cluster)]);
  report(cluster.version, await Promise.all(namespaces.map((namespace) => rollOutUnderLoad(cluster, namespace))));
} finally {
  await cluster.stop();
}
