// `gracekeeper release`, on hooks that block the kubelet and on those that were handed over.
import { readFileSync } from 'node:fs';
import { parseAllDocuments } from 'yaml';
import { BIN } from '../../support/cli.js';
import { createWithDiary, noting, onceUp } from '../../support/diary.js';
import { createPod, hookedPod, labelled, statusOf } from '../../support/hooked-pod.js';
import { waitFor } from '../../support/wait.js';
import { GATED, handedOver, stopsPromptly, timed } from './hand-over.js';

const hungHooks = readFileSync(new URL('hung-hooks.yaml', import.meta.url), 'utf8');
const [oneHook, threeHooks] = parseAllDocuments(hungHooks, { merge: true }).map((document) => document.toJS());

export const release = (cluster, ...args) =>
  cluster.run([process.execPath, BIN, 'release', '--namespace=default', ...args], { mayFail: true });

export const released = (...containers) =>
  containers.map((name) => `released the postStart of container "${name}"\n`).join('');

/** Resolves with a pod of three hooks that wait for ever, once the first of them is running. */
export async function createThreeHung(cluster, name) {
  // A container that is signalled before its shell has set the trap is killed only when grace is over.
  const manifest = { ...threeHooks, spec: { ...threeHooks.spec, terminationGracePeriodSeconds: 5 } };
  const pod = await createPod(cluster, labelled(manifest, name, 'enabled'));
  await pod.logged('container "a" reports: postStart started, limit 5m0s');
  return pod;
}

/** Resolves with a pod whose postStart blocks the kubelet and whose sidecar is dead. */
async function blockedWithNoSidecar(cluster, name, settings) {
  const options = { settings: { 'poststart-hand-over': 'never', ...settings }, app: { command: noting('app') } };
  const lifecycle = { postStart: onceUp('echo $$ >/tmp/hook.pid', ...GATED) };
  const pod = await createWithDiary(cluster, hookedPod(name, lifecycle, options));
  await Promise.all([pod.diary.until('postStart began'), pod.running('gracekeeper')]);
  await pod.killSidecar();
  const version = () => pod.exec('gracekeeper', ['/gracekeeper-hook', 'version'], { mayFail: true });
  await waitFor('the sidecar to be dead', async () => (await version()).code !== 0);
  return pod;
}

export const releaseCases = (cluster) => ({
  async 'release lets a pod whose hook was handed over become ready'(t) {
    const pod = await createPod(cluster, labelled(oneHook, 'one-hook', 'enabled'));
    await pod.logged('postStart was handed over');
    const fromApp = await pod.exec('a', ['/.gracekeeper/gracekeeper-hook', 'release'], { mayFail: true });
    t.match(fromApp, { code: 1, stderr: /read-only file system/ }, 'the app cannot release');

    t.strictSame(await release(cluster, 'one-hook'), { code: 0, stdout: released('a'), stderr: '' });
    t.equal(statusOf(await pod.ready(), 'a').restartCount, 0, 'the container goes on');
    t.notMatch((await pod.exec('a', ['ps'])).stdout, '/tmp/db', 'without its hook');
    t.match(await release(cluster, 'one-hook'), { code: 1, stderr: /no postStart is running/ });
  },

  async 'release ends only the running hook of a pod that is not deleted'(t) {
    const pod = await createThreeHung(cluster, 'three-live');
    await t.rejects(pod.log('a'), /waiting to start/, "the sidecar's log can be read while the app's cannot");
    t.strictSame(await release(cluster, 'three-live'), { code: 0, stdout: released('a'), stderr: '' });
    await t.resolves(pod.logged('container "b" reports: postStart still running after'));
  },

  async 'release frees a deleted pod with three hooks in one go, and it never turns Ready'(t) {
    const pod = await createThreeHung(cluster, 'three-deleted');
    const columns = 'custom-columns=:status.conditions[?(@.type=="Ready")].status';
    const readiness = cluster.spawn(['kubectl', 'get', 'pod', 'three-deleted', '--watch', `--output=${columns}`]);
    await waitFor('the watch', () => readiness.output().includes('False'));
    await pod.delete();
    await pod.logged('container "a" reports: postStart still running after');
    const { code, stdout } = await release(cluster, 'three-deleted', '--container=a');
    t.equal(code, 0);
    t.match(stdout, /so the pod stops without turning Ready\n$/);
    await pod.gone();
    t.notMatch(readiness.output(), 'True');
  },

  async 'with the sidecar down, release says to delete a pod whose hook was handed over, which works'(t) {
    const pod = await handedOver(cluster, 'down', GATED);
    await pod.takeSidecarDown();
    const { code, stderr } = await release(cluster, 'down');
    t.equal(code, 2);
    t.match(stderr, /has no running sidecar.*keeps its timeout, which fires without the sidecar/);
    const step = /kubectl (delete pod [^.]+)/.exec(stderr)[1].split(' ');
    await stopsPromptly(
      t,
      pod,
      timed(() => cluster.kubectl([...step, '--wait=false'])),
    );
    t.match(await release(cluster, 'down'), { code: 0, stdout: /no postStart holds it any more/ });
  },

  async 'with the sidecar dead behind a hook that blocks, release says to kill the hook, which works'(t) {
    const pod = await blockedWithNoSidecar(cluster, 'dead');
    await pod.delete();
    const { code, stderr } = await release(cluster, 'dead');
    t.equal(code, 2);
    t.match(stderr, /has no running sidecar.*keeps its timeout, which fires without the sidecar/);
    const step = /kubectl (exec -it .* -- sh)/.exec(stderr)[1].split(' ');
    await cluster.kubectl(step, { input: 'kill $(cat /tmp/hook.pid)\n', mayFail: true });
    await t.resolves(pod.gone());
  },

  async 'release is right that the timeout fires without the sidecar'(t) {
    const pod = await blockedWithNoSidecar(cluster, 'dead-limit', { 'poststart-timeout': '20s' });
    await t.resolves(pod.event('FailedPostStartHook'));
    await pod.diary.until('app TERM');
    t.equal(pod.diary.count('postStart ended'), 0);
    await pod.delete();
  },
});
