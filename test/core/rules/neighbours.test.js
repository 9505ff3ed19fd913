// Rules on what a hook asks of its own app and of the containers beside it.
import t from 'tap';
import { asKind, each, exec, findingsOf, pod, ruleTable, sh } from '../../support/workloads.js';

const preStop = (script) => pod({ preStop: sh(script) });
const postStart = (script) => pod({ postStart: sh(script) });

ruleTable(t, 'prestop-returns-early', [
  ...each(null, preStop, [
    'kill -TERM 1',
    'kill 1',
    'kill -15 1',
    'kill -s SIGTERM 1',
    'pkill -f app',
    'nginx -s stop',
  ]),
  ...each('note', preStop, ['kill -QUIT 1', 'pkill -f -USR1 app', 'pkill --signal=INT app', 'nginx -s quit']),
  [
    'its own stop signal',
    null,
    pod({ container: { lifecycle: { stopSignal: 'SIGQUIT', preStop: sh('nginx -s quit') } } }),
  ],
  ...each(['note', /starts a drain.*gracekeeper rehearse/], preStop, [
    `curl -X PUT -d '"SHUTTING_DOWN"' http://localhost:8080/v1/info/state`,
    'sleep 5; wget -qO- --post-data= http://127.0.0.1:9901/drain_listeners?graceful || true',
  ]),
  ...each(null, preStop, [
    'curl -X POST localhost:8080/drain; sleep 20',
    'curl -X POST localhost:8080/drain; tail -f /dev/null --pid=1',
    'curl -X POST localhost:8080/drain; while kill -0 1; do sleep 1; done',
    'curl -X POST localhost:8080/drain?wait=true',
    'curl -m 25 -X POST localhost:8080/drain',
    'curl -X POST https://registry.example/drain',
    'curl localhost:8080/flush',
  ]),
]);

const job = (hook, more) => asKind('Job', pod({ preStop: hook, spec: { restartPolicy: 'Never', ...more } }));
const native = { name: 'proxy', image: 'proxy:1', restartPolicy: 'Always', lifecycle: { preStop: exec('/flush') } };

ruleTable(t, 'prestop-skipped-on-completion', [
  ...each('note', job, [exec('/app/tidy-up'), sh('rm /shared/lock'), sh('curl -X POST localhost:15020/quitquitquit')]),
  ...each(null, job, [sh('sleep 5'), { sleep: { seconds: 5 } }, sh('kill -INT 1; sleep 5'), sh('echo bye')]),
  ['a Pod that runs once', 'note', pod({ preStop: exec('/tidy'), spec: { restartPolicy: 'OnFailure' } })],
  ['a server', null, pod({ preStop: exec('/tidy') })],
  ['a native sidecar, which the kubelet stops', null, job(undefined, { initContainers: [native] })],
]);

ruleTable(t, 'prestop-over-grace', [
  ['a grace period chosen just above the sleep', 'note', pod({ grace: 12, preStop: sh('sleep 10') })],
  ['the default grace period', 'warning', pod({ preStop: sh('sleep 29') })],
]);

const depot = { name: 'depot', image: 'depot:1', ports: [{ containerPort: 7300 }] };
const upstream = { env: [{ name: 'UPSTREAM', value: 'http://localhost:7300' }] };
const besideDepot = (script) => pod({ preStop: sh(script), container: upstream, others: [depot] });
const draining = (env, helper) =>
  pod({
    preStop: sh('sleep 10'),
    container: { env: Object.entries(env).map(([name, value]) => ({ name, value })) },
    others: [{ name: 'helper', ...helper }],
  });

ruleTable(t, 'sidecar-stops-first', [
  ...each(null, besideDepot, [
    'while [ "$(curl -fs -m 2 http://localhost:7300/alive)" = up ]; do sleep 2; done',
    'sleep 5; while nc -z localhost 7300; do sleep 1; done',
    'sleep 5; until ! curl -f localhost:7300; do sleep 1; done',
    'sleep 5; for i in $(seq 20); do curl -f localhost:7300 || break; sleep 1; done',
    'sleep 5; while pgrep depot; do sleep 1; done',
    'sleep 5; while netstat -ltn | grep -q :7300; do sleep 1; done',
  ]),
  ...each('warning', besideDepot, ['until curl -f localhost:7300/flush; do sleep 1; done', 'sleep 5']),
  ['the port of a well-known image', 'warning', draining({ CACHE: 'localhost:6379' }, { image: 'redis:8' })],
  ['a URL with no port', 'warning', draining({ CACHE: 'redis://localhost/0' }, { image: 'redis:8' })],
  ['a host with no port', 'warning', draining({ REDIS_HOST: 'localhost' }, { image: 'x', command: ['redis-server'] })],
  ['a remote host', null, draining({ REDIS_HOST: 'redis' }, { image: 'redis:8' })],
  [
    'another program in that image',
    null,
    draining({ CACHE: 'localhost:6379' }, { image: 'redis', command: ['watch'] }),
  ],
]);

t.test('a helper is not made a native sidecar while a hook may be waiting for it', async (t) => {
  const remedyOf = (script) =>
    findingsOf(besideDepot(script)).find(({ rule }) => rule === 'sidecar-stops-first').remedy;
  t.equal(remedyOf('sleep 5; until [ -e /shared/done ]; do sleep 1; done').kind, 'manual');
  t.equal(remedyOf('sleep 5').kind, 'choice');
});

