// Hooks whose handler is refused, or that call or signal something other than their author meant.
import t from 'tap';
import { each, exec, pod, ruleTable, sh } from '../../support/workloads.js';

const version = (minor, live) => ({ kubernetesVersion: { major: 1, minor }, live });
const sleeping = pod({ preStop: { sleep: { seconds: 5 } } });
const socket = (fields) => pod({ preStop: { tcpSocket: { port: 80 } }, ...fields });
const ISTIO = { 'sidecar.istio.io/inject': 'true' };
const MESHED = { namespaceLabels: { 'istio-injection': 'enabled' } };

ruleTable(t, 'hook-malformed', [
  ...each(['error', /API server refuses/], (preStop) => pod({ preStop }), [
    {},
    { exec: null },
    { httpGet: { port: 80 }, sleep: { seconds: 5 } },
    { ...exec('true'), httpGet: { port: 80 } },
  ]),
  ...each(null, (preStop) => pod({ preStop }), [{ ...exec('true'), httpGet: null }, { command: ['true'] }]),
  ['an empty hook', null, pod({ container: { lifecycle: { preStop: null } } })],
  ['sleep on 1.28', ['error', /not in 1\.28/], sleeping, version(28)],
  ['sleep on 1.29', 'error', sleeping, version(29)],
  ['sleep that a 1.29 cluster has accepted', null, sleeping, version(29, true)],
  ['sleep on 1.30', null, sleeping, version(30)],
  ['sleep on an unknown version', null, sleeping],
  ['tcpSocket in a pod that asks for Istio', null, socket({ labels: ISTIO })],
  ['tcpSocket in a namespace that asks for Istio', null, socket(), MESHED],
  ['tcpSocket under a revision of Istio', null, socket({ labels: { 'istio.io/rev': 'stable' } })],
  ['tcpSocket in a pod that opts out', 'error', socket({ labels: { 'sidecar.istio.io/inject': 'false' } }), MESHED],
  [
    'tcpSocket that is not rewritten',
    'error',
    socket({ annotations: { 'sidecar.istio.io/rewriteAppHTTPProbers': 'false' } }),
    MESHED,
  ],
]);

const toHost = (host, { port, spec } = {}) =>
  pod({ preStop: { httpGet: { host, port: 9090 } }, container: { ports: [{ containerPort: 9090, ...port }] }, spec });

