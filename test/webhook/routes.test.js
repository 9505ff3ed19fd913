import jsonPatch from 'fast-json-patch';
import t from 'tap';
import { patchResponse } from '#lib/commands/serve/mutate.js';
import { CLEAN, deployment, OPAQUE, OVER_GRACE, patchOf, pod, reviewOf, shell } from './reviews.js';
import { appFor } from './serve.js';
import { exactLists, hasFields } from '../support/lists.js';

const PASSED = { uid: 'the-uid', allowed: true };
const enforce = { policy: { mode: 'enforce' } };

t.test('an answer is an AdmissionReview with the same uid, whatever the query', async (t) => {
  const { post } = appFor(t);
  const answer = await post('/validate?timeout=3s', reviewOf(pod(CLEAN)));
  t.equal(answer.statusCode, 200);
  t.match(answer.headers['content-type'], 'application/json');
  t.strictSame(answer.json(), { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response: PASSED });
});

t.test('a denial gives the errors, and still carries the warnings', async (t) => {
  const { ask, logs, metrics } = appFor(t, enforce);
  const response = await ask('/validate', reviewOf(pod({ ...OVER_GRACE, ...OPAQUE })));
  t.match(response, { allowed: false, status: { code: 403, message: /^prestop-over-grace: "web" .*75s/ } });
  t.strictSame(
    response.warnings.map((line) => line.split(':')[0]),
    ['poststart-unbounded'],
  );
  t.notOk('patch' in response || 'patchType' in response);
  t.match(
    logs,
    exactLists([{ level: 'info', msg: 'validate', outcome: 'denied', kind: 'Pod', namespace: 'shop', name: 'web' }]),
  );
  t.match(await metrics(), 'gracekeeper_admission_requests_total{route="validate",outcome="denied"} 1');
  t.match(await metrics(), 'gracekeeper_admission_findings_total{rule="prestop-over-grace",severity="error"} 1');
  t.match(await metrics(), 'gracekeeper_admission_duration_seconds_count{route="validate"} 1');
});

t.test('in audit mode a finding shows only in the audit annotations, the log and the metrics', async (t) => {
  const { ask, logs } = appFor(t, { policy: { mode: 'audit' } });
  t.strictSame(await ask('/validate', reviewOf(pod(OVER_GRACE))), {
    ...PASSED,
    auditAnnotations: { mode: 'audit', findings: 'error prestop-over-grace web' },
  });
  t.match(
    logs,
    exactLists([{ level: 'info', outcome: 'allowed', findings: [{ rule: 'prestop-over-grace', container: 'web' }] }]),
  );
});

t.test('an ignored finding is counted and logged, until its end date', async (t) => {
  const { ask, logs, metrics } = appFor(t, enforce);
  const ignoring = (until) => {
    const annotations = { 'gracekeeper.dev/ignore': 'prestop-over-grace', 'gracekeeper.dev/ignore-until': until };
    return ask('/validate', reviewOf(pod(OVER_GRACE, { metadata: { annotations } })));
  };
  t.strictSame(await ignoring('2999-01-01'), PASSED);
  hasFields(t, logs, [{ level: 'info', outcome: 'allowed', ignored: [{ rule: 'prestop-over-grace' }] }]);
  t.match(await ignoring('2001-01-01'), { allowed: false, status: { message: 'It was ignored until 2001-01-01.' } });
  t.match(await metrics(), 'admission_ignored_findings_total{rule="prestop-over-grace",severity="error"} 1');
});

t.test('the history is looked up only for an update that would be denied', async (t) => {
  const answers = [{ templates: [] }, { templates: [deployment(OVER_GRACE).spec.template] }, { failure: 'no right' }];
  const { ask, logs, metrics } = appFor(t, { ...enforce, revisionsOf: async () => answers.shift() });
  const update = (to, from) =>
    ask('/validate', reviewOf(deployment(to), { operation: 'UPDATE', oldObject: deployment(from) }));
  await update(CLEAN, OVER_GRACE);
  await update(OVER_GRACE, OVER_GRACE);
  t.match(
    (await ask('/validate', reviewOf(deployment(OVER_GRACE)))).status.message,
    /\ngracekeeper: if this is a rollback or a/,
  );
  t.equal(answers.length, 3);

  t.hasStrict(await update(OVER_GRACE, CLEAN), { allowed: false, auditAnnotations: { history: 'new' } });
  const warned = (why) => ({ allowed: true, warnings: [/^prestop-over-grace: /, why] });
  t.match(await update(OVER_GRACE, CLEAN), warned(/this is a rollback/));
  t.match(await update(OVER_GRACE, CLEAN), warned(/history could not be read/));
  t.hasStrict(logs.at(-1), { level: 'warn', outcome: 'warned', history: 'unreadable', cause: 'no right' });
  for (const outcome of ['new', 'rollback', 'unreadable'])
    t.match(await metrics(), `gracekeeper_admission_history_lookups_total{outcome="${outcome}"} 1`);
});

