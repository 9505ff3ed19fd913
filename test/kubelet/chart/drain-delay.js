// What a drain delay does to a stop. A busy machine can only make things later, so each time is held to a lower bound.
import { load } from 'js-yaml';
import { abruptServer, importAbruptServer } from '../../support/abrupt-server.js';
import { gracekeeper } from '../../support/cli.js';
import { busybox } from '../../support/cluster.js';
import { createPod, podIn, shell } from '../../support/hooked-pod.js';
import { waitFor } from '../../support/wait.js';
import { flushing, stubborn, witness } from '../../support/witness.js';

const DELAY_SECONDS = 5;
const delay = { 'gracekeeper.dev/drain-delay': `${DELAY_SECONDS}s` };
const server = { ...abruptServer, args: ['/witness/pipe'] };
const podOf = (name, spec, labels) => ({ apiVersion: 'v1', kind: 'Pod', metadata: { name, labels }, spec });

/** Runs a witnessed pod and deletes it. Resolves with the seconds from the delete to each later line, in their order. */
async function stopOf(cluster, { manifest, containers }, namespace) {
  const pod = await createPod(cluster, manifest, namespace);
  await Promise.all([pod.ready(), ...Object.values(containers).map((container) => container.until('started'))]);
  const deleted = Date.now();
  await pod.delete();
  await Promise.all(Object.values(containers).map((container) => container.until('ended')));
  const events = Object.entries(containers).flatMap(([name, container]) =>
    container.lines.slice(1).map((line) => [`${name} ${line}`, (container.at(line) - deleted) / 1000]),
  );
  return { spec: pod.admitted.spec, seconds: new Map(events.toSorted(([, one], [, other]) => one - other)) };
}

const duringDelay = ({ seconds }) => [...seconds].filter(([, time]) => time < DELAY_SECONDS);

async function wholeStop(t, cluster, minor) {
  const says = (script) => ({ preStop: shell(`exec >/witness/pipe; ${script}`) });
  const sidecar = (name, lifecycle) => ({
    name,
    image: busybox,
    command: flushing(1),
    restartPolicy: 'Always',
    lifecycle,
  });
  const hasSidecars = minor >= 29;
  const spec = {
    terminationGracePeriodSeconds: 60,
    initContainers: hasSidecars ? [sidecar('log'), sidecar('proxy', says('echo preStop'))] : [],
    containers: [
      server,
      { name: 'worker', image: busybox, command: flushing(1), lifecycle: says('echo preStop; sleep 4; echo drained') },
    ],
  };
  const [delayed, plain] = await Promise.all(
    ['delayed', 'default'].map((namespace) => stopOf(cluster, witness(cluster, podOf('whole-stop', spec)), namespace)),
  );
  const order = ['server TERM', 'worker drained', 'worker TERM', 'worker flushed'];
  if (hasSidecars) order.push('proxy TERM', 'proxy flushed', 'log TERM', 'log flushed');
  const orderOf = ({ seconds }) => [...seconds.keys()].filter((event) => order.includes(event));
  t.strictSame(orderOf(plain), order, 'the order without a delay');
  t.strictSame(orderOf(delayed), order, 'is the order with one');
  t.strictSame([...delayed.seconds.keys()].sort(), [...plain.seconds.keys()].sort(), 'every hook runs');
  t.strictSame(duringDelay(delayed), [], 'and nothing happens until the delay is over');
  t.strictSame(Object.keys(delayed.spec.containers[0].lifecycle.preStop), [minor >= 30 ? 'sleep' : 'exec']);
}

async function wholeGrace(t, cluster) {
  const grace = 8;
  const containers = [{ name: 'app', image: busybox, command: stubborn() }];
  const pod = podOf('whole-grace', { terminationGracePeriodSeconds: grace, containers }, delay);
  const stop = await stopOf(cluster, witness(cluster, pod), 'delayed');
  t.strictSame(duringDelay(stop), []);
  const killed = stop.seconds.get('app ended');
  t.ok(killed >= DELAY_SECONDS + grace, 'SIGKILL comes no sooner than the delay and the grace', { killed });
}

async function withoutShell(t, cluster, minor) {
  const { manifest, containers } = witness(cluster, podOf('no-shell', { containers: [server] }, delay));
  const args = ['inject', `--kubernetes-version=1.${Math.min(minor, 29)}`, '-'];
  const { stdout } = await gracekeeper(args, { input: manifest, mayFail: false });
  const stop = await stopOf(cluster, { manifest: load(stdout), containers }, 'default');
  const command = ['/.gracekeeper/gracekeeper-hook', 'sleep', String(DELAY_SECONDS)];
  t.strictSame(stop.spec.containers[0].lifecycle, { preStop: { exec: { command } } });
  t.strictSame([...stop.seconds.keys()], ['server TERM', 'server ended']);
  t.strictSame(duringDelay(stop), []);
}

async function applyAgain(t, cluster) {
  const pod = podOf('bare', { terminationGracePeriodSeconds: 10, containers: [abruptServer] });
  const apply = () => cluster.apply(pod, { args: ['--namespace=delayed'], mayFail: true });
  await apply();
  t.hasStrict(await apply(), { code: 0 });
  t.equal((await podIn(cluster, 'bare', 'delayed').get()).spec.terminationGracePeriodSeconds, 10 + DELAY_SECONDS);
}

/** Makes a namespace with a drain delay, on a cluster whose webhook is running. Resolves with the tests to run in it. */
export async function drainDelayTests(cluster) {
  const minor = Number(cluster.version.split('.')[1]);
  await importAbruptServer(cluster);
  await cluster.createNamespace('delayed', { 'gracekeeper.dev/inject': 'enabled', ...delay });
  await waitFor("the namespace's labels to take effect", async () => {
    const probe = podOf('probe', { containers: [abruptServer] });
    return (await cluster.send('POST', '/api/v1/namespaces/delayed/pods?dryRun=All', probe)).spec.containers[0]
      .lifecycle;
  });
  return {
    'the whole stop is shifted, and keeps its order': (t) => wholeStop(t, cluster, minor),
    'a container keeps all of its grace': (t) => wholeGrace(t, cluster),
    'before 1.30 the wrapper sleeps, in an image with no shell': (t) => withoutShell(t, cluster, minor),
    'a bare Pod that was only delayed can be applied again': (t) => applyAgain(t, cluster),
  };
}
