// Holds the forecast to the real `kubectl drain` that it prints. The shapes share two nodes, and are drained side by side.
import t from 'tap';
import { gracekeeper, runAudit } from '../support/audit.js';
import { startCluster } from '../support/cluster.js';
import { createPod, hookedPod, isReady, podIn, together } from '../support/hooked-pod.js';
import { reportWith, startWatchers } from '../support/stops.js';
import { waitFor } from '../support/wait.js';
import { startWebhook } from '../support/webhook.js';
import { SEAT, SHAPES } from './drain/shapes.js';

/** A drain that is still retrying after this long counts as one that does not finish. */
const GIVE_UP_SECONDS = 25;
const POLL = { intervalMs: 1000 };

let cluster;

const podsOf = async (shape) =>
  (await cluster.get(`/api/v1/namespaces/default/pods?labelSelector=shape=${shape}`)).items;

async function forecast(...args) {
  const { code, stdout, stderr } = await cluster.run([...gracekeeper, 'drain-check', '--format=json', ...args], {
    mayFail: true,
  });
  if (stdout === '') throw new Error(stderr);
  return { code, ...JSON.parse(stdout) };
}

async function drain({ command }, timeoutSeconds) {
  const startedAt = performance.now();
  const { code } = await cluster.kubectl(command.split(' ').slice(1), {
    mayFail: true,
    timeout: timeoutSeconds * 1000,
  });
  return { finished: code === 0, seconds: (performance.now() - startedAt) / 1000 };
}

async function setUp() {
  for (const [node, seats] of Object.entries({ node: '2', node2: '10' })) {
    const resources = { [SEAT]: seats };
    await cluster.send('PATCH', `/api/v1/nodes/${node}/status`, {
      status: { capacity: resources, allocatable: resources },
    });
  }
  await cluster.kubectl(['cordon', 'node']);
  await cluster.apply(Object.entries(SHAPES).flatMap(([shape, { objects }]) => objects.map((make) => make(shape))));
  const hasReady = async (shape, count) => (await podsOf(shape)).filter(isReady).length >= count;
  for (const [shape, { ready }] of Object.entries(SHAPES))
    await waitFor(`the pods of ${shape}`, () => hasReady(shape, ready), POLL);
  await cluster.kubectl(['uncordon', 'node']);
  for (const shape of ['handed-over', 'freed']) {
    const [{ metadata }] = await podsOf(shape);
    await podIn(cluster, metadata.name).logged('postStart started');
  }
  await waitFor(
    'a crash',
    async () => (await podsOf('crashing'))[0].status.containerStatuses[0].restartCount > 0,
    POLL,
  );
}

function holdsFor(shape, { finishes, least = 0, greatest = Infinity, rules, says, leaves }, inTurn) {
  return async (t) => {
    const predict = () => inTurn(() => forecast('node2', `--pod-selector=shape=${shape}`));
    let predicted = await predict();
    // If a busy node is slow to answer an exec, the forecast rightly allows for the worst.
    for (let tries = 1; tries < 4 && predicted.nodes[0].seconds?.greatest > greatest; tries++)
      predicted = await predict();
    const [{ seconds, ...node }] = predicted.nodes;
    t.strictSame([node.finishes, predicted.code], [finishes, finishes === null ? 2 : finishes ? 0 : 1]);
    t.strictSame([...new Set(predicted.findings.map(({ rule }) => rule))].sort(), rules.toSorted());
    if (says) t.match(predicted.findings.map(({ message, fix }) => `${message} ${fix}`).join(), says);
    const real = await drain(predicted, finishes ? seconds.greatest + 60 : GIVE_UP_SECONDS);
    t.equal(real.finished, finishes === true, 'the verdict is right');
    if (!finishes) return;
    t.ok(seconds.least >= least, `the forecast counts ${least}s that are certain`);
    t.ok(seconds.greatest <= greatest, `and is no more than ${greatest}s`);
    const span = `${real.seconds.toFixed(1)}s lies between ${seconds.least}s and ${seconds.greatest}s`;
    t.ok(real.seconds >= seconds.least && real.seconds <= seconds.greatest, `${shape}: ${span}`);
    if (!leaves) return;
    const [args, printed] = leaves;
    const isLeft = async () => (await cluster.kubectl(['get', ...args])).stdout === printed;
    await t.resolves(waitFor(printed, isLeft, POLL), 'the cost comes true');
  };
}

