// Hooks that are under way when the kubelet restarts. All the cases share one restart.
import { createWithDiary, gate, note, noting, onceUp } from '../../support/diary.js';
import { createPod, hookedPod, kept, meetingOf, statusOf } from '../../support/hooked-pod.js';
import { waitFor } from '../../support/wait.js';
import { FAILING_ONCE, GATED, handedOver, restartsBeforeReady, stopsPromptly, timed } from './hand-over.js';

const PRESTOP_LIMIT_SECONDS = 30;

/** Each case calls `prepared` once its pod is up, and then `restart` once its hook is where the restart is to find it. */
const cases = {
  async 'a handed-over postStart runs once, and the pod is ready only after it'(t, { cluster, prepared, restart }) {
    const pod = await handedOver(cluster, 'across', GATED);
    await prepared();
    await restart();
    await t.resolves(settlesUnready(pod));
    pod.diary.open('end');
    t.equal(statusOf(await pod.ready(), 'app').restartCount, 0);
    t.strictSame(pod.diary.lines(), ['app started', 'postStart began', 'postStart ended']);
  },

  async 'a postStart that had succeeded is not run again'(t, { cluster, prepared, restart }) {
    const pod = await handedOver(cluster, 'across-ready', GATED);
    pod.diary.open('end');
    await pod.ready();
    await prepared();
    await restart();
    t.equal(statusOf(await pod.ready(), 'app').restartCount, 0);
    t.strictSame(pod.diary.lines(), ['app started', 'postStart began', 'postStart ended']);
  },

  async 'a postStart that fails afterwards restarts its container'(t, { cluster, prepared, restart }) {
    const pod = await handedOver(cluster, 'across-failing', FAILING_ONCE);
    await prepared();
    await restart();
    pod.diary.open('end');
    await restartsBeforeReady(t, pod);
  },

  async 'a hung postStart does not hold up a delete afterwards'(t, { cluster, prepared, restart }) {
    const pod = await handedOver(cluster, 'across-deleted', GATED);
    await prepared();
    await restart();
    await stopsPromptly(t, pod, timed(pod.delete));
  },

  async 'a failure while the sidecar is down never counts as a success'(t, { cluster, prepared, restart }) {
    const pod = await handedOver(cluster, 'across-no-sidecar', FAILING_ONCE);
    const bringBack = await pod.takeSidecarDown();
    pod.diary.open('end');
    await pod.event('Unhealthy', /postStart failed with exit code 3/);
    await prepared();
    await restart();
    await t.resolves(settlesUnready(pod));
    await bringBack();
    await restartsBeforeReady(t, pod);
  },

  async 'a preStop runs once, and SIGTERM waits for it'(t, { cluster, prepared, restart }) {
    const preStop = onceUp(note('preStop began'), gate('end'), note('preStop ended'));
    const pod = await stopping(cluster, 'across-prestop', preStop, {}, prepared);
    await restart();
    await calledAgain(pod);
    pod.diary.open('end');
    await pod.stopped();
    t.strictSame(pod.diary.lines(), ['app started', 'preStop began', 'preStop ended', 'app TERM']);
  },

  async 'a hung preStop ends at its original limit, with all its processes'(t, { cluster, prepared, restart }) {
    const preStop = onceUp('setsid sleep 7001 &', note('preStop began'), 'sleep 7002');
    const settings = { 'prestop-timeout': `${PRESTOP_LIMIT_SECONDS}s`, 'prestop-on-timeout': 'kill' };
    const pod = await stopping(cluster, 'across-hung', preStop, settings, prepared, gate('exit'));
    const restarted = await restart();
    const signalled = await pod.diary.until('app TERM');
    t.ok(signalled < restarted + PRESTOP_LIMIT_SECONDS * 1000, 'sooner than a limit counted from the restart');
    t.notMatch((await pod.exec('app', ['ps'])).stdout, /sleep 700\d/);
    pod.diary.open('exit');
    const { containers } = JSON.parse(statusOf(await pod.stopped(), 'gracekeeper').state.terminated.message);
    t.equal(containers[0].hooks[0].outcome, 'timed-out');
    t.ok(containers[0].hooks[0].seconds >= PRESTOP_LIMIT_SECONDS, 'and the hook had all of its time');
    t.strictSame(pod.diary.lines(), ['app started', 'preStop began', 'app TERM']);
  },
};

/** Resolves with a deleted pod whose preStop has been running for some seconds. */
async function stopping(cluster, name, preStop, settings, prepared, onTerm) {
  const options = { settings, app: { command: noting('app', onTerm) }, spec: { terminationGracePeriodSeconds: 300 } };
  const pod = await createWithDiary(cluster, kept(hookedPod(name, { preStop }, options)));
  await pod.ready();
  await prepared();
  await pod.delete();
  // A limit that began again at the restart has to fall well after the original one.
  await pod.logged('preStop still running after');
  return pod;
}

/** A new kubelet can report a running container as ready for a while, though its startup probe has not passed. */
function settlesUnready(pod) {
  return pod.until('to be neither started nor ready', (now) => {
    const { started, ready } = statusOf(now, 'app');
    return !started && !ready;
  });
}

/** Waits for the new kubelet's call of preStop. The first call's front died with its kubelet. */
function calledAgain(pod) {
  return waitFor('a second wrapper beside the supervisor', async () => {
    const { stdout } = await pod.exec('app', ['pidof', 'gracekeeper-hook']);
    return stdout.trim().split(' ').length === 2;
  });
}

export function kubeletRestartCases(cluster) {
  const count = Object.keys(cases).length;
  const prepared = meetingOf(count);
  let restarted;
  const meet = meetingOf(count, async () => {
    restarted = Date.now();
    await cluster.restartKubelet();
    // Once the new kubelet has started a pod, it has also taken up those that it found.
    await (await createPod(cluster, hookedPod('after-restart', {}, { inject: false }))).ready();
  });
  const restart = () => meet().then(() => restarted);
  const entries = Object.entries(cases).map(([title, test]) => [title, (t) => test(t, { cluster, prepared, restart })]);
  return Object.fromEntries(entries);
}
