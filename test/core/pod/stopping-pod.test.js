// What is made of a pod's statuses. test/kubelet/stops.test.js shows that a kubelet writes statuses like these.
import t from 'tap';
import { analyse, applyEdits, defaultPolicy, mergeStops, pictureOfStops, readWorkload } from '#lib/core/index.js';
import { recordedStopSchema, StoppingPod, stopReportName, stopsThatCount, verdictOfStop } from '#lib/core/index.js';
import { hasFields } from '../../support/lists.js';

const BEGAN = Date.parse('2026-01-01T00:00:00Z') / 1000;
const at = (seconds) => new Date((BEGAN + seconds) * 1000).toISOString();
const exec = (...command) => ({ exec: { command } });
const RUNNING = { running: {} };
const WAITING = { waiting: { reason: 'CrashLoopBackOff' } };
const LOST = { terminated: { exitCode: 137, reason: 'ContainerStatusUnknown', finishedAt: null } };
const ended = (seconds, exitCode = 0, rest) => ({
  terminated: { exitCode, reason: exitCode ? 'Error' : 'Completed', finishedAt: at(seconds), ...rest },
});

const app = { name: 'app', image: 'app:1', command: ['serve'], lifecycle: { preStop: exec('drain') } };
const podOf = (spec, labels) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'web-1', uid: 'u1', labels },
  spec: { containers: [app], ...spec },
});
const workloadOf = (object) => readWorkload(object).workload;
const inject = (pod) => applyEdits(pod, analyse(workloadOf(pod), { policy: defaultPolicy }).edits);

/** One version of a deleted pod. A container that `states` does not name is running. */
function version(pod, states = {}, { grace = pod.spec.terminationGracePeriodSeconds ?? 30, ...status } = {}) {
  const statuses = (list) => list?.map(({ name }) => ({ name, state: states[name] ?? RUNNING }));
  const deletion = grace === null ? {} : { deletionTimestamp: at(grace), deletionGracePeriodSeconds: grace };
  const [initContainerStatuses, containerStatuses] = [pod.spec.initContainers, pod.spec.containers].map(statuses);
  return {
    ...pod,
    metadata: { ...pod.metadata, ...deletion },
    status: { initContainerStatuses, containerStatuses, ...status },
  };
}

function stopOf([first, ...later], times) {
  const stopping = StoppingPod.from(first, true);
  for (const one of later) stopping?.update(one);
  const stop = stopping?.toStop({ now: BEGAN + 100, ...times });
  return stop && recordedStopSchema.parse(stop);
}
const deleted = (pod, last, first) => stopOf([version(pod, first), version(pod, last, { phase: 'Failed' })]);

t.test("a container's last state gives its time and outcome", async (t) => {
  for (const [state, expected] of [
    [ended(4), [4, 'clean']],
    [ended(4, 143), [4, 'clean']],
    [ended(4, 130), [4, 'clean']],
    [ended(4, 0, { reason: 'OOMKilled' }), [4, 'clean']],
    [ended(-1), [0, 'clean']],
    [ended(4, 1), [4, 'failed']],
    [ended(28, 137), [28, 'failed']],
    [ended(29, 137), [29, 'killed']],
    [ended(31, 137, { reason: 'OOMKilled' }), [31, 'out-of-memory']],
    [LOST, [null, 'unknown']],
    [RUNNING, [null, 'unknown']],
  ]) {
    const [{ seconds, outcome }] = deleted(podOf(), { app: state }).containers;
    t.strictSame([seconds, outcome], expected, JSON.stringify(state));
  }
});

t.test("an exit by the container's own stop signal is clean", async (t) => {
  const outcomeOf = (exitCode, stopSignal, inStatus) => {
    const pod = podOf({ containers: [{ ...app, lifecycle: { stopSignal } }] });
    const last = version(pod, { app: ended(1, exitCode) });
    last.status.containerStatuses[0].stopSignal = inStatus;
    return stopOf([version(pod), last]).containers[0].outcome;
  };
  const clean = [
    [131, 'SIGQUIT'],
    [131, undefined, 'SIGQUIT'],
    [156, 'SIGWINCH'],
    [165, 'SIGRTMIN+3'],
    [192, 'SIGRTMAX'],
  ];
  for (const input of clean) t.equal(outcomeOf(...input), 'clean', String(input));
  for (const input of [[131], [139, 'SIGQUIT'], [3, 'SIGQUIT']]) t.equal(outcomeOf(...input), 'failed', String(input));
});

t.test('a stop that was late, or whose preStop failed, is not clean', async (t) => {
  const verdictOf = (seconds, script, eventAt) => {
    const pod = podOf({ containers: [{ ...app, lifecycle: { preStop: exec('sh', '-c', script) } }] });
    const events = [{ container: 'app', failedHook: 'preStop', lastAt: BEGAN + eventAt }];
    const stop = stopOf([version(pod), version(pod, { app: ended(seconds) })], { events });
    return [verdictOfStop(stop), pictureOfStops([stop]), stop.containers[0].outcome].join(' ');
  };
  t.equal(verdictOf(114, '/drain'), 'late > clean');
  t.equal(verdictOf(1, '/drain', 0), 'hook-failed H clean');
  t.equal(verdictOf(1, '/drain', -600), 'clean ▁ clean', 'the event is of an earlier restart');
  t.equal(verdictOf(1, 'nginx -s quit; sleep 20', 1), 'clean ▁ clean', 'the hook ended with the app');
});

