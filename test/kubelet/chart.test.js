// The chart's life with Helm 3 and no value set, from install to uninstall. scripts/try-kubernetes.sh runs this file
// on other versions of Kubernetes.
import { readFileSync } from 'node:fs';
import { load } from 'js-yaml';
import t from 'tap';
import { nativeArchives } from '../../scripts/images/archives.js';
import { chart, installReportApi } from '../support/audit.js';
import { busybox, startCluster } from '../support/cluster.js';
import { podIn, together } from '../support/hooked-pod.js';
import { buildImages, buildNeeds, CONFIGURATIONS, releaseOn, SECRET } from '../support/release.js';
import { requireTools } from '../support/tools.js';
import { waitFor } from '../support/wait.js';
import { drainDelayTests } from './chart/drain-delay.js';
import { rollbackTests } from './chart/rollback.js';

const manifest = (name) => load(readFileSync(new URL(`../cases/${name}.yaml`, import.meta.url), 'utf8'));
const dryRun = { args: ['--dry-run=server'], mayFail: true };

function hungPod(name, annotations = {}) {
  const pod = manifest('origin-hung-poststart');
  pod.spec.containers[0].lifecycle.postStart.exec.command[2] =
    'touch /tmp/began; until [ -e /tmp/warm ]; do sleep 1; done';
  return { ...pod, metadata: { name, annotations } };
}

