import t from 'tap';
import { review } from '#lib/index.js';
import { modeOf } from '#lib/core/index.js';
import { asKind, contextOf, findingsOf, pod, read, sh } from '../../support/workloads.js';

// An error, a warning and a note.
const faulty = (options) => pod({ preStop: sh('sleep 999'), grace: 700, container: { livenessProbe: {} }, ...options });
const ERROR = 'prestop-over-grace';
const WARNING = 'grace-over-limit';
const UNBOUNDED = 'poststart-unbounded';
const ENDLESS = sh('until test -e /ready; do sleep 1; done');
const deployment = (object = faulty(), fields) => asKind('Deployment', object, fields);
const ids = (findings) => findings.map(({ rule }) => rule);

function verdict(object, { old, user = {}, mode = 'enforce', exemptions, policy, facts } = {}) {
  const change = {
    operation: old === undefined ? 'CREATE' : 'UPDATE',
    workload: read(object),
    oldWorkload: old && read(old),
    user,
  };
  const { allowed, denials, warnings } = review(
    change,
    contextOf({ policy: { mode, exemptions, ...policy }, ...facts }),
  );
  return [allowed, ids(denials), ids(warnings)];
}

const WARNED = [true, [], [ERROR, WARNING]];
const DENIED = [false, [ERROR], [WARNING]];
const UNSEEN = [true, [], []];

t.test('the four modes', async (t) => {
  t.strictSame(verdict(faulty(), { mode: 'audit' }), UNSEEN);
  t.strictSame(verdict(faulty(), { mode: 'warn' }), WARNED);
  t.strictSame(verdict(faulty(), { mode: 'enforce' }), DENIED);
  t.strictSame(verdict(faulty(), { mode: 'strict' }), [false, [ERROR, WARNING], []]);
});

t.test("a namespace's label sets the mode, down to the minimum", async (t) => {
  const mode = (label, policy) => modeOf(contextOf({ policy, namespaceLabels: { 'gracekeeper.dev/mode': label } }));
  t.equal(mode('strict', {}), 'strict');
  t.equal(mode('audit', { mode: 'enforce' }), 'audit');
  t.equal(mode('audit', { mode: 'enforce', minimumMode: 'warn' }), 'warn');
  t.equal(mode('off', { mode: 'enforce' }), 'enforce');
});

t.test("a controller's object is not denied, unless its user is not among those listed", async (t) => {
  const owned = asKind('Pod', faulty(), { own: { ownerReferences: [{ controller: true }] } });
  const exemptions = { controllerUsers: ['operator'] };
  t.strictSame(verdict(owned), WARNED);
  t.strictSame(verdict(owned, { exemptions, user: { username: 'operator' } }), WARNED);
  t.strictSame(verdict(owned, { exemptions, user: { username: 'alice' } }), DENIED);
});

t.test('an update is denied only for a finding that the old object lacked', async (t) => {
  t.strictSame(verdict(deployment(faulty(), { replicas: 9 }), { old: deployment() }), WARNED, 'scaling');
  t.strictSame(verdict(deployment(), { old: deployment(pod()) }), DENIED, 'a new fault');
  t.strictSame(
    verdict(deployment(), { old: deployment(faulty({ container: { name: 'old' } })) }),
    DENIED,
    'in another container',
  );
  t.strictSame(verdict(deployment(), { old: null }), DENIED, 'an old object that cannot be read');
  t.strictSame(verdict(faulty(), { old: pod() }), WARNED, 'any update of a Pod');
});

t.test("an update may keep a fault, but not raise its severity or go further past the policy's limit", async (t) => {
  const passes = (from, to, policy, mode) => {
    const [old, updated] = [from, to].map((grace) => deployment(pod({ grace })));
    return verdict(updated, { old, policy, mode })[0];
  };
  const limit = { maxGracePeriodSeconds: 600 };
  t.strictSame(
    [700, 650, 701, 86400].map((to) => passes(700, to, limit)),
    [true, true, false, false],
  );
  t.equal(passes(700, 86400, { maxGracePeriodSeconds: 3600 }), false, 'from a warning of the same rule');
  t.equal(passes(700, 86400, { ...limit, rules: { [WARNING]: 'warning' } }, 'strict'), false, 'at any severity');
  t.equal(passes(700, 800, {}, 'strict'), true, "a platform's limit is not the policy's");
  t.equal(passes(700, 700, { rules: { [WARNING]: 'error' } }), true, 'the policy raises the old severity too');

  const [opaque, endless] = [sh('/app/warm'), ENDLESS].map((postStart) => deployment(pod({ postStart })));
  t.strictSame(verdict(endless, { old: opaque }), [false, [UNBOUNDED], []], 'a warning may not become an error');
  t.strictSame(verdict(opaque, { old: endless, mode: 'strict' }), [true, [], [UNBOUNDED]], 'but an error a warning');
});

