import t from 'tap';
import { decide } from '#lib/core/policy/verdict.js';
import { oneLine, parsePolicy, review, rules } from '#lib/index.js';
import { asKind, contextOf, pod, read, sh } from '../../support/workloads.js';

const creation = (object) => ({ operation: 'CREATE', workload: read(object), user: {} });

/** Whether `enforce` lets a pod pass whose only finding is an error with these fields. */
function passes(fields, policy) {
  const findings = [{ rule: 'hook-malformed', severity: 'error', since: '0.1', ...fields }];
  const context = contextOf({ policy: { mode: 'enforce', ...policy } });
  const { allowed, warnings } = decide(creation(pod()), context, () => ({
    findings,
    ignored: [],
    alone: { findings },
  }));
  return allowed && warnings.length === 1;
}

t.test('a fault that only a later release finds is a warning until the operator asks', async (t) => {
  t.equal(passes({ since: '0.1' }), false);
  t.equal(passes({ since: '0.2' }), true);
  t.equal(passes({ since: '0.2' }, { denyRulesUpTo: '0.1.9' }), true);
  for (const denyRulesUpTo of ['0.2', 0.2, '0.2.0', '0.10', '1.0', 'latest'])
    t.equal(passes({ since: '0.2' }, { denyRulesUpTo }), false, `denyRulesUpTo: ${denyRulesUpTo}`);
  t.equal(passes({ since: '0.2' }, { rules: { 'hook-malformed': 'error' } }), false, 'the policy names its rule');
  t.equal(passes({ since: '0.2' }, { rules: { 'zero-grace-stateful': 'error' } }), true, 'it names another rule');
});

t.test('a fault that rests on something outside the object is never denied', async (t) => {
  const policy = { denyRulesUpTo: 'latest', rules: { 'hook-malformed': 'error' } };
  for (const restsOn of ['limitRanges', 'observation']) t.equal(passes({ restsOn }, policy), true, restsOn);
});

t.test("strict refuses a workload's own bad setting, but not its namespace's", async (t) => {
  const verdict = (object, namespaceLabels) => {
    const { allowed, findings } = review(creation(object), contextOf({ policy: { mode: 'strict' }, namespaceLabels }));
    return [allowed, findings.map(({ rule }) => rule)];
  };
  const typo = { 'gracekeeper.dev/inject': 'yes' };
  t.strictSame(verdict(pod({ labels: typo }), {}), [false, ['invalid-setting']]);
  t.strictSame(verdict(pod(), typo), [true, ['invalid-setting']]);
  const annotated = pod({ preStop: sh('flush'), annotations: { 'gracekeeper.dev/prestop-timeout': '10s' } });
  t.strictSame(verdict(annotated, {}), [true, ['invalid-setting']], 'a timeout in a namespace that does not inject');
});

t.test('the faults by which 0.2 widened an older rule are warnings under strict', async (t) => {
  const command = ['dash', '-c', 'trap exit TERM; serve & wait'];
  const rows = [
    [pod({ container: { command, lifecycle: { stopSignal: 'SIGQUIT' } } }), /never gets SIGQUIT .* Trap QUIT and/],
    [pod({ postStart: { httpGet: { port: 15020, path: '/app-lifecycle/web/poststartz' } } }), /has no timeout/],
    [pod({ preStop: sh('flush &'), labels: { 'gracekeeper.dev/inject': 'enabled' } }), /leaves a background job/],
  ];
  for (const [object, text] of rows) {
    const { allowed, warnings } = review(
      creation(asKind('Deployment', object)),
      contextOf({ policy: { mode: 'strict' } }),
    );
    t.ok(allowed);
    t.match(warnings.map(oneLine).join(), text);
  }
});

t.test('denyRulesUpTo is a release or latest', async (t) => {
  t.equal(parsePolicy({}).denyRulesUpTo, '0.1');
  for (const denyRulesUpTo of ['newest', 1, 'v0.2', ''])
    t.throws(() => parsePolicy({ denyRulesUpTo }), /"denyRulesUpTo" must be a release such as "0.2", or latest/);
});

t.test('every rule says which release brought it', async (t) => {
  t.strictSame(
    rules.filter(({ since }) => !/^\d+\.\d+$/.test(since)),
    [],
  );
});
