import t from 'tap';
import { liveRules } from '#lib/core/rules/live/index.js';

const NOW = 1_800_000_000;
const DAY = 86_400;
const postStart = { handler: 'exec', allowedSeconds: 300, releasable: false };
const container = (name, fields) => ({ name, role: 'app', image: 'app:1', waiting: 'ContainerCreating', ...fields });
const app = (fields) => container('app', { postStart, ...fields });
const running = (fields) => app({ waiting: undefined, runningSince: NOW - 900, ...fields });
const event = (reason, ago = 400, name = 'app') => ({
  reason,
  container: name,
  warning: /^(Failed|BackOff)/.test(reason),
  lastAt: NOW - ago,
});
const pod = (fields) => ({
  name: 'web-0',
  startedAt: NOW - 1000,
  graceSeconds: 30,
  finalizers: [],
  containers: [app()],
  nodeName: 'n1',
  node: { state: 'ready', images: [] },
  events: [],
  ...fields,
});
const outlines = [{ specPath: ['spec'], containers: [{ name: 'app', path: ['app'], digests: { preStop: 'abc' } }] }];

function check(id, fields, now = NOW) {
  const workload = {
    apiVersion: 'apps/v1',
    kind: 'StatefulSet',
    name: 'web',
    namespace: 'shop',
    outlines,
    pods: [],
    failures: [],
    ...fields,
  };
  return liveRules.find((rule) => rule.id === id).check(workload, now);
}

function table(id, describe, rows) {
  t.test(id, async (t) => {
    for (const [name, fields, expected] of rows) {
      t.same(check(id, { pods: [pod(fields)] }).map(describe), expected ? [expected] : [], name);
    }
  });
}

const started = [event('Started')];
const down = { state: 'down', images: [] };
const withImage = { state: 'ready', images: ['docker.io/library/app:1'] };
const init = (fields) => container('init', { role: 'init', waiting: undefined, ...fields });

table('stuck-in-poststart', ({ severity, container }) => `${severity} ${container}`, [
  ['started, and not reported since', { events: started }, 'error app'],
  ['within its limit', { events: [event('Started', 300)] }],
  ['with no hook', { events: started, containers: [container('app')] }],
  ['running', { events: started, containers: [running({ runningSince: NOW - 400 })] }],
  ['on a node that is down', { events: started, node: down }],
  ['whose hook has failed', { events: [...started, event('FailedPostStartHook', 100)] }],
  [
    'that has exited since',
    { events: started, containers: [app({ waiting: 'CrashLoopBackOff', lastExitAt: NOW - 9 })] },
  ],
  [
    'hung in a restart',
    { events: started, containers: [app({ waiting: undefined, lastExitAt: NOW - 500 })] },
    'error app',
  ],
  [
    'hung in a restart within the second of the exit',
    { events: started, containers: [app({ waiting: undefined, lastStartAt: NOW - 900, lastExitAt: NOW - 400 })] },
    'error app',
  ],
  [
    'that exited within the second of its start',
    { events: started, containers: [app({ waiting: undefined, lastStartAt: NOW - 400, lastExitAt: NOW - 400 })] },
  ],
  [
    'hung after a liveness failure',
    { events: [event('Killing', 430), ...started], containers: [running()] },
    'error app',
  ],
  [
    'done, while the next image is pulled',
    { events: [...started, event('Pulling', 400, 'next')], containers: [app(), container('next')] },
  ],
  [
    'the second of two',
    { events: [...started, event('Started', 400, 'next')], containers: [app(), container('next', { postStart })] },
    'error next',
  ],
  ['with no events left', {}, 'warning app'],
  ['with no events left, and the image on the node', { node: withImage }, 'error app'],
  ['the same, but always pulled', { node: withImage, containers: [app({ pullPolicy: 'Always' })] }, 'warning app'],
  ['the same, but events unreadable', { node: withImage, events: undefined }, 'warning app'],
  ['pulling', { events: [event('Pulling')] }],
  ['only just pulled', { events: [event('Pulling'), event('Pulled', 2)] }],
  ['waiting for a volume', { events: [event('FailedMount')], node: withImage }],
  ['scheduled, while a slow volume raises no warning', { events: [event('Scheduled', 1000)] }],
  ['scheduled, and started', { events: [event('Scheduled', 1000), ...started] }, 'error app'],
  ['whose image is missing', { containers: [app({ waiting: 'ImagePullBackOff' })] }],
  [
    'behind an init container',
    { containers: [init({ runningSince: NOW - 900 }), app({ waiting: 'PodInitializing' })] },
  ],
  ['just after an init container', { containers: [init({ letsNextStart: true, lastExitAt: NOW - 5 }), app()] }],
]);