t.test('a pod with nothing to stop is no stop', async (t) => {
  const pod = podOf();
  const mirror = { ...pod, metadata: { ...pod.metadata, annotations: { 'kubernetes.io/config.mirror': 'x' } } };
  t.equal(stopOf([version(pod, { app: ended(0) }, { grace: 0, phase: 'Succeeded' })]), undefined, 'it had finished');
  t.equal(deleted(pod, { app: ended(-20, 1) }, { app: WAITING }), undefined, 'it had crashed');
  t.equal(deleted(pod, { app: LOST }, { app: WAITING }), undefined, 'it never started');
  t.equal(deleted(mirror, { app: ended(1) }), undefined, 'it only mirrors a static pod');
  t.equal(deleted(pod, { app: ended(31, 137) }, { app: WAITING }).heldBy, 'app', 'but one in its postStart runs');
});

t.test('a second, shorter delete counts only if the kill shows that it took effect', async (t) => {
  const pod = podOf();
  const after = (seconds) =>
    stopOf([version(pod), version(pod, {}, { grace: 5 }), version(pod, { app: ended(seconds, 137) }, { grace: 0 })]);
  hasFields(t, after(30), { graceSeconds: 30, shortened: false, containers: [{ outcome: 'killed' }] });
  hasFields(t, after(6), { graceSeconds: 5, shortened: true, containers: [{ outcome: 'killed' }] });
});

t.test('a forced delete is unknown, even where a finalizer lets a status arrive', async (t) => {
  const stop = stopOf([version(podOf(), {}, { grace: 0 }), version(podOf(), { app: ended(2, 137) }, { grace: 0 })]);
  hasFields(t, stop, { shortened: true, heldBy: null, containers: [{ seconds: null, outcome: 'unknown' }] });
});

t.test("the kubelet's own stops are timed from the deadline, or from its Event", async (t) => {
  const last = (spec, reason) =>
    version(podOf(spec), { app: ended(31, 137) }, { grace: null, phase: 'Failed', reason, startTime: at(-60) });
  const overdue = stopOf([last({ activeDeadlineSeconds: 60 }, 'DeadlineExceeded')]);
  hasFields(t, overdue, { cause: 'deadline', shortened: false, containers: [{ seconds: 31, outcome: 'killed' }] });
  const evictedAt = (seconds) => ({ events: [{ reason: 'Evicted', firstAt: BEGAN + seconds }] });
  const evicted = { cause: 'evicted', graceSeconds: null, shortened: true };
  hasFields(t, stopOf([last({}, 'Evicted')], evictedAt(29)), { ...evicted, containers: [{ seconds: 2 }] });
  hasFields(t, stopOf([last({}, 'Evicted')]), { ...evicted, containers: [{ seconds: null }] });

  const [unexplained, completed] = ['Always', 'Never'].map((restartPolicy) => last({ restartPolicy }));
  t.hasStrict(stopOf([unexplained], evictedAt(0)), evicted, 'an Event explains an end that has no reason');
  t.strictSame([stopOf([unexplained]), stopOf([completed])], [undefined, undefined]);
});

t.test('a native sidecar holds the pod only if it takes longer than the app, or alone runs out of grace', async (t) => {
  const pod = podOf({ initContainers: [{ name: 'proxy', restartPolicy: 'Always' }] });
  t.equal(deleted(pod, { app: ended(20), proxy: ended(25) }).heldBy, 'app');
  t.equal(deleted(pod, { app: ended(2), proxy: ended(9) }).heldBy, 'proxy');
  t.equal(deleted(pod, { app: ended(31), proxy: ended(33, 137) }).heldBy, 'app');
  t.equal(deleted(pod, { app: ended(30, 137), proxy: ended(32, 137) }).heldBy, 'app');
  t.equal(deleted(pod, { app: ended(20), proxy: ended(30, 137) }).heldBy, 'proxy');
});

t.test('of very many containers, those that ended worst are kept', async (t) => {
  const pod = podOf({ containers: Array.from({ length: 40 }, (_, index) => ({ name: `c${index}` })) });
  const states = Object.fromEntries(pod.spec.containers.map(({ name }) => [name, ended(1)]));
  const stop = deleted(pod, { ...states, c39: ended(30, 137) });
  t.strictSame([stop.containers.length, stop.containers.at(-1).outcome], [16, 'killed']);
  t.equal(stopsThatCount([stop], workloadOf(pod)).length, 1);
});

