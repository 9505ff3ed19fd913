import { readFileSync } from 'node:fs';
import { loadAll } from 'js-yaml';
import t from 'tap';
import { parsePolicy, summarise, publishedFailure } from '#lib/core/index.js';
import {
  NOW,
  ago,
  analysisOf,
  app,
  container,
  diagnosis,
  event,
  exec,
  exited,
  findings,
  injected,
  lifecycle,
  node,
  observe,
  ofRule,
  pod,
  running,
  runningFor,
  table,
  terminated,
  unready,
  waiting,
} from './pods.js';

const started = [event('Started')];
const down = node('Unknown');
const withImage = node('True', 'docker.io/library/app:1');
const timeout = (value) => ({ annotations: { 'gracekeeper.dev/poststart-timeout': value } });
const sidecar = (fields) => container('proxy', { restartPolicy: 'Always', status: runningFor(900), ...fields });
const initialising = [app({ status: waiting('PodInitializing') })];
const deleted = (late, rest) => ({ deletionTimestamp: ago(late), deletionGracePeriodSeconds: 30, ...rest });
const observed = { labels: { 'gracekeeper.dev/inject': 'observe' } };
const crashing = waiting('CrashLoopBackOff');
const restarted = (seconds) => app({ status: { ...unready(seconds).status, lastState: terminated(4000, 3000) } });
const handedOver = (seconds, fields) => ({
  inject: {},
  phase: 'Running',
  containers: [unready(seconds)],
  events: [event('Started', seconds)],
  ...fields,
});

table('stuck-in-poststart', ({ severity, container }) => `${severity} ${container}`, [
  ['started, and not reported since', { events: started }, 'error app'],
  ['within the default limit', { events: [event('Started', 300)] }],
  ['past a shorter limit of its own', { events: [event('Started', 100)], metadata: timeout('60s') }, 'error app'],
  ['past the default, within a longer limit', { events: started, metadata: timeout('1h') }],
  ['handed over, past its limit', handedOver(400), 'error app'],
  ['handed over, within a timeout that may have doubled', handedOver(400, { containers: [restarted(400)] })],
  ['handed over, past the longest that it can be', handedOver(2500, { containers: [restarted(2500)] }), 'error app'],
  [
    'handed over, restarted, past an annotated timeout',
    handedOver(400, { containers: [restarted(400)], metadata: timeout('300s') }),
    'error app',
  ],
  ['handed over, within it', handedOver(200)],
  ['handed over, within an annotated limit', handedOver(400, { metadata: timeout('1h') })],
  ['observed, past the default', handedOver(400, { metadata: observed }), 'error app'],
  [
    'handed over and done, but not ready',
    handedOver(400, { containers: [app({ status: { ...unready(400).status, started: true } })] }),
  ],
  ['handed over, failed and being stopped', handedOver(400, { events: [...started, event('Killing', 20)] })],
  ['handed over, in a deleted pod', handedOver(400, { metadata: deleted(0) })],
  [
    'probed again by a restarted kubelet',
    handedOver(400, { inject: { conditions: [{ type: 'ContainersReady', lastTransitionTime: ago(1) }] } }),
  ],
  ['to be handed over, with no events left', { inject: {} }],
  ['blocking since the sidecar is down', { events: started, inject: { status: crashing } }, 'error app'],
  [
    'visibly needing longer',
    { events: started, containers: [app({ lifecycle: { postStart: exec('sleep', '600') } })] },
  ],
  ['with no hook', { events: started, containers: [container('app')] }],
  ['running', { events: started, containers: [unready(400)] }],
  ['on a node that is down', { events: started, onNode: down }],
  ['whose hook has failed', { events: [...started, event('FailedPostStartHook', 100)] }],
  [
    'that has exited since',
    { events: started, containers: [app({ status: waiting('CrashLoopBackOff', { lastState: terminated(400, 9) }) })] },
  ],
  ['hung in a restart', { events: started, containers: [app({ status: exited(900, 500) })] }, 'error app'],
  [
    'hung in a restart within the second of the exit',
    { events: started, containers: [app({ status: exited(900, 400) })] },
    'error app',
  ],
  ['that exited within the second of its start', { events: started, containers: [app({ status: exited(400, 400) })] }],
  [
    'hung after a liveness failure',
    { events: [event('Killing', 430), ...started], containers: [unready(900)] },
    'error app',
  ],
  [
    'done, while the next image is pulled',
    { events: [...started, event('Pulling', 400, 'next')], containers: [app(), container('next')] },
  ],
  [
    'the second of two',
    { events: [...started, event('Started', 400, 'next')], containers: [app(), container('next', { lifecycle })] },
    'error next',
  ],
  ['with no events left', {}, 'warning app'],
  ['with no events left, and the image on the node', { onNode: withImage }, 'error app'],
  [
    'the same, but always pulled',
    { onNode: withImage, containers: [app({ imagePullPolicy: 'Always' })] },
    'warning app',
  ],
  ['the same, but events unreadable', { onNode: withImage, events: null }, 'warning app'],
  ['pulling', { events: [event('Pulling')] }],
  ['only just pulled', { events: [event('Pulling'), event('Pulled', 2)] }],
  ['waiting for a volume', { events: [event('FailedMount')], onNode: withImage }],
  ['scheduled, while a slow volume raises no warning', { events: [event('Scheduled', 1000)] }],
  ['scheduled, and started', { events: [event('Scheduled', 1000), ...started] }, 'error app'],
  ['whose image is missing', { containers: [app({ status: waiting('ImagePullBackOff') })] }],
  ['behind an init container', { init: [container('init', { status: runningFor(900) })], containers: initialising }],
  ['just after an init container', { init: [container('init', { status: exited(900, 5, 0) })] }],
  ['long after an init container', { init: [container('init', { status: exited(900, 800, 0) })] }, 'warning app'],
  ['behind the startup probe of a sidecar', { init: [sidecar({ startupProbe: {} })], containers: initialising }],
  ['after a sidecar that is up', { init: [sidecar()], containers: initialising }, 'warning app'],
]);