t.test('the chart, from install to uninstall', async (t) => {
  if (!requireTools(t, ['helm3', 'helm4', ...buildNeeds], { root: true })) return;
  const cluster = await startCluster(t);
  if (!cluster) return;
  await buildImages();
  const [serverImage, wrapperImage] = nativeArchives;
  await cluster.importImage(serverImage.file);
  const release = releaseOn(cluster, 'helm3');
  const hasSidecars = Number(cluster.version.split('.')[1]) >= 29;
  const podAt = (namespace, name) => cluster.get(`/api/v1/namespaces/${namespace}/pods/${name}`);
  t.comment(`Kubernetes ${cluster.version}`);
  t.afterEach(async (test) => test.passing() || t.comment(await release.diagnosis()));

  await t.test('one command installs it, and its pods pass Pod Security restricted', async (t) => {
    const { stdout } = await release.install();
    t.match(stdout, 'helm test gracekeeper -n gracekeeper', 'the notes give the next command');
    t.equal((await release.settled()).length, 2);
    const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
    const labelled = await cluster.request('PATCH', '/api/v1/namespaces/gracekeeper', { metadata: { labels } });
    t.strictSame([labelled.status, labelled.warnings], [200, []]);
  });

  await t.test("the server's image is the bundle on Node 24", async (t) => {
    const script = 'JSON.stringify([process.getuid(), parseInt(process.versions.node), fs.readdirSync("/app")])';
    const exec = ['exec', '-n', 'gracekeeper', 'deployment/gracekeeper', '--', 'node', '--print', script];
    t.strictSame(JSON.parse((await cluster.kubectl(exec)).stdout), [65532, 24, ['LICENSE', 'dist', 'package.json']]);
  });

  await t.test('helm test fails until the wrapper image can be had', async (t) => {
    const failed = await release.helm(['test', 'gracekeeper', '--timeout=2s'], { mayFail: true });
    const wrapperState = async () => {
      const { status } = await podAt('gracekeeper', 'gracekeeper-test');
      return status.containerStatuses.find(({ name }) => name === 'wrapper').state;
    };
    await waitFor('the pull to fail', async () => /ImagePull/.test((await wrapperState()).waiting?.reason));
    t.not(failed.code, 0);
    await cluster.importImage(wrapperImage.file);
    t.match((await release.helm(['test', 'gracekeeper'])).stdout, /Phase:\s+Succeeded/);
  });

  await t.test('a dry run shows warnings, and enforce refuses an error', async (t) => {
    for (const [name, rule] of [
      ['origin-grace-over-deadline', 'grace-over-deadline'],
      ['origin-hour-of-grace', 'grace-over-limit'],
      ['origin-hung-poststart', 'poststart-unbounded'],
    ]) {
      t.match(await cluster.apply(manifest(name), dryRun), { code: 0, stderr: `Warning: ${rule}: ` }, name);
    }
    await cluster.createNamespace('enforced', { 'gracekeeper.dev/mode': 'enforce' });
    const refusal = await cluster.apply(hungPod('hung'), { ...dryRun, args: [...dryRun.args, '-n', 'enforced'] });
    t.match(refusal, { code: 1, stderr: /denied the request.*poststart-unbounded/s });
  });

  await together(t, 'a rollback under enforce', rollbackTests(cluster));

  await t.test('a pod whose postStart hangs can be deleted, but only if it is injected', async (t) => {
    await cluster.createNamespace('injected', { 'gracekeeper.dev/inject': 'enabled' });
    // The default limit is longer than this test waits, so only a hand-over lets the pod go. That takes a sidecar.
    const pod = hungPod('hung', hasSidecars ? {} : { 'gracekeeper.dev/poststart-timeout': '15s' });
    for (const namespace of ['default', 'injected']) {
      await cluster.apply(pod, { args: ['-n', namespace] });
      await waitFor('the hook to run', () =>
        cluster.kubectl(['exec', '-n', namespace, 'hung', '-c', 'app', '--', 'cat', '/tmp/began']),
      );
      await cluster.send('DELETE', `/api/v1/namespaces/${namespace}/pods/hung`);
    }
    const [ours] = (await podAt('injected', 'hung')).spec.initContainers;
    t.strictSame([ours.image, ours.restartPolicy], [wrapperImage.tag, hasSidecars ? 'Always' : undefined]);
    await waitFor('the injected pod to go', async () => !(await podAt('injected', 'hung')));
    t.ok(await podAt('default', 'hung'), 'the plain one, deleted earlier, is still Terminating');
  });

  await t.test('so can one whose postStart blocks, since its sidecar asks the watcher', async (t) => {
    if (!hasSidecars) return;
    const pod = hungPod('blocking');
    pod.spec.containers[0].startupProbe = { exec: { command: ['true'] } };
    const { stderr } = await cluster.apply(pod, { args: ['-n', 'injected'] });
    t.notMatch(stderr, 'a delete may wait');
    const blocking = podIn(cluster, 'blocking', 'injected');
    await blocking.logged('postStart started');
    await blocking.delete();
    await t.resolves(blocking.gone());
  });

  await together(t, 'a drain delay', await drainDelayTests(cluster));

  const survivor = {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'survivor', namespace: 'injected', annotations: { 'gracekeeper.dev/prestop-timeout': '2s' } },
    spec: {
      terminationGracePeriodSeconds: 300,
      containers: [
        {
          name: 'app',
          image: busybox,
          command: ['sh', '-c', 'trap "exit 0" TERM; until [ -e /tmp/crash ]; do sleep 0.2; done; exit 1'],
          lifecycle: {
            postStart: { exec: { command: ['sh', '-c', 'until touch /tmp/started; do sleep 1; done'] } },
            preStop: { exec: { command: ['sleep', '1000'] } },
          },
        },
      ],
    },
  };
  const survivorRuns = (restarts) =>
    waitFor(`the pod to run after ${restarts} restarts`, async () => {
      const [{ ready, restartCount }] = (await podAt('injected', 'survivor')).status.containerStatuses;
      return ready && restartCount === restarts;
    });

  await t.test('an injected bare Pod can be applied again', async (t) => {
    await cluster.apply(survivor);
    await survivorRuns(0);
    t.match(await cluster.apply(survivor, { mayFail: true }), { code: 0 });
  });

  await t.test('the audit publishes a report with its own rights', async (t) => {
    await installReportApi(cluster);
    const deployment = manifest('prestop-sleep-over-default-grace');
    await cluster.apply({ ...deployment, metadata: { name: 'slow' }, spec: { ...deployment.spec, replicas: 0 } });
    // A new pod scans at once, where the old one would wait out its interval.
    await cluster.kubectl(['rollout', 'restart', '-n', 'gracekeeper', 'deployment/gracekeeper-audit']);
    await cluster.kubectl(['rollout', 'status', '-n', 'gracekeeper', 'deployment/gracekeeper-audit']);
    await waitFor('the old pods to go', async () => (await release.pods('audit')).length === 2);
    const report = await waitFor('a report', async () => {
      const { items } = await cluster.get('/apis/wgpolicyk8s.io/v1alpha2/namespaces/default/policyreports');
      return items.find(({ scope }) => scope.name === 'slow');
    });
    t.match(JSON.stringify(report.results), 'prestop-over-grace');
    const metrics = await waitFor('the end of the cycle', async () => {
      const texts = await Promise.all((await release.pods('audit')).map(release.metrics));
      return texts.find((text) => /^gracekeeper_audit_cycles_total\S+ 1$/m.test(text));
    });
    t.match(metrics, /^gracekeeper_audit_cycles_total\{outcome="complete"\} 1$/m, 'it may list all that it needs');
  });

  await t.test('every metric that an alert reads is exported', async (t) => {
    const pods = [...(await release.pods()), ...(await release.pods('audit'))];
    const exported = (await Promise.all(pods.map(release.metrics))).join('');
    const alerts = readFileSync(`${chart}/templates/prometheus-rule.yaml`, 'utf8');
    // A metric that is labelled by workload is declared, but has no series until there is something to count.
    for (const name of alerts.match(/gracekeeper_\w+/g))
      t.match(exported, new RegExp(`^(# TYPE )?${name}\\b`, 'm'), name);
  });

  await t.test('a bad policy names its key while the old pods serve, and rollback blanks nothing', async (t) => {
    const written = () =>
      Promise.all([SECRET, ...CONFIGURATIONS].map(async (path) => (await cluster.get(path)).metadata.resourceVersion));
    const before = await written();
    const old = (await release.pods()).map(({ metadata }) => metadata.name);
    await release.upgrade({ policy: { rules: { 'grace-over-limits': 'disabled' } } });
    const reason = await waitFor('the new pod to fail', async () => {
      const pod = (await release.pods()).find(({ metadata }) => !old.includes(metadata.name));
      const [{ state, lastState }] = pod.status.containerStatuses;
      return (state.terminated ?? lastState.terminated).message;
    });
    t.match(reason, /rules\.grace-over-limits.*did you mean/);

    await cluster.send('DELETE', `/api/v1/namespaces/gracekeeper/pods/${old[0]}`);
    await waitFor('an old pod to be replaced by one with the old policy', async () => {
      const serving = (await release.pods()).filter((pod) => pod.status.containerStatuses?.[0].ready);
      return serving.filter(({ metadata }) => metadata.name !== old[0]).length === 2;
    });
    t.match(await cluster.apply(manifest('origin-hour-of-grace'), dryRun), { stderr: 'Warning: grace-over-limit' });
    await release.helm(['rollback', 'gracekeeper']);
    await release.settled();
    t.strictSame(await written(), before, 'the Secret and the webhook configurations were not written to');
  });

  await t.test('with every replica down, pods are still created', async (t) => {
    await release.scale(0);
    const { status, body } = await cluster.request(
      'POST',
      '/api/v1/namespaces/injected/pods?dryRun=All',
      hungPod('unseen'),
    );
    t.strictSame([status, body.spec.initContainers], [201, undefined]);
    await release.scale(2);
  });

  await t.test('uninstall leaves only the reports, which go as docs/guides/install.md says', async (t) => {
    await release.helm(['uninstall', 'gracekeeper', '--wait']);
    await cluster.kubectl(['delete', 'policyreports', '-A', '-l', 'app.kubernetes.io/managed-by=gracekeeper']);
    await cluster.kubectl(['delete', 'crd', 'stopreports.gracekeeper.dev']);
    await waitFor('the watcher to go', async () => (await release.pods('audit')).length === 0);
    await cluster.kubectl(['delete', 'lease', '-n', 'gracekeeper', 'gracekeeper-audit']);
    const resources = (await cluster.kubectl(['api-resources', '--verbs=list', '--output=name'])).stdout
      .trim()
      .split('\n');
    const kinds = resources.filter((name) => !/^(events|namespaces|componentstatuses)\b/.test(name)).join();
    async function leftovers() {
      const { items } = await cluster.get(kinds, '--all-namespaces');
      const isOurs = ({ name, labels }) => `${name} ${Object.values(labels ?? {})}`.includes('gracekeeper');
      return items.filter(({ metadata }) => isOurs(metadata)).map(({ kind, metadata }) => `${kind}/${metadata.name}`);
    }
    // Pods and endpoints follow their owners after a moment. If anything stays, the assertion names it.
    await waitFor('the garbage collector', async () => (await leftovers()).length === 0).catch(() => {});
    t.strictSame(await leftovers(), []);
  });

  await t.test('an injected pod still restarts and terminates', async (t) => {
    const exec = (...argv) =>
      cluster.kubectl(['exec', '-n', 'injected', 'survivor', '-c', 'app', '--', ...argv], { mayFail: true });
    await exec('touch', '/tmp/crash');
    await survivorRuns(1);
    t.match(await exec('cat', '/tmp/started'), { code: 0 }, 'its wrapped postStart ran again');
    await cluster.send('DELETE', '/api/v1/namespaces/injected/pods/survivor');
    const gone = waitFor('the pod to go', async () => !(await podAt('injected', 'survivor')), { seconds: 120 });
    await t.resolves(gone, 'its hung preStop was cut off, long before the end of its grace');
  });
});
