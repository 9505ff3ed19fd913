// What a limit does to a hook that hangs, beside the same pod without one.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { parse } from 'yaml';
import { startCluster } from '../support/cluster.js';
import {
  createPod,
  hang,
  hookedPod,
  idling,
  isReady,
  runJob,
  shell,
  together,
  withServer,
} from '../support/hooked-pod.js';
import { waitFor } from '../support/wait.js';
import { startWebhook } from '../support/webhook.js';
import { flushing, stubborn, witness } from '../support/witness.js';

const origin = parse(readFileSync(new URL('../cases/origin-hung-poststart.yaml', import.meta.url), 'utf8'));
const release = ['/gracekeeper-hook', 'release'];
const sleepUntil = (time) => sleep(Math.max(0, time - Date.now()));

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
  const [limit, grace] = [5, 5];
  async function deleted(name, options) {
    const pod = await hungPostStarts[handler](name.toLowerCase(), options);
    await pod.delete();
    await sleep((limit + grace + 10) * 1000);
    return pod.get();
  }
  return async (t) => {
    const [injected, plain] = await Promise.all([
      deleted(`${handler}-${delivery}`, { settings: { 'poststart-timeout': `app=${limit}s` } }),
      deleted(`${handler}-${delivery}-plain`, { inject: false }),
    ]);
    t.equal(injected?.status, undefined, 'the injected pod is gone within limit + grace + 10s');
    t.ok(plain?.metadata.deletionTimestamp, 'the other is still Terminating');
  };
}

async function flushAfterHungPreStop(t) {
  async function stop(name, inject) {
    const options = { inject, app: { command: flushing(4) }, spec: { terminationGracePeriodSeconds: 30 } };
    const pod = await createWitnessed(hookedPod(name, { preStop: hang }, options));
    await Promise.all([pod.ready(), pod.app.until('started')]);
    await pod.delete();
    await pod.app.until('ended');
    return pod.app.lines;
  }
  const [injected, plain] = await Promise.all([stop('flush', true), stop('flush-plain', false)]);
  t.strictSame(injected, ['started', 'TERM', 'flushed', 'ended'], 'injected, it flushes');
  t.strictSame(plain, ['started', 'TERM', 'ended'], 'otherwise it is killed first');
}

async function logOfATimeout(t) {
  const script = 'echo waiting for the database; until [ -e /tmp/never ]; do sleep 1; done';
  const settings = { 'poststart-timeout': '7s' };
  const pod = await createPod(cluster, hookedPod('log', { postStart: shell(script) }, { settings }));
  await pod.logged('output: ');
  const { stdout } = await cluster.kubectl(['logs', 'log', '-c', 'gracekeeper']);
  t.match(stdout, 'container "app" reports: postStart still running after');
  t.match(stdout, 'container "app" reports: postStart timed out after 7s and was killed');
  t.match(stdout, 'container "app" reports: postStart output: "waiting for the database"');
  await waitFor('the container to be restarted', async () => (await pod.log()).split('postStart started').length > 2);
  await pod.delete();
}

async function releaseOfAWaitingPod(t) {
  const pod = await createPod(cluster, hookedPod('release', { postStart: hang }));
  await pod.logged('postStart started, limit 5m0s');
  await t.rejects(pod.log('app'), /waiting to start/, "the sidecar's log can be read while the app's cannot");
  const fromApp = await pod.exec('app', ['/.gracekeeper/gracekeeper-hook', 'release'], { mayFail: true });
  t.match(fromApp, { code: 1, stderr: /read-only file system/ }, 'the app cannot release');

  t.equal((await pod.exec('gracekeeper', release)).stdout, 'released the postStart of container "app"\n');
  t.equal((await pod.ready()).status.containerStatuses[0].restartCount, 0, 'the container goes on');
  t.notMatch((await pod.exec('app', ['ps'])).stdout, /never|gracekeeper/, 'no process of the hook or wrapper is left');
  t.match(await pod.exec('gracekeeper', release, { mayFail: true }), { code: 1, stderr: /no postStart is running/ });
}

