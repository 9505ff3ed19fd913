// The watcher on a real API server, with the rights that the chart gives it. The test plays the kubelet's part.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { connect } from '#lib/kube/connect.js';
import { WatchedFacts } from '#lib/sources/cluster/watched-facts.js';
import { StopFollower } from '#lib/sources/cluster/stop-follower.js';
import { startApiServer } from '../support/apiserver.js';
import { runAudit } from '../support/audit.js';
import { render } from '../support/chart.js';
import { together } from '../support/hooked-pod.js';
import { defineKind, podSpec, populate, selfLink, userWith, waitUntilAllowed } from '../support/objects.js';
import { finishStop, markRunning, markStopped, reportWith, startWatcher, stopReportsPath } from '../support/stops.js';
import { requireTools } from '../support/tools.js';
import { waitFor } from '../support/wait.js';

const KILLED = { app: { seconds: 30, exitCode: 137 } };
const outcomes = ({ stops }) => stops.map(({ pod, containers }) => `${pod} ${containers[0].outcome}`).sort();

t.test('the watcher', async (t) => {
  const api = requireTools(t, ['helm4']) && (await startApiServer(t));
  if (!api) return;

  /** A namespace, with ways to run a pod in it and to stop that pod. */
  async function place(name) {
    const objects = await populate(api, name);
    const run = async (pod, owner, metadata) =>
      markRunning(api, await objects.make('Pod', pod, podSpec({ nodeName: 'node' }), { owner, metadata }));
    return {
      ...objects,
      run,
      workload: (kind, workload, options) => objects.make(kind, workload, podSpec(), options),
      stop: async (pod, endings) => finishStop(api, await objects.remove(pod), endings),
      report: (report, count) => reportWith(api, name, report, count),
      reports: async () => (await api.get(stopReportsPath(name))).items.map(({ metadata }) => metadata.name),
      events: async () => (await api.get(`/api/v1/namespaces/${name}/events`)).items,
    };
  }
  function inBackground(t, task) {
    const background = new AbortController();
    t.teardown(() => background.abort());
    task.run(background.signal).catch(() => {});
    return waitFor('a first list', () => task.waitingFor().length === 0);
  }

  await t.test('without the definition, the webhook is ready and an audit is complete', async (t) => {
    const errors = [];
    const facts = new WatchedFacts(connect({ kubeconfig: api.kubeconfig }), (source) => errors.push(source));
    await inBackground(t, facts);
    const workload = { kind: 'Deployment', namespace: 'default', name: 'web', uid: 'any' };
    t.strictSame([(await facts.factsFor(workload, 'warnings')).stops, errors], [undefined, []]);
    await (await place('early')).workload('Deployment', 'web');
    const { code, stdout, stderr } = await runAudit(api, ['-A']);
    t.strictSame([code, /stopreports/.test(stdout + stderr)], [0, false]);
  });

  await Promise.all([api.createNamespace('gracekeeper'), defineKind(api, 'Kafka'), defineKind(api, 'PodSet')]);
  const extraRules = [{ apiGroups: ['example.com'], resources: ['podsets'], verbs: ['list'] }];
  const kinds = /^(ServiceAccount|ClusterRole|CustomResourceDefinition)/;
  await api.apply((await render({ audit: { extraRules } })).filter(({ kind }) => kinds.test(kind)));
  await waitFor('StopReport to be served', () => api.get(stopReportsPath()));
  const watchPods = { apiGroups: [''], resources: ['pods'], verbs: ['watch'] };
  await waitUntilAllowed(api, 'system:serviceaccount:gracekeeper:gracekeeper-audit', watchPods);
  const policy = join(api.folder, 'policy.yaml');
  writeFileSync(policy, 'exemptions: { namespaces: [exem*] }');
  const options = {
    kubeconfig: await api.kubeconfigFor('gracekeeper', 'gracekeeper-audit'),
    args: [`--policy=${policy}`],
  };
  let watcher = await startWatcher(api, options);
  /** A watcher that is told to stop writes all that it has, so after this every stop so far is in its report. */
  async function restartWatcher(whileDown) {
    await settled();
    const { code } = await watcher.stop('SIGTERM');
    if (code !== 0) throw new Error(`The watcher exited ${code}: ${watcher.output()}`);
    await whileDown?.();
    watcher = await startWatcher(api, options);
  }
  const markers = await place('markers');
  let markerCount = 0;
  /** Events come in order, so once a new stop is in its report, the watcher has seen all that came before. */
  async function settled() {
    const name = `marker-${++markerCount}`;
    await markers.stop(await markers.run(name, await markers.workload('StatefulSet', name)));
    await markers.report(`statefulset-${name}`);
  }

  await together(t, 'reports', {
    async 'a kill goes to the top owner, as a report that it owns and as an Event'(t) {
      const { workload, run, stop, report, events } = await place('kill');
      const deployment = await workload('Deployment', 'web');
      const pod = await run('web-1', await workload('ReplicaSet', 'web-abc', { owner: deployment }));
      await stop(pod, KILLED);
      const { metadata, summary, stops } = await report('deployment-web');
      const owner = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web', uid: deployment.metadata.uid };
      const [{ began, containers }] = stops;
      t.strictSame(metadata.ownerReferences, [owner]);
      t.strictSame(summary, { grace: '30s', slowest: '30s', stops: 1, killed: 1, recent: 'X', lastStop: began });
      const app = {
        name: 'app',
        digest: containers[0].digest,
        seconds: 30,
        exitCode: 137,
        outcome: 'killed',
        hooks: [],
      };
      const terms = { cause: 'deleted', graceSeconds: 30, originalGraceSeconds: 30, shortened: false };
      t.strictSame(stops, [{ pod: 'web-1', uid: pod.metadata.uid, began, ...terms, heldBy: 'app', containers: [app] }]);
      t.hasStrict(await waitFor('the Event', async () => (await events())[0]), {
        type: 'Warning',
        reason: 'KilledAtEndOfGrace',
        involvedObject: { ...owner, namespace: 'kill' },
        message: 'Container app of pod web-1 was killed at the end of its 30s grace period.',
      });

      const kubeconfig = await api.kubeconfigFor('gracekeeper', 'gracekeeper');
      const facts = new WatchedFacts(connect({ kubeconfig }), (_, error) => t.error(error));
      await inBackground(t, facts);
      const factOf = async (which) =>
        (await facts.factsFor({ ...owner, namespace: 'kill', ...which }, 'warnings')).stops;
      t.strictSame(await waitFor("the webhook's fact", factOf), stops, 'the webhook has it as a fact');
      t.strictSame([await factOf({ name: 'other' }), await factOf({ uid: 'made-again' })], [[], []]);
    },

    async 'a stop that cannot be read is kept with the others, and so are the fields of a later version'(t) {
      const { workload, run, stop, report } = await place('later');
      const owner = await workload('StatefulSet', 'db');
      await stop(await run('db-0', owner), KILLED);
      const first = await report('statefulset-db');
      const [old] = first.stops;
      const later = { ...old, node: 'a', containers: [{ ...old.containers[0], requests: { cut: 2 } }] };
      const unreadable = { ...old, uid: 'odd', originalGraceSeconds: -1 };
      const patch = { stops: [later, unreadable], summary: { cut: 2 }, traffic: { port: 80 } };
      await api.send('PATCH', `${stopReportsPath('later')}/statefulset-db`, patch);
      await stop(await run('db-1', owner), KILLED);
      const { stops, summary, traffic } = await report('statefulset-db', 3);
      t.strictSame([stops.slice(0, 2), summary.cut, summary.recent, traffic], [patch.stops, 2, 'XX', patch.traffic]);
    },

    async 'the event of a failed preStop is kept in the stop, and passed on to the workload'(t) {
      const { make, workload, remove, event, report, events } = await place('hooked');
      const spec = podSpec({ nodeName: 'node', lifecycle: { preStop: { exec: { command: ['/drain'] } } } });
      const pod = await markRunning(
        api,
        await make('Pod', 'db-0', spec, { owner: await workload('StatefulSet', 'db') }),
      );
      await finishStop(api, await remove(pod));
      // A busy kubelet can send the event after the pod's last status.
      await event(pod, 'FailedPreStopHook');
      const { stops, summary } = await report('statefulset-db');
      t.strictSame([stops[0].containers[0].preStopFailed, summary.recent], [true, 'H']);
      const told = await waitFor('the Event', async () =>
        (await events()).find(({ reason }) => reason === 'HookFailed'),
      );
      t.equal(told.message, 'The preStop hook of container app in pod db-0 failed.');
    },

    async 'an evicted pod that exits with 0 is recorded, though the event that alone shows this comes late'(t) {
      const { workload, run, setStatus, event, report } = await place('late');
      const pod = await run('db-0', await workload('StatefulSet', 'db'));
      const at = new Date();
      const state = { terminated: { exitCode: 0, finishedAt: at } };
      await setStatus(pod, { phase: 'Succeeded', containerStatuses: [{ ...pod.status.containerStatuses[0], state }] });
      await sleep(2000);
      await event(pod, 'Evicted', { at, firstTimestamp: at, type: 'Warning', source: { component: 'kubelet' } });
      const recorded = await report('statefulset-db');
      t.strictSame([recorded.stops[0].cause, outcomes(recorded)], ['evicted', ['db-0 clean']]);
    },

    async 'an owner that has just gone is known by its name, and a custom one by its references'(t) {
      const { workload, custom, run, stop, remove, report } = await place('owners');
      const replicaSet = await workload('ReplicaSet', 'web-abc', { owner: await workload('Deployment', 'web') });
      const job = await workload('Job', 'nightly-29000000', { owner: await workload('CronJob', 'nightly') });
      const podSet = await custom('PodSet', 'brokers', { owner: await custom('Kafka', 'events') });
      const labels = { 'pod-template-hash': 'abc' };
      const pods = [await run('web-1', replicaSet, { labels }), await run('job-1', job), await run('kafka-1', podSet)];
      for (const owner of [replicaSet, job]) await remove(owner, { propagationPolicy: 'Background' });
      for (const pod of pods) await stop(pod);
      t.strictSame(outcomes(await report('deployment-web')), ['web-1 clean']);
      t.strictSame(outcomes(await report('cronjob-nightly')), ['job-1 clean']);
      t.strictSame(outcomes(await report('kafka-events')), ['kafka-1 clean'], 'though it may not read a Kafka');
    },

    async 'a workload that is made again gets nothing of the one before'(t) {
      const { workload, run, stop, remove, report, reports } = await place('again');
      const [oldSet, oldDeployment] = [await workload('StatefulSet', 'db'), await workload('Deployment', 'web')];
      const replicaSet = await workload('ReplicaSet', 'web-abc', { owner: oldDeployment });
      await stop(await run('db-old', oldSet), KILLED);
      await report('statefulset-db');
      const late = [
        await run('db-late', oldSet),
        await run('web-1', replicaSet, { labels: { 'pod-template-hash': 'abc' } }),
      ];
      for (const object of [oldSet, oldDeployment, replicaSet]) await remove(object);
      await waitFor('the next second', () => Date.now() >= Date.parse(late[1].metadata.creationTimestamp) + 1000);
      const [newSet] = [await workload('StatefulSet', 'db'), await workload('Deployment', 'web')];
      await stop(await run('db-new', newSet), KILLED);
      await waitFor('the new report', async () => (await report('statefulset-db')).stops[0].pod === 'db-new');
      for (const pod of late) await stop(pod, KILLED);
      await stop(await run('db-newer', newSet), KILLED);
      const last = await report('statefulset-db', 2);
      t.strictSame(outcomes(last), ['db-new killed', 'db-newer killed']);
      t.equal(last.metadata.ownerReferences[0].uid, newSet.metadata.uid);
      t.strictSame(await reports(), ['statefulset-db']);
    },

    async "a namespace's quota holds up only its own reports, and only while it lasts"(t) {
      const [full, free] = [await place('full'), await place('free')];
      const hard = { 'count/stopreports.gracekeeper.dev': '0' };
      const quota = '/api/v1/namespaces/full/resourcequotas';
      await api.send('POST', quota, { metadata: { name: 'none' }, spec: { hard } });
      await api.send('PATCH', `${quota}/none/status`, { status: { hard, used: hard } });
      const body = { apiVersion: 'gracekeeper.dev/v1alpha1', kind: 'StopReport', metadata: { name: 'probe' } };
      const probe = { ...body, workload: { apiVersion: 'v1', kind: 'A', name: 'a' }, stops: [] };
      const isRefused = async () =>
        (await api.request('POST', `${stopReportsPath('full')}?dryRun=All`, probe)).status === 403;
      await waitFor('the quota', isRefused);
      for (const one of [full, free]) await one.stop(await one.run('db-0', await one.workload('StatefulSet', 'db')));
      t.strictSame(outcomes(await free.report('statefulset-db')), ['db-0 clean']);
      await waitFor('a warning', () => /exceeded quota.*"namespace":"full"/.test(watcher.output()));
      await api.send('DELETE', `${quota}/none`);
      t.strictSame(outcomes(await full.report('statefulset-db')), ['db-0 clean']);
    },

    async 'a viewer can follow one namespace, and writes nothing'(t) {
      const { workload, run, stop, namespace } = await place('viewed');
      const verbs = ['list', 'watch'];
      const rules = [{ apiGroups: ['', 'apps'], resources: ['pods', 'replicasets', 'deployments'], verbs }];
      const client = connect({ kubeconfig: await userWith(api, 'viewer', { viewed: rules }) });
      const seen = [];
      const onStop = ({ workload, stop }) => seen.push(`${workload.kind}/${workload.name} ${stop.pod}`);
      await inBackground(t, new StopFollower(client, { namespace, onStop, onError: (error) => t.error(error) }));
      await stop(await run('alone'));
      await stop(
        await run('web-1', await workload('ReplicaSet', 'web-a', { owner: await workload('Deployment', 'web') })),
      );
      await waitFor('both stops', () => seen.length === 2);
      t.strictSame(seen, ['Pod/alone alone', 'Deployment/web web-1']);
    },
  });

  await t.test('what is no stop, or is exempt, leaves no report', async (t) => {
    const [quiet, exempt] = [await place('quiet'), await place('exempt')];
    const owner = await quiet.workload('Job', 'batch');
    const finished = await quiet.run('finished', owner);
    const state = { terminated: { exitCode: 0, finishedAt: new Date() } };
    const containerStatuses = [{ ...finished.status.containerStatuses[0], state }];
    await quiet.setStatus(finished, { phase: 'Succeeded', containerStatuses });
    await quiet.remove(finished);
    await quiet.remove(await quiet.make('Pod', 'unscheduled', podSpec(), { owner }));
    await quiet.stop(await quiet.run('alone'));
    await exempt.stop(await exempt.run('db-0', await exempt.workload('StatefulSet', 'db')), KILLED);
    await restartWatcher();
    t.strictSame([await quiet.reports(), await exempt.reports(), await exempt.events()], [[], [], []]);
  });

  await t.test('a namespace that is being deleted is given up in silence', async (t) => {
    const { workload, run, stop, reports } = await place('leaving');
    const pod = await run('db-0', await workload('StatefulSet', 'db'));
    await api.send('DELETE', '/api/v1/namespaces/leaving');
    await stop(pod, KILLED);
    const earlier = watcher;
    await restartWatcher();
    t.strictSame([await reports(), earlier.output().includes('"namespace":"leaving"')], [[], false]);
  });

  await t.test('stops are batched, flushed at shutdown, and kept across a restart', async (t) => {
    const { workload, run, stop, remove, change, report, events } = await place('batched');
    const [calm, rough] = [await workload('StatefulSet', 'calm'), await workload('StatefulSet', 'rough')];
    await stop(await run('calm-00', calm));
    await stop(await run('rough-0', rough), KILLED);
    await Promise.all([report('statefulset-calm'), waitFor('an Event', async () => (await events())[0])]);
    const names = Array.from({ length: 22 }, (_, index) => `calm-${index + 10}`);
    for (const name of names) await stop(await run(name, calm));
    const held = await remove(await run('rough-1', rough, { finalizers: ['example.com/hold'] }));
    await finishStop(api, held, KILLED);
    await stop(await run('rough-2', rough), KILLED);
    await report('statefulset-rough', 3);
    t.equal((await events()).length, 1, 'further kills wait for the next Event');

    let midStop;
    await restartWatcher(async () => (midStop = await remove(await run('rough-3', rough))));
    const { metadata, stops } = await report('statefulset-calm');
    t.strictSame(
      [metadata.generation, stops.map(({ pod }) => pod)],
      [2, names.slice(2)],
      'two writes, and the last 20',
    );
    t.match(
      (await events()).map(({ message }) => message).join(),
      /rough-2 .* The same happened in at least 1 more pod\./,
    );

    await change(held, { metadata: { finalizers: null } });
    await finishStop(api, midStop, KILLED);
    const expected = ['rough-0 killed', 'rough-1 killed', 'rough-2 killed', 'rough-3 killed'];
    t.strictSame(
      outcomes(await report('statefulset-rough', 4)),
      expected,
      'a stop that it joined late is measured too',
    );
  });

  await t.test('a restart of the API server loses no stop and counts none twice', async (t) => {
    const { workload, run, remove, change, setStatus, report } = await place('restart');
    const owner = await workload('StatefulSet', 'db');
    const [evicted, across, vanished, unseen] = await Promise.all(
      ['evicted', 'across', 'vanished', 'unseen'].map((name) => run(name, owner)),
    );
    const state = { terminated: { exitCode: 137, reason: 'ContainerStatusUnknown' } };
    const containerStatuses = [{ ...evicted.status.containerStatuses[0], state, lastState: state }];
    await setStatus(evicted, { phase: 'Failed', reason: 'Evicted', containerStatuses });
    const stopping = [await remove(across), await remove(vanished)];
    await settled();

    // The watcher sleeps through a restart after these changes, so its version expires and it has to list again.
    watcher.kill('SIGSTOP');
    await api.restart();
    await finishStop(api, stopping[1], KILLED);
    await markStopped(api, await remove(unseen));
    // The stop of this pod shows when the new list has been made.
    const witness = await place('witness');
    await markStopped(
      api,
      await witness.remove(await witness.run('pod', await witness.workload('StatefulSet', 'witness'))),
    );
    await api.restart();
    watcher.kill('SIGCONT');
    await witness.report('statefulset-witness');
    await change(evicted, { metadata: { labels: { seen: 'again' } } });
    await finishStop(api, stopping[0], KILLED);
    await report('statefulset-db', 4);
    await api.send('DELETE', selfLink(evicted));
    await restartWatcher();
    const expected = ['across killed', 'evicted unknown', 'unseen clean', 'vanished unknown'];
    t.strictSame(outcomes(await report('statefulset-db')), expected);
  });
});
