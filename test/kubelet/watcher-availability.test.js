// The chart on two nodes: its pods spread, and the watcher records every stop once, whatever happens to its own pods.
import t from 'tap';
import { nativeArchives } from '../../scripts/images/archives.js';
import { busybox, startCluster } from '../support/cluster.js';
import { hookedPod, podIn, shell } from '../support/hooked-pod.js';
import { buildImages, buildNeeds, releaseOn } from '../support/release.js';
import { reportWith } from '../support/stops.js';
import { requireTools } from '../support/tools.js';
import { waitFor } from '../support/wait.js';

const OURS = ['--namespace=gracekeeper'];
const LEASE = '/apis/coordination.k8s.io/v1/namespaces/gracekeeper/leases/gracekeeper-audit';
const REPLICAS = 2;

/** Its pods ignore SIGTERM, so each stop takes all of its grace period and ends in a kill. */
function deaf(name, terminationGracePeriodSeconds, nodeName) {
  const containers = [{ name: 'app', image: busybox, command: ['sleep', '3600'] }];
  const nodeSelector = { 'kubernetes.io/hostname': nodeName };
  const template = {
    metadata: { labels: { app: name } },
    spec: { terminationGracePeriodSeconds, containers, nodeSelector },
  };
  const spec = { replicas: REPLICAS, selector: { matchLabels: { app: name } }, template };
  return { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name, namespace: 'default' }, spec };
}

t.test('the watcher on two nodes', { timeout: 900_000 }, async (t) => {
  if (!requireTools(t, ['helm4', ...buildNeeds], { root: true })) return;
  const [cluster] = await Promise.all([startCluster(t, { twoNodes: true }), buildImages()]);
  if (!cluster) return;
  await Promise.all(nativeArchives.map(({ file }) => cluster.importImage(file)));
  const release = releaseOn(cluster, 'helm4');
  t.afterEach(async (test) => test.passing() || t.comment(await release.diagnosis()));
  await release.install();

  const nodesOf = async (component) => (await release.pods(component)).map(({ spec }) => spec.nodeName).sort();
  const settled = () => cluster.kubectl(['rollout', 'status', 'deployment/gracekeeper-audit', ...OURS]);
  const leader = () =>
    waitFor('a leader', async () => {
      const holder = (await cluster.get(LEASE))?.spec.holderIdentity.split('_')[0];
      return (await release.pods('audit')).find(
        ({ metadata }) => metadata.name === holder && !metadata.deletionTimestamp,
      );
    });
  const scaleDown = (name) => cluster.kubectl(['scale', `deployment/${name}`, '--replicas=0']);

  async function start(name, grace, node = 'node') {
    await cluster.apply(deaf(name, grace, node));
    await cluster.kubectl(['rollout', 'status', `deployment/${name}`]);
  }

  async function blockedPod(name) {
    const hook = shell('touch /tmp/began; until [ -e /tmp/never ]; do sleep 1; done');
    const app = { startupProbe: { exec: { command: ['true'] } } };
    await cluster.apply(
      hookedPod(name, { postStart: hook }, { app, spec: { nodeName: 'node', terminationGracePeriodSeconds: 2 } }),
    );
    const pod = podIn(cluster, name, 'default');
    await waitFor('the hook to block', () => pod.exec('app', ['cat', '/tmp/began']));
    return pod;
  }

  /** The outcome of each stop in a workload's report, and how many Events tell of it. */
  async function recorded(name) {
    const { stops } = await reportWith(cluster, 'default', `deployment-${name}`, REPLICAS);
    const selector = `fieldSelector=involvedObject.name=${name},reason=KilledAtEndOfGrace`;
    const { items } = await cluster.get(`/api/v1/namespaces/default/events?${selector}`);
    const told = items.flatMap(({ metadata }) => metadata.annotations['gracekeeper.dev/pods'].split(','));
    return stops.map(
      ({ uid, containers }) => `${containers[0].outcome}, told ${told.filter((one) => one === uid).length}`,
    );
  }

  await t.test('both Deployments spread, and their budgets let one pod go at a time', async (t) => {
    for (const component of ['webhook', 'audit']) t.strictSame(await nodesOf(component), ['node', 'node2'], component);
    const budgets = async () =>
      (await cluster.get('/apis/policy/v1/namespaces/gracekeeper/poddisruptionbudgets')).items;
    await waitFor('the budgets', async () => (await budgets()).every(({ status }) => status.currentHealthy === 2));
    t.strictSame(
      (await budgets()).map(({ status }) => status.disruptionsAllowed),
      [1, 1],
    );
  });

  await t.test('one replica scans', async (t) => {
    const { metadata } = await leader();
    const scanning = async () => {
      const pods = await release.pods('audit');
      const metrics = await Promise.all(pods.map(release.metrics));
      return pods
        .filter((_, index) => /^gracekeeper_audit_workloads /m.test(metrics[index]))
        .map((pod) => pod.metadata.name);
    };
    await waitFor('a scan', async () => (await scanning()).length > 0);
    t.strictSame(await scanning(), [metadata.name]);
  });

  await t.test('a drain that evicts a replica finishes, and a blocked pod is freed meanwhile', async (t) => {
    const [blocked] = await Promise.all([blockedPod('during-drain'), start('drained', 4, 'node2')]);
    const drain = cluster.kubectl(['drain', 'node2', '--timeout=180s']);
    await blocked.delete();
    await t.resolves(Promise.all([drain, blocked.gone()]));
    await scaleDown('drained');
    await settled();
    await waitFor(
      'the pending pods to go',
      async () => (await cluster.get('/api/v1/namespaces/default/pods')).items.length === 0,
    );
    await cluster.kubectl(['uncordon', 'node2']);
  });

  await t.test('when the leader is killed its lease passes on, and a blocked pod is freed meanwhile', async (t) => {
    const [blocked] = await Promise.all([blockedPod('during-kill'), start('killed', 3)]);
    // Since the drain, both replicas run on the first node.
    const id = (await leader()).status.containerStatuses[0].containerID.split('/').at(-1);
    const holder = async () => (await cluster.get(LEASE)).spec.holderIdentity;
    const before = await holder();
    await scaleDown('killed');
    await cluster.run([
      'ctr',
      `--address=${cluster.folder}/containerd.sock`,
      '--namespace=k8s.io',
      'tasks',
      'kill',
      '--signal=KILL',
      id,
    ]);
    await blocked.delete();
    await t.resolves(blocked.gone());
    await t.resolves(waitFor('another leader', async () => (await holder()) !== before));
    await settled();
  });

  await t.test('a stop that outlasts a rollout of both replicas is measured', async (t) => {
    await start('rolled', 25);
    await scaleDown('rolled');
    await release.upgrade({ audit: { podAnnotations: { rolled: 'once' } } });
    await settled();
    await t.resolves(leader());
  });

  await t.test('every stop was measured once, and one Event tells of it', async (t) => {
    const expected = Array(REPLICAS).fill('killed, told 1');
    // A replica that stops writes what it has left, so no further Event can be on its way after this.
    await recorded('rolled');
    await cluster.kubectl(['scale', 'deployment/gracekeeper-audit', '--replicas=0', ...OURS]);
    await waitFor('the watcher to stop', async () => (await release.pods('audit')).length === 0);
    for (const name of ['drained', 'killed', 'rolled']) t.strictSame(await recorded(name), expected, name);
  });
});
