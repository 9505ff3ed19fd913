import t from 'tap';
import { startApiServer } from '../support/apiserver.js';
import { BIN } from '../support/cli.js';
import { selfLink } from '../support/objects.js';
import { recordedStop, stoppedContainer } from '../support/recorded-stops.js';
import { createStatefulSet, runPod, stopPod } from '../support/simulated-workload.js';
import { reportWith, startWatcher } from '../support/stops.js';
import { waitFor } from '../support/wait.js';

/** It has no schema, so that it takes what the chart's would refuse and what a later release might write. */
const definition = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: 'stopreports.gracekeeper.dev' },
  spec: {
    group: 'gracekeeper.dev',
    scope: 'Namespaced',
    names: { kind: 'StopReport', plural: 'stopreports' },
    versions: [
      {
        name: 'v1alpha1',
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      },
    ],
  },
};

t.test('gracekeeper stops', async (t) => {
  const server = await startApiServer(t);
  if (!server) return;
  const command = [process.execPath, BIN, 'stops'];
  const stops = (...args) => server.run([...command, ...args], { mayFail: true });
  const podsIn = ({ stdout }) => JSON.parse(stdout).workloads.flatMap((one) => one.stops.map(({ pod }) => pod));
  const writeReport = (namespace, name, fields) =>
    server.send('POST', `/apis/gracekeeper.dev/v1alpha1/namespaces/${namespace}/stopreports`, {
      ...{ apiVersion: 'gracekeeper.dev/v1alpha1', kind: 'StopReport', metadata: { name }, ...fields },
    });

  /** The flag for a user who has only these verbs on the pods of `shop`. */
  async function asUser(name, verbs) {
    await server.kubectl(['create', 'serviceaccount', name, '-n', 'shop']);
    await server.kubectl(['create', 'role', name, '-n', 'shop', `--verb=${verbs}`, '--resource=pods']);
    await server.kubectl([
      'create',
      'rolebinding',
      name,
      '-n',
      'shop',
      `--role=${name}`,
      `--serviceaccount=shop:${name}`,
    ]);
    return `--kubeconfig=${await server.kubeconfigFor('shop', name)}`;
  }

  async function watch(argv) {
    const child = server.spawn(argv);
    const seen = { stdout: '', stderr: '' };
    for (const stream of ['stdout', 'stderr']) child[stream].on('data', (text) => (seen[stream] += text));
    await waitFor(
      'the watch to be ready',
      () => child.exitCode !== null || seen.stderr.startsWith('Watching for stops'),
    );
    const lines = (count) =>
      waitFor(`${count} lines`, () => seen.stdout.split('\n').length > count && seen.stdout.trimEnd().split('\n'));
    return { child, seen, lines };
  }

  for (const namespace of ['shop', 'odd', 'empty', 'real']) await server.createNamespace(namespace);
  const [db, queue] = await Promise.all(['db', 'queue'].map((name) => createStatefulSet(server, 'shop', name)));
  const lister = await asUser('lister', 'list');

  await t.test('without the definition it says so, and points to --watch', async (t) => {
    const { code, stdout, stderr } = await stops('-n', 'shop');
    t.strictSame([code, stdout], [2, '']);
    t.match(stderr, /^gracekeeper: the cluster does not define StopReport.*Install.*stops --watch.*\n$/);
  });

  await t.test('--watch prints each stop of the workload as it ends, also after the API server restarts', async (t) => {
    const { child, seen, lines } = await watch([...command, 'sts/db', '-n', 'shop', '--watch', '--format=json']);
    await stopPod(server, await runPod(server, queue, 'queue-0'), { app: { seconds: 1 } });
    const began = await stopPod(server, await runPod(server, db, 'db-0'), { app: { seconds: 31, exitCode: 137 } });
    t.strictSame(JSON.parse((await lines(1))[0]), {
      workload: { kind: 'StatefulSet', namespace: 'shop', name: 'db' },
      ...{ pod: 'db-0', began, graceSeconds: 30 },
      containers: [{ name: 'app', seconds: 31, exitCode: 137, outcome: 'killed', verdict: 'killed', hooks: [] }],
    });

    await server.restart(() => waitFor('word of the outage', () => seen.stderr.includes('The watch broke')));
    await waitFor('word of the recovery', () => seen.stderr.includes('Watching again'));
    await server.send('DELETE', selfLink(await runPod(server, db, 'db-1')), { gracePeriodSeconds: 0 });
    t.strictSame(JSON.parse((await lines(2))[1]).containers, [
      { name: 'app', seconds: null, exitCode: null, outcome: 'unknown', verdict: 'unknown', hooks: [] },
    ]);
    t.strictSame(await child.stop('SIGINT'), { code: 0, signal: null });
    t.equal((await lines(2)).length, 2);
    t.match(
      seen.stderr,
      /^Watching for stops of StatefulSet db in namespace shop.*\nThe watch broke: .*\nWatching again.*\n$/,
    );
  });

  await t.test('--watch ends when its reader has gone, and names a full disk', async (t) => {
    const script = (redirect) => ['bash', '-c', `${redirect}; exec "$@"`, 'bash', ...command, '-A', '--watch'];
    const piped = await watch(script('exec > >(true); wait $!'));
    const full = process.platform === 'linux' && (await watch(script('exec >/dev/full')));
    await stopPod(server, await runPod(server, db, 'db-2'), { app: { seconds: 3 } });
    t.strictSame(await piped.child.exited, { code: 0, signal: null });
    t.match(piped.seen.stderr, /^Watching for stops in any namespace.*\n█ time to stop.*\n$/);
    if (!full) return;
    t.strictSame(await full.child.exited, { code: 2, signal: null });
    await waitFor('the cause', () => full.seen.stderr.includes('gracekeeper: cannot write the output: ENOSPC'));
  });

  await t.test('--watch says which right is missing', async (t) => {
    t.match(await stops('-A', '--watch', lister), { code: 2, stderr: /^gracekeeper: .*cannot list.*with -n\.\n$/ });
    t.match(await stops('-n', 'shop', '--watch', lister), { code: 2, stderr: /cannot watch.*"view" role.*\n$/ });
  });

  await server.apply(definition);
  await waitFor('reports to be served', () => server.get('/apis/gracekeeper.dev/v1alpha1/stopreports'));
  const hooks = [{ hook: 'preStop', seconds: 5.25, outcome: 'timed-out' }];
  const deployment = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' };
  const clean = (pod) => recordedStop(pod, [stoppedContainer('app', 2)]);
  const killed = recordedStop('web-a', [stoppedContainer('app', 31, 'killed', { hooks, sigterm: 'unhandled' })]);
  await writeReport('shop', 'deployment-web', { workload: deployment, stops: [killed] });
  await writeReport('shop', 'statefulset-web', {
    workload: { ...deployment, kind: 'StatefulSet' },
    stops: [clean('web-0'), clean('web-1')],
  });
  await writeReport('shop', 'kruise-web', {
    workload: { apiVersion: 'apps.kruise.io/v1beta1', kind: 'StatefulSet', name: 'web' },
    stops: [clean('web-k')],
  });

  t.test('the JSON has the documented fields and no others', async (t) => {
    const { code, stdout, stderr } = await stops('deploy/web', '-n', 'shop', '--format=json');
    t.strictSame([code, stderr], [0, '']);
    const containers = [{ name: 'app', seconds: 31, exitCode: 137, outcome: 'killed', verdict: 'killed', hooks }];
    t.strictSame(JSON.parse(stdout), {
      version: 1,
      workloads: [
        {
          workload: { kind: 'Deployment', namespace: 'shop', name: 'web' },
          stops: [{ pod: 'web-a', began: '2026-03-01T09:30:00Z', graceSeconds: 30, containers }],
        },
      ],
    });
  });

  t.test('a kind can be written in any way that kubectl takes', async (t) => {
    const rows = [
      ...['Deployment', 'deployments', 'deployment.apps', 'deployments.v1.apps'].map((type) => [
        `${type}/web`,
        ['web-a'],
      ]),
      ['sts/web', ['web-0', 'web-1']],
      ['po/web-1', ['web-1']],
      ['cj/web', []],
    ];
    for (const [name, pods] of rows) t.strictSame(podsIn(await stops(name, '-A', '--format=json')), pods, name);
    for (const type of ['deplyo', 'deployment.batch']) {
      const stderr = `gracekeeper: the cluster has no resource type "${type}"\n`;
      t.strictSame(await stops(`${type}/web`), { code: 2, stdout: '', stderr });
    }
    t.match(await stops('web'), { code: 2, stderr: /Write it as KIND\/NAME/ });
  });

  t.test('it says when nothing is recorded, and when reports may not be read', async (t) => {
    t.match(await stops('-n', 'empty'), {
      code: 0,
      stdout: /^No stop in namespace empty is recorded\..*watcher\.enabled/,
    });
    const json = await stops('job/x', '-n', 'empty', '--format=json');
    t.strictSame([json.code, JSON.parse(json.stdout)], [0, { version: 1, workloads: [] }]);
    t.match(json.stderr, /^No stop of Job x in namespace empty is recorded\. .*under that CronJob/);
    t.match(await stops('-n', 'shop', lister), { code: 2, stderr: /^gracekeeper: .*forbidden.*"view" role.*\n$/ });
  });

  t.test("what the watcher records is shown here, and beside the prediction on the audit's page", async (t) => {
    const worker = await createStatefulSet(server, 'real', 'worker');
    await startWatcher(server);
    for (const name of ['worker-0', 'worker-1']) {
      await stopPod(server, await runPod(server, worker, name), { app: { seconds: 30, exitCode: 137 } });
    }
    await reportWith(server, 'real', 'statefulset-worker', 2);
    t.match(
      (await stops('-n', 'real')).stdout,
      /^StatefulSet real\/worker {2}2 stops: 2 killed\n.*worker-0.*\n.*█K +30s/,
    );
    const { stdout: page } = await server.run([process.execPath, BIN, 'audit', '-n', 'real', '--format=html']);
    t.strictSame(page.match(/(?<=data-rule=")[^"]+/g), ['killed-at-end-of-grace'], 'its only finding is measured');
    t.strictSame(page.match(/(?<=<div class=")(bar|measured)(?=")/g), ['bar', 'measured']);
  });

  t.test('a broken report or stop hides no other, and text stays text', async (t) => {
    const text = '\u001b[2J\u202e\n';
    await writeReport('odd', 'a', { workload: 7, stops: 'none' });
    await writeReport('odd', 'b', { workload: deployment, stops: [null, { ...killed, began: text }, clean('kept')] });
    await writeReport('odd', 'c', {
      workload: { ...deployment, kind: text, name: text },
      stops: [recordedStop(text, [stoppedContainer(text, 1e300)])],
    });
    const [json, plain] = await Promise.all([stops('-n', 'odd', '--format=json'), stops('-n', 'odd')]);
    t.strictSame(podsIn(json), ['kept', text]);
    for (const { code, stdout, stderr } of [json, plain]) {
      t.equal(code, 0);
      t.equal(
        stderr,
        'StopReport odd/a cannot be read, and is left out.\nStopReport odd/b has 2 stops that cannot be read.\n',
      );
      t.notMatch(stdout.replaceAll('\n', ''), /[\p{Cc}\p{Bidi_Control}]/u);
    }
    t.match(plain.stdout, '  \\u001b[2J\\u202e\\u000a  deleted');
  });
});
