// For each rule that says a pod will not work: a pod with the fault, the same pod mended, and what working means.
//
//   act(run)      what happens to the pod; by default it is deleted once it runs
//   works(run)    true once it has done what its author meant; by default, once "app" has said `done`
//   failed(run)   resolves when the faulty pod has had its chance; by default, when "app" has ended
//
// A pod may have `beside`, the objects that it needs, and `isRefused`, if the API server must reject it.
import { setTimeout as sleep } from 'node:timers/promises';
import { busybox } from '../../support/cluster.js';
import { waitFor } from '../../support/wait.js';
import { flushing, reporting, stubborn } from '../../support/witness.js';

const distroless = 'localhost/shop:1-distroless';

const exec = (...command) => ({ exec: { command } });
const shell = (script) => exec('sh', '-c', script);
const container = (name, fields) => ({ name, image: busybox, command: flushing(0), ...fields });
const pod = (app, spec, metadata) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata,
  spec: { containers: [container('app', app)], ...spec },
});
const grace = (seconds) => ({ terminationGracePeriodSeconds: seconds });
const preStop = (handler) => ({ lifecycle: { preStop: handler } });
const postStart = (handler) => ({ lifecycle: { postStart: handler } });

const sayDone = 'echo done >/witness/pipe';
const idle = 'while :; do sleep 3600 & wait $!; done';
const get = (port) => `wget -q -O /dev/null http://127.0.0.1:${port}/`;

/** A container that says `done` when something connects to its port, which opens after `delay` seconds. */
function serving(port, delay = 0) {
  const readHeaders = 'while read -r line && [ ${#line} -gt 1 ]; do :; done';
  const answer = `${sayDone}; ${readHeaders}; printf "HTTP/1.0 200 OK\\r\\n\\r\\n"`;
  const server = `(sleep ${delay}; exec nc -ll -p ${port} -e sh -c '${answer}') & sleep 0.5`;
  return { command: flushing(0, server), ports: [{ name: 'http', containerPort: port }] };
}

const said = (line, name = 'app') => ({ works: ({ containers }) => containers[name].at(line) !== undefined });
const leftAlone = { act: ({ containers }) => containers.app.until('started') };
/** For a pod that hangs, there is only time to go by. It starts once the mended pod has been seen to work. */
const hangs = { failed: () => sleep(12_000) };

const holdingWord = { command: flushing(0, 'echo done >/tmp/word') };

const malformed = (fault, handler, mended = shell(sayDone)) => ({
  rule: 'hook-malformed',
  fault,
  faulty: pod({ ...holdingWord, ...preStop(handler) }),
  mended: pod({ ...holdingWord, ...preStop(mended) }),
});

function refused(fault, handler) {
  const { faulty, ...others } = malformed(fault, handler);
  const act = async (run) => (await run.pod()) && run.deleteOnceRunning();
  return { ...others, faulty: { ...faulty, isRefused: true }, act, failed: () => undefined };
}

/** A pod whose preStop is /scripts/stop.sh, from a ConfigMap of this name. */
function withScript(name, { key = 'stop.sh', text = `#!/bin/sh\n${sayDone}\n`, defaultMode = 0o755 } = {}) {
  const app = { ...preStop(exec('/scripts/stop.sh')), volumeMounts: [{ name: 'scripts', mountPath: '/scripts' }] };
  const beside = [{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data: { [key]: text } }];
  return { ...pod(app, { volumes: [{ name: 'scripts', configMap: { name, defaultMode } }] }), beside };
}

const unrunnable = (fault, name, fields) => ({
  rule: 'hook-malformed',
  fault,
  faulty: withScript(name, fields),
  mended: withScript(`${name}-mended`),
});

/**
 * A server behind a Service of its own, whose postStart waits for an answer from `host`. The cluster has no DNS, so the
 * pod is told the Service's address. A pod on the node's network needs no hairpin route to reach itself there.
 */
function behindService({ name, clusterIP, port, host }) {
  const labels = { app: name };
  const wait = shell(`until timeout 2 wget -q -O /dev/null http://${host}:${port}/; do sleep 1; done`);
  const network = { hostNetwork: true, hostAliases: [{ ip: clusterIP, hostnames: [name] }] };
  const spec = { clusterIP, selector: labels, ports: [{ port }] };
  const template = { metadata: { labels }, spec: pod({ ...serving(port), ...postStart(wait) }, network).spec };
  return {
    apiVersion: 'apps/v1',
    kind: 'StatefulSet',
    spec: { serviceName: name, selector: { matchLabels: labels }, template },
    beside: [{ apiVersion: 'v1', kind: 'Service', metadata: { name }, spec }],
  };
}

