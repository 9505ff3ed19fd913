// A pod whose postStart blocks the kubelet stops when it is told to, because its sidecar asks the watcher.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { parseAllDocuments } from 'yaml';
import { gracekeeper, runAudit } from '../support/audit.js';
import { startCluster } from '../support/cluster.js';
import { createWithDiary, note, noting, onceUp } from '../support/diary.js';
import { createPod, hookedPod, kept, labelled, podIn, statusOf, together } from '../support/hooked-pod.js';
import { reportWith, startWatchers } from '../support/stops.js';
import { waitFor } from '../support/wait.js';
import { startWebhook } from '../support/webhook.js';
import { GATED, timed } from './injection/hand-over.js';
import { createThreeHung, release } from './injection/release.js';

const PORTS = [9470, 9471];
/** A quiet node takes under 3s. This bound allows for a busy one, and is a tenth of the hook's timeout. */
const PROMPTLY_SECONDS = 30;
/** A sidecar is given 10s to end a hook before a finding says that it has not. */
const SECONDS_BEFORE_BLAME = 12;
const PODS_AT_ONCE = Number(process.env.PODS_AT_ONCE ?? 3);
const INTERRUPTED = /postStart was interrupted after \S+, because the pod is stopping/;

const blockingHooks = parseAllDocuments(
  readFileSync(new URL('injection/blocking-hooks.yaml', import.meta.url), 'utf8'),
);

let cluster;

/** Resolves with a pod once its postStart blocks. Its own startup probe, which passes, keeps it from being handed over. */
async function blocked(name, { steps = GATED, command = noting('app'), ...options } = {}, change = kept) {
  const app = { command, startupProbe: { exec: { command: ['true'] }, periodSeconds: 1, timeoutSeconds: 30 } };
  const pod = await createWithDiary(
    cluster,
    change(hookedPod(name, { postStart: onceUp(...steps) }, { ...options, app })),
  );
  await pod.diary.until('postStart began');
  return pod;
}

async function signalledPromptly(t, pod, stop) {
  const due = await stop();
  const seconds = ((await pod.diary.until('app TERM')) - due) / 1000;
  t.ok(seconds >= 0 && seconds < PROMPTLY_SECONDS, `SIGTERM came after ${seconds.toFixed(2)}s`);
  t.equal(pod.diary.count('postStart ended'), 0);
}

