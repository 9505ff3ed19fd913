import t from 'tap';
import { review, wayOut } from '#lib/core/index.js';
import { asKind, contextOf, pod, read, sh } from '../../support/workloads.js';

const faulty = (options) => pod({ preStop: sh('sleep 75'), ...options });
const templateOf = (object) => asKind('Deployment', object).spec.template;
const historyOf = (...pods) => ({ templates: pods.map(templateOf) });

/** Whether `enforce` allows the update from one pod template to another, and what it made of the history. */
function outcome(to, revisions, { from = pod(), kind = 'Deployment', policy } = {}) {
  const [workload, oldWorkload] = [to, from].map((object) => object && read(asKind(kind, object)));
  const context = contextOf({ policy: { mode: 'enforce', ...policy }, revisions });
  const { allowed, history } = review({ operation: 'UPDATE', workload, oldWorkload, user: {} }, context);
  return [allowed, history];
}

const ROLLBACK = [true, 'rollback'];
const NEW = [false, 'new'];

t.test('an update back to a template in the revision history passes, and no other', async (t) => {
  const history = historyOf(pod(), faulty());
  for (const kind of ['Deployment', 'StatefulSet', 'DaemonSet'])
    t.strictSame(outcome(faulty(), history, { kind }), ROLLBACK, kind);
  t.strictSame(outcome(faulty(), history, { from: null }), ROLLBACK, 'from an object that cannot be read');
  t.strictSame(outcome(faulty({ container: { image: 'web:2' } }), history), NEW, 'the same fault in another image');
  t.strictSame(outcome(faulty({ others: [{ name: 'more' }] }), history), NEW, 'with one more container');
  t.strictSame(outcome(faulty(), historyOf(faulty({ grace: 90 }))), NEW, 'with a field less');
  t.strictSame(outcome(faulty(), { templates: [undefined, null, 'text', { spec: [] }] }), NEW, 'no template');
});

t.test('what Kubernetes and others have added to a template does not hide a rollback', async (t) => {
  const hashed = faulty({ labels: { 'pod-template-hash': 'abc' }, spec: { affinity: null } });
  t.strictSame(outcome(faulty(), historyOf(hashed)), ROLLBACK);
  const annotations = { 'kubectl.kubernetes.io/restartedAt': '2026-01-01T00:00:00Z' };
  t.strictSame(outcome(faulty({ annotations }), historyOf(faulty()), { from: pod({ annotations }) }), ROLLBACK);
  t.strictSame(outcome(faulty({ annotations }), historyOf(faulty())), NEW, 'unless the update itself adds it');
});

t.test('a fault that comes from losing a label is no rollback to the present revision', async (t) => {
  const postStart = sh('until test -e /ready; do sleep 1; done');
  const from = pod({ postStart, labels: { 'gracekeeper.dev/inject': 'enabled' } });
  t.strictSame(outcome(pod({ postStart }), historyOf(from), { from }), NEW);
});

t.test('the history is wanted only where it could lift a denial', async (t) => {
  t.strictSame(outcome(faulty(), undefined), [false, 'wanted']);
  t.strictSame(outcome(pod({ grace: 40 }), undefined), [true, undefined]);
  t.strictSame(outcome(faulty(), undefined, { policy: { mode: 'warn' } }), [true, undefined]);
  for (const kind of ['CronJob', 'ReplicaSet'])
    t.strictSame(outcome(faulty(), historyOf(faulty()), { kind }), [false, undefined], kind);
});

t.test('a history that cannot be read lets the update pass, but no history lifts the limit on grace', async (t) => {
  const failed = { failure: 'forbidden' };
  t.strictSame(outcome(faulty(), failed), [true, 'unreadable']);
  const [long, policy] = [pod({ grace: 86400 }), { maxGracePeriodSeconds: 600 }];
  for (const revisions of [failed, historyOf(long)])
    t.strictSame(outcome(long, revisions, { policy }), [false, undefined]);
});

t.test('a denial names the ways out that the policy leaves open', async (t) => {
  function advice(object, policy) {
    const [workload, context] = [read(asKind('CronJob', object)), contextOf({ policy: { mode: 'strict', ...policy } })];
    const { denials } = review({ operation: 'CREATE', workload, user: {} }, context);
    return wayOut(denials, workload, context.policy).replace('gracekeeper: if this is a rollback or a restore, ', '');
  }
  const label = (mode) => `label the namespace gracekeeper.dev/mode=${mode} until it is done`;
  const annotate = "add prestop-over-grace to the CronJob's annotation gracekeeper.dev/ignore";
  const closed = { minimumMode: 'enforce', exemptions: { allowIgnoreAnnotation: false } };
  t.equal(advice(faulty()), `${label('warn')}, or ${annotate}.`);
  t.equal(advice(faulty(), { minimumMode: 'enforce' }), `${annotate}.`);
  t.equal(advice(pod({ grace: 700 }), { maxGracePeriodSeconds: 600 }), `${label('warn')}.`);
  t.equal(advice(pod({ grace: 700 }), closed), `${label('enforce')}.`);
  t.match(advice(faulty(), closed), /someone in the policy's exemptions\.users/);
});
