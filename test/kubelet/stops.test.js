// Each way in which a pod can end, as a real kubelet reports it and the watcher records it.
import t from 'tap';
import { render } from '../support/chart.js';
import { busybox, startCluster } from '../support/cluster.js';
import { hang, idling, isReady, podIn, shell, together } from '../support/hooked-pod.js';
import { populate, selfLink } from '../support/objects.js';
import { installStopReports, reportWith, startWatcher, stopReportsPath } from '../support/stops.js';
import { requireTools } from '../support/tools.js';
import { waitFor } from '../support/wait.js';
import { startWebhook } from '../support/webhook.js';
import { hasFields } from '../support/lists.js';

const namespace = 'shop';
const pods = `/api/v1/namespaces/${namespace}/pods`;
const READY = 'touch /tmp/ready';

/** A container that runs `script` when it gets SIGTERM. It is ready once it has its handler. */
const container = (name, script, rest) => ({
  name,
  image: busybox,
  command: idling(`trap '${script}' TERM; ${READY}`),
  startupProbe: { ...shell('[ -e /tmp/ready ]'), periodSeconds: 3, timeoutSeconds: 60, failureThreshold: 100 },
  ...rest,
});
const deaf = (name, rest) => ({ name, image: busybox, command: ['sleep', '3600'], ...rest });
const spec = (grace, containers, rest) => ({ terminationGracePeriodSeconds: grace, containers, ...rest });
const endings = ({ containers }) => containers.map(({ name, exitCode, outcome }) => [name, exitCode, outcome]);