t.test('a workload that cannot be read gets no grace past the limit, and excuses none', async (t) => {
  const { ask } = appFor(t, { policy: { mode: 'strict', maxGracePeriodSeconds: 600 } });
  function withGrace(terminationGracePeriodSeconds, length) {
    const object = deployment(CLEAN);
    const initContainers = Array.from({ length }, (_, index) => ({ name: `c${index}` }));
    Object.assign(object.spec.template.spec, { terminationGracePeriodSeconds, initContainers });
    object.spec.template.metadata.annotations = { 'gracekeeper.dev/prestop-timeout': '10s' };
    return object;
  }
  const apply = (object, oldObject) =>
    ask('/validate', reviewOf(object, oldObject && { operation: 'UPDATE', oldObject }));
  const denied = { allowed: false, status: { message: /^grace-over-limit: .*\ngracekeeper: if this is a rollback/ } };
  const unchecked = { allowed: true, warnings: [/^gracekeeper: not checked: .*more than 500 containers/] };
  t.match(await apply(withGrace(600, 501)), unchecked);
  t.match(await apply(withGrace(86400, 501)), denied);
  t.match(await apply(withGrace(86400, 501), withGrace(600, 501)), denied);
  t.match(await apply(withGrace(86400, 0), withGrace(600, 501)), denied);
  t.match(await apply(withGrace(86400, 501), withGrace(86400, 501)), unchecked, 'one that exists can be scaled');
});

t.test('many findings fit the 4096 characters, errors first, and the rest are counted', async (t) => {
  const containers = Array.from({ length: 60 }, (_, index) => ({
    name: `c${index}`,
    image: 'web',
    lifecycle: index === 59 ? OVER_GRACE : OPAQUE,
  }));
  const { warnings } = await appFor(t).ask('/validate', reviewOf(pod(undefined, { containers })));
  t.ok(warnings.join('').length <= 4096);
  t.match(warnings[0], /^prestop-over-grace: "c59"/);
  t.match(warnings.at(-1), `gracekeeper: and ${60 - (warnings.length - 1)} more.`);
});

t.test('what is not ours to judge passes untouched, even in strict mode', async (t) => {
  const { ask, logs } = appFor(t, { policy: { mode: 'strict' } });
  const faulty = { ...OVER_GRACE, ...OPAQUE };
  const bad = pod(faulty);
  const reviews = {
    'a delete': reviewOf(null, { operation: 'DELETE', oldObject: bad }),
    'a connect': reviewOf({ kind: 'PodExecOptions' }, { operation: 'CONNECT', subResource: 'exec' }),
    'a subresource': reviewOf(bad, { subResource: 'status' }),
    'a mirror pod': reviewOf(pod(faulty, { metadata: { annotations: { 'kubernetes.io/config.mirror': 'x' } } })),
    'another kind': reviewOf({ apiVersion: 'v1', kind: 'ConfigMap' }),
    'no object': reviewOf(undefined),
  };
  for (const [name, review] of Object.entries(reviews)) {
    for (const route of ['/validate', '/mutate']) t.strictSame(await ask(route, review), PASSED, `${name} on ${route}`);
  }
  t.strictSame(await ask('/mutate', reviewOf(deployment(faulty))), PASSED, 'a template is never injected');
  t.strictSame([...new Set(logs.map(({ level, outcome }) => `${level} ${outcome}`))], ['debug ignored']);
});

t.test("exemptions go by the request's namespace and user", async (t) => {
  const exemptions = { namespaces: ['legacy'], users: ['velero'] };
  const { ask } = appFor(t, { policy: { mode: 'enforce', exemptions } });
  const isAllowed = async (request) => (await ask('/validate', reviewOf(pod(OVER_GRACE), request))).allowed;
  t.equal(await isAllowed({}), false);
  t.equal(await isAllowed({ namespace: 'legacy' }), true);
  t.equal(await isAllowed({ userInfo: { username: 'velero' } }), true);
});

