import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import t from 'tap';
import { foundOn, gracekeeper, installReportApi, reportsIn, runAudit } from '../support/audit.js';
import { busybox, startCluster } from '../support/cluster.js';
import { exec, populate } from '../support/objects.js';
import { installStopReports, stopReportsPath } from '../support/stops.js';
import { waitFor } from '../support/wait.js';
import { startWebhook } from '../support/webhook.js';

const namespace = 'shop';
const pods = `/api/v1/namespaces/${namespace}/pods`;
const command = ['sh', '-c', 'trap exit TERM; sleep 3600 & wait'];
const hang = { postStart: exec('sh', '-c', 'until [ -e /never ]; do sleep 1; done') };
const container = (name, lifecycle, rest) => ({ name, image: busybox, command, lifecycle, ...rest });
const spec = (lifecycle, rest) => ({
  terminationGracePeriodSeconds: 1,
  containers: [container('app', lifecycle)],
  ...rest,
});
const killHook = "kill $(ps -o pid,args | awk '/[n]ever/ { print $1 }')";
const INJECT = 'gracekeeper.dev/inject';
/** An observed hook has no limit, so it hangs for as long as the test lets it. */
const observed = { metadata: { labels: { [INJECT]: 'observe' } } };
const injected = (annotations, labels) => ({ metadata: { labels: { [INJECT]: 'enabled', ...labels }, annotations } });
const blocking = {
  metadata: { ...observed.metadata, annotations: { 'gracekeeper.dev/poststart-hand-over': 'never' } },
};
const deafIn = (lifecycle, rest) => ({
  containers: [container('app', lifecycle, { command: ['sleep', '3600'] })],
  terminationGracePeriodSeconds: 900,
  ...rest,
});

/** Stops one observed pod of each of a few workloads, in the namespace "measured", while a watcher records it. */
async function stopUnderWatcher(cluster) {
  const { make } = await populate(cluster, 'measured', { [INJECT]: 'observe' });
  await installStopReports(cluster);
  const watcher = cluster.spawn([
    ...gracekeeper,
    'audit',
    '-n',
    'measured',
    '--interval=1h',
    '--record-stops',
    `--kubeconfig=${cluster.kubeconfig}`,
  ]);
  const preStop = (script) => ({ preStop: exec('sh', '-c', script) });
  const wait = 'until [ -e /never ]; do sleep 1; done';
  const slow = { command: ['sh', '-c', 'trap "sleep 3600" TERM; sleep 3600 & wait'] };
  const grace = (terminationGracePeriodSeconds) => ({ terminationGracePeriodSeconds });
  const workloads = {
    deaf: {
      containers: [container('app', preStop('true'), { command: ['timeout', '3600', 'sleep', '3600'] })],
      ...grace(8),
    },
    slow: { containers: [container('app', preStop('true'), slow)], ...grace(8) },
    signals: spec(preStop(`kill 1; ${wait}`), grace(60)),
    hangs: spec(preStop(wait), grace(8)),
  };
  await Promise.all(Object.entries(workloads).map(([name, template]) => make('StatefulSet', name, template)));
  await waitFor('the watcher', () => watcher.output().includes('watching pods'));
  for (const name of Object.keys(workloads)) {
    const path = `/api/v1/namespaces/measured/pods/${name}-0`;
    await waitFor(`${name} to run`, async () => (await cluster.get(path))?.status.phase === 'Running');
    await cluster.send('DELETE', path);
  }
}