const finalizers = ['batch.kubernetes.io/job-tracking'];
const held = deleted(61, { finalizers });
const stopped = (seconds) => ({ phase: 'Succeeded', containers: [app({ status: exited(900, seconds) })] });
const stopping = [container('app', { lifecycle: { preStop: exec('/drain') }, status: runningFor(900) })];

table('stuck-terminating', ({ properties }) => properties.cause, [
  ['a minute late', { metadata: deleted(60) }],
  ['in postStart, whatever its finalizers', { metadata: held, events: started }, 'postStart'],
  ['with a handed-over postStart', handedOver(400, { metadata: deleted(61) }), 'node'],
  ['in preStop', { metadata: deleted(61), containers: stopping }, 'preStop'],
  ['on a node that is down, whatever its hooks', { metadata: held, containers: stopping, onNode: down }, 'node'],
  ['only just stopped, with its deletion time moved back', { metadata: held, ...stopped(5) }],
  ['the same, a minute on', { metadata: held, ...stopped(61) }, ['volume', 'finalizer']],
  ['force-deleted, with a finalizer', { metadata: { ...held, deletionGracePeriodSeconds: 0 } }, 'finalizer'],
  ['stopped, with none', { metadata: deleted(61), ...stopped(61) }, 'volume'],
  [
    'in postStart, with a finalizer of its own',
    { metadata: deleted(61, { finalizers: ['a/b'] }), events: started },
    ['postStart', 'finalizer'],
  ],
  [
    'on a node that is down, with one',
    { metadata: deleted(61, { finalizers: ['a/b'] }), onNode: down },
    ['node', 'finalizer'],
  ],
]);

const past = (seconds) => ({ spec: { activeDeadlineSeconds: 1000 - seconds }, containers: [running] });
const job = (spec) => ({ spec: { activeDeadlineSeconds: 80, ...spec }, status: { startTime: ago(100) } });

