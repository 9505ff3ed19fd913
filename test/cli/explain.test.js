import t from 'tap';
import { example, gracekeeper } from '../support/cli.js';
import { exactLists } from '../support/lists.js';

const explain = async (input, ...args) => (await gracekeeper(['explain', '-', ...args], { input })).stdout;
const pod = (spec, metadata) =>
  JSON.stringify({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'p', ...metadata }, spec });
const sleeps = (name, hook, seconds) => ({ name, lifecycle: { [hook]: { sleep: { seconds } } } });
const opaque = { name: 'web', lifecycle: { preStop: { exec: { command: ['/drain'] } } } };

/** The bar and the sentence of one container, in the section whose heading ends as given. */
function rowOf(text, heading, label) {
  const lines = text
    .split('\n\n')
    .find((section) => section.split('\n')[0].match(heading))
    .split('\n');
  const index = lines.findIndex((line) => line.startsWith(`    ${label}  `));
  return [lines[index].slice(4 + label.length).trim(), lines[index + 1].trim()];
}

t.test('what is certain is drawn to scale, in capitals', async (t) => {
  const text = await explain(pod({ terminationGracePeriodSeconds: 60, containers: [sleeps('web', 'preStop', 20)] }));
  t.strictSame(rowOf(text, 'Stop', 'web'), [
    `${'█'.repeat(20)}T${'─'.repeat(39)}K`,
    'preStop takes 20s; SIGTERM at 20s; SIGKILL at 60s if it still runs',
  ]);
  t.notMatch(text, 'injection');
});

t.test('a container whose stop signal is SIGKILL is killed once', async (t) => {
  const containers = [{ name: 'web', lifecycle: { stopSignal: 'SIGKILL' } }];
  t.equal(rowOf(await explain(pod({ os: { name: 'linux' }, containers })), 'Stop', 'web')[1], 'SIGKILL at once');
});

t.test('a hook that fails at once is given no time', async (t) => {
  const hooked = (command, image) => ({ name: 'web', image, lifecycle: { preStop: { exec: { command } } } });
  for (const container of [hooked(['sleep 20']), hooked(['sleep', '20'], 'web:1-distroless')]) {
    const [bar, sentence] = rowOf(await explain(pod({ containers: [container] })), 'Stop', 'web');
    t.match(bar, /^T─+K$/);
    t.equal(sentence, 'preStop fails at once; SIGTERM at once; SIGKILL at 30s if it still runs');
  }
});

t.test('an init container is no endless wait', async (t) => {
  const containers = [sleeps('web', 'postStart', 5), { name: 'agent' }];
  const text = await explain(pod({ initContainers: [{ name: 'migrate' }], containers }));
  t.strictSame(rowOf(text, 'Start', 'web'), [
    `${'█'.repeat(60)}R`,
    'starts once the init containers before it have finished; postStart takes 5s',
  ]);
  t.strictSame(rowOf(text, 'Start', 'agent'), [
    `${'·'.repeat(60)}R`,
    'starts at 5s, not counting the time of init containers',
  ]);
});

t.test('a bound is shaded, and injection is drawn where it changes something', async (t) => {
  const text = await explain(pod({ containers: [opaque] }));
  t.match(
    rowOf(text, 'without injection', 'web'),
    exactLists([/^░+t─+k$/, 'SIGTERM by 30s; SIGKILL between 30s and 32s']),
  );
  t.match(
    rowOf(text, 'with injection', 'web'),
    exactLists([/^░+t─+K$/, '(timeout 30s, detach); SIGTERM by 30s; SIGKILL at 35s']),
  );
  t.match(text, /^ {2}Start$/m);
  t.match(text, 'runs without injection');
  t.match(
    await explain(pod({ containers: [opaque] }, { labels: { 'gracekeeper.dev/inject': 'enabled' } })),
    'runs with injection',
  );
});

t.test('a hook that signals the app and then waits is told from one that only delays', async (t) => {
  const lifecycle = { preStop: { exec: { command: ['sh', '-c', 'kill -TERM 1; sleep 10'] } } };
  const text = await explain(pod({ containers: [{ name: 'web', lifecycle }] }));
  t.match(rowOf(text, 'Stop', 'web')[1], 'preStop takes 10s; it signals the app itself before that');
});

t.test('before 1.28 a hung preStop can take twice the grace', async (t) => {
  const text = await explain(pod({ containers: [opaque] }), '--kubernetes-version', '1.27');
  t.match(rowOf(text, 'without injection', 'web')[1], 'SIGKILL between 30s and 60s');
});

t.test('a postStart holds back the containers after it, and the delete', async (t) => {
  const text = await explain(
    pod({ containers: [sleeps('first', 'postStart', 10), sleeps('second', 'postStart', 20)] }),
  );
  t.strictSame(rowOf(text, 'Start', 'second'), [
    `${'·'.repeat(20)}${'█'.repeat(40)}R`,
    'starts at 10s; postStart takes 20s',
  ]);
  const hung = await explain(example('hung-poststart'));
  t.match(rowOf(hung, 'Start: without', 'broker')[0], /^░+>$/);
  t.match(hung, 'No stop begins while the postStart of "broker" runs');
});

t.test('a native sidecar waits for the app, and a deadline only begins the stop', async (t) => {
  const sidecar = rowOf(await explain(example('graceful')), 'Stop', 'db-proxy (sidecar)');
  t.match(sidecar, exactLists([/^·+░+t─+k$/, /^waits for the containers.*SIGTERM between 15s and 45s/]));
  const deadline = rowOf(await explain(example('job-past-deadline')), 'Deadline', 'job');
  t.match(deadline, exactLists([/^·{17}D─+k$/, 'begins at 120s; the last container is gone between 120s and 420s']));
});

t.test('extreme times keep both signals in view', async (t) => {
  for (const seconds of [0, 1, 2 ** 62]) {
    const text = await explain(
      pod({ terminationGracePeriodSeconds: seconds, containers: [sleeps('web', 'preStop', 1)] }),
    );
    t.match(rowOf(text, 'Stop', 'web')[0], /^█{1,60}T─{0,60}K$/, `a grace period of ${seconds}s`);
  }
});

t.test('JSON has both timelines, with null for no limit', async (t) => {
  const { version, workloads } = JSON.parse(await explain(example('hung-poststart'), '--format', 'json'));
  const [{ workload, line, timeline, injected, injectionApplies }] = workloads;
  t.strictSame([version, workload.name, line, injectionApplies], [1, 'broker', 3, false]);
  t.strictSame(timeline.starts[0].postStart.duration, { least: 0, greatest: null });
  t.strictSame(injected.stops[0].sigterm, { least: 0, greatest: 60 });
});

t.test('bad input exits 2, and the rest is still drawn', async (t) => {
  const result = await gracekeeper(['explain', 'gone.yaml', 'examples/graceful.yaml']);
  t.match(result, { code: 2, stdout: /identity\/accounts/, stderr: /gone.yaml: no such file/ });
});

t.test('the legend fits a terminal of 80 columns', async (t) => {
  const legend = (await explain(pod({ containers: [opaque] }))).trimEnd().split('\n').slice(-2);
  t.match(legend, exactLists([/^█ hook runs.{1,69}$/, /^R running.{1,71}$/]));
});
