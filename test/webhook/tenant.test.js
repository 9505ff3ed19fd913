// One tenant cannot stall the rest, and gains nothing by trying.
import t from 'tap';
import { parsePolicy } from '#lib/index.js';
import { answer } from '#lib/commands/serve/answer.js';
import { Reviewer } from '#lib/commands/serve/reviewer.js';
import { Skim } from '#lib/commands/serve/skim.js';
import { waitFor } from '../support/wait.js';
import { costlyDeployment, deploymentOf, SHAPES, withPreStop } from './costly.js';
import { CLEAN, deployment, OPAQUE, OVER_GRACE, pod, reviewOf } from './reviews.js';
import { appFor } from './serve.js';

t.setTimeout(300_000);
const MIB = 1024 * 1024;
const policy = { mode: 'enforce', maxGracePeriodSeconds: 600 };
const text = (object, request) => JSON.stringify(reviewOf(object, request));
const updating = (oldObject) => ({ operation: 'UPDATE', oldObject });
const givenUp = (reason, count) =>
  `gracekeeper_admission_given_up_total{route="validate",reason="${reason}"} ${count}\n`;

function withGrace(grace, metadata) {
  const object = deploymentOf({ containers: [withPreStop('web', 'sleep 5')], terminationGracePeriodSeconds: grace });
  return { ...object, metadata: { ...object.metadata, ...metadata } };
}

t.test('the main thread takes a usual review, and leaves one that is costly in any way', async (t) => {
  const data = new Map(Array.from({ length: 3000 }, (_, index) => [`K${index}`, '1']));
  const factsFor = ({ configMaps }) => (configMaps ? { configMaps: new Map([['all', data]]) } : {});
  const reviewer = new Reviewer({ policy: parsePolicy(policy), factsFor });
  const isCheap = async (...review) => Boolean(await reviewer.answerIfCheap('validate', Buffer.from(text(...review))));
  const usual = deployment(OVER_GRACE);
  t.ok(await isCheap(usual, updating(usual)));
  const short = costlyDeployment({ length: 0 });
  t.notOk(await isCheap(short), 'short scripts with long loops');
  t.notOk(await isCheap(usual, updating(short)), 'the same in the old object');
  t.notOk(await isCheap(pod(CLEAN, { container: { envFrom: [{ configMapRef: { name: 'all' } }] } })), 'many keys');
  const ignoring = { annotations: { 'gracekeeper.dev/ignore': 'a,'.repeat(50_000) } };
  t.notOk(await isCheap(withGrace(30, ignoring)), 'a long setting');
  for (const [name, specOf] of Object.entries(SHAPES)) t.notOk(await isCheap(deploymentOf(specOf(100_000))), name);
});

t.test('a review that moves to a thread gets the answer that it would have had', async (t) => {
  const { post } = appFor(t, { policy });
  const object = costlyDeployment({ length: 0 });
  object.spec.template.spec.containers[0].lifecycle.postStart = OPAQUE.postStart;
  const bodies = { validate: text(object), mutate: text(pod(undefined, object.spec.template.spec)) };
  for (const [route, body] of Object.entries(bodies)) {
    const expected = await answer(route, Buffer.from(body), { policy: parsePolicy(policy), factsFor: () => ({}) });
    t.match(expected.body, route === 'validate' ? '"allowed":false' : 'JSONPatch');
    t.equal((await post(`/${route}`, body)).body, expected.body);
  }
});

t.test("a namespace whose reviews never end holds up no other's, and leaves room for them", async (t) => {
  let release;
  const stuck = new Promise((resolve) => (release = resolve));
  const factsFor = ({ workload, keys }) => (workload.namespace === 'tenant' && keys.length > 1 ? stuck : {});
  const { post, logs } = appFor(t, { policy, factsFor });
  const send = (namespace, bytes = 7 * MIB) => post('/validate', text(pod(CLEAN), { namespace }).padEnd(bytes));
  const flood = Array.from({ length: 5 }, () => send('tenant'));
  t.equal((await Promise.race(flood)).statusCode, 503);
  t.match((await send('shop', 300_000)).json().response, { allowed: true, warnings: undefined });
  const largest = send('shop');
  await waitFor('three to be refused', () => logs.filter(({ gaveUp }) => gaveUp).length === 3);
  release({});
  t.equal((await largest).statusCode, 200);
  t.strictSame((await Promise.all(flood)).map(({ statusCode }) => statusCode).sort(), [200, 200, 503, 503, 503]);
  t.match(logs[0], { level: 'warn', namespace: 'tenant', name: 'web', outcome: 'bad_request', gaveUp: 'no-room' });
});