ruleTable(t, 'hook-unreachable', [
  ...each(['warning', /is the node's/], toHost, ['localhost', 'LOCALHOST', '127.0.0.1', '127.0.1.1', '::1', '0.0.0.0']),
  ...each(null, toHost, ['10.0.0.7', 'localhost.example', '127.example']),
  ['with hostNetwork', null, toHost('localhost', { spec: { hostNetwork: true } })],
  ['with a hostPort', null, toHost('localhost', { port: { hostPort: 9090 } })],
]);

const onNode = (hook) => pod({ preStop: typeof hook === 'string' ? sh(hook) : exec(...hook), spec: { hostPID: true } });

ruleTable(t, 'hook-signals-node', [
  ...each('error', onNode, [
    'kill 1',
    'kill -TERM 1; sleep 5',
    'kill -s QUIT 1',
    'kill -1 1',
    'kill -TERM -- -1',
    'pid=1; kill -9 "$pid" || true',
    'stop() { sudo kill -INT $1; }; stop 1',
    'pkill -TERM -P 1',
    'killall5 -15',
    ['/bin/kill', '-SIGUSR1', '1'],
  ]),
  ...each(null, onNode, [
    'kill -0 1',
    'kill -s 0 1',
    'kill -n 0 1',
    'kill -l 1',
    'kill -1 4711',
    'kill -s 1 "$(cat /run/web.pid)"',
    'pkill -1 agent',
    'echo kill 1',
    'nsenter -t 1 -m -- kill -HUP 1',
  ]),
  ['in postStart', 'error', pod({ postStart: sh('kill -HUP 1'), spec: { hostPID: true } })],
  ['without hostPID', null, pod({ preStop: sh('kill 1') })],
]);

const served = ([image, text, container]) => pod({ postStart: sh(text), container: { image, ...container } });
const PULL = ['ollama/ollama:0.3', 'ollama pull big'];

ruleTable(t, 'poststart-races-server', [
  ...each(['warning', /own server's client/], served, [
    PULL,
    [
      'ollama/ollama',
      'echo hello; /bin/ollama run "$MODEL"',
      { env: [{ name: 'OLLAMA_HOST', value: '0.0.0.0:11434' }] },
    ],
    ['models:1', 'ollama pull big', { command: ['ollama', 'serve'] }],
    ['registry:5000/redis@sha256:0', 'redis-cli config set maxmemory 1gb'],
    ['postgres:16', 'psql -U app -f /init.sql'],
    ['rabbitmq:3', 'rabbitmqctl add_user a b'],
    ['hashicorp/vault', 'vault operator unseal "$KEY"', { args: ['server'] }],
  ]),
  ...each(null, served, [
    ['ollama/ollama', 'until ollama list; do sleep 2; done; ollama pull big'],
    ['ollama/ollama', 'ollama pull big >/dev/null 2>&1 &'],
    ['ollama/ollama', 'ollama --version'],
    ['ollama/ollama', 'OLLAMA_HOST=models ollama pull big'],
    [...PULL, { env: [{ name: 'OLLAMA_HOST', value: 'http://models:11434' }] }],
    [...PULL, { command: ['sleep', 'infinity'] }],
    ['web:1', 'ollama pull big'],
    ['redis', 'redis-cli -h cache ping'],
    ['redis', 'redis-cli -u "$URL" ping'],
    ['redis', 'redis-cli $FLAGS ping'],
    ['redis', 'redis-cli -h "$HOST" ping'],
    ['postgres', 'psql "$DATABASE_URL"'],
    ['postgres', 'psql -f /init.sql "$DATABASE_URL"'],
    ['postgres', 'psql -f /init.sql', { envFrom: [{ secretRef: { name: 'database' } }] }],
    ['mysql', 'mysql -hdb -e "select 1"'],
    ['rabbitmq', 'rabbitmqctl wait /run/pid; rabbitmqctl add_user a b'],
    ['rabbitmq', 'rabbitmqctl wait /var/lib/rabbitmq/pid'],
  ]),
]);

const service = (fields) => ({ services: [{ name: 'ring', ports: [], routes: [], shared: false, ...fields }] });
const HEADLESS = service({ headless: true });
const starting = (text, fields) => pod({ postStart: sh(text), ...fields });
const behind = (facts, expected, texts) => each(expected, starting, texts).map((row) => [...row, facts]);
const WAIT = 'until getent hosts ring; do sleep 2; done';

const waitingIn = (fieldPath) =>
  starting('until getent hosts "ring.${NAMESPACE}.svc.cluster.local"; do sleep 1; done', {
    container: { env: [{ name: 'NAMESPACE', valueFrom: { fieldRef: { fieldPath } } }] },
  });

ruleTable(t, 'poststart-waits-for-own-service', [
  ...behind(
    HEADLESS,
    ['error', /needs Service "ring"/],
    [
      `${WAIT}; ringctl join`,
      `timeout 60 sh -c '${WAIT}'`,
      'while ! nslookup ring.shop.svc.cluster.local; do sleep 1; done',
      'while true; do host ring.shop && break; sleep 1; done',
      'until [ -n "$(dig +short ring)" ]; do sleep 1; done',
      'while [ "$(getent hosts ring | wc -l)" -lt 3 ]; do sleep 1; done',
      'until ping -c1 ring-0.ring; do sleep 1; done',
      'for i in $(seq 30); do getent hosts ring && exit 0; sleep 1; done; exit 1',
    ],
  ),
  ...behind(service({}), 'error', [
    'until curl -fsS http://ring:7000/health; do sleep 1; done',
    'peer=ring; until nc -z $peer 7000; do sleep 1; done',
    'until wget -qO- ring/status | grep -q up; do sleep 1; done',
    `until [ "$(curl -s -o /dev/null -w '%{http_code}' ring)" = 200 ]; do sleep 1; done`,
    'until pg_isready -h ring; do sleep 1; done',
    'curl --retry 30 --retry-connrefused http://ring/join',
  ]),
  ...behind(service({}), null, [WAIT, 'curl -o ring http://files/a', 'until curl ring-0.ring; do sleep 1; done']),
  ...behind(HEADLESS, null, [
    'getent hosts ring >/tmp/peers; ringctl join',
    'curl http://ring/join || true',
    'for i in 1 2 3; do getent hosts ring && break; sleep 1; done; ringctl join',
    `timeout 60 sh -c '${WAIT}' || true`,
    `(${WAIT}) >/dev/null 2>&1 &`,
    `if [ "$HOSTNAME" != ring-0 ]; then ${WAIT}; fi`,
    'until getent hosts ring || [ -e /tmp/first ]; do sleep 1; done',
    'while getent hosts ring; do sleep 1; done',
    'until getent hosts ring.other; do sleep 1; done',
    'until getent hosts ring-seed; do sleep 1; done',
    'until curl ring 2>&1 | grep -q refused; do sleep 1; done',
    'ringctl join; exit 1',
  ]),
  ['its own namespace, from the downward API', 'error', waitingIn('metadata.namespace'), HEADLESS],
  ['a namespace that a label names', null, waitingIn("metadata.labels['peers']"), HEADLESS],
  ['addresses that are not ready', null, starting(WAIT), service({ headless: true, publishesNotReady: true })],
  ['other pods behind it', null, starting(WAIT), service({ headless: true, shared: true })],
  ['perhaps other pods behind it', null, starting(WAIT), service({ headless: true, shared: undefined })],
  ['no Service in the facts', null, starting(WAIT)],
  ['in preStop', null, pod({ preStop: sh(WAIT) }), HEADLESS],
]);