table('running-past-deadline', ({ properties }) => properties.cause, [
  ['only just', past(3)],
  ['finished', { ...past(20), phase: 'Failed' }],
  ['in its grace period', past(20), 'grace'],
  ['beyond that', past(100), 'node'],
  ['on a node that is down', { ...past(20), onNode: down }, 'node'],
  ['in postStart', { ...past(100), containers: [app()], events: started }, 'postStart'],
  ['with a handed-over postStart', handedOver(400, { spec: past(20).spec }), 'grace'],
  ["past its Job's, which comes first", { ...past(3), job: job(), metadata: deleted(-10) }, 'grace'],
  ["past its Job's, and never deleted", { ...past(3), job: job() }, 'controller'],
  ["past its own, which comes before its Job's", { ...past(100), job: job() }, 'node'],
  ['of a suspended Job', { containers: [running], job: job({ suspend: true }) }],
]);

const optedIn = { labels: { 'gracekeeper.dev/inject': 'enabled' } };
const missed = { metadata: optedIn, containers: [running] };
const bounded = [container('app', { lifecycle: { preStop: exec('sleep', '5') }, status: runningFor(900) })];

table('not-injected', ({ fix }) => fix.split(': ')[1], [
  ['missed', missed, 'kubectl rollout restart statefulset/web -n shop'],
  ['on its way out', { ...missed, metadata: deleted(0, optedIn) }],
  ['finished', { ...missed, phase: 'Succeeded' }],
  ['where the webhook does not look', { ...missed, behindWebhook: false }],
  ['not asked for', { containers: [running] }],
  ['with nothing to wrap', { ...missed, containers: bounded }],
]);

const delayLabels = { ...optedIn.labels, 'gracekeeper.dev/drain-delay': '5s' };
const server = [container('app', { ports: [{ containerPort: 80 }], status: runningFor(900) })];
const lacking = ({ message }) => /lacks (.*?)\./.exec(message)[1];
const NO_DELAY = 'the drain delay that is asked for, so it can be stopped while requests still arrive';

table('not-injected', lacking, [
  ['with hooks', missed, 'the sidecar that is asked for, so its hooks have no limit'],
  ['observed', { ...missed, metadata: observed }, 'the sidecar that is asked for, so its hooks are not recorded'],
  ['with no hook, and a delay of its own', { containers: server, metadata: { labels: delayLabels } }, NO_DELAY],
  ["with its namespace's delay", { containers: server, namespaceLabels: delayLabels }, NO_DELAY],
  ["that its namespace's delay does not reach", { containers: bounded, namespaceLabels: delayLabels }],
  ['delayed with no sidecar', { containers: server, metadata: { labels: delayLabels }, inject: {} }],
  [
    'injected before the delay was asked for',
    { containers: [{ ...server[0], lifecycle }], inject: {}, namespaceLabels: delayLabels },
    NO_DELAY,
  ],
]);

t.test('a pod that a quota leaves no room is reported, with a fix that gets it the sidecar', async (t) => {
  const resourceQuotas = [{ spec: { hard: { cpu: '10' } } }];
  const missedWith = (requests) => {
    const resources = { requests, limits: { cpu: '1', memory: '1Gi' } };
    const object = pod({ ...missed, containers: [{ ...running, resources }] });
    return observe(object, { analysis: () => analysisOf(object, {}, { resourceQuotas }) }).missed;
  };
  t.strictSame([missedWith({}), missedWith({ cpu: '999m' })], ['no-room', 'limits']);
});

t.test("a delay that is skipped for a later webhook's container is reported once", async (t) => {
  const proxy = container('istio-proxy', { lifecycle: { preStop: exec('drain') }, status: runningFor(900) });
  const metadata = { labels: delayLabels };
  const meshed = pod({ containers: [...server, proxy], metadata });
  const reported = (template) =>
    findings([meshed], { templates: { inUse: [summarise(analysisOf(template))] } })
      .filter(({ message }) => message.includes('a service mesh owns the hook'))
      .map(({ rule }) => rule);
  t.strictSame(reported(pod({ containers: server, metadata })), ['not-injected'], 'only the pod has the proxy');
  t.strictSame(reported(meshed), ['invalid-setting'], 'the template has it too');
});