const uncalled = (rule, fault, faulty, mended, spec, port = 8080) => ({
  rule,
  fault,
  faulty: pod({ ...serving(port), ...preStop(faulty) }, spec),
  mended: pod({ ...serving(8081), ...preStop({ httpGet: { port: 'http', ...mended } }) }, spec),
});

function unexpanded(fault, handler) {
  const app = { ...holdingWord, env: [{ name: 'SOURCE', value: '/tmp/word' }] };
  return {
    rule: 'hook-unexpanded-variable',
    fault,
    faulty: pod({ ...app, ...preStop(handler) }),
    mended: pod({ ...app, ...preStop(shell('cp "$SOURCE" /witness/pipe')) }),
  };
}

const waiter = container('app', postStart(shell(`until ${get(7400)}; do sleep 1; done`)));
const cache = container('cache', serving(7400));

const client = container('app', {
  command: reporting(`trap '${get(5432)}; exit 0' TERM; echo started >&3; ${idle}`),
  env: [{ name: 'DATABASE_ADDR', value: '127.0.0.1:5432' }],
  ...preStop(exec('sleep', '10')),
});
const proxy = { name: 'proxy', image: 'localhost/sql-proxy:1', ports: [{ containerPort: 5432 }] };

const job = (spec) => ({
  apiVersion: 'batch/v1',
  kind: 'Job',
  spec: { template: { spec: { restartPolicy: 'Never', ...spec } } },
});
const task = container('app', { command: reporting('echo started >&3') });
const jobProxy = { name: 'proxy', image: 'localhost/cloud-sql-proxy:1' };

const onUrgent = flushing(0, "trap 'echo done >&3' URG");

const launching = (last) => ({
  command: ['/bin/sh', '-c', `echo "$SERVER" >/tmp/server\nchmod +x /tmp/server\n${last}\n`],
  env: [{ name: 'SERVER', value: `#!/bin/sh\n${flushing(0).at(-1)}` }],
});

const shellless = { image: distroless, command: ['/app/busybox', ...flushing(0)] };

const quitting = reporting(
  `trap 'sleep 8 & wait $!; echo done >&3; exit 0' QUIT; trap 'exit 0' TERM; echo started >&3; ${idle}`,
);

const failingProbe = (fields) => ({
  command: stubborn(),
  livenessProbe: { ...exec('false'), initialDelaySeconds: 3, periodSeconds: 1, timeoutSeconds: 10, ...fields },
});

function statefulSet(seconds) {
  const labels = { grace: `of-${seconds}` };
  const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
  const { spec } = pod({ command: stubborn(), volumeMounts: [{ name: 'data', mountPath: '/data' }] }, grace(seconds));
  const template = { metadata: { labels }, spec: { ...spec, volumes } };
  return {
    apiVersion: 'apps/v1',
    kind: 'StatefulSet',
    spec: { serviceName: 'store', selector: { matchLabels: labels }, template },
  };
}

const draining = { command: flushing(12), env: [{ name: 'SHUTDOWN_TIMEOUT', value: '12s' }] };

/** The images that these pods need, each of busybox under a few names. The proxy's command is its image's own. */
export const images = [
  { tag: distroless, programs: ['/app/busybox', '/app/sleep'], config: { Env: ['PATH=/app'] } },
  ...[proxy, jobProxy].map(({ image }) => ({
    tag: image,
    programs: ['/bin/sh', '/bin/sleep', '/bin/nc'],
    config: { Env: ['PATH=/bin'], Cmd: serving(5432).command },
  })),
];

