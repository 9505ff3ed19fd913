// One tenant cannot stall the rest, and gains nothing by trying.
import t from 'tap';
import { Throttle } from '#lib/commands/serve/throttle.js';
import { waitFor } from '../support/wait.js';
import { costlyDeployment, deploymentOf, withPreStop } from './costly.js';
import { CLEAN, pod, reviewOf } from './reviews.js';
import { appFor } from './serve.js';
import { exactLists } from '../support/lists.js';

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

t.test("after a costly review its namespace's next ones wait in order, and no other's do", async (t) => {
  const [throttle, done] = [new Throttle(), []];
  const run = (namespace, name, { costMs = 0, deadline = Infinity } = {}) =>
    throttle.run(namespace, deadline, () => {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, costMs);
      return done.push(name);
    });
  const results = await Promise.all([
    run('tenant', 'costly', { costMs: 20 }),
    run('tenant', 'second', { costMs: 20 }),
    run('tenant', 'late', { deadline: 0 }),
    run('tenant', 'third'),
    run('shop', 'other'),
  ]);
  t.strictSame(done, ['costly', 'other', 'second', 'third']);
  t.strictSame(results, [1, 3, undefined, 4, 2]);
});

t.test('large bodies share a bounded room, which takes a smaller one and is free again afterwards', async (t) => {
  const held = [];
  const factsFor = ({ namespace }) => (namespace === 'tenant' ? new Promise((resolve) => held.push(resolve)) : {});
  const { post, logs } = appFor(t, { policy, factsFor });
  const send = async (namespace, bytes) =>
    (await post('/validate', text(pod(CLEAN), { namespace }).padEnd(bytes))).statusCode;
  const first = send('tenant', 17 * MIB);
  await waitFor('the first review to begin', () => held.length);
  t.strictSame([await send('shop', 17 * MIB), await send('shop', 3 * MIB)], [503, 200]);
  t.hasStrict(logs[0], { level: 'warn', outcome: 'bad_request', gaveUp: 'no-room' });
  held[0]({});
  t.strictSame([await first, await send('shop', 17 * MIB)], [200, 200]);
});

t.test('a review whose budget ran out has its verdict, and is logged and counted', async (t) => {
  const { ask, logs, metrics } = appFor(t, { policy });
  const response = await ask('/validate', text(costlyDeployment({ salt: 'new' }), updating(costlyDeployment())));
  t.match(response, { allowed: true, warnings: { length: 2, 0: /^prestop-over-grace: "faulty"/ } });
  t.match(
    logs,
    exactLists([{ level: 'warn', outcome: 'warned', gaveUp: 'budget', namespace: 'shop', name: 'costly' }]),
  );
  t.match(await metrics(), givenUp('budget', 1));
  const raised = costlyDeployment({ salt: 'new', terminationGracePeriodSeconds: 86400 });
  t.match(await ask('/validate', text(raised, updating(costlyDeployment()))), {
    status: { message: /^grace-over-limit/ },
  });
});

t.test(
  'a review that is too large to check is denied for its grace period exactly when the whole one is',
  async (t) => {
    const { ask, logs, metrics } = appFor(t, { policy: { ...policy, exemptions: { users: ['velero'] } } });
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
      'a pod': [true, pod(CLEAN, { terminationGracePeriodSeconds: 86400 })],
      ignored: [false, withGrace(86400, ignoring)],
      'an exempt user': [false, withGrace(86400), { userInfo: { username: 'velero' } }],
      "a controller's": [false, withGrace(86400, { ownerReferences: [{ controller: true }] })],
    };
    for (const [name, [isDenied, object, request]] of Object.entries(cases)) {
      const whole = await ask('/validate', text(object, request));
      const large = await ask('/validate', text({ ...object, padding: Array(40_000).fill(0) }, request));
      t.strictSame([whole.allowed, large.allowed, large.status], [!isDenied, !isDenied, whole.status], name);
      if (!isDenied)
        t.strictSame(large.warnings, ['gracekeeper: not checked: the review holds more than 40000 values']);
    }
    t.match(logs[1], { level: 'warn', outcome: 'denied', gaveUp: 'too-large', namespace: 'shop', name: 'costly' });
    t.match(await metrics(), givenUp('too-large', Object.keys(cases).length));
  },
);

t.test('no other way of giving up lets a grace period past the limit', async (t) => {
  const having = (fields) => deploymentOf({ containers: [], ...fields, terminationGracePeriodSeconds: 86400 });
  const cases = [
    ['unreadable', having({ initContainers: Array(501).fill({ name: 'init' }) })],
    ['error', withGrace(86400)],
  ];
  for (const [gaveUp, object] of cases) {
    let failures = gaveUp === 'error' ? 1 : 0;
    const { ask, logs } = appFor(t, { policy, factsFor: () => (failures-- > 0 ? JSON.parse('{') : {}) });
    t.match(await ask('/validate', text(object)), { allowed: false, status: { message: /^grace-over-limit/ } });
    t.match(logs, exactLists([{ outcome: 'denied', gaveUp }]));
  }
});

t.test('a review whose turn comes too late is left to failurePolicy, unless its verdict is certain', async (t) => {
  t.capture(Throttle.prototype, 'run', async () => undefined);
  const late = async (mode, route, grace) => {
    const answer = await appFor(t, { policy: { ...policy, mode } }).post(
      route,
      text(pod(CLEAN, { terminationGracePeriodSeconds: grace })),
    );
    const { error, response } = answer.json();
    return [answer.statusCode, error ?? response.status?.message.split(':')[0] ?? response.warnings];
  };
  const cause = 'costly reviews in this namespace used up the timeout';
  t.strictSame(await late('enforce', '/validate', 86400), [200, 'grace-over-limit']);
  t.strictSame(await late('enforce', '/validate', 30), [503, cause]);
  t.strictSame(await late('warn', '/validate', 86400), [200, [`gracekeeper: not checked: ${cause}`]]);
  t.strictSame(await late('warn', '/mutate', 30), [503, cause]);
});
