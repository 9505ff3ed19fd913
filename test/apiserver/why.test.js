// Which objects `why` reads, and what it adds for a workload. test/kubelet/why.test.js has the pods that are stuck.
import t from 'tap';
import { startApiServer } from '../support/apiserver.js';
import { gracekeeper } from '../support/audit.js';
import { folderWith } from '../support/cli.js';
import { Blobs, ELF, link, privateEnv } from '../support/images.js';
import { defineKind, ownedBy, podSpec, populate } from '../support/objects.js';
import { killed, stopsOf } from '../support/stop-history.js';
import { installStopReports } from '../support/stops.js';

t.test('why', async (t) => {
  const api = await startApiServer(t);
  if (!api) return;
  const [{ make, custom, remove }] = await Promise.all([
    populate(api, 'shop'),
    installStopReports(api),
    defineKind(api, 'Kafka'),
  ]);
  const env = privateEnv(t);
  const run = (...args) => api.run([...gracekeeper, 'why', '-n', 'shop', ...args], { mayFail: true, env });
  const why = async (...args) => JSON.parse((await run(...args, '--format=json')).stdout);
  const labelled = (labels, owner) => ({ owner, metadata: { labels } });

  await t.test("a workload's pods are its own, whatever else has their labels", async (t) => {
    const set = await make('ReplicaSet', 'web-1', podSpec(), { owner: await make('Deployment', 'web', podSpec()) });
    await make('Pod', 'web-1-a', podSpec(), labelled({ app: 'web' }, set));
    await make('Pod', 'stranger', podSpec(), labelled({ app: 'web' }));
    const job = await make('Job', 'nightly-1', podSpec(), { owner: await make('CronJob', 'nightly', podSpec()) });
    await make('Pod', 'nightly-1-a', podSpec(), labelled({ 'job-name': 'nightly-1' }, job));
    await make('Pod', 'broker-0', podSpec(), { owner: await custom('Kafka', 'events') });
    for (const [target, owner, pod] of [
      ['deploy/web', 'web', 'web-1-a'],
      ['web-1-a', 'web', 'web-1-a'],
      ['cj/nightly', 'nightly', 'nightly-1-a'],
      ['kafka/events', 'events', 'broker-0'],
    ]) {
      const { workload, pods } = await why(target);
      t.strictSame([workload.name, pods.map(({ name }) => name)], [owner, [pod]], target);
    }
  });

  await t.test(
    'of many pods, the one in trouble is looked at, though an annotation hides it from the audit',
    async (t) => {
      const owner = await make('StatefulSet', 'db', podSpec());
      const metadata = {
        labels: { app: 'db' },
        annotations: { 'gracekeeper.dev/ignore': 'stuck-terminating' },
        finalizers: ['a/b'],
      };
      const pods = await Promise.all(
        Array.from({ length: 10 }, (_, index) => make('Pod', `db-${index}`, podSpec(), { owner, metadata })),
      );
      await remove(pods.at(-1));
      const { code, stdout } = await run('statefulset/db');
      t.equal(code, 1);
      t.match(
        stdout,
        /^StatefulSet shop\/db has 10 pods: 9 starting, 1 terminating\. These 8 were looked at\.\nPod db-9 /,
      );
      t.match(stdout, 'Pod db-9 cannot go: the finalizer "a/b" holds it.');
    },
  );

  await t.test('the image says why the pods are killed', async (t) => {
    const worker = await make('Deployment', 'worker', podSpec());
    const workload = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'worker' };
    const metadata = { name: 'deployment-worker', namespace: 'shop', ...ownedBy(worker) };
    await api.apply([
      {
        apiVersion: 'gracekeeper.dev/v1alpha1',
        kind: 'StopReport',
        metadata,
        workload,
        stops: stopsOf(worker, [killed()]),
      },
    ]);
    const { stdout } = await run('deploy/worker');
    t.match(
      stdout,
      /To find the cause, run:\n {4}gracekeeper rehearse deployment\/worker -n shop\n[^]*1 stop: 1 killed/,
    );

    const blobs = new Blobs();
    const files = { 'bin/dash': ELF, 'bin/sh': link('dash'), 'run.sh': '#!/bin/sh\n/app\n', app: ELF };
    const image = await blobs.addImage([files], { config: { Entrypoint: ['/run.sh'] } });
    const { findings } = await why(
      'deploy/worker',
      `--image-archive=app:1=${folderWith(t, blobs.layout({ 'app:1': image }))}`,
    );
    t.match(
      findings.find(({ rule }) => rule === 'killed-at-end-of-grace').message,
      'a shell keeps SIGTERM from the app',
    );
  });

  await t.test('a pod that has failed, or that waits, is not said to be fine', async (t) => {
    const withStatus = async (name, spec, status) => {
      await make('Pod', name, { ...podSpec(), nodeName: 'node', ...spec });
      await api.send('PATCH', `/api/v1/namespaces/shop/pods/${name}/status`, { status });
      return (await run(name)).stdout;
    };
    await api.send('POST', '/api/v1/nodes', {
      metadata: { name: 'node' },
      status: { conditions: [{ type: 'Ready', status: 'True' }] },
    });
    const statusOf = (name, state) => [{ name, state, image: 'app:1', imageID: '', ready: false, restartCount: 0 }];
    const containerStatuses = statusOf('app', { terminated: { exitCode: 2 } });
    t.match(
      await withStatus('once', { restartPolicy: 'Never' }, { phase: 'Failed', containerStatuses }),
      /has failed: "app" exited with code 2\. To see why, run: kubectl logs once -n shop -c app\n$/,
    );
    const initContainerStatuses = statusOf('wait', { running: { startedAt: '2026-01-01T00:00:00Z' } });
    t.match(
      await withStatus('early', { initContainers: [{ name: 'wait', image: 'app:1' }] }, { initContainerStatuses }),
      /waits for its init container "wait"[^]*Nothing has failed so far\.\n$/,
    );
  });

  await t.test('a name that is none gets a sentence, and the code 2', async (t) => {
    for (const [target, cause] of [
      ['deploy/typo', /there is no Deployment typo in namespace shop$/m],
      ['web', /there is no Pod web .* as in deploy\/web/],
      ['nonsense/web', /no resource type "nonsense"/],
      ['a/b/c', /Write a pod's name, or KIND\/NAME/],
      ['secret/token', /has no pods/],
    ])
      t.match(await run(target), { code: 2, stderr: cause });
  });
});