const freedCases = () => ({
  async 'a delete, which the log and the record tell of'(t) {
    const pod = await blocked('deleted');
    await pod.logged('still running');
    const log = await pod.followLog();
    await signalledPromptly(t, pod, timed(pod.delete));
    const [hook] = JSON.parse(statusOf(await pod.stopped(), 'gracekeeper').state.terminated.message).containers[0]
      .hooks;
    t.strictSame(hook, { hook: 'postStart', seconds: hook.seconds, outcome: 'interrupted', podStopping: true });
    t.match(log(), INTERRUPTED);
  },

  async 'an eviction'(t) {
    const pod = await blocked('evicted');
    const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: 'evicted' } };
    await signalledPromptly(
      t,
      pod,
      timed(() => cluster.send('POST', '/api/v1/namespaces/default/pods/evicted/eviction', eviction)),
    );
  },

  async 'a forced delete'(t) {
    const pod = await blocked('forced', {}, (manifest) => manifest);
    await signalledPromptly(
      t,
      pod,
      timed(() => cluster.send('DELETE', '/api/v1/namespaces/default/pods/forced?gracePeriodSeconds=0')),
    );
  },

  async 'a deadline, after which a pod that runs once has not succeeded'(t) {
    const pod = await blocked('deadline', { spec: { restartPolicy: 'Never' } });
    const { startTime } = (await pod.until('to have a start time', ({ status }) => status.startTime)).status;
    const activeDeadlineSeconds = Math.ceil((Date.now() - Date.parse(startTime)) / 1000) + 8;
    await cluster.send('PATCH', '/api/v1/namespaces/default/pods/deadline', { spec: { activeDeadlineSeconds } });
    await signalledPromptly(t, pod, () => Date.parse(startTime) + activeDeadlineSeconds * 1000);
    t.hasStrict((await pod.stopped()).status, { phase: 'Failed', reason: 'DeadlineExceeded' });
  },

  async 'a hook that hangs on a restart'(t) {
    const steps = [note('postStart began'), 'if mkdir /diary/first; then exit 3; fi', ...GATED];
    const pod = await blocked('restarted', { steps });
    await pod.diary.until('postStart began', 3);
    await pod.delete();
    await t.resolves(pod.diary.until('app TERM', 2));
    await pod.stopped();
  },

  async 'three hooks in one pod'(t) {
    const pod = await createThreeHung(cluster, 'three');
    await pod.delete();
    await t.resolves(pod.gone());
  },

  ...Object.fromEntries(
    blockingHooks
      .map((document) => document.toJS())
      .map((manifest) => [
        `the pod ${manifest.metadata.name}, which release then finds freed`,
        async (t) => {
          const spec = { ...manifest.spec, terminationGracePeriodSeconds: 5 };
          const pod = await createPod(
            cluster,
            kept(labelled({ ...manifest, spec }, manifest.metadata.name, 'enabled')),
          );
          await pod.logged('postStart started');
          await pod.delete();
          await pod.stopped();
          const stdout = `pod ${manifest.metadata.name} is deleted, and no postStart holds it any more\n`;
          t.strictSame(await release(cluster, manifest.metadata.name), { code: 0, stdout, stderr: '' });
        },
      ]),
  ),

  async "a scale-down, which brings the pod's workload no finding and no event"(t) {
    const { metadata, spec } = labelled(blockingHooks[0].toJS(), undefined, 'enabled');
    metadata.labels.app = 'scaled';
    const deployments = '/apis/apps/v1/namespaces/default/deployments';
    const selector = { matchLabels: { app: 'scaled' } };
    await cluster.send('POST', deployments, {
      metadata: { name: 'scaled' },
      spec: { selector, template: { metadata, spec } },
    });
    const created = await waitFor(
      'the pod',
      async () => (await cluster.get('/api/v1/namespaces/default/pods?labelSelector=app=scaled')).items[0],
    );
    const pod = podIn(cluster, created.metadata.name);
    await pod.logged('postStart started');
    await cluster.send('PATCH', `${deployments}/scaled`, { spec: { replicas: 0 } });
    await pod.event('FailedPostStartHook');
    await reportWith(cluster, 'default', 'deployment-scaled');
    const { findings } = await runAudit(cluster, []);
    const rules = findings.filter(({ workload }) => workload.name === 'scaled').map(({ rule }) => rule);
    t.strictSame(rules, ['poststart-unbounded']);
    const { items } = await cluster.get(
      '/api/v1/namespaces/default/events?fieldSelector=involvedObject.name=scaled,type=Warning',
    );
    t.strictSame(items, []);
  },

  async 'but not a pod that opts out'(t) {
    const pod = await blocked('never', { settings: { 'poststart-hand-over': 'never' } });
    await pod.delete();
    // The log gives the true time, which on a busy node is past the tenth second.
    await pod.logged(/still running after [1-5]\ds/);
    t.strictSame(pod.diary.lines(), ['app started', 'postStart began']);
  },

  async 'nor one that cannot reach the watcher, where the log and `why` give the cause and the timeout holds'(t) {
    const pod = await blocked('denied', { settings: { 'poststart-timeout': '45s' } });
    // No plugin here enforces a NetworkPolicy, so this drops the pod's packets as one would.
    const address = (await pod.exec('app', ['hostname', '-i'])).stdout.trim();
    await cluster.run(['iptables', '--insert', 'INPUT', '--source', address, '--jump', 'DROP']);
    await pod.logged('no NetworkPolicy or mesh keeps this pod from it');
    const log = await pod.followLog();
    await pod.delete();
    await sleep(SECONDS_BEFORE_BLAME * 1000);
    const { stdout } = await cluster.run([...gracekeeper, 'why', 'denied'], { mayFail: true });
    t.match(stdout, /no answer from Gracekeeper's watcher/);
    await pod.stopped();
    t.match(log(), 'postStart timed out after 45s and was killed');
  },
});

t.test('a deleted pod does not wait for a postStart that blocks, on a real kubelet', async (t) => {
  cluster = await startCluster(t);
  if (!cluster) return;
  const [, [first, second]] = [
    await startWebhook(cluster, { args: ['--watcher=watcher'] }),
    await startWatchers(cluster, PORTS),
  ];
  await waitFor('the key', async () => (await cluster.get('/api/v1/namespaces/default/secrets/watcher')).data);
  const columns = 'custom-columns=:metadata.name,:status.conditions[?(@.type=="Ready")].status';
  const readiness = cluster.spawn(['kubectl', 'get', 'pods', '--watch', '--no-headers', `--output=${columns}`]);
  const live = await blocked('live', { settings: { 'poststart-timeout': '1h' } });

  await together(t, 'it stops after', freedCases());

  await t.test('with one replica dead, several at once', async (t) => {
    const pods = await Promise.all(Array.from({ length: PODS_AT_ONCE }, (_, index) => blocked(`many-${index}`)));
    await Promise.all(pods.map((pod) => pod.logged('still running')));
    await first.stop('SIGKILL');
    await cluster.send('DELETE', `/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/watcher-${PORTS[0]}`);
    await Promise.all(pods.map((pod) => signalledPromptly(t, pod, timed(pod.delete))));
    await Promise.all(pods.map((pod) => pod.stopped()));
  });

  await t.test('no pod turned Ready on its way', async (t) => {
    t.match(readiness.output(), /^deleted +False$/m);
    t.strictSame(readiness.output().match(/^.*True$/gm), null);
  });

  await t.test("a live pod's hook ran on through all that, and with no watcher at all", async (t) => {
    await second.stop('SIGKILL');
    await live.logged('does not say whether this pod is deleted');
    live.diary.open('end');
    await live.ready();
    t.strictSame(live.diary.lines(), ['app started', 'postStart began', 'postStart ended']);
  });
});