t.test('a pod that asks for injection but reaches /validate without it is judged as it is', async (t) => {
  const { ask } = appFor(t, { ...enforce, namespaceLabels: { 'gracekeeper.dev/inject': 'enabled' } });
  const endless = { postStart: shell('until test -e /ready; do sleep 1; done') };
  t.equal((await ask('/validate', reviewOf(deployment(endless)))).allowed, true);
  t.equal((await ask('/validate', reviewOf(pod(endless)))).allowed, false);
});

t.test('/mutate injects once, and on an update puts back only what was there', async (t) => {
  const { ask, metrics } = appFor(t);
  const response = await ask('/mutate', reviewOf(pod(OPAQUE)));
  t.match(response, { ...PASSED, patchType: 'JSONPatch', auditAnnotations: { injected: 'web postStart 300s kill' } });
  const injected = jsonPatch.applyPatch(pod(OPAQUE), patchOf(response), true).newDocument;
  t.equal(injected.spec.initContainers[0].name, 'gracekeeper');
  t.strictSame(await ask('/mutate', reviewOf(injected)), PASSED, 'a reinvocation changes nothing');

  const reapplied = structuredClone(injected);
  reapplied.spec.containers[0].lifecycle = OPAQUE;
  const update = (object, oldObject) => ask('/mutate', reviewOf(object, { operation: 'UPDATE', oldObject }));
  t.strictSame(
    jsonPatch.applyPatch(reapplied, patchOf(await update(reapplied, injected)), true, false).newDocument,
    injected,
  );
  t.strictSame(await update(pod(OPAQUE), pod(OPAQUE)), PASSED, 'a pod that was not injected stays so');
  t.match(await metrics(), /^gracekeeper_injections_total 1$/m);
  t.match(await metrics(), 'gracekeeper_admission_requests_total{route="mutate",outcome="restored"} 1');
});

t.test('a skipped pod is counted by its reason', async (t) => {
  const { ask, metrics, logs } = appFor(t);
  t.strictSame(await ask('/mutate', reviewOf(pod(OPAQUE, { os: { name: 'windows' } }))), PASSED);
  t.match(await metrics(), /^gracekeeper_injection_skips_total\{reason="windows[\w-]*"\} 1$/m);
  t.match(logs, exactLists([{ level: 'info', outcome: 'unchanged', skips: [{ reason: /windows/ }] }]));
});

t.test('a patch that would not apply is never returned', async (t) => {
  const patches = [
    [{ op: 'add', path: '/spec/initContainers/0', value: {} }],
    [{ op: 'add', path: '/spec/volumes/-', value: {} }],
    [{ op: 'add', path: '/spec/containers/2', value: {} }],
    [{ op: 'replace', path: '/spec/absent', value: 1 }],
  ];
  for (const patch of patches) t.throws(() => patchResponse(pod(OPAQUE, { volumes: null }), patch), patch[0].path);
});

t.test('an odd object is allowed unchanged, logged and counted', async (t) => {
  const { ask, logs, metrics } = appFor(t, enforce);
  const odd = reviewOf(pod({ postStart: { exec: { command: 'hunter2' } } }));
  t.strictSame(await ask('/mutate', odd), PASSED);
  const field = 'spec.containers[0].lifecycle.postStart.exec.command';
  t.match(await ask('/validate', odd), exactLists({ ...PASSED, warnings: [`gracekeeper: not checked: ${field}`] }));
  t.match(logs[0], { level: 'warn', outcome: 'unreadable', cause: field });
  t.notMatch(JSON.stringify(logs), 'hunter2');
  t.match(await metrics(), 'gracekeeper_admission_requests_total{route="mutate",outcome="unreadable"} 1');
  t.strictSame(await ask('/mutate', reviewOf(pod({ postStart: { exec: {} } }))), PASSED);
});

t.test('when our own code throws, the object is allowed, and the log has the place but not the message', async (t) => {
  const { ask, logs, metrics } = appFor(t, { factsFor: () => JSON.parse('hunter2') });
  for (const route of ['validate', 'mutate']) {
    t.strictSame(await ask(`/${route}`, reviewOf(pod(OPAQUE))), PASSED);
    t.match(await metrics(), `gracekeeper_internal_errors_total{route="${route}"} 1`);
  }
  t.match(logs[0], { level: 'error', uid: 'the-uid', fault: { type: 'SyntaxError', frames: /^at / } });
  t.notMatch(JSON.stringify(logs), 'hunter2');
});