t.test('the watcher on a real kubelet', async (t) => {
  const cluster = await startCluster(t);
  if (!cluster) return;
  await installStopReports(cluster);
  const [{ make, change, remove }] = await Promise.all([
    populate(cluster, namespace, { 'gracekeeper.dev/inject': 'enabled' }),
    startWebhook(cluster, { failurePolicy: 'Fail' }),
    startWatcher(cluster),
  ]);

  async function podOf(name) {
    const ready = async () => (await cluster.get(`${pods}?labelSelector=app=${name}`)).items.find(isReady);
    const pod = await waitFor(`a pod of ${name} to be ready`, ready, { seconds: 300, intervalMs: 1000 });
    return { ...pod, apiVersion: 'v1', kind: 'Pod' };
  }
  const stopOf = async (report) => (await reportWith(cluster, namespace, report)).stops[0];
  /** Runs a Deployment of one pod, has `end` stop that pod, and resolves with the stop in the Deployment's report. */
  async function stopped(name, podSpec, { end = (pod) => remove(pod), annotations } = {}) {
    const deployment = await make('Deployment', name, podSpec, { annotations });
    const pod = await podOf(name);
    await end(pod, deployment);
    const stop = await stopOf(`deployment-${name}`).catch(podIn(cluster, pod.metadata.name, namespace).explain);
    await change(deployment, { spec: { replicas: 0 } });
    return stop;
  }
  const described = (what, text) =>
    waitFor(`kubectl describe ${what} to show ${text}`, async () => {
      const { stdout } = await cluster.kubectl(['describe', what, `--namespace=${namespace}`]);
      return stdout.split('\n').find((line) => line.includes(text));
    });
  const inPod = ({ metadata }, script) =>
    cluster.kubectl(['exec', metadata.name, `--namespace=${namespace}`, '--', 'sh', '-c', script]);

  await together(t, 'stops', {
    async "a delete gives each container's time and outcome, and the one that held the pod"(t) {
      const containers = [
        container('quick', 'exit 143'),
        container('slow', 'sleep 6; exit 0'),
        container('faulty', 'exit 3'),
        container('early', 'exit 137'),
      ];
      const initContainers = [
        { name: 'setup', image: busybox, command: ['true'] },
        container('proxy', 'exit 0', { restartPolicy: 'Always' }),
      ];
      const stop = await stopped('mixed', spec(90, containers, { initContainers }));
      t.hasStrict(stop, { cause: 'deleted', graceSeconds: 90, originalGraceSeconds: 90, shortened: false });
      t.strictSame(endings(stop), [
        ['proxy', 0, 'clean'],
        ['quick', 143, 'clean'],
        ['slow', 0, 'clean'],
        ['faulty', 3, 'failed'],
        ['early', 137, 'failed'],
      ]);
      t.ok(stop.containers[2].seconds >= 6, 'the slow one took its 6 s');
      t.equal(stop.heldBy, 'slow');
    },

    async "a container's time is within a second of what the container itself measured"(t) {
      const volume = { name: 'clock', hostPath: { path: `${cluster.folder}/clock`, type: 'DirectoryOrCreate' } };
      const volumeMounts = [{ name: 'clock', mountPath: '/clock' }];
      const app = container('app', 'sleep 3; date +%s >/clock/end; exit 0', { volumeMounts });
      const stop = await stopped('timed', spec(90, [app], { volumes: [volume] }));
      const { stdout } = await cluster.run(['cat', `${volume.hostPath.path}/end`]);
      const measured = Number(stdout) - Date.parse(stop.began) / 1000;
      t.ok(
        Math.abs(stop.containers[0].seconds - measured) <= 1,
        `${stop.containers[0].seconds} s against ${measured} s`,
      );
    },

    async 'a kill in a rollout reaches the Deployment, which keeps no old ReplicaSet'(t) {
      const template = { metadata: { annotations: { release: '2' } } };
      const end = (_, deployment) => change(deployment, { spec: { revisionHistoryLimit: 0, template } });
      const stop = await stopped('deaf', spec(3, [deaf('app')]), { end });
      t.strictSame([endings(stop), stop.heldBy], [[['app', 137, 'killed']], 'app']);
      t.match(await described('deployment/deaf', 'KilledAtEndOfGrace'), /Warning .* at the end of its 3s grace period/);
      const { stdout } = await cluster.kubectl(['get', 'stopreports', 'deployment-deaf', `--namespace=${namespace}`]);
      t.match(stdout, /^NAME +GRACE +SLOWEST +STOPS +KILLED +RECENT +LAST\ndeployment-deaf +3s +\d+s +\d +[12] +X/);

      await cluster.kubectl(['delete', 'deployment', 'deaf', `--namespace=${namespace}`]);
      const path = `${stopReportsPath(namespace)}/deployment-deaf`;
      await waitFor('the report to go with its workload', async () => !(await cluster.get(path)));
    },

    async "an injected pod adds the sidecar's record, and not the sidecar"(t) {
      const lifecycle = { postStart: shell('/opt/warm || true'), preStop: shell('echo password=hunter2; /opt/drain') };
      const stop = await stopped('hooked', spec(20, [deaf('app', { lifecycle })]));
      t.hasStrict(stop, { graceSeconds: 25, originalGraceSeconds: 20, shortened: false });
      t.strictSame([endings(stop), stop.containers[0].sigterm], [[['app', 137, 'killed']], 'unhandled']);
      t.strictSame(stop.containers[0].hooks.map(({ hook, outcome }) => `${hook} ${outcome}`).sort(), [
        'postStart succeeded',
        'preStop failed',
      ]);
      t.match(
        await described('deployment/hooked', 'HookFailed'),
        /The preStop hook of container app .* after [\d.]+s\.$/,
      );
    },

    async 'a preStop that reaches its limit has timed out'(t) {
      const annotations = { 'gracekeeper.dev/prestop-timeout': '2s' };
      const app = container('app', 'exit 0', { lifecycle: { preStop: hang } });
      const stop = await stopped('hung', spec(90, [app]), { annotations });
      hasFields(t, stop.containers, [{ outcome: 'clean', sigterm: 'handled', hooks: [{ outcome: 'timed-out' }] }]);
      t.match(await described('deployment/hung', 'HookTimedOut'), /timed out after/);
    },

    async 'a container that runs out of memory while it stops was not killed at the end of grace'(t) {
      const resources = { limits: { memory: '32Mi' } };
      const app = container('app', 'exec dd if=/dev/zero of=/dev/null bs=200M', { resources });
      t.strictSame(endings(await stopped('hungry', spec(90, [app]))), [['app', 137, 'out-of-memory']]);
    },

    async 'the eviction API gives the whole grace period'(t) {
      const eviction = ({ metadata: { name } }) => ({ apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } });
      const end = (pod) => cluster.send('POST', `${selfLink(pod)}/eviction`, eviction(pod));
      const stop = await stopped('drained', spec(90, [container('app', 'exit 0')]), { end });
      hasFields(t, stop, { cause: 'evicted', graceSeconds: 90, shortened: false, containers: [{ outcome: 'clean' }] });
    },

    async "the kubelet's eviction promises no grace period, and is seen though the app exits 0"(t) {
      const volumeMounts = [{ name: 'scratch', mountPath: '/scratch' }];
      const volumes = [{ name: 'scratch', emptyDir: { sizeLimit: '1Mi' } }];
      async function end(pod) {
        await inPod(pod, 'dd if=/dev/zero of=/scratch/big bs=1M count=3');
        const hasEnded = async () => (await cluster.get(selfLink(pod))).status.phase !== 'Running';
        await waitFor('the eviction', hasEnded, { seconds: 300, intervalMs: 1000 });
      }
      const apps = { clean: container('app', 'exit 0', { volumeMounts }), killed: deaf('app', { volumeMounts }) };
      const evictions = Object.entries(apps).map(async ([expected, app]) => {
        const stop = await stopped(`overfull-${expected}`, spec(5, [app], { volumes }), { end });
        t.hasStrict(stop, { cause: 'evicted', graceSeconds: null, shortened: true });
        // The kubelet often removes an evicted container before it has read its status.
        const [{ outcome, seconds }] = stop.containers;
        t.equal(outcome, seconds === null ? 'unknown' : expected, `${outcome} after ${seconds} s`);
      });
      await Promise.all(evictions);
    },

    async "a pod's deadline is seen though the app exits 0"(t) {
      const end = (pod) => change(pod, { spec: { activeDeadlineSeconds: 1 } });
      const stop = await stopped('punctual', spec(90, [container('app', 'exit 0')]), { end });
      hasFields(t, stop, { cause: 'deadline', graceSeconds: 90, containers: [{ outcome: 'clean' }] });
    },

    async "a pod's deadline counts from when it was set, if that is later"(t) {
      const end = (pod) => change(pod, { spec: { activeDeadlineSeconds: 1 } });
      let setAfter;
      const stop = await stopped('overdue', spec(4, [deaf('app')]), {
        end: (pod) => ((setAfter = Date.now()), end(pod)),
      });
      hasFields(t, stop, { cause: 'deadline', graceSeconds: 4, containers: [{ outcome: 'killed' }] });
      t.ok(Date.parse(stop.began) >= setAfter - 1000, `it began at ${stop.began}`);
    },

    async "a Job's deadline is told from a delete"(t) {
      const job = await make('Job', 'late', spec(3, [deaf('app')]));
      await podOf('late');
      await change(job, { spec: { activeDeadlineSeconds: 1 } });
      hasFields(t, await stopOf('job-late'), { cause: 'deadline', containers: [{ outcome: 'killed' }] });
    },

    async 'the pod of a Job that has been deleted counts for its CronJob'(t) {
      const podSpec = spec(3, [deaf('app')]);
      const owner = await make('CronJob', 'nightly', podSpec);
      const job = await make('Job', 'nightly-29000000', podSpec, { owner });
      await podOf('nightly-29000000');
      await remove(job, { propagationPolicy: 'Background' });
      t.strictSame(endings(await stopOf('cronjob-nightly')), [['app', 137, 'killed']]);
    },

    async 'a kill under a shorter grace period is marked as such'(t) {
      const end = (pod) => remove(pod, { gracePeriodSeconds: 2 });
      const stop = await stopped('rushed', spec(8, [deaf('app')]), { end });
      t.hasStrict(stop, { graceSeconds: 2, originalGraceSeconds: 8, shortened: true });
      t.strictSame(endings(stop), [['app', 137, 'killed']]);
    },

    async 'whoever may view a namespace may read its reports, and may not write them'(t) {
      if (!requireTools(t, ['helm4'])) return;
      await cluster.apply((await render()).named('ClusterRole', 'gracekeeper-stops-viewer'));
      await cluster.kubectl(['create', 'rolebinding', 'ann', '--clusterrole=edit', '--user=ann', '-n', namespace]);
      const asAnn = async (method, place) =>
        (await cluster.request(method, stopReportsPath(place), undefined, { 'impersonate-user': 'ann' })).status;
      await waitFor('the role to be aggregated', async () => (await asAnn('GET', namespace)) === 200);
      t.strictSame([await asAnn('GET', 'default'), await asAnn('POST', namespace)], [403, 403]);
    },

    async 'a forced delete is unknown'(t) {
      const end = (pod) => remove(pod, { gracePeriodSeconds: 0 });
      const stop = await stopped('forced', spec(5, [container('app', 'exit 0')]), { end });
      t.hasStrict(stop, { graceSeconds: 0, shortened: true, heldBy: null });
      t.strictSame([endings(stop), stop.containers[0].seconds], [[['app', null, 'unknown']], null]);
    },
  });
});
