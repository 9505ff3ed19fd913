// What a timeout does to a hook that hangs, beside the same pod without one.
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import t from 'tap';
import { parse } from 'yaml';
import { startCluster } from '../support/cluster.js';
import {
  createPod,
  hang,
  hookedPod,
  idling,
  isReady,
  podIn,
  runJob,
  shell,
  statusOf,
  together,
  withServer,
} from '../support/hooked-pod.js';
import { waitFor } from '../support/wait.js';
import { startWebhook } from '../support/webhook.js';
import { witness } from '../support/witness.js';
import { handOverCases } from './injection/hand-over.js';
import { kubeletRestartCases } from './injection/kubelet-restart.js';

const origin = parse(readFileSync(new URL('../cases/origin-hung-poststart.yaml', import.meta.url), 'utf8'));

const DEFAULT_SECONDS = 8;

let cluster;

async function createWitnessed(original) {
  const { manifest, containers } = witness(cluster, original);
  return { ...(await createPod(cluster, manifest)), ...containers };
}

/** Each resolves with a pod once its postStart is seen to hang. */
const hungPostStarts = {
  async exec(name, options) {
    const pod = await createPod(cluster, { ...origin, metadata: hookedPod(name, {}, options).metadata });
    await waitFor(`the hook of ${name}`, async () => (await pod.exec('app', ['ps'])).stdout.includes('/tmp/warm'));
    return pod;
  },
  async httpGet(name, options) {
    const lifecycle = { postStart: { httpGet: { port: 8080, path: '/cgi-bin/hook' } } };
    const pod = await createWitnessed(
      withServer(hookedPod(name, lifecycle, options), 'echo asked >/witness/pipe; sleep 3600'),
    );
    await pod.server.until('asked');
    return pod;
  },
};

function deleteWhileHung(handler, delivery) {
  // Only the sidecar's delivery can hand a hook over. With the other, the delete has to wait for the limit.
  const settings = delivery === 'init' ? { 'poststart-timeout': 'app=8s' } : {};
  async function deleted(name, options) {
    const pod = await hungPostStarts[handler](name.toLowerCase(), options);
    await pod.delete();
    return pod;
  }
  return async (t) => {
    const plain = await deleted(`${handler}-${delivery}-plain`, { inject: false });
    const injected = await deleted(`${handler}-${delivery}`, { settings });
    await t.resolves(injected.gone(), 'the injected pod goes');
    t.ok((await plain.get())?.metadata.deletionTimestamp, 'the other, deleted before it, is still Terminating');
  };
}

async function logOfATimeout(t) {
  const script = 'echo waiting for the database; until [ -e /tmp/never ]; do sleep 1; done';
  const settings = { 'poststart-timeout': '12s', 'hook-output': 'tail' };
  const pod = await createPod(cluster, hookedPod('log', { postStart: shell(script) }, { settings }));
  const log = await pod.logged('output: ');
  t.match(log, 'container "app" reports: postStart still running after');
  t.match(log, 'container "app" reports: postStart timed out after 12s and was killed\n');
  t.match(log, 'container "app" reports: postStart output: "waiting for the database"');
  const timeouts = await waitFor('the container to be restarted', async () => {
    const starts = (await pod.log()).match(/(?<=postStart started, limit )\w+/g);
    return starts.length > 1 && starts;
  });
  t.strictSame(timeouts.slice(0, 2), ['12s', '12s'], 'an annotated timeout stays exact');
  await pod.delete();
}

async function secretInOutput(t) {
  await cluster.createNamespace('secret', { 'gracekeeper.dev/inject': 'enabled' });
  const file = fileURLToPath(new URL('injection/secret-in-log.yaml', import.meta.url));
  await cluster.kubectl(['apply', '--namespace=secret', '--filename', file]);
  const [starting, stopping] = ['leak', 'leak-prestop'].map((name) => podIn(cluster, name, 'secret'));
  const log = await starting.logged('for its output, run: ');
  const { stdout } = await cluster.kubectl(/for its output, run: kubectl (.*)/.exec(log)[1].split(' '));
  t.match(stdout, /ENV-hunter2-pw[^]*FILE-s3cr3t-pw/, 'the command that the log gives shows the output');
  const fromApp = await stopping
    .ready()
    .then(() => stopping.exec('app', ['/.gracekeeper/gracekeeper-hook', 'status'], { mayFail: true }));
  t.match(fromApp, { code: 1, stderr: /only in the gracekeeper container/ });

  const stopLog = await stopping.followLog();
  await Promise.all([stopping.delete(), starting.delete()]);
  await waitFor('the preStop to fail', () => stopLog().includes('preStop failed'));
  const visible = await cluster.kubectl(['get', 'events,pods', '--namespace=secret', '--output=yaml']);
  t.notMatch(log + stopLog() + visible.stdout, /hunter2|s3cr3t/, 'nothing that the view role reads has it');
}

