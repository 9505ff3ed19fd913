import { setImmediate as nextTurn } from 'node:timers/promises';
import t from 'tap';
import { aborted, Manager } from '#lib/daemon/manager.js';

/** A task that notes its steps, takes a turn to stop, and then rejects as an aborted wait does. */
const task = (name, steps) => ({
  async run(signal) {
    steps.push(`start ${name}`);
    await aborted(signal);
    steps.push(`stop ${name}`);
    await nextTurn();
    steps.push(`stopped ${name}`);
    signal.throwIfAborted();
  },
});
const STEPS = ['start cache', 'start server', 'stop server', 'stopped server', 'stop cache', 'stopped cache'];

t.test('a task is stopped only once those that were added after it have ended', async (t) => {
  const steps = [];
  await new Manager().add(task('cache', steps), undefined, task('server', steps)).run(AbortSignal.abort());
  t.strictSame(steps, STEPS);
});

t.test('a task that fails stops the others, and one that is done does not', async (t) => {
  const steps = [];
  const failing = { run: () => nextTurn().then(() => (steps.push('fail'), Promise.reject(new Error('no port')))) };
  const manager = new Manager().add(task('cache', steps), { run: async () => {} }, failing, task('server', steps));
  await t.rejects(manager.run(new AbortController().signal), { message: 'no port' });
  t.strictSame(steps, STEPS.toSpliced(2, 0, 'fail'));
});

t.test('readiness waits for whatever any task waits for', async (t) => {
  const manager = new Manager().add({ waitingFor: () => ['a', 'b'] }, {}, { waitingFor: () => ['c'] });
  t.strictSame(manager.waitingFor(), ['a', 'b', 'c']);
});