t.test('a pod that 0.1.0 injected has missed nothing, whatever is asked for since', async (t) => {
  for (const form of ['sidecar', 'init']) {
    for (const object of loadAll(readFileSync(`test/released/0.1.0/injected-${form}.yaml`, 'utf8'))) {
      if (object.kind !== 'Pod') continue;
      object.metadata.labels = delayLabels;
      t.equal(observe({ ...object, status: {} }), undefined, object.metadata.name);
    }
  }
  t.ok(t.counts.pass > 0);
});

const sidecarIs = (status, fields) => ({ containers: [running], inject: { status }, ...fields });
const exitedAgain = { ...exited(20, 10), restartCount: 1 };

table('sidecar-down', ({ properties }) => properties.cause, [
  ['running', sidecarIs(runningFor(900))],
  ['being created', sidecarIs(waiting('PodInitializing'))],
  ['not to be pulled', sidecarIs(waiting('ImagePullBackOff')), 'image'],
  ['crashing', sidecarIs(crashing), 'failing'],
  ['between two crashes', sidecarIs(exitedAgain), 'failing'],
  ['about to be restarted at once', sidecarIs(exited(20, 1))],
  ['stopped after the app', sidecarIs(exitedAgain, { containers: [app({ status: exited(900, 11, 0) })] })],
  ['in a deleted pod', sidecarIs(crashing, { metadata: deleted(0) })],
  ['past the deadline', sidecarIs(crashing, past(1))],
  ['in a finished pod', sidecarIs(crashing, { phase: 'Failed' })],
  ['on a node that is down', sidecarIs(crashing, { onNode: down })],
  [
    'done, as an init container',
    { inject: { status: { ...exited(20, 10, 0), restartCount: 1 }, policy: { injection: { delivery: 'init' } } } },
  ],
  ["a user's own container of that name", { init: [sidecar({ name: 'gracekeeper', status: crashing })] }],
]);

t.test('nothing is kept of a healthy pod, and one with no hook is not even analysed', async (t) => {
  const healthy = [pod({ containers: [running] }), pod({ ...missed, containers: bounded }), injected(pod(missed))];
  for (const object of healthy) t.equal(observe(object), undefined);
  const plain = pod({ ...missed, containers: [container('app', { status: runningFor(900) })] });
  plain.status.conditions = [{ type: 'Ready', status: 'True' }];
  t.equal(observe(plain, { analysis: () => t.fail('it was analysed') }), undefined);
  t.equal(observe(pod(missed)).needsEvidence, false, 'and one that missed injection costs no request');
});

t.test("no command is made from another group's kind, or from a name that is not one", async (t) => {
  for (const owner of [{ apiVersion: 'apps.kruise.io/v1beta1' }, { name: 'web; reboot' }]) {
    t.match(ofRule('not-injected', [pod(missed)], { owner })[0].fix, /then replace the pods that have no/);
  }
});

t.test('the next step fits the state of the pod', async (t) => {
  const fix = (id, object, owner) => ofRule(id, [object], { events: started, owner })[0].fix;
  t.match(fix('stuck-in-poststart', injected(pod())), /^Provide what .*: gracekeeper release web-0 -n shop$/);
  t.match(
    fix('stuck-in-poststart', pod()),
    /^Provide what .* Killing the hook would only restart the container into it/,
  );
  const gone = pod({ metadata: deleted(61) });
  t.equal(fix('stuck-terminating', injected(gone)), 'End all of its hooks at once: gracekeeper release web-0 -n shop');
  t.match(fix('stuck-terminating', injected(gone, { status: crashing })), /: gracekeeper why pod\/web-0 -n shop$/);
  t.match(
    fix('stuck-terminating', gone, { asked: true }),
    /^Stop "app" from a shell on node n1: crictl stop --timeout 30 /,
  );
});

const published = { container: 'app', hook: 'preStop', hookDigest: '82542b', lastFailed: '2027-01-15' };