t.test('audit on a real kubelet', async (t) => {
  const cluster = await startCluster(t);
  if (!cluster) return;
  const { make, change, remove } = await populate(cluster, namespace);
  const quick = { postStart: exec('sh', '-c', 'true') };
  const opaque = { postStart: exec('sh', '-c', 'until [ -e /dev/null ]; do sleep 1; done') };
  const labelled = (value) => ({ spec: { template: { metadata: { labels: { [INJECT]: value } } } } });

  // The kubelet refuses this image by its name, and so asks no registry for it.
  const misconfigured = await startWebhook(cluster, { policy: { injection: { image: 'localhost/NO-IMAGE:0.2.0' } } });
  const unpulled = await make('StatefulSet', 'unpulled', spec(opaque), { replicas: 0 });
  await change(unpulled, labelled('observe'));
  await change(unpulled, { spec: { replicas: 1 } });
  await waitFor('its pod', () => cluster.get(`${pods}/unpulled-0`));
  await misconfigured.stop();
  const webhook = await startWebhook(cluster, { failurePolicy: 'Ignore' });

  // With the default of five minutes, the hung pods would have to wait that long.
  const policy = join(cluster.folder, 'audit-policy.yaml');
  writeFileSync(policy, 'injection: { postStartTimeout: 5s }');
  const audit = (...args) => runAudit(cluster, ['-n', namespace, `--policy=${policy}`, ...args]);
  const release = (pod) => cluster.run([...gracekeeper, 'release', pod, '-n', namespace], { mayFail: true });
  const happened = (reason, pod) =>
    waitFor(`${reason} on ${pod}`, async () => {
      const { items } = await cluster.get(`/api/v1/namespaces/${namespace}/events?fieldSelector=reason=${reason}`);
      return items.some(({ involvedObject: on }) => on.name.startsWith(pod) && on.fieldPath.endsWith('{app}'));
    });
  const running = (prefix, but) =>
    waitFor(`${prefix} to run`, async () =>
      (await cluster.get(pods)).items.find(
        ({ metadata, status }) =>
          metadata.name.startsWith(prefix) && metadata.uid !== but && status.phase === 'Running',
      ),
    );
  const gone = ({ metadata }) =>
    waitFor(
      `${metadata.name} to go`,
      async () => (await cluster.get(`${pods}/${metadata.name}`))?.metadata.uid !== metadata.uid,
    );

  // These need a minute past their deletion, so they come first.
  const [hung, hungInjected, held, ...others] = await Promise.all([
    make('Pod', 'hung-plain', spec(hang)),
    make('Pod', 'hung-injected', spec(hang), blocking),
    make('Pod', 'held', spec(), { metadata: { finalizers: ['example.com/backup'] } }),
    make('Pod', 'leaving', deafIn(hang), observed),
  ]);
  await Promise.all([
    happened('Started', 'hung-plain'),
    happened('Started', 'hung-injected'),
    running('held'),
    running('leaving'),
  ]);
  await Promise.all([hung, hungInjected, held, ...others].map((pod) => remove(pod)));

  const failing = spec({ preStop: exec('false') }, { terminationGracePeriodSeconds: 5 });
  const secondRun = 'if [ -e /state/ran ]; then until [ -e /never ]; do sleep 1; done; fi; touch /state/hooked';
  const firstRun = 'until [ -e /state/hooked ]; do sleep 1; done; sleep 5; touch /state/ran; exit 1';
  const restarting = container(
    'app',
    { postStart: exec('sh', '-c', secondRun) },
    {
      command: ['sh', '-c', `if [ -e /state/ran ]; then exec sleep 3600; fi; ${firstRun}`],
      volumeMounts: [{ name: 'state', mountPath: '/state' }],
    },
  );
  const [web, db] = await Promise.all([
    make('Deployment', 'web', failing),
    make('StatefulSet', 'db', failing),
    make(
      'StatefulSet',
      'clean',
      spec({ preStop: exec('sh', '-c', 'kill 1; sleep 9') }, { terminationGracePeriodSeconds: 30 }),
    ),
    make('Deployment', 'second', {
      containers: [container('first', { postStart: exec('true') }), container('app', hang)],
    }),
    make('Pod', 'restarted', { containers: [restarting], volumes: [{ name: 'state', emptyDir: {} }] }),
    make('Pod', 'starting', spec(hang), observed),
    make('Pod', 'patient', spec(hang), injected({ 'gracekeeper.dev/poststart-timeout': '1h' })),
    make('Pod', 'failing', spec({ postStart: exec('sh', '-c', 'sleep 8; exit 3') }), observed),
    make(
      'Pod',
      'done',
      { restartPolicy: 'Never', containers: [container('app', opaque, { command: ['sleep', '5'] })] },
      observed,
    ),
    make('Pod', 'late-injected', deafIn(hang, { activeDeadlineSeconds: 45 }), observed),
    make('Pod', 'late', deafIn(undefined, { activeDeadlineSeconds: 45 })),
    make('Pod', 'healthy', spec(quick), observed),
    make('Pod', 'no-volume', {
      containers: [container('app', hang, { volumeMounts: [{ name: 'missing', mountPath: '/missing' }] })],
      volumes: [{ name: 'missing', secret: { secretName: 'missing' } }],
    }),
    make('Pod', 'no-image', {
      containers: [container('app', hang, { image: 'localhost/none:1', imagePullPolicy: 'Never' })],
    }),
  ]);
  await stopUnderWatcher(cluster);
  await webhook.stop();
  await make('Pod', 'missed', spec(opaque), injected());
  await make('Pod', 'missed-delay', spec(), injected({}, { 'gracekeeper.dev/drain-delay': '5s' }));
  const input = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'crashing' }, spec: spec(opaque) };
  const crashing = load((await cluster.run([...gracekeeper, 'inject', '-'], { input })).stdout);
  crashing.spec.initContainers[0].command.push('--no-such-flag');
  await cluster.send('POST', pods, crashing);

  const replaced = await Promise.all([running('web-'), running('db-'), running('clean-')]);
  await Promise.all(replaced.map((pod) => remove({ apiVersion: 'v1', kind: 'Pod', ...pod }).then(() => gone(pod))));
  await installReportApi(cluster);

  const result = await waitFor(
    'the deleted pods to be overdue, and the others to have settled',
    async () => {
      const found = await audit();
      const least = {
        'stuck-terminating': 3,
        'stuck-in-poststart': 5,
        'running-past-deadline': 2,
        'sidecar-down': 2,
        'hook-failed': 3,
      };
      for (const [rule, count] of Object.entries(least)) {
        if (foundOn(found, rule).length < count) throw new Error(`${rule} is only on ${foundOn(found, rule)}`);
      }
      return found;
    },
    { seconds: 240, intervalMs: 5000 },
  );
  const finding = (rule, name) => result.findings.find((one) => one.rule === rule && one.workload.name === name);

  await t.test('a hung postStart is found, in the right container, and nothing that only looks like one', async (t) => {
    const stuck = ['Deployment/second', 'Pod/hung-injected', 'Pod/hung-plain', 'Pod/restarted', 'Pod/starting'];
    t.strictSame(foundOn(result, 'stuck-in-poststart'), stuck);
    for (const name of stuck)
      t.hasStrict(finding('stuck-in-poststart', name.split('/')[1]), { severity: 'error', container: 'app' });
    t.match(finding('stuck-in-poststart', 'starting').fix, `gracekeeper release starting -n ${namespace}`);
    t.match(finding('stuck-in-poststart', 'hung-plain').fix, `gracekeeper why pod/hung-plain -n ${namespace}`);
  });

  await t.test('the other faults are each found with their cause', async (t) => {
    t.strictSame(foundOn(result, 'stuck-terminating'), ['Pod/held', 'Pod/hung-injected', 'Pod/hung-plain']);
    t.match(finding('stuck-terminating', 'held').message, 'the finalizer "example.com/backup" holds it');
    t.match(finding('stuck-terminating', 'hung-plain').message, 'the postStart hook of "app" holds it');
    t.match(finding('stuck-terminating', 'hung-injected').fix, 'End all of its hooks at once');
    t.strictSame(foundOn(result, 'running-past-deadline'), ['Pod/late', 'Pod/late-injected']);
    for (const name of ['late', 'late-injected'])
      t.match(finding('running-past-deadline', name).message, 'using its grace period of 900s');
    // A kubelet that catches the crashing sidecar while it runs may start the app, whose hook can then really fail.
    const findings = result.findings.filter((one) => !(one.workload.name === 'crashing' && one.container === 'app'));
    t.strictSame(foundOn({ findings }, 'hook-failed'), ['Deployment/web', 'Pod/failing', 'StatefulSet/db']);
    t.equal(finding('hook-failed', 'db').severity, 'warning');
    t.strictSame(foundOn(result, 'not-injected'), ['Pod/missed', 'Pod/missed-delay']);
    t.match(finding('not-injected', 'missed-delay').message, 'lacks the drain delay');
  });

  await t.test('a sidecar that is down is found, and the way to do without it works', async (t) => {
    t.strictSame(foundOn(result, 'sidecar-down'), ['Pod/crashing', 'StatefulSet/unpulled']);
    t.match(finding('sidecar-down', 'crashing').message, 'keeps failing');
    t.match(finding('sidecar-down', 'unpulled'), {
      message: /cannot be pulled/,
      fix: /inject=disabled and delete the pod/,
    });
    await change(unpulled, labelled('disabled'));
    await cluster.send('DELETE', `${pods}/unpulled-0`);
    await running('unpulled');
    // The status of these two keeps changing, which the next test could not tell from a needless write.
    await Promise.all(['crashing', 'failing'].map((name) => cluster.kubectl(['delete', 'pod', name, '-n', namespace])));
  });

  await t.test(
    'the record of a real stop names a deaf app, makes no claim of a slow one, and a hung hook from a clean stop',
    async (t) => {
      await waitFor('four reports', async () => (await cluster.get(stopReportsPath('measured'))).items.length === 4);
      const { findings } = await runAudit(cluster, ['-n', 'measured']);
      const said = (id) =>
        findings.filter(({ rule }) => rule === id).map(({ workload, message }) => `${workload.name}: ${message}`);
      t.strictSame(said('killed-at-end-of-grace'), [
        'deaf: "app" was killed after 8s in its last stop: its PID 1 does not act on SIGTERM.',
        'slow: "app" was killed after 8s in its last stop.',
      ]);
      t.strictSame(
        said('hook-failed').map((text) => text.split(',')[0]),
        ['hangs: The preStop hook of "app" was cut off'],
      );
    },
  );

  await t.test('kubectl shows the reports, and a second cycle changes none', async (t) => {
    const versions = async () => (await reportsIn(cluster)).map(({ metadata }) => metadata.resourceVersion);
    const { findings } = await audit('--publish');
    const { stdout } = await cluster.kubectl(['get', 'policyreports', '-A']);
    for (const { workload } of findings) t.match(stdout, new RegExp(`${workload.kind} +${workload.name} `));
    const before = await versions();
    t.match((await audit('--publish')).stderr, '0 created, 0 updated, 0 removed');
    t.strictSame(await versions(), before);
  });

  await t.test('release lets a hung pod start, or go', async (t) => {
    t.match(await release('starting'), { code: 0, stdout: /released the postStart of container "app"/ });
    t.match(await release('hung-injected'), { code: 0 });
    const isReady = async () => (await cluster.get(`${pods}/starting`)).status.containerStatuses[0].ready;
    await Promise.all([waitFor('starting to be ready', isReady), gone(hungInjected)]);
    t.match(await release('healthy'), { code: 1, stderr: /no postStart is running/ });
    t.match(await release('hung-plain'), { code: 2, stderr: /is not injected/ });
  });

  await t.test('the steps that the findings give do free their pods', async (t) => {
    await cluster.run(['sh', '-c', /kubectl patch .*/.exec(finding('stuck-terminating', 'held').fix)[0]]);
    await cluster.kubectl(['exec', 'hung-plain', '-n', namespace, '-c', 'app', '--', 'sh', '-c', killHook]);
    await t.resolves(Promise.all([gone(held), gone(hung)]));
  });

  await t.test('repairing a hook removes the report, though the rollout runs the broken one once more', async (t) => {
    const old = await Promise.all([running('web-'), running('db-')]);
    const repaired = { spec: { template: { spec: { containers: [container('app', { preStop: exec('true') })] } } } };
    await Promise.all([web, db].map((workload) => change(workload, repaired)));
    await Promise.all(old.map(gone));
    t.strictSame(foundOn(await audit('--publish'), 'hook-failed'), []);
    const reported = (await reportsIn(cluster)).map(({ scope }) => scope.name);
    t.strictSame(
      reported.filter((name) => ['web', 'db', 'held', 'hung-plain'].includes(name)),
      [],
    );
  });
});
