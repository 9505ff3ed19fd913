import { setImmediate as nextTurn } from 'node:timers/promises';
import t from 'tap';
import { FairQueue } from '#lib/commands/serve/fair-queue.js';

/** A task is named for its namespace and a number, such as `a1`, and runs until the test ends it. */
function queueOf(resources) {
  const queue = new FairQueue();
  const [started, tasks] = [[], new Map()];
  function add(name, fitting = resources) {
    const task = { deadline: new AbortController() };
    const run = (resource) =>
      new Promise((resolve, reject) => {
        started.push(`${name} on ${resource}`);
        Object.assign(task, { resolve, reject });
      });
    task.result = queue.run(name[0], fitting, task.deadline.signal, run).catch((error) => error.message);
    tasks.set(name, task);
  }
  const end = (name) => (tasks.get(name).resolve(name), nextTurn());
  return { started, tasks, end, add: (...names) => names.forEach((name) => add(name)), addFor: add };
}

t.test('a namespace has one resource at a time, which leaves the other free', async (t) => {
  const { add, started } = queueOf(['x', 'y']);
  add('a1', 'a2', 'a3', 'b1');
  t.strictSame(started, ['a1 on x', 'b1 on y']);
});

t.test('a task that needs a busy resource keeps its place, and holds up no other', async (t) => {
  const { add, addFor, end, started } = queueOf(['x', 'y']);
  for (const name of ['a1', 'b1', 'a2']) addFor(name, ['y']);
  add('c1');
  await end('a1');
  t.strictSame(started, ['a1 on y', 'c1 on x', 'b1 on y']);
});

t.test("namespaces take turns, and a namespace's newest task goes first", async (t) => {
  const { add, end, started, tasks } = queueOf(['x']);
  add('a1', 'a2', 'a3', 'b1', 'b2', 'c1');
  const order = ['a1', 'b2', 'c1', 'a3', 'b1', 'a2'];
  for (const name of order) await end(name);
  t.strictSame(
    started,
    order.map((name) => `${name} on x`),
  );
  t.equal(await tasks.get('a2').result, 'a2');
});

t.test('a task that is given up on never starts, and one that fails frees its resource', async (t) => {
  const { add, started, tasks } = queueOf(['x']);
  add('a1', 'b1', 'c1');
  tasks.get('b1').deadline.abort();
  t.equal(await tasks.get('b1').result, 'the task was given up on');
  tasks.get('a1').reject(new Error('broken'));
  t.equal(await tasks.get('a1').result, 'broken');
  await nextTurn();
  t.strictSame(started, ['a1 on x', 'c1 on x']);
});

t.test('a running task is given up on at once, but keeps its resource until it has ended', async (t) => {
  const { add, end, started, tasks } = queueOf(['x']);
  add('a1', 'b1');
  tasks.get('a1').deadline.abort();
  t.equal(await tasks.get('a1').result, 'the task was given up on');
  t.strictSame(started, ['a1 on x']);
  await end('a1');
  t.strictSame(started, ['a1 on x', 'b1 on x']);
});