t.test('findings rest on observation, and change neither with the clock nor with the order of the pods', async (t) => {
  const containers = [app({ lifecycle: { ...lifecycle, preStop: exec('/drain') } })];
  const fields = { ...past(100), metadata: deleted(61), containers };
  const pods = [pod({ ...fields, name: 'web-1' }), pod(fields), pod({ ...missed, name: 'web-2' })];
  const templates = { inUse: [], last: summarise(analysisOf(pods[0])) };
  const options = { events: started, templates, owner: { hookFailures: [publishedFailure(published)] } };
  const found = findings(pods, options);
  t.strictSame(
    found.map(({ rule, restsOn }) => [rule, restsOn]),
    ['stuck-in-poststart', 'stuck-terminating', 'running-past-deadline', 'hook-failed', 'not-injected'].map((id) => [
      id,
      'observation',
    ]),
  );
  t.strictSame(findings(pods.toReversed(), { ...options, now: NOW + 3000 }), found);
});

const overGrace = (name, seconds = 75) => container(name, { lifecycle: { preStop: exec('sleep', String(seconds)) } });
const templateOf = (containers) => summarise(analysisOf(pod({ containers })));

t.test("a finding outside the owner's own spec says where it is, and offers no edit", async (t) => {
  const [own, other] = [templateOf([overGrace('a')]), templateOf([overGrace('b')])];
  const [first, second] = findings([], { templates: { inUse: [own, other], own } });
  t.strictSame(first, own.findings[0]);
  t.match(second.fix, /This is in the Pods that StatefulSet web manages, not in its own spec\.$/);
  t.strictSame(second.remedy, { kind: 'manual', advice: second.fix });
});

t.test('an ignore annotation below the top owner reaches the live rules only', async (t) => {
  const ids = ['prestop-over-grace', 'stuck-in-poststart'];
  const templates = { inUse: [templateOf([overGrace('app')])] };
  const sorted = (owner, ...pods) => {
    const { findings, ignored } = diagnosis(pods.length > 0 ? pods : [pod()], { templates, owner });
    return [findings, ignored].map((list) => list.map(({ rule }) => rule));
  };
  const annotated = (until) =>
    pod({ metadata: { annotations: { 'gracekeeper.dev/ignore': ids[1], 'gracekeeper.dev/ignore-until': until } } });
  const ignores = ids.map((rule) => ({ rule }));
  t.strictSame(sorted({}), [ids, []]);
  t.strictSame(sorted({ ignores }), [[], ids]);
  t.strictSame(sorted({ ignoresBelow: ignores }), [[ids[0]], [ids[1]]]);
  t.strictSame(sorted({}, annotated()), [[ids[0]], [ids[1]]]);
  t.strictSame(sorted({}, annotated(), pod({ name: 'web-1' })), [ids, [ids[1]]], "a pod's hides none on the others");
  const policy = parsePolicy({ exemptions: { allowIgnoreAnnotation: false } });
  t.strictSame(sorted({ policy, ignores }, annotated()), [ids, []]);
  const ended = ids.map((rule) => ({ rule, until: '2001-01-01' }));
  t.strictSame(sorted({ ignores: ended, ignoresBelow: ended }, annotated('2001-01-01')), [ids, []], 'past their dates');
});

t.test('an owner keeps 25 findings of a rule over all its templates, and counts the rest', async (t) => {
  const many = (prefix, length) =>
    templateOf(Array.from({ length }, (_, index) => overGrace(`${prefix}${index}`, 75 + index)));
  const leftOut = (...inUse) =>
    findings([], { templates: { inUse } })
      .filter(({ rule }) => rule === 'prestop-over-grace')
      .map(({ message }) => Number(/ left out: (\d+)\.$/.exec(message)?.[1] ?? 0));
  t.strictSame(leftOut(many('a', 25)), Array(25).fill(0));
  t.strictSame(leftOut(many('a', 10), many('b', 40), many('c', 30)), [...Array(24).fill(0), 55]);
});