t.test("a mistyped label of the namespace refuses no update, and excuses no fault of the workload's", async (t) => {
  const typo = { 'gracekeeper.dev/inject': 'yes' };
  const options = { old: deployment(pod()), mode: 'strict', facts: { namespaceLabels: typo } };
  t.strictSame(verdict(deployment(pod({ grace: 40 })), options), [true, [], ['invalid-setting']]);
  t.strictSame(verdict(deployment(pod({ labels: typo })), options), [false, ['invalid-setting'], ['invalid-setting']]);
});

t.test('a fault that the old object ignored is not new', async (t) => {
  const annotations = { 'gracekeeper.dev/ignore': ERROR };
  t.strictSame(verdict(deployment(), { old: deployment(faulty({ annotations })) }), WARNED, 'on its template');
  t.strictSame(verdict(deployment(), { old: deployment(faulty(), { own: { annotations } }) }), WARNED, 'on itself');
  t.strictSame(verdict(deployment(), { old: deployment(pod({ annotations })) }), DENIED, 'unless it had no such fault');
  const misspelt = deployment(pod({ annotations: { 'gracekeeper.dev/ignore': 'prestop' } }));
  t.strictSame(verdict(misspelt, { old: misspelt, mode: 'strict' }), [true, [], ['invalid-setting']]);
});

t.test('injection can be turned off for a hook that only injection limits', async (t) => {
  const annotations = { 'gracekeeper.dev/poststart-timeout': '60s' };
  const labelled = (value, hooks) =>
    deployment(pod({ postStart: ENDLESS, labels: { 'gracekeeper.dev/inject': value }, annotations, ...hooks }));
  const old = labelled('enabled');
  t.strictSame(verdict(labelled('disabled'), { old, mode: 'strict' }), [true, [], [UNBOUNDED, 'invalid-setting']]);
  t.strictSame(verdict(labelled('disabled', { preStop: sh('sleep 999') }), { old })[1], [ERROR], 'with no other fault');
  t.strictSame(verdict(labelled(undefined), { old })[1], [UNBOUNDED], 'and not by losing the label');
});

t.test("lowering a Job's deadline passes, and a CronJob's does not", async (t) => {
  const lowered = (kind, from) => {
    const withDeadline = (activeDeadlineSeconds) => asKind(kind, pod({ grace: 60 }), { activeDeadlineSeconds });
    return verdict(withDeadline(1), { old: withDeadline(from) })[0];
  };
  t.strictSame([lowered('Job', 600), lowered('Job', undefined), lowered('CronJob', 600)], [true, true, false]);
});

t.test('a queue can send a suspended Job to spot nodes', async (t) => {
  const job = (spec) => asKind('Job', pod({ grace: 60, spec }));
  const placed = job({ nodeSelector: { 'cloud.google.com/gke-spot': 'true' } });
  const old = job();
  old.spec.suspend = true;
  t.strictSame(verdict(placed, { old, mode: 'strict' }), [true, [], [WARNING]]);
  t.strictSame(verdict(placed, { mode: 'strict' }), [false, [WARNING], []], 'but it cannot be created so');
});

t.test('exemptions', async (t) => {
  const user = { username: 'velero', groups: ['restorers'] };
  t.strictSame(verdict(faulty(), { user, exemptions: { users: ['velero'] } }), UNSEEN);
  t.strictSame(verdict(faulty(), { user, exemptions: { groups: ['restorers'] } }), UNSEEN);
  t.strictSame(verdict(faulty(), { exemptions: { namespaces: ['shop'] } }), UNSEEN);
  t.strictSame(verdict(faulty(), { user, exemptions: { users: ['a'], groups: ['b'], namespaces: ['c'] } }), DENIED);
  t.strictSame(verdict(faulty({ annotations: { 'kubernetes.io/config.mirror': 'a' } })), UNSEEN);
});

t.test('the ignore annotation works on a workload or its template, if the policy allows it', async (t) => {
  const annotations = { 'gracekeeper.dev/ignore': `${ERROR}, ${WARNING}` };
  t.strictSame(verdict(deployment(faulty({ annotations }))), UNSEEN);
  t.strictSame(verdict(deployment(faulty(), { own: { annotations } })), UNSEEN);
  t.equal(verdict(faulty({ annotations }), { exemptions: { allowIgnoreAnnotation: false } })[0], false);
});

t.test('the policy changes or disables a rule, and the most serious finding comes first', async (t) => {
  const findings = findingsOf(faulty(), {
    policy: { rules: { [ERROR]: 'disabled', 'liveness-inherits-grace': 'error' } },
  });
  t.strictSame(
    findings.map(({ rule, severity }) => `${rule} ${severity}`),
    ['liveness-inherits-grace error', `${WARNING} warning`],
  );
});
