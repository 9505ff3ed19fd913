// A postStart that is handed over to a startup probe, with default settings unless a case needs a short limit.
import { createWithDiary, gate, note, noting, onceUp } from '../../support/diary.js';
import { hookedPod, isReady, kept, statusOf } from '../../support/hooked-pod.js';

/** A quiet node takes under a second. This bound allows for a busy one, and is a tenth of the hook's limit. */
const PROMPTLY_SECONDS = 30;

/** The steps of a postStart that ends when the test opens the gate `end`. */
export const GATED = [note('postStart began'), gate('end'), note('postStart ended')];
/** The steps of a postStart that fails in its first run, when the gate `end` opens, and waits for `again` in its second. */
export const FAILING_ONCE = [
  note('postStart began'),
  `if mkdir /diary/first; then ${gate('end')}; exit 3; fi`,
  gate('again'),
];

/** Resolves with a pod once its postStart is running and has been handed over. */
export async function handedOver(cluster, name, steps, { preStop, command = noting('app'), ...options } = {}) {
  const manifest = hookedPod(name, { postStart: onceUp(...steps), preStop }, { ...options, app: { command } });
  const pod = await createWithDiary(cluster, kept(manifest));
  await Promise.all([pod.running(), pod.diary.until('postStart began')]);
  return pod;
}

/** Checks that the app is signalled soon after `stop`, which resolves with the time at which the pod was due to stop. */
export async function stopsPromptly(t, pod, stop) {
  const due = await stop();
  const seconds = ((await pod.diary.until('app TERM')) - due) / 1000;
  t.ok(seconds < PROMPTLY_SECONDS, `SIGTERM came after ${seconds.toFixed(2)}s`);
  t.equal(statusOf(await pod.stopped(), 'app').state.terminated.exitCode, 0, 'and the app stopped as it always does');
  t.strictSame(pod.diary.lines(), ['app started', 'postStart began', 'app TERM']);
}

/** Checks, for a pod whose first `FAILING_ONCE` has failed, that only its second run makes it ready. */
export async function restartsBeforeReady(t, pod) {
  await pod.diary.until('postStart began', 2);
  t.strictSame(pod.diary.lines(), ['app started', 'postStart began', 'app TERM', 'app started', 'postStart began']);
  const restarted = await pod.until('to show the restart', (now) => statusOf(now, 'app').restartCount === 1);
  t.equal(statusOf(restarted, 'app').ready, false, 'the container is not ready');
  pod.diary.open('again');
  t.equal(statusOf(await pod.ready(), 'app').restartCount, 1, 'until its second run has succeeded');
}

export const timed = (request) => async () => {
  const now = Date.now();
  await request();
  return now;
};

export const handOverCases = (cluster) => ({
  async 'does not hold up a delete'(t) {
    const pod = await handedOver(cluster, 'deleted', GATED);
    await stopsPromptly(t, pod, timed(pod.delete));
  },

  async 'does not hold up an eviction'(t) {
    const pod = await handedOver(cluster, 'evicted', GATED);
    const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: 'evicted' } };
    const evict = () => cluster.send('POST', '/api/v1/namespaces/default/pods/evicted/eviction', eviction);
    await stopsPromptly(t, pod, timed(evict));
  },

  async 'does not hold up a deadline'(t) {
    const pod = await handedOver(cluster, 'late', GATED);
    // The deadline is set only now, so that a slow start cannot use it up.
    await stopsPromptly(t, pod, async () => {
      const began = Date.parse((await pod.get()).status.startTime);
      const activeDeadlineSeconds = Math.ceil((Date.now() - began) / 1000) + 5;
      await cluster.send('PATCH', '/api/v1/namespaces/default/pods/late', { spec: { activeDeadlineSeconds } });
      return began + activeDeadlineSeconds * 1000;
    });
    t.equal((await pod.get()).status.reason, 'DeadlineExceeded');
  },

  async "keeps the pod from being ready, while the app's log can be read"(t) {
    const [sh, flag, script] = noting('app');
    const pod = await handedOver(cluster, 'waiting', GATED, { command: [sh, flag, `echo warming up; ${script}`] });
    t.equal(await pod.log('app'), 'warming up\n');
    await pod.logged('postStart still running after');
    t.equal(isReady(await pod.get()), false);
    pod.diary.open('end');
    t.equal(statusOf(await pod.ready(), 'app').restartCount, 0);
    t.strictSame(pod.diary.lines(), ['app started', 'postStart began', 'postStart ended']);
  },

  async 'restarts its container if it fails'(t) {
    const pod = await handedOver(cluster, 'failing', FAILING_ONCE);
    pod.diary.open('end');
    await restartsBeforeReady(t, pod);
    await t.resolves(pod.event('Unhealthy', /postStart failed with exit code 3/));
  },

  async 'restarts its container if it is killed at its limit'(t) {
    const pod = await handedOver(cluster, 'killed', FAILING_ONCE, { settings: { 'poststart-timeout': '8s' } });
    pod.diary.open('again');
    t.equal(statusOf(await pod.ready(), 'app').restartCount, 1);
    t.strictSame(pod.diary.lines(), ['app started', 'postStart began', 'app TERM', 'app started', 'postStart began']);
    t.match(await pod.log(), 'postStart timed out after 8s and was killed');
  },

  async 'is ended before preStop runs'(t) {
    const trapping = [`trap '${note('postStart TERM')}; exit 1' TERM`, ...GATED];
    const pod = await handedOver(cluster, 'interrupted', trapping, { preStop: onceUp(note('preStop')) });
    await pod.delete();
    await pod.stopped();
    t.strictSame(pod.diary.lines(), ['app started', 'postStart began', 'postStart TERM', 'preStop', 'app TERM']);
  },
});