t.test("the sidecar's record is taken only if it is sound", async (t) => {
  const hook = { hook: 'preStop', seconds: 1.2, outcome: 'failed' };
  const record = (entry, rest) =>
    JSON.stringify({ version: 1, containers: [{ name: 'app', hooks: [hook], ...entry }], ...rest });
  const read = (message, pod = inject(podOf()), state = ended(2)) =>
    deleted(pod, { app: state, gracekeeper: ended(3, 0, { message }) }, state === WAITING ? { app: WAITING } : {})
      .containers;

  hasFields(t, read(record({ sigterm: 'unhandled' })), [{ name: 'app', sigterm: 'unhandled', hooks: [hook] }]);
  t.strictSame(read(record({ hooks: [{ ...hook, output: 'secret' }] }))[0].hooks, [hook], 'and no text of its own');
  hasFields(
    t,
    read(record(), undefined, WAITING),
    [{ outcome: 'unknown', hooks: [hook] }],
    'also of a container that is down',
  );
  for (const message of [
    'panic: \u001b[2J',
    'null',
    record().slice(0, -3),
    record({}, { version: 2 }),
    record({}, { padding: 'x'.repeat(1024) }),
    record({ name: 'stranger' }),
    record({ sigterm: '<script>' }),
    record({ hooks: [hook, hook] }),
    ...[{ seconds: -1 }, { seconds: 1e300 }, { outcome: '$(id)' }, { hook: 'postStart' }].map((odd) =>
      record({ hooks: [{ ...hook, ...odd }] }),
    ),
  ]) {
    t.strictSame(read(message), read(undefined), message.slice(0, 100));
  }
  const lookalike = podOf({ initContainers: [{ name: 'gracekeeper', restartPolicy: 'Always' }] });
  t.strictSame(
    read(record(), lookalike).map(({ name, hooks }) => [name, hooks]),
    [
      ['gracekeeper', []],
      ['app', []],
    ],
  );
});

t.test('a stop counts while grace, hooks and commands are as they were', async (t) => {
  const request = { httpGet: { port: 8080, path: '/', scheme: 'HTTP' } };
  const containers = [app, { name: 'http', lifecycle: { preStop: request } }, { name: 'bare' }];
  const pod = inject(podOf({ containers: [...containers, { name: 'mesh' }] }, { 'gracekeeper.dev/drain-delay': '5s' }));
  const states = Object.fromEntries(['app', 'http', 'bare', 'mesh', 'gracekeeper'].map((name) => [name, ended(6)]));
  const stop = deleted(pod, states);
  t.hasStrict(stop, { graceSeconds: 40, originalGraceSeconds: 30, shortened: false });
  const counts = (spec, one = stop) => stopsThatCount([one], workloadOf(podOf({ containers, ...spec }))).length === 1;
  const withApp = (change) => ({ containers: [{ ...app, ...change }, ...containers.slice(1)] });

  t.equal(counts({}), true, 'whatever injection and other webhooks added');
  t.equal(counts(withApp({ image: 'app:2', env: [{ name: 'A', value: 'b' }] })), true);
  t.equal(counts({}, deleted(pod, { ...states, bare: ended(-9) })), true, 'and though a container had ended earlier');
  t.equal(counts({ terminationGracePeriodSeconds: 60 }), false);
  t.equal(counts({ containers: [...containers, { name: 'new' }] }), false);
  t.equal(counts({}, { ...stop, shortened: true }), false);
  for (const change of [{ command: ['tini'] }, { args: ['-v'] }, { lifecycle: { preStop: exec('drain', '-q') } }]) {
    t.equal(counts(withApp(change)), false, JSON.stringify(change));
  }
  t.equal(stop.containers[0].digest, '135b', 'stored reports hold this digest');
});

t.test('a report keeps the last twenty stops, each once, and never drops a kill that is new', async (t) => {
  const made = (uid, second, state) => ({ ...deleted(podOf(), { app: state }), uid, began: at(second) });
  const clean = Array.from({ length: 25 }, (_, index) => made(`clean-${index}`, 100 + index, ended(1)));
  const kill = made('kill', 0, ended(30, 137));
  t.strictSame(mergeStops(clean.slice(0, 10), clean.slice(5)), clean.slice(5));
  t.strictSame(mergeStops(clean.slice(5), [kill]), [kill, ...clean.slice(6)]);
  t.strictSame(mergeStops([kill], clean), clean.slice(5));

  const states = [
    ended(0),
    ended(15),
    ended(30),
    ended(30, 137),
    ended(1, 137, { reason: 'OOMKilled' }),
    ended(1, 1),
    LOST,
  ];
  t.equal(pictureOfStops([...states.map((state) => made('u', 0, state)), { ...kill, shortened: true }]), '▁▅█XM!?x');
});

t.test("a report's name is valid whatever its workload is called", async (t) => {
  t.equal(stopReportName({ kind: 'CronJob', name: 'a.b--c' }), 'cronjob-a.b--c');
  const names = ['a'.repeat(253), `${'a'.repeat(252)}b`, 'A:b', '../x', ''].map((name) =>
    stopReportName({ kind: 'Kafka', name }),
  );
  for (const name of names) t.match(name, /^[a-z0-9][-a-z0-9]{0,251}[a-z0-9]$/);
  t.equal(new Set(names).size, names.length);
});