t.test('a body that is no review gets an error that says why, and does not quote it', async (t) => {
  const { post, logs } = appFor(t);
  const review = reviewOf(pod(CLEAN));
  const bodies = [
    ['', 400, 'the body is empty'],
    ['{"env": hunter2}', 400, 'the body is not JSON'],
    ['{"env": "hunter2" "x"}', 400, /not JSON \(at character 18\)/],
    ['"hunter2"', 400, /not an AdmissionReview.*top level/],
    [{ ...review, kind: 'hunter2' }, 400, /kind: .*"AdmissionReview"/],
    [{ ...review, apiVersion: 'admission.k8s.io/v1beta1' }, 400, /apiVersion: /],
    [{ ...review, request: undefined }, 400, /request: /],
    [reviewOf({}, { uid: '' }), 400, /request\.uid: /],
    [reviewOf({}, { operation: 'hunter2' }), 400, /request\.operation: .*CREATE/],
    [reviewOf({}, { userInfo: { groups: Array(500_000).fill(1) } }), 400, /groups: expected a list of strings$/],
    ['['.repeat(101), 400, 'nested more than 100 deep'],
    [`[${'0,'.repeat(1_000_000)}0]`, 413, 'more than 1000000 values'],
    [' '.repeat(20 * 1024 * 1024 + 1), 413, 'larger than 20 MiB'],
  ];
  for (const [body, status, error] of bodies) {
    const answer = await post('/validate', body, { 'content-type': 'application/json' });
    t.match({ status: answer.statusCode, ...answer.json() }, { status, error }, String(error));
    t.notMatch(answer.body, 'hunter2');
  }
  t.equal((await post('/mutate', '{}', { 'content-type': ';' })).statusCode, 415);
  t.equal(logs.filter(({ outcome }) => outcome === 'bad_request').length, bodies.length + 1);
  t.notMatch(JSON.stringify(logs), 'hunter2');
});

t.test('the limits leave alone what is just within them', async (t) => {
  const { post } = appFor(t);
  const brackets = JSON.stringify(reviewOf(pod(CLEAN, { note: `\\"${'[{'.repeat(200)}` })));
  t.equal((await post('/validate', brackets)).statusCode, 200, 'brackets in a string are not nesting');
  t.equal((await post('/validate', brackets.padEnd(20 * 1024 * 1024))).statusCode, 200, 'exactly 20 MiB');
});

t.test('a large review gets the same answer as a small one', async (t) => {
  const { post } = appFor(t, { namespaceLabels: { 'gracekeeper.dev/mode': 'enforce' } });
  const body = JSON.stringify(reviewOf(pod({ ...OVER_GRACE, ...OPAQUE })));
  for (const route of ['/validate', '/mutate']) {
    const [small, large] = await Promise.all([post(route, body), post(route, body.padEnd(300_000))]);
    t.match(small.body, route === '/validate' ? '"allowed":false' : 'JSONPatch');
    t.equal(large.body, small.body);
  }
});

t.test('facts are asked for afresh in each review of a workload', async (t) => {
  const modes = ['enforce', 'warn'];
  const { ask } = appFor(t, { factsFor: async () => ({ namespaceLabels: { 'gracekeeper.dev/mode': modes.shift() } }) });
  await ask('/validate', reviewOf({ apiVersion: 'v1', kind: 'ConfigMap' }));
  t.equal((await ask('/validate', reviewOf(pod(OVER_GRACE)))).allowed, false);
  t.equal((await ask('/validate', reviewOf(pod(OVER_GRACE)))).allowed, true);
});

t.test('an error that passes under enforce says why', async (t) => {
  const object = deployment(OVER_GRACE);
  const { warnings } = await appFor(t, enforce).ask(
    '/validate',
    reviewOf(object, { operation: 'UPDATE', oldObject: object }),
  );
  t.strictSame(warnings.slice(1), [
    'gracekeeper: not denied for prestop-over-grace, because this update does not make it worse.',
  ]);
});

t.test('/readyz says what it waits for, /healthz does not wait, and other paths are told the routes', async (t) => {
  let missing = ['namespaces', 'caBundle'];
  const { app, post } = appFor(t, { waitingFor: () => missing });
  t.match(await app.inject('/readyz'), { statusCode: 503, body: 'waiting for: namespaces, caBundle' });
  t.equal((await app.inject('/healthz')).statusCode, 200);
  missing = [];
  t.equal((await app.inject('/readyz')).statusCode, 200);
  t.match(await app.inject('/metrics'), { statusCode: 404, body: 'POST /validate' });
  t.match(await post('/', reviewOf(pod(CLEAN))), { statusCode: 404 });
});
