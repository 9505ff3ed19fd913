// New pods under a policy that pins the wrapper's image to 0.1.0, which refuses any argument that came later.
import { createWithDiary, note, noting, onceUp } from '../../support/diary.js';
import { hookedPod, kept, statusOf } from '../../support/hooked-pod.js';
import { createThreeHung, release, released } from './release.js';

/** Starts and stops a pod with both hooks. Resolves with its spec, having checked that each ran once and in order. */
async function startsAndStops(t, cluster, name, labels) {
  const lifecycle = { postStart: onceUp('sleep 1', note('postStart')), preStop: onceUp(note('preStop')) };
  const options = { app: { command: noting('app') }, spec: { terminationGracePeriodSeconds: 30 } };
  const manifest = kept(hookedPod(name, lifecycle, options));
  Object.assign(manifest.metadata.labels, labels);
  const pod = await createWithDiary(cluster, manifest);
  t.equal(statusOf(await pod.ready(), 'app').restartCount, 0);
  if (pod.admitted.spec.initContainers) t.match(await pod.log(), /^gracekeeper-hook 0\.1\.0: [^]*postStart succeeded/);
  await pod.delete();
  await pod.stopped();
  t.strictSame(pod.diary.lines(), ['app started', 'postStart', 'preStop', 'app TERM']);
  return pod.admitted.spec;
}

export const pinnedWrapperCases = (cluster) => ({
  async 'both hooks run under their limits, and the reserve is added'(t) {
    const { containers, initContainers, terminationGracePeriodSeconds } = await startsAndStops(t, cluster, 'pinned');
    t.equal(initContainers[0].image, 'localhost/gracekeeper-hook:0.1.0');
    t.equal(containers[0].startupProbe, undefined, 'nothing is handed over');
    t.equal(terminationGracePeriodSeconds, 35);
  },

  async 'a pod that asks for a drain delay works without one'(t) {
    const spec = await startsAndStops(t, cluster, 'pinned-delay', { 'gracekeeper.dev/drain-delay': '5s' });
    t.equal(spec.terminationGracePeriodSeconds, 35);
  },

  async 'a pod that asks to be observed is left alone'(t) {
    const spec = await startsAndStops(t, cluster, 'pinned-observed', { 'gracekeeper.dev/inject': 'observe' });
    t.equal(spec.initContainers, undefined);
  },

  async 'one release frees a deleted pod with three hooks'(t) {
    const pod = await createThreeHung(cluster, 'pinned-hung');
    await pod.delete();
    t.strictSame(await release(cluster, 'pinned-hung'), { code: 0, stdout: released('a', 'b', 'c'), stderr: '' });
    await t.resolves(pod.gone());
  },
});
