// What the sidecar tells of a pod's hooks, in its log and in its final status.
import { createWithDiary, gate, note, noting, onceUp } from '../../support/diary.js';
import { hookedPod, kept, labelled, statusOf } from '../../support/hooked-pod.js';
import { waitFor } from '../../support/wait.js';

const spec = { terminationGracePeriodSeconds: 120 };
const recordOf = (pod) => JSON.parse(statusOf(pod, 'gracekeeper').state.terminated.message);
const withoutTimes = (record) =>
  JSON.parse(JSON.stringify(record, (key, value) => (key === 'seconds' ? undefined : value)));

export const recordCases = (cluster) => ({
  async "inject: observe limits nothing, and leaves the hooks' times in the record"(t) {
    const lifecycle = { postStart: onceUp('sleep 2'), preStop: onceUp('sleep 3') };
    const manifest = hookedPod('observed', lifecycle, { app: { command: noting('app') }, spec });
    const began = Date.now();
    const pod = await createWithDiary(cluster, kept(labelled(manifest, 'observed', 'observe')));
    t.equal((await pod.ready()).spec.terminationGracePeriodSeconds, spec.terminationGracePeriodSeconds);
    t.match(await pod.log(), /postStart started, no limit\n.*postStart was handed over/);
    const deleted = Date.now();
    await pod.delete();
    const [preStop, postStart] = recordOf(await pod.stopped()).containers[0].hooks;
    t.hasStrict(postStart, { hook: 'postStart', outcome: 'succeeded' });
    t.hasStrict(preStop, { hook: 'preStop', outcome: 'succeeded' });
    t.ok(postStart.seconds >= 2 && postStart.seconds * 1000 < deleted - began, `postStart took ${postStart.seconds}s`);
    t.ok(preStop.seconds >= 3 && preStop.seconds * 1000 < Date.now() - deleted, `preStop took ${preStop.seconds}s`);
  },

  async 'the log says at once that a container has exited, and the final status holds the record'(t) {
    const manifest = hookedPod('exits', {}, { spec });
    const container = (name, onTerm, ...steps) => ({
      ...manifest.spec.containers[0],
      name,
      command: noting(name, onTerm),
      lifecycle: { preStop: onceUp(...steps) },
    });
    manifest.spec.containers = [container('quick', ':'), container('slow', gate('exit'), 'echo a secret', 'exit 3')];
    const pod = await createWithDiary(cluster, kept(manifest));
    await pod.ready();
    const log = await pod.followLog();
    await pod.delete();
    await waitFor('the first exit', () => log().includes('container "quick" has exited'));
    t.notMatch(log(), '"slow" has exited');
    t.ok(statusOf(await pod.get(), 'quick').state.running, 'the API still shows the container as running');

    pod.diary.open('exit');
    await waitFor('the second exit', () => log().includes('container "slow" has exited'));
    t.strictSame(withoutTimes(recordOf(await pod.stopped())), {
      version: 1,
      containers: [
        { name: 'slow', sigterm: 'handled', hooks: [{ hook: 'preStop', outcome: 'failed', exitCode: 3 }] },
        { name: 'quick', sigterm: 'handled', hooks: [{ hook: 'preStop', outcome: 'succeeded' }] },
      ],
    });
  },

  async 'a hook that only sends a signal gets no sidecar, and works'(t) {
    const [sh, flag, script] = noting('app');
    const app = { command: [sh, flag, `trap '${note('app USR1')}' USR1; ${script}`] };
    const lifecycle = { preStop: { exec: { command: ['kill', '-USR1', '1'] } } };
    const pod = await createWithDiary(cluster, kept(hookedPod('signals', lifecycle, { app, spec })));
    t.equal(pod.admitted.spec.initContainers, undefined);
    t.equal(pod.admitted.spec.terminationGracePeriodSeconds, spec.terminationGracePeriodSeconds);
    await Promise.all([pod.ready(), pod.diary.until('app started')]);
    await pod.delete();
    await pod.stopped();
    t.strictSame(pod.diary.lines(), ['app started', 'app USR1', 'app TERM']);
  },
});