/** The hook needs a little longer than the default timeout, and reads that time from a file so that injection cannot see it. */
function slowPostStart(name) {
  return async (t) => {
    const app = { command: idling(`echo ${DEFAULT_SECONDS + 1} >/tmp/needs`) };
    const postStart = shell('until [ -s /tmp/needs ]; do :; done; sleep $(cat /tmp/needs)');
    const pod = await createPod(cluster, hookedPod(name, { postStart }, { app }));
    t.equal(statusOf(await pod.ready(), 'app').restartCount, 1);
    if (pod.admitted.spec.containers[0].startupProbe)
      await t.resolves(pod.event('Unhealthy', /its next start gets 16s/));
  };
}

async function jobWithHungPostStart(t) {
  const command = ['sh', '-c', 'trap "exit 0" TERM; sleep 12 & wait; echo work done'];
  async function output(name, action) {
    const settings = { 'poststart-timeout': '2s', ...action };
    const { status, pod } = await runJob(cluster, hookedPod(name, { postStart: hang }, { settings, app: { command } }));
    t.equal(status.succeeded, 1, `${name} is complete`);
    return pod.log('app');
  }
  const logs = await Promise.all([output('job'), output('job-kill', { 'poststart-on-timeout': 'kill' })]);
  t.strictSame(logs, ['work done\n', ''], 'by default with its work done, and with kill without');
}

async function daemonThatKeepsItsOutput(t) {
  const daemon = 'sleep 6; while echo tick; do touch /tmp/wrote; sleep 1; done';
  const settings = { 'poststart-timeout': '3s' };
  const pod = await createPod(cluster, hookedPod('daemon', { postStart: shell(`(${daemon}) &`) }, { settings }));
  await pod.ready();
  await t.resolves(waitFor('the daemon to write, past the limit', () => pod.exec('app', ['ls', '/tmp/wrote'])));
  t.match(await pod.log(), 'postStart succeeded');
}

async function sidecarRestart(t) {
  const app = { command: idling('trap exit USR1') };
  const pod = await createPod(
    cluster,
    hookedPod('restart', { postStart: shell('/bin/hostid') }, { app, settings: { 'poststart-timeout': '60' } }),
  );
  await pod.ready();
  await pod.killSidecar();
  const back = ({ status }) => status.initContainerStatuses[0].restartCount > 0 && isReady({ status });
  t.equal((await pod.until('to have its sidecar back', back)).status.initContainerStatuses[0].restartCount, 1);
  await pod.exec('app', ['kill', '-USR1', '1'], { mayFail: true });
  await t.resolves(pod.logged('postStart succeeded'), "the new sidecar hears the restarted app's hook");
}

t.test('hooks that hang, on a real kubelet', async (t) => {
  cluster = await startCluster(t);
  if (!cluster) return;
  const first = await startWebhook(cluster, {
    policy: { injection: { delivery: 'init', postStartTimeout: DEFAULT_SECONDS } },
  });
  await together(t, 'delivered by an init container', {
    'a pod with a hung exec postStart can be deleted': deleteWhileHung('exec', 'init'),
    'a pod with a hung httpGet postStart can be deleted': deleteWhileHung('httpGet', 'init'),
    'a postStart that needs more than the default is ready after one restart': slowPostStart('slow-init'),
  });
  await first.stop();

  const second = await startWebhook(cluster, { policy: { injection: { postStartTimeout: DEFAULT_SECONDS } } });
  await t.test('so is one that is handed over, and its owner is told', slowPostStart('slow'));
  await second.stop();

  await startWebhook(cluster);
  await together(t, 'delivered by the sidecar', {
    'a pod with a hung exec postStart can be deleted': deleteWhileHung('exec', 'sidecar'),
    'a pod with a hung httpGet postStart can be deleted': deleteWhileHung('httpGet', 'sidecar'),
    'the log says which hook timed out, and shows its last output if asked to': logOfATimeout,
    "by default only an exec in the sidecar shows a hook's output": secretInOutput,
    'a Job whose postStart hangs still does its work': jobWithHungPostStart,
    "a daemon may keep the hook's output": daemonThatKeepsItsOutput,
    'a sidecar that is killed comes back': sidecarRestart,
  });
  await together(t, 'a postStart that is handed over', handOverCases(cluster));
  await together(t, 'across a restart of the kubelet', kubeletRestartCases(cluster));
});
