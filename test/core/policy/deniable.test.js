import t from 'tap';
import { review } from '#lib/core/index.js';
import { parsePolicy } from '#lib/index.js';
import { asKind, contextOf, pod, read, sh } from '../../support/workloads.js';

/** The rules that deny a request, and why each other one that the mode denies does not. */
function outcome(object, context, change) {
  const request = { operation: 'CREATE', workload: read(object), user: {}, ...change };
  const { denials, excuses } = review(request, contextOf(context));
  return [...denials.map(({ rule }) => `${rule} denies`), ...[...excuses].map(([{ rule }, why]) => `${rule}: ${why}`)];
}

const OUTSIDE = 'the finding depends on something outside this object, which can change';
const signalsNode = pod({ preStop: sh('kill -TERM 1; sleep 5'), spec: { hostPID: true } });

t.test('every rule denies, unless denyRulesUpTo names an earlier version', async (t) => {
  const under = (policy) => outcome(signalsNode, { policy: { mode: 'enforce', ...policy } });
  const denied = ['hook-signals-node denies'];
  const pinned = (version) => [`hook-signals-node: the policy's denyRulesUpTo is ${version} and the rule came later`];
  t.strictSame(under({}), denied);
  for (const denyRulesUpTo of ['0.2', 0.2, '0.2.0', '0.10', '1.0', 'latest'])
    t.strictSame(under({ denyRulesUpTo }), denied, `denyRulesUpTo: ${denyRulesUpTo}`);
  for (const denyRulesUpTo of ['0.1', '0.1.9']) t.strictSame(under({ denyRulesUpTo }), pinned(denyRulesUpTo));
  t.strictSame(under({ denyRulesUpTo: '0.1', rules: { 'hook-signals-node': 'error' } }), denied, 'rules names it');
  t.strictSame(under({ denyRulesUpTo: '0.1', rules: { 'hook-malformed': 'error' } }), pinned('0.1'));
});

t.test('a pin goes by the rule, however the fault is spelled', async (t) => {
  const policy = { mode: 'strict', denyRulesUpTo: '0.1' };
  for (const value of ['90s', 'PT90S']) {
    const object = pod({ container: { args: [`--shutdown-timeout=${value}`] } });
    t.strictSame(outcome(object, { policy }), ['drain-over-grace denies'], value);
  }
});

t.test("strict refuses a workload's own bad setting, but not its namespace's", async (t) => {
  const under = (object, namespaceLabels) => outcome(object, { policy: { mode: 'strict' }, namespaceLabels });
  const typo = { 'gracekeeper.dev/inject': 'yes' };
  t.strictSame(under(pod({ labels: typo }), {}), ['invalid-setting denies']);
  t.strictSame(under(pod(), typo), [`invalid-setting: ${OUTSIDE}`]);
  const annotated = pod({ preStop: sh('flush'), annotations: { 'gracekeeper.dev/prestop-timeout': '10s' } });
  t.strictSame(under(annotated, {}), [`invalid-setting: ${OUTSIDE}`], 'a timeout in a namespace that does not inject');
});

t.test('an error that is let through says why', async (t) => {
  const context = { policy: { mode: 'enforce' } };
  const faulty = pod({ preStop: sh('sleep 75') });
  const owned = { ...faulty, metadata: { ...faulty.metadata, ownerReferences: [{ controller: true }] } };
  const suspended = asKind('Job', faulty);
  suspended.spec.suspend = true;
  const updated = (object) => outcome(object, context, { operation: 'UPDATE', oldWorkload: read(object) });
  t.strictSame(
    [outcome(owned, context), updated(faulty), updated(suspended), updated(asKind('Deployment', faulty))].flat(),
    [
      'prestop-over-grace: a controller owns this object, and must be able to replace its pods',
      'prestop-over-grace: the pod already exists',
      'prestop-over-grace: this update stops a Job or changes a suspended one',
      'prestop-over-grace: this update does not make it worse',
    ],
  );
  t.strictSame(outcome(faulty, { policy: { mode: 'warn' } }), [], 'a mode that denies nothing needs no excuse');
});

t.test('denyRulesUpTo is a version or latest', async (t) => {
  t.equal(parsePolicy({}).denyRulesUpTo, 'latest');
  for (const denyRulesUpTo of ['newest', 1, 'v0.2', ''])
    t.throws(() => parsePolicy({ denyRulesUpTo }), /"denyRulesUpTo" must be a version such as "0.2", or latest/);
});
