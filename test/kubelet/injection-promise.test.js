// Whatever finishes without injection finishes with it, in the same order. Each pod runs beside an uninjected twin.
import { readFileSync } from 'node:fs';
import t from 'tap';
import { parse } from 'yaml';
import { busybox, startCluster } from '../support/cluster.js';
import { createWithDiary, gate, note, noting, onceUp, withDiary } from '../support/diary.js';
import { createPod, kept, labelled, meetingOf, runJob, together } from '../support/hooked-pod.js';
import { startWebhook } from '../support/webhook.js';
import { recordCases } from './injection/record.js';
import { releaseCases } from './injection/release.js';

const drainCutShort = parse(readFileSync(new URL('injection/drain-cut-short.yaml', import.meta.url), 'utf8'));

let cluster;

const container = (name, lifecycle, onTerm) => ({ name, image: busybox, command: noting(name, onTerm), lifecycle });
const nativeSidecar = (...args) => ({ ...container(...args), restartPolicy: 'Always' });
const podOf = (spec) => ({ apiVersion: 'v1', kind: 'Pod', metadata: {}, spec });
const after = (line, ...steps) => onceUp(`until grep -q '${line}' /diary/lines; do sleep 0.2; done`, ...steps);
const work = (name, seconds) => onceUp(`sleep ${seconds}`, note(name));

/** Runs a pod with injection and without, side by side. Resolves with what `observe` gives for each. */
async function twins(name, manifest, observe) {
  const [injected, plain] = await Promise.all([
    observe(labelled(manifest, name, 'enabled')),
    observe(labelled(manifest, `${name}-plain`)),
  ]);
  return { injected, plain };
}

/** Twins that both went unwrapped would agree whatever the wrapper does. */
function checkWrapped(t, { metadata, spec }) {
  const hooks = [...(spec.initContainers ?? []), ...spec.containers]
    .filter(({ name }) => name !== 'gracekeeper')
    .flatMap(({ lifecycle = {} }) => Object.values(lifecycle));
  const wrapped = hooks.filter(({ exec }) => exec.command[0] === '/.gracekeeper/gracekeeper-hook');
  const expected = metadata.labels?.['gracekeeper.dev/inject'] ? hooks.length : 0;
  t.equal(wrapped.length, expected, `${metadata.name} has ${expected} wrapped hooks`);
}

/** Each is started and then deleted, and its diary must read as `lines` do. `injected` is there where it differs. */
const lives = {
  'a preStop that uses nearly all of grace': {
    spec: { containers: [container('app', { preStop: work('drained', 26) })] },
    lines: ['app started', 'drained', 'app TERM'],
  },

  'a preStop that leaves a job in the background': {
    spec: { containers: [container('app', { preStop: onceUp(`(sleep 5; ${note('flushed')}) &`, note('returned')) })] },
    lines: ['app started', 'returned', 'flushed', 'app TERM'],
  },

  'a preStop that fails': {
    spec: { containers: [container('app', { preStop: onceUp(note('failing'), 'exit 3') }, note('flushed'))] },
    lines: ['app started', 'failing', 'app TERM', 'flushed'],
  },

  'several containers and a native sidecar, which start and stop in order': {
    spec: {
      initContainers: [
        nativeSidecar('proxy', {
          postStart: work('proxy warm', 3),
          preStop: after('web TERM', note('closed')),
        }),
      ],
      containers: [
        container('web', { postStart: work('web warm', 3), preStop: work('web drained', 1) }),
        container(
          'worker',
          { postStart: work('worker warm', 3), preStop: after('closed', 'sleep 3', note('worker drained')) },
          `sleep 3; ${note('flushed')}`,
        ),
      ],
    },
    lines: [
      ...['proxy started', 'proxy warm', 'web started', 'web warm', 'worker started', 'worker warm'],
      ...['web drained', 'web TERM', 'closed', 'worker drained', 'worker TERM', 'flushed', 'proxy TERM'],
    ],
  },

  "a liveness probe that needs a later container's postStart": {
    spec: {
      containers: [
        {
          ...container('web', { postStart: onceUp() }),
          livenessProbe: {
            exec: { command: ['grep', '-q', 'copied', '/diary/lines'] },
            periodSeconds: 1,
            timeoutSeconds: 30,
          },
        },
        container('php', { postStart: work('copied', 10), preStop: after('web TERM') }),
      ],
    },
    lines: ['web started', 'php started', 'copied', 'web TERM', 'php TERM'],
  },

  'a hung preStop, after which only the injected app has time to flush': {
    spec: { containers: [container('app', { preStop: onceUp(gate('never')) }, `sleep 3.5; ${note('flushed')}`)] },
    lines: ['app started', 'app TERM'],
    injected: ['app started', 'app TERM', 'flushed'],
  },
};

function promiseCases() {
  // No pod is deleted while others are starting, since that load would eat the few seconds that some have to spare.
  const allReady = meetingOf(2 * (Object.keys(lives).length + 1));

  const sameLife =
    ({ spec, lines, injected = lines }, index) =>
    async (t) => {
      const seen = await twins(`life-${index}`, kept(podOf(spec)), async (manifest) => {
        const pod = await createWithDiary(cluster, manifest);
        checkWrapped(t, await pod.ready());
        await allReady();
        await pod.delete();
        await pod.stopped();
        return pod.diary.lines();
      });
      t.strictSame(seen, { injected, plain: lines });
    };

  return {
    ...Object.fromEntries(Object.entries(lives).map(([title, life], index) => [title, sameLife(life, index)])),

    async 'a drain of 40s within 45s of grace'(t) {
      const seen = await twins('drain', drainCutShort, async (manifest) => {
        const pod = await createPod(cluster, manifest);
        checkWrapped(t, await pod.ready());
        await allReady();
        const [log] = await Promise.all([pod.wholeLog('worker'), pod.delete()]);
        return log;
      });
      t.strictSame(seen, { injected: 'committed\nsignalled\n', plain: 'committed\nsignalled\n' });
    },

    async 'a Job with a native sidecar'(t) {
      const steps = [note('job started'), 'touch /tmp/up', gate('warm'), 'sleep 3', note('job done')];
      const spec = {
        initContainers: [nativeSidecar('proxy', { postStart: work('proxy warm', 2), preStop: work('closed', 1) })],
        containers: [
          {
            ...container('job', { postStart: onceUp('sleep 2', note('job warm'), 'touch /diary/warm') }),
            command: ['sh', '-c', steps.join('; ')],
          },
        ],
      };
      const seen = await twins('job', podOf(spec), async (original) => {
        const { manifest, diary } = withDiary(cluster, original);
        const { status, pod } = await runJob(cluster, manifest);
        checkWrapped(t, await pod.get());
        return { succeeded: status.succeeded, lines: diary.lines() };
      });
      const lines = ['proxy started', 'proxy warm', 'job started', 'job warm', 'job done', 'closed', 'proxy TERM'];
      t.strictSame(seen, { injected: { succeeded: 1, lines }, plain: { succeeded: 1, lines } });
    },
  };
}

t.test('what injection promises, on a real kubelet', async (t) => {
  cluster = await startCluster(t);
  if (!cluster) return;
  await startWebhook(cluster);
  await together(t, 'with default settings, a pod does what its twin does', promiseCases());
  await together(t, 'the sidecar', { ...recordCases(cluster), ...releaseCases(cluster) });
});
