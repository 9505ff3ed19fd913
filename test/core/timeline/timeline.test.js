// bench/timeline.js holds the same model against a real kubelet.
import t from 'tap';
import { longestWaitOfDelete, parseKubernetesVersion } from '#lib/core/index.js';
import { explain } from '#lib/index.js';
import { contextOf, exec, injected, pod, read, sh } from '../../support/workloads.js';

const show = ({ least, greatest }) => (least === greatest ? `${least}` : `${least}-${greatest}`);
const signals = ({ stops }) => stops.map(({ sigterm, sigkill }) => `${show(sigterm)}/${show(sigkill)}`).join(' ');
const explained = (object, version) =>
  explain(read(object), contextOf({ kubernetesVersion: parseKubernetesVersion(version ?? '') }));
const sidecar = (name, more) => ({ name, restartPolicy: 'Always', ...more });
const stubborn = { command: ['sleep', 'infinity'] };

t.test('when SIGTERM and SIGKILL come', async (t) => {
  const rows = [
    ['no hook', '0/30', {}],
    ['a sleep', '10/30', { preStop: sh('sleep 10') }],
    ['a sleep that leaves under 2s', '29/31', { preStop: sh('sleep 29') }],
    ['a hung hook', '30/32', { preStop: sh('sleep infinity') }],
    ['a program', '0-30/30-32', { preStop: exec('drain') }],
    ['a job that holds the output', '6/30', { preStop: sh('sleep 6 &') }],
    ['no grace', '1/3', { preStop: sh('sleep 5'), grace: 0 }],
    ['a negative grace', '0/2', { grace: -5 }],
    [
      'a sidecar behind an app that may exit at once',
      '5-30/30-32 5/30',
      { preStop: sh('sleep 5'), spec: { initContainers: [sidecar('a')] } },
    ],
    [
      'sidecars behind one that ignores SIGTERM',
      '30/32 0-30/30-32 0/30',
      { spec: { initContainers: [sidecar('a'), { name: 'init' }, sidecar('b', stubborn)] } },
    ],
    ['before 1.28, a sleep', '10/40', { preStop: sh('sleep 10') }, '1.27'],
    ['before 1.28, a hung hook', '30/60', { preStop: sh('sleep infinity') }, '1.25'],
    [
      'before 1.28, a deadline or a delete',
      '10/30-40',
      { preStop: sh('sleep 10'), spec: { activeDeadlineSeconds: 60 } },
      '1.25',
    ],
    ['before 1.28, no grace', '0/1', { preStop: sh('sleep 5'), grace: 0 }, '1.25'],
  ];
  for (const [name, expected, options, version] of rows)
    t.equal(signals(explained(pod(options), version).plain), expected, name);
});

t.test('each container starts after the postStart before it', async (t) => {
  const others = [{ name: 'b', lifecycle: { postStart: exec('warm') } }, { name: 'c' }];
  const { plain, injected: limited } = explained(pod({ postStart: sh('sleep 5'), others }));
  t.strictSame(
    plain.starts.map(({ startsAt }) => show(startsAt)),
    ['0', '5', '5-Infinity'],
  );
  t.equal(show(limited.starts[2].startsAt), '5-336');
});

t.test('a postStart that is killed holds up the next container while its own is stopped', async (t) => {
  const limit = (more) => ({ 'gracekeeper.dev/poststart-timeout': '3s', ...more });
  const hung = { postStart: sh('sleep infinity'), annotations: limit(), grace: 15, others: [{ name: 'b' }] };
  const rows = [
    ['killed', '3-19', hung],
    ['killed, with a hung preStop', '3-21', { ...hung, preStop: sh('sleep infinity') }],
    ['detached', '3', { ...hung, annotations: limit({ 'gracekeeper.dev/poststart-on-timeout': 'detach' }) }],
    ['done within its limit', '2', { ...hung, postStart: sh('sleep 2') }],
    [
      'killed in a native sidecar',
      '3-Infinity',
      { annotations: limit(), spec: { initContainers: [sidecar('a', { lifecycle: { postStart: hung.postStart } })] } },
    ],
  ];
  for (const [name, expected, options] of rows)
    t.equal(show(explained(pod(options)).injected.starts[1].startsAt), expected, name);
});

t.test('a delete waits for each postStart that blocks, and for the stop of each that is killed', async (t) => {
  const postStart = sh('sleep infinity');
  const never = { 'gracekeeper.dev/poststart-timeout': '3s', 'gracekeeper.dev/poststart-hand-over': 'never' };
  const hung = { postStart, annotations: never, grace: 10 };
  const two = { ...hung, others: [{ name: 'b', lifecycle: { postStart } }] };
  const inSidecar = sidecar('a', { lifecycle: { postStart } });
  const rows = [
    ['handed over', 0, 'web', { postStart }],
    ["alone, its stop is the pod's", 4, 'web', hung],
    ['beside another container', 14, 'web', { ...hung, others: [{ name: 'b' }] }],
    ['the first of two', 28, 'web', two],
    ['the last of two', 14, 'b', two],
    [
      'two that are detached',
      6,
      'web',
      { ...two, annotations: { ...never, 'gracekeeper.dev/poststart-on-timeout': 'detach' } },
    ],
    ['a native sidecar, before the app has started', 4, 'a', { ...hung, spec: { initContainers: [inSidecar] } }],
    ['with a hung preStop', 16, 'web', { ...hung, preStop: postStart, others: [{ name: 'b' }] }],
    ['the same before 1.28', 16, 'web', { ...hung, preStop: postStart, others: [{ name: 'b' }] }, '1.27'],
  ];
  for (const [name, expected, container, options, version] of rows)
    t.equal(longestWaitOfDelete(explained(pod(options), version).injected, container), expected, name);
});

t.test('what injection changes is shown whether or not it applies', async (t) => {
  const hung = pod({ preStop: sh('sleep infinity') });
  const labelled = pod({ preStop: sh('sleep infinity'), labels: { 'gracekeeper.dev/inject': 'enabled' } });
  for (const [object, applies] of [
    [hung, false],
    [labelled, true],
    [injected(hung), true],
  ]) {
    const { plain, injected: limited, injectionApplies } = explained(object);
    t.strictSame([signals(plain), signals(limited), injectionApplies], ['30/32', '30/35', applies]);
  }
  t.equal(explained(pod()).injected, undefined);
});