t.test('a review whose budget ran out has its verdict, and is logged and counted', async (t) => {
  const { ask, logs, metrics } = appFor(t, { policy });
  const response = await ask('/validate', text(costlyDeployment({ salt: 'new' }), updating(costlyDeployment())));
  t.match(response, { allowed: true, warnings: [/^prestop-over-grace: "faulty"/] });
  t.match(logs, [{ level: 'warn', outcome: 'warned', gaveUp: 'budget', namespace: 'shop', name: 'costly' }]);
  t.match(await metrics(), givenUp('budget', 1));
});

t.test('a review that is given up on is denied for its grace period exactly when the whole one is', async (t) => {
  const { post, logs, metrics } = appFor(t, { policy: { ...policy, exemptions: { users: ['velero'] } } });
  const ignoring = { annotations: { 'gracekeeper.dev/ignore': 'uneven-shutdown, grace-over-limit' } };
  const probed = withGrace(30);
  probed.spec.template.spec.containers[0].livenessProbe = { terminationGracePeriodSeconds: 86400 };
  const cases = {
    'past the limit': [true, withGrace(86400)],
    'at the limit': [false, withGrace(600)],
    raised: [true, withGrace(86400), updating(withGrace(700))],
    kept: [false, withGrace(700), updating(withGrace(700))],
    lowered: [false, withGrace(30), updating(withGrace(700))],
    "a probe's": [false, probed],
    "raised to a probe's": [true, withGrace(86400), updating(probed)],
    'behind a key named oldObject': [
      true,
      withGrace(86400, { oldObject: null }),
      updating(withGrace(30, { oldObject: {} })),
    ],
    'a pod': [true, pod(CLEAN, { terminationGracePeriodSeconds: 86400 })],
    ignored: [false, withGrace(86400, ignoring)],
    'an exempt user': [false, withGrace(86400), { userInfo: { username: 'velero' } }],
    "a controller's": [false, withGrace(86400, { ownerReferences: [{ controller: true }] })],
  };
  for (const [name, [isDenied, ...review]] of Object.entries(cases)) {
    const whole = (await post('/validate', text(...review))).json().response;
    const late = await post('/validate?timeout=1ms', text(...review).padEnd(300_000));
    t.equal(whole.allowed, !isDenied, name);
    if (isDenied) t.strictSame(late.json().response.status, whole.status, name);
    else t.equal(late.statusCode, 503, name);
  }
  t.match(logs[1], { level: 'warn', outcome: 'denied', gaveUp: 'timeout', namespace: 'shop', name: 'costly' });
  t.match(await metrics(), givenUp('timeout', Object.keys(cases).length));
});

t.test('no other way of giving up lets a grace period past the limit', async (t) => {
  const having = (fields) => deploymentOf({ containers: [], ...fields, terminationGracePeriodSeconds: 86400 });
  const cases = [
    ['too-large', having({ note: ' '.repeat(9 * MIB) })],
    ['too-large', having({ note: Array(1_000_001).fill(0) })],
    ['too-large', having({ note: JSON.parse('['.repeat(101) + ']'.repeat(101)) })],
    ['unreadable', having({ initContainers: Array(501).fill({ name: 'init' }) })],
    ['error', withGrace(86400)],
  ];
  for (const [gaveUp, object] of cases) {
    let failures = gaveUp === 'error' ? 1 : 0;
    const { ask, logs } = appFor(t, { policy, factsFor: () => (failures-- > 0 ? JSON.parse('{') : {}) });
    t.match(await ask('/validate', text(object)), { allowed: false, status: { message: /^grace-over-limit/ } });
    t.match(logs, [{ outcome: 'denied', gaveUp }]);
  }
});

t.test('where nothing is ever denied, a review that is given up on passes', async (t) => {
  const body = text(withGrace(86400)).padEnd(300_000);
  const late = (mode, route = 'validate') =>
    appFor(t, { policy: { ...policy, mode } }).post(`/${route}?timeout=1ms`, body);
  t.match((await late('warn')).json().response, { allowed: true, warnings: [/^gracekeeper: not checked: .*timeout/] });
  t.strictSame((await late('audit')).json().response, { uid: 'the-uid', allowed: true });
  t.equal((await late('warn', 'mutate')).statusCode, 503, 'but failurePolicy decides on a pod that is not injected');
});

t.test('a skim is the same wherever the chunks end', async (t) => {
  const metadata = { annotations: { 'gracekeeper.dev/ignore': 'grace-over-limit' } };
  const body = Buffer.from(text(withGrace(86400, metadata), updating(withGrace(700))));
  for (const size of [1, 7, 100, body.length]) {
    const skim = new Skim();
    for (let at = 0; at < body.length; at += size) skim.write(body.subarray(at, at + size));
    t.strictSame(
      [skim.head.namespace, skim.object, skim.oldObject],
      ['shop', { ignoresGraceLimit: true, grace: 86400 }, { grace: 700 }],
    );
  }
});
