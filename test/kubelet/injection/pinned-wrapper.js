// New pods under a policy that pins the wrapper's image to 0.2.0, which refuses a new argument and ignores a new variable.
import { createWithDiary, note, noting, onceUp } from '../../support/diary.js';
import { createPod, hang, hookedPod, kept, shell, statusOf } from '../../support/hooked-pod.js';
import { createThreeHung, release } from './release.js';

/** Starts and stops a pod with both hooks. Resolves with its spec, having checked that each ran once and in order. */
async function startsAndStops(t, cluster, name, labels) {
  const lifecycle = { postStart: onceUp('sleep 1', note('postStart')), preStop: onceUp(note('preStop')) };
  const options = { app: { command: noting('app') }, spec: { terminationGracePeriodSeconds: 30 } };
  const manifest = kept(hookedPod(name, lifecycle, options));
  Object.assign(manifest.metadata.labels, labels);
  const pod = await createWithDiary(cluster, manifest);
  t.equal(statusOf(await pod.ready(), 'app').restartCount, 0);
  t.match(await pod.log(), /^gracekeeper-hook 0\.2\.0: [^]*postStart was handed over[^]*postStart succeeded/);
  await pod.delete();
  await pod.stopped();
  t.strictSame(pod.diary.lines(), ['app started', 'postStart', 'preStop', 'app TERM']);
  return pod.admitted.spec;
}

export const pinnedWrapperCases = (cluster) => ({
  async 'both hooks run under their timeouts, and the reserve is added'(t) {
    t.equal((await startsAndStops(t, cluster, 'pinned')).terminationGracePeriodSeconds, 35);
  },

  async 'a pod gets its drain delay'(t) {
    const spec = await startsAndStops(t, cluster, 'pinned-delay', { 'gracekeeper.dev/drain-delay': '2s' });
    t.equal(spec.terminationGracePeriodSeconds, 37);
  },

  async 'a pod can be observed'(t) {
    const spec = await startsAndStops(t, cluster, 'pinned-observed', { 'gracekeeper.dev/inject': 'observe' });
    t.equal(spec.terminationGracePeriodSeconds, 30);
  },

  async "a hook's output stays out of the log"(t) {
    const pod = await createPod(cluster, hookedPod('pinned-output', { postStart: shell('echo hunter2; /absent') }));
    t.notMatch(await pod.logged('failed with exit code 127'), 'hunter2');
    await pod.delete();
  },

  async 'a hook that blocks ends at its timeout, though its sidecar is told of a watcher'(t) {
    const options = { settings: { 'poststart-timeout': '4s' }, app: { startupProbe: { exec: { command: ['true'] } } } };
    const pod = await createPod(cluster, hookedPod('pinned-blocking', { postStart: hang }, options));
    t.ok(pod.admitted.spec.initContainers[0].env.some(({ name }) => name === 'GRACEKEEPER_WATCHER'));
    await pod.logged('timed out after 4s and was killed');
    await pod.delete();
  },

  async 'one release frees a deleted pod with three hooks'(t) {
    const pod = await createThreeHung(cluster, 'pinned-hung');
    await pod.delete();
    t.hasStrict(await release(cluster, 'pinned-hung'), { code: 0, stderr: '' });
    await t.resolves(pod.gone());
  },
});