export const demonstrations = [
  {
    rule: 'grace-over-deadline',
    fault: 'a pod runs on past its deadline',
    faulty: pod({ command: stubborn() }, { activeDeadlineSeconds: 40, ...grace(600) }),
    mended: pod({ command: stubborn() }, { activeDeadlineSeconds: 40, ...grace(2) }),
    act: ({ containers }) => containers.app.until('TERM'),
    ...said('ended'),
    ...hangs,
  },
  {
    rule: 'poststart-unbounded',
    fault: 'a pod whose postStart waits for ever cannot be deleted',
    faulty: pod(postStart(shell('echo hook >/witness/pipe; until [ -e /tmp/warm ]; do sleep 1; done')), grace(2)),
    mended: pod(
      postStart(shell('echo hook >/witness/pipe; for i in 1 2 3; do [ -e /tmp/warm ] || sleep 1; done')),
      grace(2),
    ),
    act: (run) => run.containers.app.until('hook').then(run.delete),
    works: async (run) => (await run.pod()) === undefined,
    ...hangs,
  },
  {
    rule: 'poststart-waits-for-later-container',
    fault: 'the container that it waits for never starts',
    faulty: pod({}, { containers: [waiter, cache] }),
    mended: pod({}, { containers: [cache, waiter] }),
    ...leftAlone,
    ...said('done', 'cache'),
    ...hangs,
  },
  {
    rule: 'poststart-waits-for-own-service',
    fault: 'the Service never gets its first pod',
    faulty: behindService({ name: 'ring', clusterIP: '10.96.0.12', port: 8082, host: 'ring' }),
    mended: behindService({ name: 'mended', clusterIP: '10.96.0.13', port: 8083, host: '127.0.0.1' }),
    ...leftAlone,
    ...hangs,
  },
  {
    rule: 'hook-holds-output',
    fault: 'a background child keeps the pod from running',
    faulty: pod(postStart(shell('tail -f /proc/version &'))),
    mended: pod(postStart(shell('tail -f /proc/version >/dev/null 2>&1 &'))),
    ...leftAlone,
    works: async (run) => (await run.pod()).status.phase === 'Running',
    ...hangs,
  },
  {
    rule: 'poststart-races-server',
    fault: 'one call comes before the server listens, and the container is stopped',
    faulty: pod({ ...serving(8080, 15), ...postStart(shell(get(8080))) }, { restartPolicy: 'Never' }),
    mended: pod(
      { ...serving(8080, 15), ...postStart(shell(`for i in $(seq 90); do ${get(8080)} && break; sleep 1; done`)) },
      { restartPolicy: 'Never' },
    ),
    act: () => undefined,
  },
  {
    rule: 'liveness-inherits-grace',
    fault: 'a dead container is not restarted',
    faulty: pod(failingProbe(), grace(2400)),
    mended: pod(failingProbe(grace(2)), grace(2400)),
    act: ({ containers }) => containers.app.until('TERM'),
    ...said('ended'),
    ...hangs,
  },
  {
    rule: 'uneven-shutdown',
    fault: 'a container that has ended is reported as running',
    faulty: pod(
      {},
      { containers: [container('app'), container('slow', preStop(exec('sleep', '200')))], ...grace(220) },
    ),
    mended: pod({}, { containers: [container('app'), container('slow')], ...grace(220) }),
    act: (run) => run.deleteOnceRunning().then(() => run.containers.app.until('ended')),
    works: async (run) => !(await run.pod())?.status.containerStatuses.find(({ name }) => name === 'app').state.running,
    ...hangs,
  },
  {
    rule: 'prestop-over-grace',
    fault: 'the app is killed before it has flushed',
    faulty: pod({ command: flushing(8), ...preStop(exec('sleep', '5')) }, grace(5)),
    mended: pod({ command: flushing(8), ...preStop(exec('sleep', '5')) }, grace(30)),
    ...said('flushed'),
  },
  {
    rule: 'drain-over-grace',
    fault: 'the drain is cut short',
    faulty: pod(draining, grace(3)),
    mended: pod(draining, grace(30)),
    ...said('flushed'),
  },
  {
    rule: 'sidecar-stops-first',
    fault: 'the proxy is gone when the app makes its last call',
    since: 29,
    faulty: pod({}, { containers: [client, proxy] }),
    mended: pod({}, { containers: [client], initContainers: [{ ...proxy, restartPolicy: 'Always' }] }),
    ...said('done', 'proxy'),
  },
  {
    rule: 'hook-needs-missing-shell',
    fault: 'the sleep does not delay SIGTERM',
    since: 30,
    faulty: pod({ ...shellless, ...preStop(exec('/bin/sh', '-c', 'sleep 12')) }),
    mended: pod({ ...shellless, ...preStop({ sleep: { seconds: 12 } }) }),
    works: ({ containers, deletedAt }) => containers.app.at('TERM') - deletedAt >= 12_000,
  },
  {
    rule: 'prestop-returns-early',
    fault: "SIGTERM cuts short the drain that the hook's signal began",
    faulty: pod({ command: quitting, ...preStop(shell('kill -QUIT 1')) }),
    mended: pod({ command: quitting, ...preStop(shell('kill -QUIT 1; while kill -0 1; do sleep 1; done')) }),
  },
  {
    rule: 'shell-swallows-sigterm',
    fault: 'the server never gets SIGTERM',
    faulty: pod(launching('/tmp/server'), grace(8)),
    mended: pod(launching('exec /tmp/server'), grace(8)),
    ...said('TERM'),
  },
  {
    rule: 'job-helper-never-exits',
    fault: 'the Job never completes',
    since: 29,
    faulty: job({ containers: [task, jobProxy] }),
    mended: job({ containers: [task], initContainers: [{ ...jobProxy, restartPolicy: 'Always' }] }),
    act: ({ containers }) => containers.app.until('ended'),
    works: async (run) => (await run.workload()).status.succeeded === 1,
    ...hangs,
  },
  {
    rule: 'misplaced-field',
    fault: 'the API server drops a preStop that is not under lifecycle',
    faulty: pod({ preStop: shell(sayDone) }),
    mended: pod(preStop(shell(sayDone))),
  },
  {
    rule: 'hook-signals-node',
    fault: 'process 1 is not the app',
    // SIGURG does nothing to a process that has no handler for it.
    faulty: pod({ command: onUrgent, ...preStop(shell('kill -URG 1; sleep 2')) }, { hostPID: true }),
    mended: pod({ command: onUrgent, ...preStop(shell('kill -URG 1; sleep 2')) }),
  },
  {
    rule: 'zero-grace-stateful',
    fault: "the pod's name is free for a replacement while its container still has the volume",
    faulty: statefulSet(0),
    mended: statefulSet(3),
    async act(run) {
      const { uid } = (await run.deleteOnceRunning()).metadata;
      await waitFor('the pod to go', async () => (await run.pod())?.metadata.uid !== uid);
      run.goneAt = Date.now();
    },
    works: ({ containers, goneAt }) => containers.app.at('ended') <= goneAt,
    failed: () => undefined,
  },
  malformed(
    'program and arguments are one item',
    exec('cp /tmp/word /witness/pipe'),
    exec('cp', '/tmp/word', '/witness/pipe'),
  ),
  malformed('a redirection has no shell', exec('echo', 'done', '>', '/witness/pipe')),
  malformed('the script is split over items', exec('sh', '-c', 'echo', 'done', '>', '/witness/pipe')),
  malformed('the script does not parse', shell(`false\n|| ${sayDone}`)),
  refused('a hook has two handlers', { ...shell(sayDone), httpGet: { port: 8080 } }),
  refused('a hook has no handler', {}),
  unrunnable('a mounted script has no execute bit', 'plain', { defaultMode: 0o644 }),
  unrunnable('a mounted script is under another key', 'misnamed', { key: 'pre-stop.sh' }),
  unrunnable('a mounted script has no shebang', 'headless', { text: `${sayDone}\n` }),
  uncalled('hook-malformed', 'a tcpSocket hook connects to nothing', { tcpSocket: { port: 8080 } }),
  uncalled('hook-malformed', 'the port name is unknown', { httpGet: { port: 'web' } }),
  // The next demonstration has the node's own port 8080.
  uncalled('hook-unreachable', "localhost is the node's", { httpGet: { host: '127.0.0.1', port: 8088 } }, {}, {}, 8088),
  uncalled(
    'hook-unreachable',
    'with hostNetwork and no host, no request is sent',
    { httpGet: { port: 8080 } },
    { host: '127.0.0.1' },
    { hostNetwork: true },
  ),
  unexpanded('$(VAR) arrives as it is', exec('cp', '$(SOURCE)', '/witness/pipe')),
  unexpanded('$VAR arrives as it is', exec('cp', '$SOURCE', '/witness/pipe')),
  unexpanded('a shell runs $(VAR) as a command', shell('cp $(SOURCE) /witness/pipe')),
];

export const withDefaults = (demonstration) => ({
  act: (run) => run.deleteOnceRunning(),
  ...said('done'),
  failed: ({ containers }) => containers.app.until('ended'),
  ...demonstration,
});
