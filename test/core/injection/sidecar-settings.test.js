import t from 'tap';
import { parsePolicy, refuseRetiredWrapper } from '#lib/core/index.js';
import { exec, injected, pod, sh } from '../../support/workloads.js';

const postStart = exec('/warm.sh');
const watcher = { address: '10.0.0.1:9465', publicKey: 'key' };
const annotated = (key, value) => ({ annotations: { [`gracekeeper.dev/${key}`]: value } });
const blocking = { postStart, container: { startupProbe: exec('up') } };
const init = { policy: { injection: { delivery: 'init' } } };

/** The sidecar's variables that have a value, without their prefix. */
function settingsOf({ spec }) {
  const variables = (spec.initContainers[0].env ?? []).filter(({ value }) => value);
  return Object.fromEntries(variables.map(({ name, value }) => [name.replace('GRACEKEEPER_', ''), value]));
}

t.test('only a default timeout that kills is doubled, and the startup probe outlasts it', async (t) => {
  for (const [name, options, expected, context] of [
    ['the default', { postStart }, ['web', 2410]],
    ['a default that the hook raises', { postStart: sh('sleep 290; warm') }, ['web', 2810]],
    ['delivery by an init container', { postStart }, ['web', undefined], init],
    ['an annotation, even of the default', { postStart, ...annotated('poststart-timeout', '300s') }, [undefined, 310]],
    ["a Job's, which is left running", { postStart, spec: { restartPolicy: 'Never' } }, [undefined, 310]],
  ]) {
    const object = injected(pod(options), context);
    t.strictSame(
      [settingsOf(object).DOUBLE_TIMEOUT, object.spec.containers[0].startupProbe?.timeoutSeconds],
      expected,
      name,
    );
  }
});

t.test('output stays out of the log, and is kept unless the pod says none', async (t) => {
  for (const [name, options, expected, context] of [
    ['by default', {}, ['none', 'true']],
    ['annotated none', annotated('hook-output', 'none'), ['none', undefined]],
    ['annotated all', annotated('hook-output', 'all'), ['all', 'true']],
    ['with no sidecar', {}, ['none', undefined], init],
  ]) {
    const object = injected(pod({ postStart, ...options }), context);
    const { command } = object.spec.containers[0].lifecycle.postStart.exec;
    t.strictSame([command[command.indexOf('--output') + 1], settingsOf(object).KEEP_OUTPUT], expected, name);
  }
  const copy = injected(pod({ postStart, ...annotated('hook-output', 'none') }));
  delete copy.metadata.annotations;
  t.equal(settingsOf(injected(copy)).KEEP_OUTPUT, undefined, 'a copy that lost the annotation');
});

t.test('only the sidecar of a hook that blocks is told of the watcher', async (t) => {
  const told = { END_AT_DELETE: 'web', WATCHER: watcher.address, WATCHER_KEY: 'key' };
  for (const [name, object, expected, context] of [
    ['its own startup probe', pod(blocking), told],
    ['the first of two', pod({ postStart, others: [{ name: 'b', lifecycle: { postStart } }] }), told],
    ['prepared by inject', injected(pod(blocking)), told],
    ['handed over', pod({ postStart }), {}],
    ['never', pod({ ...blocking, ...annotated('poststart-hand-over', 'never') }), {}],
    ['no sidecar', pod(blocking), {}, init],
    ['turned off', pod(blocking), {}, { policy: { injection: { askWatcher: false } } }],
  ]) {
    const once = injected(object, { watcher, ...context });
    const { DOUBLE_TIMEOUT, KEEP_OUTPUT } = settingsOf(once);
    const others = { ...(DOUBLE_TIMEOUT && { DOUBLE_TIMEOUT }), ...(KEEP_OUTPUT && { KEEP_OUTPUT }) };
    t.strictSame(settingsOf(once), { ...others, ...expected }, name);
    t.strictSame(injected(once, context), once, 'injecting again changes nothing');
  }
});

t.test("a later webhook's changes bring the settings up to date, and its own variables stay", async (t) => {
  const object = injected(pod({ postStart }), { watcher });
  object.spec.containers.push({ name: 'later' });
  object.spec.initContainers[0].env.push({ name: 'AWS_REGION', value: 'north' });
  Object.assign(object.metadata.annotations, annotated('poststart-timeout', '9s').annotations);
  t.strictSame(settingsOf(injected(object, { watcher })), {
    KEEP_OUTPUT: 'true',
    END_AT_DELETE: 'web',
    WATCHER: watcher.address,
    WATCHER_KEY: 'key',
    AWS_REGION: 'north',
  });
});

t.test('a policy that names the wrapper of 0.1 opens, and is refused for injection', async (t) => {
  const refusal = (image) => () => refuseRetiredWrapper(parsePolicy({ injection: { image } }));
  for (const image of ['hook:0.1.0', 'hook:v0.1', 'mirror:5000/hook:0.1.0-rc1@sha256:00'])
    t.throws(refusal(image), /names the wrapper of 0\.1.* Change .* to the wrapper of \d/, image);
  for (const image of ['hook:0.2.0', 'hook:0.10.0', 'hook:10.1', 'hook@sha256:00', 'hook'])
    t.doesNotThrow(refusal(image), image);
});

t.test('a policy with the retired key wrapperVersion reads as one without it', async (t) => {
  for (const wrapperVersion of ['0.2.0', 0.2, null])
    t.strictSame(
      parsePolicy({ injection: { image: 'a', wrapperVersion } }),
      parsePolicy({ injection: { image: 'a' } }),
    );
});

t.test('a pod that carries the wrapper of 0.1 is given nothing that it could not run', async (t) => {
  const object = injected(pod({ postStart }));
  object.spec.initContainers[0].image = 'hook:0.1.0';
  object.spec.containers.push({ name: 'later', lifecycle: { postStart } });
  t.strictSame(injected(object), object);
});
