import t, { Test } from 'tap';
import { exactLists, hasFields } from '../support/lists.js';

async function passes(assert) {
  const trial = new Test({ name: 'trial' });
  assert(trial);
  trial.end();
  await trial.concat();
  return trial.passing();
}

t.test('a match on a list fails on an extra item or a missing one, and allows an extra field', async (t) => {
  const pattern = { pods: [{ name: 'a' }] };
  for (const [expected, pods] of [
    [true, [{ name: 'a', ready: true }]],
    [false, [{ name: 'a' }, { name: 'b' }]],
    [false, [{ name: 'b' }]],
    [false, []],
  ]) {
    t.equal(await passes((trial) => trial.match({ pods, code: 0 }, exactLists(pattern))), expected);
    t.equal(await passes((trial) => hasFields(trial, { pods, code: 0 }, pattern)), expected);
  }
});