async function releaseOfADeletedPod(t) {
  const pod = await createPod(cluster, hookedPod('release-deleted', { postStart: hang }));
  await pod.logged('postStart started, limit 5m0s');
  await pod.delete();
  await sleep(10_000);
  t.ok(await pod.get(), 'the hook holds the delete');
  t.match((await pod.exec('gracekeeper', release)).stdout, 'released');
  await t.resolves(pod.gone());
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
  const id = (await pod.ready()).status.initContainerStatuses[0].containerID.replace('containerd://', '');
  const ctr = ['ctr', '--address', join(cluster.folder, 'containerd.sock'), '--namespace', 'k8s.io'];
  await cluster.run([...ctr, 'tasks', 'kill', '--signal', 'KILL', id]);
  const back = ({ status }) => status.initContainerStatuses[0].restartCount > 0 && isReady({ status });
  t.equal((await pod.until('to have its sidecar back', back)).status.initContainerStatuses[0].restartCount, 1);
  await pod.exec('app', ['kill', '-USR1', '1'], { mayFail: true });
  await t.resolves(pod.logged('postStart succeeded'), "the new sidecar hears the restarted app's hook");
}

async function kubeletRestartDuringPreStop(t) {
  t.setTimeout(600_000);
  const limit = 25;
  const script = `if mkdir /tmp/ran; then setsid sleep 7001 & echo first >/witness/pipe; sleep 7002
    else echo second >/witness/pipe; sleep 7003; fi`;
  const settings = { 'prestop-timeout': `${limit}s`, 'prestop-on-timeout': 'kill' };
  const options = { settings, app: { command: stubborn() }, spec: { terminationGracePeriodSeconds: 300 } };
  const pod = await createWitnessed(hookedPod('kubelet-restart', { preStop: shell(script) }, options));
  const sleeping = async () => (await cluster.run(['ps', '-eo', 'args'])).stdout.match(/(?<=^sleep )700\d$/gm)?.sort();

  await pod.ready();
  await pod.delete();
  const began = await pod.app.until('first');
  // The second run's limit has to fall well after the first's.
  await sleep(5000);
  await cluster.restartKubelet();
  await pod.app.until('second');
  await sleepUntil(began + (limit - 5) * 1000);
  t.strictSame(await sleeping(), ['7001', '7002', '7003'], 'the first run outlives the kubelet that started it');
  await sleepUntil(began + (limit + 2) * 1000);
  t.strictSame(
    await sleeping(),
    ['7003'],
    "it is gone at its own limit, setsid child included, and the second run isn't",
  );
}

t.test('hooks that hang, on a real kubelet', async (t) => {
  cluster = await startCluster(t);
  if (!cluster) return;
  const first = await startWebhook(cluster, { policy: { injection: { delivery: 'init' } } });
  await together(t, 'delivered by an init container', {
    'a pod with a hung exec postStart can be deleted': deleteWhileHung('exec', 'init'),
    'a pod with a hung httpGet postStart can be deleted': deleteWhileHung('httpGet', 'init'),
  });
  await first.stop();

  await startWebhook(cluster);
  await together(t, 'delivered by the sidecar', {
    'a pod with a hung exec postStart can be deleted': deleteWhileHung('exec', 'sidecar'),
    'a pod with a hung httpGet postStart can be deleted': deleteWhileHung('httpGet', 'sidecar'),
    'a hung preStop leaves the app time to flush': flushAfterHungPreStop,
    'the log says which hook timed out, and shows its last output': logOfATimeout,
    'release lets a waiting pod go on': releaseOfAWaitingPod,
    'release lets a delete go through': releaseOfADeletedPod,
    'a Job whose postStart hangs still does its work': jobWithHungPostStart,
    "a daemon may keep the hook's output": daemonThatKeepsItsOutput,
    'a sidecar that is killed comes back': sidecarRestart,
  });
  await t.test('a limit outlives a restart of the kubelet', kubeletRestartDuringPreStop);
});
