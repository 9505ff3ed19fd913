import t from 'tap';
import { STEPS_PER_REVIEW } from '#lib/core/container/budget.js';
import { analyse, review, ReviewBudget } from '#lib/core/index.js';
import { contextOf, read } from '../../support/workloads.js';
import { costlyScript, deploymentOf, withPreStop } from '../../webhook/costly.js';
import { shell } from '../../webhook/reviews.js';
import { hasFields } from '../../support/lists.js';

t.setTimeout(300_000);
const costly = (names) => [...names].map((name) => withPreStop(name, costlyScript(name)));
const faulty = withPreStop('faulty', 'sleep 45');
const of = (containers, spec) => deploymentOf({ containers, ...spec });

function reviewed(object, old, { mode = 'enforce', limit, ...facts } = {}) {
  const budget = new ReviewBudget(limit);
  const change = {
    operation: old ? 'UPDATE' : 'CREATE',
    workload: read(object),
    oldWorkload: old && read(old),
    user: {},
  };
  const context = contextOf({ policy: { mode, maxGracePeriodSeconds: 600 }, ...facts });
  const { denials, warnings } = review(change, { ...context, budget });
  const [denied, warned] = [denials, warnings].map((findings) => findings.map(({ rule }) => rule));
  return { denied, warned, spent: budget.spent, ranOut: budget.ranOut };
}

t.test('a command is paid for once, in the old object and the new, with ConfigMaps and without', async (t) => {
  const object = of([faulty, ...costly('a')]);
  const created = reviewed(object);
  hasFields(t, created, { denied: ['prestop-over-grace'], ranOut: false });
  const configMaps = new Map([['settings', new Map([['A', '1']])]]);
  t.strictSame(reviewed(object, object, { configMaps }), { ...created, denied: [], warned: ['prestop-over-grace'] });
});

t.test('all analyses of a review share one budget', async (t) => {
  const { spent, ranOut, denied } = reviewed(of([faulty, ...costly('abcd')]), of([faulty, ...costly('efgh')]));
  t.ok(spent >= STEPS_PER_REVIEW && spent < STEPS_PER_REVIEW + 1000, `${spent} steps`);
  t.strictSame({ ranOut, denied }, { ranOut: true, denied: [] });
});

t.test('a command that an earlier review has read costs as many steps', async (t) => {
  const object = of([withPreStop('web', 'for i in 1 2 3; do sleep 7; done')]);
  const [first, second] = [reviewed(object), reviewed(object)];
  t.ok(first.spent > 0);
  t.strictSame(second, first);
  t.ok(reviewed(object, undefined, { limit: first.spent - 1 }).ranOut);
  t.strictSame(reviewed(object, undefined, { limit: first.spent }), first);
});

t.test('a limit ends the interpreter in the middle of a command', async (t) => {
  let reads = 0;
  const readers = { readEnv: () => void reads++, readFile: () => undefined };
  const command = ['sh', '-c', 'for i in $(seq 1 5000); do echo $HOME; done'];
  t.ok(new ReviewBudget(100).analyse(command, readers).ranOut);
  t.ok(reads <= 100, `${reads} passes`);
});

t.test('a fault that the old object may have had, in a script that went unread, is not denied', async (t) => {
  const old = of([...costly('abc'), faulty]);
  t.strictSame(analyse(read(old), contextOf({})).findings, []);
  hasFields(t, reviewed(of([faulty]), old), { denied: [], warned: ['prestop-over-grace'] });
  const raised = of([faulty], { terminationGracePeriodSeconds: 86400 });
  t.strictSame(reviewed(raised, old).denied, ['grace-over-limit'], 'but a grace period past the limit is');
});

t.test('scripts that go unread in both objects excuse no new fault', async (t) => {
  const old = of([withPreStop('faulty', 'sleep 5'), ...costly('abcd')]);
  hasFields(t, reviewed(of([faulty, ...costly('abcd')]), old), { denied: ['prestop-over-grace'], ranOut: true });
});

t.test('a hook that went unread is warned of, but not denied even in strict mode', async (t) => {
  const harmless = { name: 'web', image: 'web', lifecycle: { postStart: shell('sleep 1') } };
  const verdict = (spec) => reviewed(of([...costly('abc'), harmless], spec), undefined, { mode: 'strict' });
  t.strictSame(verdict().denied, []);
  t.strictSame(verdict({ terminationGracePeriodSeconds: 86400 }).denied, ['grace-over-limit']);
  t.ok(verdict().warned.includes('poststart-unbounded'));
});
