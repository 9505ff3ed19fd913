import t from 'tap';
import { inject } from '#lib/index.js';
import { parseKubernetesVersion } from '#lib/core/index.js';
import { contextOf, exec, findingsOf, injected, pod, read, sh } from '../../support/workloads.js';

const postStart = exec('/warm.sh');
const handOver = (value) => ({ 'gracekeeper.dev/poststart-hand-over': value });
const labels = { 'gracekeeper.dev/inject': 'enabled' };
const later = [{ name: 'later' }];
const nativeSidecar = { name: 'proxy', restartPolicy: 'Always', lifecycle: { postStart } };
const afterProbe = (probe) => ({
  container: { [probe]: exec('up') },
  others: [{ name: 'b', lifecycle: { postStart } }],
});
const commandOf = (container, hook) => container.lifecycle[hook].exec.command.join(' ');

t.test('which hooks are handed over', async (t) => {
  const rows = [
    ['the only container', 'yes', { postStart }],
    ['the last of two', 'not-last,yes', { postStart, others: [{ name: 'b', lifecycle: { postStart } }] }],
    ['in a Job', 'yes', { postStart, spec: { restartPolicy: 'Never' } }],
    ['one that others follow', 'not-last', { postStart, others: later }],
    ['where order does not matter', 'yes', { postStart, others: later, annotations: handOver('always') }],
    ["after a container's liveness probe", 'earlier-probe', afterProbe('livenessProbe')],
    ["after a container's startup probe", 'earlier-probe', afterProbe('startupProbe')],
    ["after a container's readiness probe", 'yes', afterProbe('readinessProbe')],
    ['after a probe that does not need it', 'yes', { ...afterProbe('livenessProbe'), annotations: handOver('always') }],
    ['by container', 'never', { postStart, annotations: handOver('always,web=never') }],
    ['a native sidecar', 'yes', { spec: { initContainers: [nativeSidecar] } }],
    ...Object.entries({
      '1.34.3': 'yes',
      1.35: 'sidecar-probe-bug',
      '1.35.3': 'sidecar-probe-bug',
      '1.35.4': 'yes',
    }).map(([version, expected]) => [
      `one on ${version}`,
      expected,
      { spec: { initContainers: [nativeSidecar] } },
      { kubernetesVersion: parseKubernetesVersion(version) },
    ]),
    ['an app on 1.35.3', 'yes', { postStart }, { kubernetesVersion: parseKubernetesVersion('1.35.3') }],
    [
      'one in a Job',
      'sidecar-in-job',
      { spec: { initContainers: [nativeSidecar], restartPolicy: 'OnFailure' }, annotations: handOver('always') },
    ],
    ['a startup probe', 'startup-probe', { postStart, container: { startupProbe: exec('up') } }],
    ['a preStop that cannot end it', 'prestop-unwrapped', { postStart, preStop: { httpGet: { port: 80 } } }],
    ['a preStop that only sleeps', 'yes', { postStart, preStop: { sleep: { seconds: 5 } } }],
    ['no sidecar', 'init-delivery', { postStart }, { kubernetesVersion: parseKubernetesVersion('1.28') }],
    [
      'a wrapper that is pinned by digest',
      'yes',
      { postStart },
      { policy: { injection: { image: 'hook@sha256:00' } } },
    ],
  ];
  for (const [name, expected, options, context] of rows) {
    const { hooks } = inject(read(pod(options)), contextOf(context)).plan;
    t.equal(hooks.map(({ blocks }) => blocks ?? 'yes').join(), expected, name);
    const { containers, initContainers } = injected(pod(options), context).spec;
    for (const container of [...initContainers.slice(1), ...containers].filter(({ lifecycle }) => lifecycle)) {
      const awaits = container.startupProbe?.exec.command[1] === 'await';
      const isHandedOver = hooks.some((hook) => hook.container === container.name && hook.handedOver);
      t.strictSame([awaits, commandOf(container, 'postStart').includes('--hand-over')], [isHandedOver, isHandedOver]);
    }
  }
});

t.test('a short preStop is wrapped, with no limit, so that it can end the postStart', async (t) => {
  const { spec } = injected(pod({ postStart, preStop: sh('sleep 3') }));
  t.match(commandOf(spec.containers[0], 'preStop'), /run --hook preStop --timeout none .* -- sh -c sleep 3$/);
  t.equal(spec.terminationGracePeriodSeconds, undefined);
});

t.test('hand-over is taken back when a later webhook changes the order or the probe', async (t) => {
  const followed = injected(pod({ postStart }));
  followed.spec.containers.push(...later);
  t.strictSame(injected(followed), injected(pod({ postStart, others: later })));

  const probed = injected(pod({ postStart }));
  probed.spec.containers[0].startupProbe = exec('up');
  t.strictSame(injected(probed), injected(pod({ postStart, container: { startupProbe: exec('up') } })));
});

t.test('the warning says how long a delete may wait only where no watcher ends the hook', async (t) => {
  const hooked = (name) => ({ name, lifecycle: { postStart } });
  const three = (annotations) => pod({ postStart, labels, annotations, grace: 5, others: [hooked('b'), hooked('c')] });
  const plain = (name) =>
    `postStart of "${name}" has no timeout of its own, so the default of 300s applies, doubled after each kill.`;
  const held = (name, seconds, cause = 'other containers start after it') =>
    `postStart of "${name}" has the default timeout of 300s, and a delete may wait ${seconds}s: ${cause}.`;
  const live = { live: true };
  const waiting = [held('web', 4812), held('b', 2406), plain('c')];
  const watcher = { address: '10.0.0.1:9465', publicKey: 'key' };
  for (const [name, findings, expected] of [
    ['a manifest', findingsOf(three()), ['web', 'b', 'c'].map(plain)],
    ['a pod from the webhook', findingsOf(injected(three(), { watcher }), live), ['web', 'b', 'c'].map(plain)],
    ['no watcher', findingsOf(three(), { policy: { injection: { askWatcher: false } } }), waiting],
    ['a manifest from inject', findingsOf(injected(three())), waiting],
    ['a pod from inject', findingsOf(injected(three()), live), waiting],
    [
      'one that opts out',
      findingsOf(three(handOver('b=never'))),
      [plain('web'), held('b', 2406, 'its annotation says never'), plain('c')],
    ],
  ]) {
    t.strictSame(
      findings.map(({ message }) => message),
      expected,
      name,
    );
  }
  t.match(findingsOf(injected(three()))[0].fix, 'gracekeeper.dev/poststart-hand-over: always');
});

t.test('an annotation that cannot be honoured is reported', async (t) => {
  const object = pod({ postStart, labels, annotations: handOver('always'), container: { startupProbe: exec('up') } });
  t.match(
    findingsOf(object).find(({ rule }) => rule === 'invalid-setting').message,
    /no effect: it has a startup probe/,
  );
});
