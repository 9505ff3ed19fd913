import t from 'tap';
import { connect } from '#lib/kube/connect.js';
import { startApiServer } from '../support/apiserver.js';
import { foundOn, gracekeeper, runAudit, scanWith } from '../support/audit.js';
import { defineKind, exec, overGrace, ownedBy, pathOf, podSpec, populate, userWith } from '../support/objects.js';
import { run } from '../support/processes.js';
import { exactLists } from '../support/lists.js';

const draining = (script) => podSpec({ lifecycle: { preStop: exec(script) } });
const hooked = podSpec({ lifecycle: { postStart: exec('/warm-up') }, nodeName: 'up' });
const ago = (seconds) => new Date(Date.now() - seconds * 1000);
const failedJob = {
  startTime: ago(60),
  conditions: ['FailureTarget', 'Failed'].map((type) => ({ type, status: 'True' })),
};
const listing = (...resources) => [{ apiGroups: ['*'], resources, verbs: ['list', 'get'] }];

t.test('audit', async (t) => {
  const api = await startApiServer(t);
  if (!api) return;
  const scanned = (namespace, options) => scanWith(connect(api), namespace, options);

  await Promise.all(['Database', 'PodSet'].map((kind) => defineKind(api, kind)));
  await defineKind(api, 'Addon', { scope: 'Cluster' });
  for (const [name, status] of Object.entries({ up: 'True', down: 'Unknown' })) {
    await api.send('POST', '/api/v1/nodes', {
      metadata: { name },
      status: { conditions: [{ type: 'Ready', status }] },
    });
  }

  await t.test('a finding is reported once, on the top owner', async (t) => {
    const { make } = await populate(api, 'owners');
    const set = await make('ReplicaSet', 'web-1', overGrace, { owner: await make('Deployment', 'web', overGrace) });
    const job = await make('Job', 'nightly-1', overGrace, { owner: await make('CronJob', 'nightly', overGrace) });
    const others = ['StatefulSet', 'DaemonSet', 'ReplicationController'].map((kind) => make(kind, 'x', overGrace));
    for (const [index, owner] of [set, set, job, ...(await Promise.all(others))].entries()) {
      await make('Pod', `owned-${index}`, overGrace, { owner });
    }
    await make('Pod', 'bare', overGrace);
    await make('Deployment', 'clean', podSpec());

    const result = await runAudit(api, ['-n', 'owners']);
    t.strictSame(foundOn(result, 'prestop-over-grace'), [
      ...['CronJob/nightly', 'DaemonSet/x', 'Deployment/web'],
      ...['Pod/bare', 'ReplicationController/x', 'StatefulSet/x'],
    ]);
    t.hasStrict(result, { code: 1, stderr: '', summary: { workloads: 7, errors: 6 } });
  });

  await t.test('past revisions, finished runs and leftovers of a deleted owner raise nothing', async (t) => {
    const { make, custom, setStatus, remove } = await populate(api, 'history');
    const web = await make('Deployment', 'web', podSpec());
    await make('Pod', 'old', overGrace, { owner: await make('ReplicaSet', 'web-1', overGrace, { owner: web }) });
    await make('ReplicaSet', 'canary-1', overGrace, { owner: await custom('PodSet', 'canary'), replicas: 0 });
    await setStatus(await make('Job', 'done', overGrace), failedJob);
    await setStatus(await make('Pod', 'done', overGrace), { phase: 'Succeeded' });
    const deleted = await make('Deployment', 'deleted', overGrace);
    await make('ReplicaSet', 'deleted-1', overGrace, { owner: deleted });
    await remove(deleted);
    t.hasStrict(await runAudit(api, ['-n', 'history', '--fail-on=note']), {
      code: 0,
      summary: { workloads: 1, errors: 0 },
    });
  });

  await t.test('a custom resource is the owner where it makes the workload', async (t) => {
    const { make, custom } = await populate(api, 'custom');
    const database = await custom('Database', 'orders');
    await make('StatefulSet', 'orders-main', overGrace, { owner: database });
    const ownerReferences = [{ ...ownedBy(database).ownerReferences[0], controller: false }];
    const podSet = await custom('PodSet', 'orders-proxies', { metadata: { ownerReferences } });
    for (const name of ['proxy-0', 'proxy-1']) await make('Pod', name, overGrace, { owner: podSet });
    const addon = { apiVersion: 'example.com/v1', kind: 'Addon', metadata: { name: 'gpu' } };
    await make('DaemonSet', 'driver', overGrace, { owner: await api.send('POST', pathOf(addon), addon) });
    const metadata = { annotations: { 'gracekeeper.dev/ignore': 'prestop-over-grace' } };
    await make('Deployment', 'quiet', overGrace, { owner: await custom('Database', 'quiet', { metadata }) });

    const result = await scanned('custom');
    t.strictSame(foundOn(result, 'prestop-over-grace'), ['Addon/gpu', 'Database/orders', 'Database/orders']);
    t.match(result.findings.at(-1).fix, 'StatefulSet orders-main that Database orders manages');
    t.notOk(
      result.workloads.some(({ refused }) => refused),
      'enforce never refuses what a controller makes',
    );

    const builtIn = [{ apiGroups: ['', 'apps', 'batch'], resources: ['*'], verbs: ['list', 'get'] }];
    const limited = await runAudit(api, ['-n', 'custom'], await userWith(api, 'built-in', { custom: builtIn }));
    t.equal(limited.code, 1, 'an owner that may not be listed is no gap');
    t.ok(foundOn(limited, 'prestop-over-grace').includes('PodSet/orders-proxies'), 'the climb stops there');
  });

  await t.test("a fault in a pod that a workload's program made is not said to be in its template", async (t) => {
    const { make } = await populate(api, 'spawned');
    await make('Pod', 'task', overGrace, { owner: await make('Deployment', 'manager', podSpec()) });
    await make('Pod', 'executor', overGrace, { owner: await make('Pod', 'driver', overGrace) });
    const { findings } = await scanned('spawned');
    t.strictSame(
      findings.map(({ workload, fix, remedy }) => [workload.name, /This is in .*/.exec(fix)?.[0] ?? remedy.kind]),
      [
        ['manager', 'This is in the Pods that Deployment manager manages, not in its own spec.'],
        ['driver', 'safe'],
        ['driver', 'This is in the Pods that Pod driver manages, not in its own spec.'],
      ],
    );
  });

  await t.test('a pod in postStart is found by its events, and the policy applies to it', async (t) => {
    const { make, setStatus, event } = await populate(api, 'starting');
    const ignore = { 'gracekeeper.dev/ignore': 'stuck-in-poststart' };
    async function waiting(name, reasons, options) {
      const pod = await make('Pod', name, hooked, options);
      const state = { waiting: { reason: 'ContainerCreating' } };
      await setStatus(pod, { startTime: ago(400), containerStatuses: [{ name: 'app', ready: false, state }] });
      for (const reason of reasons) await event(pod, reason, { at: ago(390) });
    }
    const owner = await make('StatefulSet', 'hung', hooked);
    await waiting('hung-0', ['Pulled', 'Started'], { owner });
    await waiting('hung-1', ['Pulled', 'Started'], { owner });
    await waiting('unknown', []);
    await waiting('pulling', ['Pulling']);
    await waiting('ignored', ['Started'], { metadata: { annotations: ignore } });
    await waiting('quiet-0', ['Started'], {
      owner: await make('StatefulSet', 'quiet', hooked, { annotations: ignore }),
    });

    const stuck = async (policy) => {
      const { findings } = await scanned('starting', { policy });
      return findings.filter(({ rule }) => rule === 'stuck-in-poststart');
    };
    const verdicts = async (policy) => (await stuck(policy)).map((one) => `${one.workload.name} ${one.severity}`);
    t.strictSame(await verdicts({}), ['unknown warning', 'hung error']);
    t.match((await stuck({}))[1], {
      message: /^Pod hung-0 .* The same goes for 1 other pod\.$/,
      fix: /why pod\/hung-0 -n starting/,
    });
    t.strictSame(await verdicts({ injection: { postStartTimeout: '10m' } }), []);
    t.strictSame(await verdicts({ rules: { 'stuck-in-poststart': 'note' } }), ['unknown note', 'hung note']);
    t.strictSame(await verdicts({ rules: { 'stuck-in-poststart': 'disabled' } }), []);
    t.strictSame(await verdicts({ exemptions: { namespaces: ['starting'] } }), []);
    t.equal((await stuck({ exemptions: { allowIgnoreAnnotation: false } })).length, 4);
  });

  await t.test("a static pod's events are found, though they do not carry its mirror's UID", async (t) => {
    const { make, setStatus, event } = await populate(api, 'static');
    const reasons = { hung: 'Started', 'no-volume': 'FailedMount', failing: 'FailedPostStartHook' };
    for (const [name, reason] of Object.entries(reasons)) {
      const uid = `hash-of-${name}`;
      const pod = await make('Pod', name, hooked, {
        metadata: { annotations: { 'kubernetes.io/config.mirror': uid } },
      });
      const state = { waiting: { reason: 'ContainerCreating' } };
      await setStatus(pod, { startTime: ago(400), containerStatuses: [{ name: 'app', ready: false, state }] });
      await event({ metadata: { name, uid } }, reason, { at: ago(390) });
    }
    const result = await scanned('static');
    t.strictSame(foundOn(result, 'stuck-in-poststart'), ['Pod/hung']);
    t.strictSame(foundOn(result, 'hook-failed'), ['Pod/failing']);
  });

  await t.test('a pod that outstays its deletion is laid to what holds it, even with its owner gone', async (t) => {
    const { make, remove } = await populate(api, 'ending');
    const owner = await make('ReplicaSet', 'web', podSpec());
    for (const nodeName of ['up', 'down', 'gone'])
      await remove(await make('Pod', nodeName, podSpec({ nodeName }), { owner }));
    await remove(await make('Pod', 'held', podSpec(), { metadata: { finalizers: ['example.com/backup'] } }));
    await remove(owner);

    t.strictSame((await scanned('ending', { later: 30 })).findings, []);
    const { findings } = await scanned('ending', { later: 100 });
    t.match(Object.fromEntries(findings.map(({ workload, message }) => [workload.name, message])), {
      up: /node up has not finished stopping/,
      down: /node down is not ready/,
      gone: /node gone no longer exists/,
      held: /finalizer "example.com\/backup" holds it/,
    });
  });

  await t.test("a Job's deadline counts for its pods", async (t) => {
    const { make, change, setStatus, remove } = await populate(api, 'deadline');
    const owner = await make('Job', 'import', podSpec());
    await change(owner, { spec: { activeDeadlineSeconds: 100 } });
    await setStatus(owner, { startTime: ago(120) });
    const pod = await make('Pod', 'import-bcdfg', podSpec({ nodeName: 'up', grace: 600 }), { owner });
    await setStatus(pod, { phase: 'Running', startTime: ago(50) });
    await remove(pod);
    const { findings } = await runAudit(api, ['-n', 'deadline']);
    const finding = findings.find(({ rule }) => rule === 'running-past-deadline');
    t.match(finding, { fieldPath: 'spec.activeDeadlineSeconds', message: /Job's .* of 100s: .* grace period of 600s/ });
  });

  await t.test('a failed hook is laid to the workload by the name of a pod that has gone', async (t) => {
    const { make, custom, event, setStatus } = await populate(api, 'failing');
    const spec = draining('/drain');
    await make('ReplicaSet', 'web-5d8f7c9b6', spec, { owner: await make('Deployment', 'web', spec) });
    const long = `${'long-'.repeat(12)}name`;
    await make('ReplicaSet', `${long}-5d8f7c9b6`, spec, { owner: await make('Deployment', long, spec) });
    await make('Job', 'nightly-29000000', spec, { owner: await make('CronJob', 'nightly', spec) });
    for (const [kind, name] of Object.entries({ StatefulSet: 'db', DaemonSet: 'agent' })) await make(kind, name, spec);
    const pods = ['web-5d8f7c9b6-x2k4z', `${long.slice(0, 58)}x2k4z`, 'db-3', 'agent-x2k4z', 'nightly-29000000-x2k4z'];
    for (const pod of pods) await event(pod, 'FailedPreStopHook');
    await event(await setStatus(await make('Pod', 'finished', spec), { phase: 'Failed' }), 'FailedPreStopHook');
    await event(await make('Pod', 'broker-0', spec, { owner: await custom('PodSet', 'broker') }), 'FailedPreStopHook');
    t.strictSame(foundOn(await scanned('failing'), 'hook-failed'), [
      ...['CronJob/nightly', 'DaemonSet/agent', `Deployment/${long}`, 'Deployment/web'],
      ...['Pod/finished', 'PodSet/broker', 'StatefulSet/db'],
    ]);
  });

  await t.test('a name that fits two workloads is laid to neither', async (t) => {
    const { make, event } = await populate(api, 'namesakes');
    for (const kind of ['DaemonSet', 'Deployment', 'Job']) await make(kind, 'shop', draining('/drain'));
    await event('shop-x2k4z', 'FailedPreStopHook');
    t.strictSame(foundOn(await scanned('namesakes'), 'hook-failed'), []);
  });

  await t.test("a probe tells of a handed-over hook's failure, unless a delete may have caused it", async (t) => {
    const { make, event, remove } = await populate(api, 'probed');
    const probe = (words) => ({ message: `Startup probe failed: ${words}` });
    const failed = probe('gracekeeper-hook: postStart failed with exit code 3');
    await event(await make('Pod', 'failing', hooked), 'Unhealthy', failed);
    await event(await make('Pod', 'own-probe', hooked), 'Unhealthy', probe('connection refused'));
    await event(await remove(await make('Pod', 'deleted', hooked)), 'Unhealthy', failed);
    await make('StatefulSet', 'gone', hooked);
    await event('gone-0', 'Unhealthy', failed);
    t.strictSame(foundOn(await scanned('probed'), 'hook-failed'), ['Pod/failing']);
  });

  await t.test('a custom resource keeps the failure of a Job that has finished', async (t) => {
    const { make, custom, event, setStatus } = await populate(api, 'idle');
    const owner = await custom('Database', 'orders');
    await setStatus(await make('Job', 'backup', draining('/drain'), { owner }), failedJob);
    await event('backup-x2k4z', 'FailedPreStopHook');
    t.strictSame(foundOn(await scanned('idle'), 'hook-failed'), ['Database/orders']);
  });

  await t.test('a preStop that itself stops the app has not failed', async (t) => {
    const { make, event } = await populate(api, 'waiting');
    const scripts = {
      polls: 'kill -QUIT 1; while kill -0 1; do sleep 1; done',
      sleeps: 'nginx -s quit; sleep 15',
      returns: 'sleep 5; kill 1',
      tardy: 'sleep 45; kill 1',
      unseen: '/drain',
      worded: '/stop.sh; sleep 15',
    };
    for (const [name, script] of Object.entries(scripts)) {
      await make('StatefulSet', name, podSpec({ lifecycle: { preStop: exec('sh', '-c', script) } }));
      await event(`${name}-0`, 'FailedPreStopHook');
    }
    const failed = (await scanned('waiting')).findings.filter(({ rule }) => rule === 'hook-failed');
    t.strictSame(
      failed.map(({ workload, severity }) => `${workload.name} ${severity}`),
      ['tardy warning', 'unseen warning', 'worded note'],
    );
  });

  await t.test('a failure is ignored where the annotation is written, and not where it was left behind', async (t) => {
    const { make, custom, event, setStatus } = await populate(api, 'ignoring');
    const spec = draining('/drain');
    const annotations = { 'gracekeeper.dev/ignore': 'hook-failed' };
    const metadata = { annotations };
    await make('ReplicaSet', 'web-5d8f7c9b6', spec, { metadata, owner: await make('Deployment', 'web', spec) });
    const broker = await make('Pod', 'broker-0', spec, { metadata, owner: await custom('PodSet', 'broker') });
    await setStatus(await make('Job', 'done', spec, { annotations }), failedJob);
    for (const pod of ['web-5d8f7c9b6-x2k4z', broker, 'done-x2k4z']) await event(pod, 'FailedPreStopHook');
    t.strictSame(foundOn(await scanned('ignoring'), 'hook-failed'), ['Deployment/web']);
  });

  await t.test('a failure is not laid to a namesake, nor to a hook that has been repaired', async (t) => {
    const { make, revision, event } = await populate(api, 'repaired');
    const [broken, repaired] = [draining('/typo'), draining('/drain')];
    await make('ReplicaSet', 'web-5d8f7c9b6', broken, { owner: await make('Deployment', 'web', repaired) });
    await make('DaemonSet', 'agent', repaired);
    await make('StatefulSet', 'removed', podSpec());
    const db = await make('StatefulSet', 'db', repaired);
    await revision(db, 1, broken);
    await revision(db, 2, repaired);
    for (const pod of ['web-5d8f7c9b6-x2k4z', 'agent-debug', 'removed-0', 'db-0'])
      await event(pod, 'FailedPreStopHook');
    await event('agent-x2k4z', 'FailedPreStopHook', { at: ago(600) });
    t.strictSame(foundOn(await scanned('repaired'), 'hook-failed'), []);

    await event(await make('Pod', 'db-1', repaired, { owner: db }), 'FailedPreStopHook');
    t.strictSame(foundOn(await scanned('repaired'), 'hook-failed'), ['StatefulSet/db'], 'but a pod made since counts');
  });

  await t.test('only a pod that injection would have changed is not-injected', async (t) => {
    const { make } = await populate(api, 'opted-in', { 'gracekeeper.dev/inject': 'enabled' });
    const owner = await make('DaemonSet', 'missed', hooked);
    for (const name of ['missed-a', 'missed-b']) await make('Pod', name, hooked, { owner });
    await make('Pod', 'no-hook', podSpec());
    await make('Pod', 'bounded', podSpec({ lifecycle: { preStop: exec('sleep', '5') } }));
    await make('Pod', 'opted-out', hooked, { metadata: { labels: { 'gracekeeper.dev/inject': 'disabled' } } });
    const input = {
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name: 'injected', namespace: 'opted-in' },
      spec: hooked,
    };
    await api.apply((await run([...gracekeeper, 'inject', '-'], { input })).stdout);

    t.strictSame(foundOn(await runAudit(api, ['-n', 'opted-in']), 'not-injected'), ['DaemonSet/missed']);
    t.strictSame(foundOn(await runAudit(api, ['-n', 'opted-in', '--webhook-excludes=opted-in']), 'not-injected'), []);

    const delayed = await populate(api, 'delayed', {
      'gracekeeper.dev/inject': 'enabled',
      'gracekeeper.dev/drain-delay': '5s',
    });
    const server = { containers: [{ name: 'app', image: 'app:1', ports: [{ containerPort: 80 }] }] };
    await delayed.make('Pod', 'web-0', server, { owner: await delayed.make('StatefulSet', 'web', server) });
    await delayed.make('Pod', 'worker', podSpec());
    t.strictSame(foundOn(await scanned('delayed'), 'not-injected'), ['StatefulSet/web']);
  });

  await t.test('what may not be listed is named, and the rest is still scanned', async (t) => {
    const rules = { '*': listing('namespaces'), owners: listing('*'), history: listing('pods', 'events') };
    const kubeconfig = await userWith(api, 'partial', rules);
    const { code, stdout, stderr } = await runAudit(api, ['-A'], kubeconfig);
    t.equal(code, 2);
    t.match(stdout + stderr, /not scanned: [a-z, ]*pods in namespace custom: you may not list them/);
    t.match(stdout + stderr, /not scanned: [a-z, ]*deployments[a-z, ]* in namespace history/);
    t.notMatch(stdout + stderr, /in namespace owners/);
    t.ok(foundOn(JSON.parse(stdout), 'prestop-over-grace').includes('Deployment/web'));

    const nobody = await runAudit(api, ['-A'], await userWith(api, 'nobody', {}));
    t.match(nobody, { code: 2, summary: { workloads: 0 } });
    t.match(nobody.stdout + nobody.stderr, /not scanned: namespaces/);
  });

  await t.test('one odd object is named, and does not stop the scan', async (t) => {
    const { make, change, event } = await populate(api, 'odd');
    const containers = Array.from({ length: 501 }, (_, index) => ({ name: `c${index}`, image: 'app:1' }));
    await make('Deployment', 'huge', { containers });
    const first = await make('Pod', 'ring-a', podSpec());
    await change(first, { metadata: ownedBy(await make('Pod', 'ring-b', podSpec(), { owner: first })) });
    const invented = { apiVersion: '../..', kind: 'Thing', metadata: { name: 'a b', uid: 'none' } };
    await make('Pod', 'invented', overGrace, { owner: invented });
    const db = await make('StatefulSet', 'db', draining('/drain'));
    const metadata = { name: 'junk', ...ownedBy(db) };
    await api.send('POST', '/apis/apps/v1/namespaces/odd/controllerrevisions', { metadata, data: { spec: 5 } });
    await event('db-0', 'FailedPreStopHook');

    const result = await scanned('odd');
    t.match(
      result.problems,
      exactLists([{ message: /^not scanned: Deployment odd\/huge: .*more than 500 containers/ }]),
    );
    t.strictSame(foundOn(result, 'prestop-over-grace'), ['Thing/a b']);
    t.strictSame(foundOn(result, 'hook-failed'), ['StatefulSet/db']);
  });

  await t.test('only so many different pods of one owner are kept, and clean ones push out no finding', async (t) => {
    const { make, custom } = await populate(api, 'varied');
    const [busy, faulty] = await Promise.all(['busy', 'faulty'].map((name) => custom('PodSet', name)));
    const sleeping = (seconds) => podSpec({ grace: 100, lifecycle: { preStop: exec('sleep', String(seconds)) } });
    for (let index = 0; index < 60; index++) {
      await make('Pod', `busy-${index}`, sleeping(index), { owner: busy });
      await make('Pod', `faulty-${index}`, sleeping(100 + index), { owner: faulty });
    }
    await make('Pod', 'busy-last', overGrace, { owner: busy });
    const { findings, problems } = await scanned('varied');
    const message =
      'not scanned: PodSet varied/faulty: only the first 50 of its different pods with findings were kept';
    t.strictSame(problems, [{ message }]);
    t.equal(findings[0].workload.name, 'busy');
    t.match(findings.at(-1).message, /left out: 25\.$/);
  });

  await t.test('release says what to do for a pod that it cannot help', async (t) => {
    const release = (...args) => api.run([...gracekeeper, 'release', ...args], { mayFail: true });
    for (const [args, cause] of [
      [['typo'], /no pod "typo" in namespace "opted-in"/],
      [['pod/missed-a'], /is not injected.*kubectl exec -it missed-a -n opted-in -c app/],
      [['no-hook'], /has no postStart hook/],
      [['injected', '-c', 'typo'], /has no container "typo"/],
      [['injected'], /has no running sidecar/],
      [['../secrets'], /must be a Kubernetes name/],
    ]) {
      t.match(await release(...args, '-n', 'opted-in'), { code: 2, stderr: cause });
    }

    const initContainerStatuses = [{ name: 'gracekeeper', state: { running: {} } }];
    await api.send('PATCH', '/api/v1/namespaces/opted-in/pods/injected/status', { status: { initContainerStatuses } });
    const reader = await userWith(api, 'reader', { 'opted-in': listing('pods') });
    const refused = await release('injected', '-n', 'opted-in', `--kubeconfig=${reader}`);
    t.match(refused, { code: 2, stderr: /you need "get" and "create" on pods\/exec/ });
  });
});