t.test('drains of a real node', async (t) => {
  cluster = await startCluster(t, { twoNodes: true });
  if (!cluster) return;
  await Promise.all([startWebhook(cluster, { args: ['--watcher=watcher'] }), startWatchers(cluster, [9470])]);
  await waitFor('the key', async () => (await cluster.get('/api/v1/namespaces/default/secrets/watcher')).data);
  await setUp();
  const stranded = await createPod(
    cluster,
    hookedPod('stranded', undefined, { inject: false, spec: { nodeName: 'node2', terminationGracePeriodSeconds: 1 } }),
  );

  await t.test('the audit reports the budgets that block, and no others', async (t) => {
    const { findings } = await runAudit(cluster, []);
    const reported = findings.filter(({ rule }) => rule === 'budget-blocks-drain');
    t.strictSame(reported.map(({ workload }) => workload.name).sort(), [
      'bare-under-budget',
      'closed',
      'crashing',
      'spent-broken',
      'two-budgets',
      'unready-may-go',
    ]);
  });

  // Twenty programs that start at once would time the machine, and not the drains.
  let queue = Promise.resolve();
  const inTurn = (step) => (queue = queue.then(step, step));
  // The drains that do not finish take longest, so they start first.
  const shapes = Object.entries(SHAPES).reverse();
  const drains = shapes.map(([shape, expected]) => [shape, holdsFor(shape, expected, inTurn)]);
  await together(t, 'side by side', Object.fromEntries(drains));

  // The node takes a minute to be found dead, which the next test fills.
  await stranded.ready();
  await cluster.killNode2();
  await stranded.delete();

  await t.test("a drain's stops are recorded as evictions, and narrow the next forecast", async (t) => {
    const { stops } = await reportWith(cluster, 'default', 'deployment-in-turn', 3);
    t.strictSame([...new Set(stops.map(({ cause }) => cause))], ['evicted']);
    const { stdout } = await cluster.run([...gracekeeper, 'drain-check', 'node', '--pod-selector=shape=in-turn'], {
      mayFail: true,
    });
    t.match(stdout, 'a replacement that no node can take', 'and its pods now have nowhere to go');
    await cluster.kubectl(['delete', 'pdb', 'in-turn']);
    const free = await cluster.run([...gracekeeper, 'drain-check', 'node', '--pod-selector=shape=in-turn']);
    t.match(free.stdout, 'by its last 3 stops');
  });

  await t.test('a dead node and a finalizer hold a drain for good, and the audit tells them apart', async (t) => {
    const stuck = await waitFor(
      'both pods to be overdue',
      async () => {
        const { findings } = await runAudit(cluster, []);
        const messages = Object.fromEntries(
          findings
            .filter(({ rule }) => rule === 'stuck-terminating')
            .map(({ workload, message }) => [workload.name, message]),
        );
        return /not ready/.test(messages.stranded) && messages;
      },
      { seconds: 180, intervalMs: 5000 },
    );
    t.match(stuck.finalizer, /example\.com\/keep/);

    const dead = await forecast('node2', '--pod-selector=!shape');
    t.strictSame([dead.finishes, dead.code, dead.findings.length], [false, 1, 1]);
    t.match(dead.findings[0].message, /node2 is not ready/);
    t.equal((await drain({ command: 'kubectl drain node2 --force --pod-selector !shape' }, 5)).finished, false);
    t.equal((await forecast('node2', '--pod-selector=shape=finalizer')).finishes, false);

    await cluster.startNode2();
    await t.resolves(stranded.gone(), 'the pod goes when its node is back');
  });
});
