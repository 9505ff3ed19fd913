import t from 'tap';
import { UnreachableError } from '#lib/kube/errors.js';
import { WorkQueue } from '#lib/daemon/work-queue.js';
import { waitFor } from '../support/wait.js';

/** A queue whose keys stay active until the test ends them. A key's group is its first letter. */
function heldQueue(workers) {
  const [started, ends] = [[], new Map()];
  const reconcile = (key) => new Promise((resolve) => (started.push(key), ends.set(key, resolve)));
  const queue = new WorkQueue({ workers, groupOf: (key) => key[0], reconcile, onFailure() {} });
  const finish = (key) => (ends.get(key)(), new Promise(setImmediate));
  return { queue, started, finish };
}

t.test('a group that hangs leaves workers for the others, and an urgent key goes first', async (t) => {
  const { queue, started, finish } = heldQueue(2);
  for (const key of ['a1', 'a2', 'b1', 'c1']) queue.add(key);
  queue.add('d1', { urgent: true });
  t.strictSame(started, ['a1', 'b1']);
  await finish('b1');
  await finish('d1');
  await finish('a1');
  t.strictSame(started, ['a1', 'b1', 'd1', 'c1', 'a2']);
});

t.test('a key that is added while it is active runs once more, afterwards', async (t) => {
  const { queue, started, finish } = heldQueue(4);
  for (const key of ['a', 'a', 'a']) queue.add(key);
  t.strictSame(started, ['a']);
  await finish('a');
  await finish('a');
  t.strictSame(started, ['a', 'a']);
});

t.test('a key that fails is tried again until it is given up, and a drain waits for no delay', async (t) => {
  const tried = [];
  const queue = new WorkQueue({
    workers: 2,
    groupOf: (key) => key,
    async reconcile(key) {
      tried.push(key);
      if (key === 'bad') throw new Error('refused');
    },
    onFailure: (_key, _error, failures) => (failures < 3 ? 1 : undefined),
  });
  queue.add('later', { delayMs: 3_600_000 });
  queue.add('bad');
  await waitFor('three tries', () => tried.length === 3);
  await queue.drain(20_000);
  t.strictSame(tried, ['bad', 'bad', 'bad', 'later']);
});

t.test('an outage uses up none of the tries of a key', async (t) => {
  const errors = [new UnreachableError('https://api', new Error('refused')), new Error('forbidden')];
  const counted = [];
  const queue = new WorkQueue({
    workers: 2,
    groupOf: (key) => key,
    reconcile: () => Promise.reject(errors.shift()),
    onFailure: (_key, { message }, failures) => void counted.push([message, failures]),
  });
  queue.add('a');
  await queue.drain(20_000);
  t.strictSame(counted, [['forbidden', 1]]);
});
