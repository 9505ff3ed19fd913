import { rejects } from 'node:assert/strict';
import t from 'tap';
import { gracekeeper } from '../support/cli.js';
import { startCluster } from '../support/cluster.js';
import { podIn } from '../support/hooked-pod.js';
import { requireTools, tool } from '../support/tools.js';
import { waitFor } from '../support/wait.js';
import { witness } from '../support/witness.js';
import { demonstrations, images, withDefaults } from './rules/demonstrations.js';
import { launcherDemonstrations, launcherImage, LAUNCHER_TOOLS } from './rules/launchers.js';

const collections = {
  Pod: '/api/v1/namespaces/default/pods',
  Job: '/apis/batch/v1/namespaces/default/jobs',
  StatefulSet: '/apis/apps/v1/namespaces/default/statefulsets',
};

/** The rules that `check` reports for these objects. */
async function rulesFound(items, version) {
  const args = ['check', '-', '--format=json', `--kubernetes-version=${version}`];
  const { stdout } = await gracekeeper(args, { input: { apiVersion: 'v1', kind: 'List', items } });
  return JSON.parse(stdout).findings.map(({ rule }) => rule);
}

async function launch(cluster, { beside = [], isRefused = false, ...original }, name) {
  const { manifest, containers } = witness(cluster, { ...original, metadata: { ...original.metadata, name } });
  const podName = manifest.kind === 'Pod' ? name : `${name}-0`;
  const path = `${collections.Pod}/${podName}`;
  const run = {
    containers,
    rules: await rulesFound([manifest, ...beside], cluster.version),
    pod: () => cluster.get(path),
    workload: () => cluster.get(`${collections[manifest.kind]}/${name}`),
    delete() {
      run.deletedAt = Date.now();
      return cluster.send('DELETE', path);
    },
    async deleteOnceRunning() {
      for (const container of Object.values(containers))
        await container.until('started').catch(podIn(cluster, podName).explain);
      await waitFor(`${name} to run`, async () => (await run.pod()).status.phase === 'Running');
      return run.delete();
    },
  };
  if (beside.length > 0) await cluster.apply(beside);
  const created = cluster.send('POST', collections[manifest.kind], manifest);
  await (isRefused ? rejects(created, { status: 422 }) : created);
  return run;
}

function createClaim(cluster) {
  const storage = { storage: '1Mi' };
  const shared = { accessModes: ['ReadWriteOnce'], storageClassName: '' };
  const hostPath = { path: `${cluster.folder}/data`, type: 'DirectoryOrCreate' };
  const object = (kind, spec) => ({ apiVersion: 'v1', kind, metadata: { name: 'data' }, spec: { ...shared, ...spec } });
  return cluster.apply([
    object('PersistentVolume', { capacity: storage, hostPath }),
    object('PersistentVolumeClaim', { resources: { requests: storage }, volumeName: 'data' }),
  ]);
}

t.test('what a rule says will not work does not work on a real kubelet', async (t) => {
  const cluster = await startCluster(t);
  if (!cluster) return;
  for (const { tag, programs, config } of images) {
    await cluster.imageFromFiles(tag, Object.fromEntries(programs.map((path) => [path, tool('busybox')])), config);
  }
  const hasLaunchers = requireTools(t, LAUNCHER_TOOLS);
  if (hasLaunchers) await cluster.imageFromFiles(...launcherImage());
  const all = [...(hasLaunchers ? launcherDemonstrations() : []), ...demonstrations].map(withDefaults);
  await createClaim(cluster);
  const minor = Number(cluster.version.split('.')[1]);

  t.jobs = 8;
  for (const [index, { rule, fault, since = 0, act, works, failed, ...pods }] of all.entries()) {
    const skip = minor < since && `needs Kubernetes 1.${since}`;
    t.test(`${rule}: ${fault}`, { skip }, async (t) => {
      const [faulty, mended] = await Promise.all(
        ['faulty', 'mended'].map((kind) => launch(cluster, pods[kind], `${kind}-${index}`)),
      );
      t.ok(faulty.rules.includes(rule), 'check finds the fault', { found: faulty.rules });
      t.notOk(mended.rules.includes(rule), 'check does not find it once it is mended');

      await Promise.all([act(faulty), act(mended)]);
      await t.resolves(
        waitFor('the mended pod to work', () => works(mended)),
        'the mended pod works',
      );
      await failed(faulty);
      t.notOk(await works(faulty), 'the faulty pod does not', { said: faulty.containers.app.lines });
    });
  }
});