const deletion = { dueAt: NOW - 61, graceSeconds: 30 };
const finalizers = ['batch.kubernetes.io/job-tracking'];
const stopped = (ago) => ({ finished: true, containers: [app({ waiting: undefined, lastExitAt: NOW - ago })] });
const stopping = [running({ hasPreStop: true })];

table('stuck-terminating', ({ properties }) => properties.cause, [
  ['a minute late', { deletion: { ...deletion, dueAt: NOW - 60 } }],
  ['in postStart, whatever its finalizers', { deletion, finalizers, events: started }, 'postStart'],
  ['in preStop', { deletion, containers: stopping }, 'preStop'],
  ['on a node that is down, whatever its hooks', { deletion, finalizers, containers: stopping, node: down }, 'node'],
  ['stopped, with a finalizer', { deletion, finalizers, finished: true }, 'finalizer'],
  ['only just stopped, with its deletion time moved back', { deletion, finalizers, ...stopped(5) }],
  ['the same, a minute on', { deletion, finalizers, ...stopped(61) }, 'finalizer'],
  ['force-deleted, with a finalizer', { deletion: { ...deletion, graceSeconds: 0 }, finalizers }, 'finalizer'],
  ['stopped, with none', { deletion, finished: true }, 'node'],
]);

const past = (seconds) => ({ deadline: { at: NOW - seconds, seconds: 60, source: 'pod' }, containers: [running()] });

table('running-past-deadline', ({ properties }) => properties.cause, [
  ['only just', past(3)],
  ['finished', { ...past(20), finished: true }],
  ['in its grace period', past(20), 'grace'],
  ['beyond that', past(100), 'node'],
  ['on a node that is down', { ...past(20), node: down }, 'node'],
  ['in postStart', { ...past(100), containers: [app()], events: started }, 'postStart'],
]);

table('not-injected', ({ fix }) => fix.split(': ')[1], [
  ['missed', { missedInjection: true }, 'kubectl rollout restart statefulset/web -n shop'],
  ['on its way out', { missedInjection: true, deletion }],
  ['not asked for', {}],
]);

t.test("no command is made from another group's kind, or from a name that is not one", async (t) => {
  for (const owner of [{ apiVersion: 'apps.kruise.io/v1beta1' }, { name: 'web; reboot' }]) {
    t.notMatch(check('not-injected', { ...owner, pods: [pod({ missedInjection: true })] })[0].fix, 'kubectl');
  }
});

t.test('the next step fits the hook', async (t) => {
  const fix = (hook) => {
    const containers = [app({ postStart: { ...postStart, ...hook } })];
    return check('stuck-in-poststart', { pods: [pod({ events: started, containers })] })[0].fix;
  };
  t.equal(fix({ releasable: true }), 'End it now: gracekeeper release web-0 -n shop');
  t.match(fix({}), /^Kill the hook's process, from kubectl exec -it web-0 -n shop -c app/);
  t.match(fix({ handler: 'httpGet' }), /^Kill the server/);
});

t.test('hook-failed lasts while the hook is the same, for 30 days', async (t) => {
  const failure = { container: 'app', hook: 'preStop', digest: 'abc', lastAt: NOW };
  const found = (fields, now) => check('hook-failed', { failures: [{ ...failure, ...fields }] }, now).length;
  t.same([found({}, NOW + 30 * DAY), found({}, NOW + 31 * DAY), found({ digest: 'old' })], [1, 0, 0]);
  t.equal(found({ container: 'istio-proxy', digest: 'none' }), 1, 'a hook that another webhook added counts');
  const findings = check('hook-failed', { failures: [failure, { ...failure, lastAt: NOW - 3 * DAY }] });
  t.same(
    findings.map(({ properties }) => properties.lastFailed),
    ['2027-01-15'],
  );
});

t.test('findings do not change with the clock, or with the order of the pods', async (t) => {
  const fields = { ...past(100), deletion, containers: [app()], events: started, missedInjection: true };
  const pods = [pod({ ...fields, name: 'web-1' }), pod(fields), pod({ name: 'web-2', missedInjection: true })];
  const failures = [{ container: 'app', hook: 'preStop', digest: 'abc', lastAt: NOW }];
  for (const { id } of liveRules) {
    const findings = check(id, { pods, failures });
    t.ok(findings.length > 0, id);
    t.same(check(id, { pods: pods.toReversed(), failures }, NOW + 3000), findings);
  }
});