const before = (later) => (script) => pod({ postStart: sh(script), others: [{ name: 'later', ...later }] });
const WAIT = 'until nc -z localhost 6379; do sleep 1; done';

ruleTable(t, 'poststart-waits-for-later-container', [
  ...each('error', before({ image: 'redis:8' }), [WAIT, 'until redis-cli ping; do sleep 1; done']),
  ['its program', 'error', before({ image: 'x', command: ['/usr/bin/redis-server'] })(WAIT)],
  ['a server on another port', null, before({ image: 'redis:8', args: ['--port', '7000'] })(WAIT)],
  [
    'the same server in both',
    null,
    pod({ postStart: sh(WAIT), container: { image: 'redis' }, others: [{ name: 'b', image: 'redis' }] }),
  ],
]);

const runIn = (image) => (script) => pod({ postStart: sh(script), container: { image } });

ruleTable(t, 'poststart-races-server', [
  ...each('warning', postStart, [
    'sleep 10; curl -f localhost:8080/warm',
    'appctl --host localhost create-user',
    'sleep 5 && appctl -h127.0.0.1 seed',
    'seed --url=http://localhost',
  ]),
  ...each(null, postStart, [
    'wait-for-server; curl -f localhost:8080/warm',
    'until appctl --host localhost ping; do sleep 1; done',
    'mkcert localhost',
    'exporter --bind localhost',
  ]),
  ['await_startup', 'warning', runIn('rabbitmq:4')('rabbitmqctl await_startup && rabbitmqctl add_vhost v')],
  ['await_startup in a loop', null, runIn('rabbitmq:4')('until rabbitmqctl await_startup; do sleep 1; done')],
  ['cockroach init', null, runIn('cockroachdb/cockroach')('cockroach init --insecure --host=localhost:26257')],
  ['mysqladmin -w', null, runIn('mysql:9')('mysqladmin -w30 ping')],
  ['a command that needs no server', null, runIn('etcd')('etcdctl snapshot status /backup')],
]);

const meshed = (annotations, options) => pod({ annotations, ...options });
const ISTIO_DRAIN = { 'proxy.istio.io/config': 'terminationDrainDuration: 60s' };
const LINKERD_WAIT = { 'config.alpha.linkerd.io/proxy-wait-before-exit-seconds': '60' };
const linkerdNative = (stage, value) => ({ [`config${stage}.linkerd.io/proxy-enable-native-sidecar`]: value });
const mounting = (text, image = 'app:1') => [
  pod({
    container: { image, volumeMounts: [{ name: 'config', mountPath: '/etc/app' }] },
    spec: { volumes: [{ name: 'config', configMap: { name: 'config' } }] },
  }),
  { configMaps: new Map([['config', new Map([[image === 'pgdog' ? 'pgdog.toml' : 'app.conf', text]])]]) },
];
const inFile = (expected, texts) => texts.map((text) => [JSON.stringify(text), expected, ...mounting(text)]);

ruleTable(t, 'drain-over-grace', [
  ["Istio's native proxy", null, meshed({ ...ISTIO_DRAIN, 'sidecar.istio.io/nativeSidecar': 'true' })],
  ["Istio's default", null, meshed(ISTIO_DRAIN)],
  ["Istio's regular proxy", 'warning', meshed({ ...ISTIO_DRAIN, 'sidecar.istio.io/nativeSidecar': 'false' })],
  ["Istio's gateway", 'warning', meshed(ISTIO_DRAIN, { container: { name: 'istio-proxy', image: 'auto' } })],
  ["Kuma's default", null, meshed({ 'kuma.io/sidecar-drain-time': '60s' })],
  ["Linkerd's stable annotation", 'warning', meshed({ ...LINKERD_WAIT, ...linkerdNative('', 'false') })],
  ['which wins', null, meshed({ ...LINKERD_WAIT, ...linkerdNative('', 'true'), ...linkerdNative('.beta', 'false') })],
  ["a known program's milliseconds", ['warning', /60s/], ...mounting('shutdown_timeout = 60_000\n', 'pgdog')],
  ...inFile(
    ['warning', /drains for 90s/],
    [
      'shutdown_timeout = "90s"\n',
      'server:\n  graceful_shutdown_timeout: 1m30s # rollouts\n',
      '{\n  "shutdownTimeoutMs": 90000,\n  "port": 80\n}',
      'shutdown:\n  timeout: 90s\n',
      'shutdown.grace-period=90s\r\n',
    ],
  ),
  ...inFile(null, [
    'shutdown_timeout = 90\n',
    '# shutdown_timeout: 90s\n',
    'shutdown: {}\ndrain_timeout: 90s\n',
    'shutdown:\n  enabled: true\ntimeout: 90s\n',
    'idle_shutdown_timeout: 10m\n',
  ]),
]);

const exitsAtZero = (value) =>
  meshed(
    {
      'sidecar.istio.io/nativeSidecar': 'false',
      'proxy.istio.io/config': `proxyMetadata:\n  EXIT_ON_ZERO_ACTIVE_CONNECTIONS: "${value}"`,
    },
    { preStop: sh('sleep 15') },
  );

ruleTable(t, 'sidecar-stops-first', [...each('warning', exitsAtZero, ['false']), ...each(null, exitsAtZero, ['true'])]);
