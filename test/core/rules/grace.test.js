import t from 'tap';
import { parseKubernetesVersion } from '#lib/core/index.js';
import { asKind, each, exec, injected, pod, ruleTable, sh } from '../../support/workloads.js';

const on = (version) => ({ kubernetesVersion: parseKubernetesVersion(version) });
const atMost = (maxGracePeriodSeconds) => ({ policy: { maxGracePeriodSeconds } });
const deadline = (seconds, grace) => pod({ grace, spec: { activeDeadlineSeconds: seconds } });

ruleTable(t, 'grace-over-deadline', [
  ['a long grace', ['error', /can run for 605s/], deadline(5, 600)],
  ['the default grace', 'warning', deadline(5)],
  ['a grace of 31', 'error', deadline(30, 31)],
  ['equal', null, deadline(60, 60)],
  [
    "a Job's deadline",
    ['error', /Job's deadline is 40s/],
    asKind('Job', deadline(500, 60), { activeDeadlineSeconds: 40 }),
  ],
  ["a CronJob's", 'error', asKind('CronJob', pod({ grace: 60 }), { activeDeadlineSeconds: 40 })],
  [
    'a preStop that fits in the deadline',
    ['error', /Set terminationGracePeriodSeconds to 60 or less/],
    pod({ grace: 85, preStop: sh('sleep 50'), spec: { activeDeadlineSeconds: 60 } }),
  ],
  [
    'one that does not',
    ['error', /Raise activeDeadlineSeconds to 85 or more/],
    pod({ grace: 85, preStop: sh('sleep 60'), spec: { activeDeadlineSeconds: 60 } }),
  ],
  [
    'a deadline of 0',
    ['warning', /Raise activeDeadlineSeconds to 30 or more/],
    asKind('Job', pod(), { activeDeadlineSeconds: 0 }),
  ],
  ['no deadline', null, pod({ grace: 600 })],
]);

const spot = (grace, nodeSelector) => pod({ grace, spec: { nodeSelector } });
const KARPENTER = 'karpenter.sh/capacity-type';
const required = (expressions) => {
  const nodeSelectorTerms = expressions.map((expression) => ({ matchExpressions: [expression] }));
  return { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
};
const affinity = (...terms) =>
  pod({
    grace: 300,
    spec: { affinity: required(terms.map((values) => ({ key: KARPENTER, operator: 'In', values }))) },
  });
const either = (grace, labels) => {
  const expressions = Object.entries(labels).map(([key, value]) => ({ key, operator: 'In', values: [value] }));
  return pod({ grace, spec: { affinity: required(expressions) } });
};
const GKE_OR_KARPENTER = { 'cloud.google.com/gke-spot': 'true', [KARPENTER]: 'spot' };

ruleTable(t, 'grace-over-limit', [
  ['600', null, pod({ grace: 600 })],
  ['601', ['warning', /cluster-autoscaler .* 600s/], pod({ grace: 601 })],
  ['the largest that Kubernetes takes', 'warning', pod({ grace: 2 ** 63 })],
  ['on GKE', ['warning', /GKE scale-down gives 3600s/], pod({ grace: 3601 }), { policy: { provider: 'gke' } }],
  ['within its hour', null, pod({ grace: 1800 }), { policy: { provider: 'gke' }, ...on('1.32.7') }],
  [
    'on an older GKE',
    ['warning', /gives 600s/],
    pod({ grace: 1800 }),
    { policy: { provider: 'gke' }, ...on('1.32.6') },
  ],
  ['the advice keeps the grace', ['warning', /by then, or keep its node with .*safe-to-evict/], pod({ grace: 1800 })],
  ['a pod that may not be evicted', null, pod({ grace: 1800, annotations: { 'karpenter.sh/do-not-disrupt': 'true' } })],
  ["on Karpenter's nodes", null, spot(1800, { 'karpenter.sh/nodepool': 'batch' })],
  ["above the policy's limit", 'error', pod({ grace: 121 }), { policy: { maxGracePeriodSeconds: 120 } }],
  ["at the policy's limit", null, pod({ grace: 120 }), { policy: { maxGracePeriodSeconds: 120 } }],
  ['on 1.3.5', 'error', pod({ grace: 600 }), on('1.3.5')],
  ['on 1.3.5, with a laxer policy', ['error', /120 or less/], pod({ grace: 600 }), { ...on('1.3.5'), ...atMost(300) }],
  ['on 1.3.5, with a stricter one', ['error', /60 or less/], pod({ grace: 600 }), { ...on('1.3.5'), ...atMost(60) }],
  [
    'a preStop that needs more than the limit',
    ['error', /Shorten preStop and any drain, and set .* 60 or less/],
    pod({ grace: 85, preStop: sh('sleep 75') }),
    atMost(60),
  ],
  ['on 1.3.6', null, pod({ grace: 600 }), on('1.3.6')],
  ['on 1.35', null, pod({ grace: 600 }), on('1.35')],
  ['GKE spot', ['warning', /give 15s/], spot(31, { 'cloud.google.com/gke-spot': 'true' })],
  ['GKE spot with the default grace', null, spot(undefined, { 'cloud.google.com/gke-spot': 'true' })],
  ['AKS spot', ['warning', /give 30s/], spot(31, { 'kubernetes.azure.com/scalesetpriority': 'spot' })],
  ['EKS spot within its notice', null, spot(120, { 'eks.amazonaws.com/capacityType': 'SPOT' })],
  ['Karpenter on AKS', ['warning', /give 30s/], spot(60, { [KARPENTER]: 'spot' }), { policy: { provider: 'aks' } }],
  ['on demand', null, spot(300, { [KARPENTER]: 'on-demand' })],
  ['a required affinity', ['warning', /give 120s/], affinity(['spot'], ['spot'])],
  [
    'a label that has to exist',
    'warning',
    pod({ grace: 300, spec: { affinity: required([{ key: 'cloud.google.com/gke-spot', operator: 'Exists' }]) } }),
  ],
  [
    'one that on-demand nodes have too',
    null,
    pod({ grace: 300, spec: { affinity: required([{ key: KARPENTER, operator: 'Exists' }]) } }),
  ],
  ['an affinity that allows other nodes', null, affinity(['spot', 'on-demand'])],
  ['a second term that does', null, affinity(['spot'], ['on-demand'])],
  [
    'terms that name spot nodes by different labels',
    ['warning', /give 120s/],
    either(300, { [KARPENTER]: 'spot', 'eks.amazonaws.com/capacityType': 'SPOT' }),
  ],
  ['above the longer of two notices', ['warning', /give 120s/], either(121, GKE_OR_KARPENTER)],
  ['within the longer of two notices', null, either(120, GKE_OR_KARPENTER)],
  ['spot nodes or a pool', null, either(300, { [KARPENTER]: 'spot', pool: 'batch' })],
  ['a term with no values', null, affinity([])],
]);

ruleTable(t, 'long-grace-not-guaranteed', [
  ['120', null, pod({ grace: 120 })],
  ['121', 'note', pod({ grace: 121 })],
  ['above a limit', null, pod({ grace: 601 })],
]);

const stops = (expected, scripts) => scripts.map((script) => [script, expected, pod({ preStop: sh(script) })]);
const limited = pod({ preStop: sh('sleep 75'), annotations: { 'gracekeeper.dev/prestop-timeout': '20s' } });

ruleTable(t, 'prestop-over-grace', [
  ['2s left', ['warning', /sleeps 28s .* leaving 2s .* to 38 or more/], pod({ preStop: sh('sleep 28') })],
  ['where grace starts again', null, pod({ preStop: sh('sleep 28') }), on('1.27')],
  ...stops('error', [
    'sleep 30',
    'sleep 2m',
    'sleep 20\nsleep 20',
    'deregister; sleep 75',
    '/pre-stop.sh; sleep 75',
    '/hooks/prestop.sh && sleep 75',
    'touch /draining && sleep 75',
    'set -e; deregister; sleep 75',
    'sleep 75 && kill 1',
    'for i in $(seq 40); do sleep 1; done',
    'sleep 75 &',
    'kill -0 1; sleep 75',
    'deregister --stop-timeout 5 --phase pre-stop; sleep 75',
    'curl -d "shutdown has begun" http://chat; sleep 75',
    'curl localhost:8080/prestop; sleep 75',
    '/hooks/preStop.sh; sleep 75',
    'timeout 40 sleep 75',
    'su -lc "sleep 75" app',
    'runuser -u app -- sleep 75',
  ]),
  ...stops(
    ['error', /never ends/],
    [
      'sleep infinity',
      'tail -f /dev/null',
      'set -e; cp a b; while :; do sleep 1; done',
      'while true; do sleep 1; done',
    ],
  ),
  ...stops(null, [
    'sleep 27',
    'kill -TERM 1; sleep 75',
    'nginx -s quit; sleep 75',
    'sleep 5; pkill app; sleep 75',
    'mysqladmin shutdown; sleep 75',
    'pgrep java | xargs -r kill -15; sleep 75',
    'su app -c "kill 1"; sleep 75',
    '/tomcat/bin/shutdown.sh; sleep 75',
    'sh /kafka-server-stop.sh; sleep 75',
    'sidekiqctl quiet; sleep 75',
    'nats-server -sl=ldm=/run/nats.pid; sleep 75',
    'php artisan horizon:terminate; sleep 75',
    'rabbitmqctl stop_app; sleep 75',
    'asterisk -rx "core stop gracefully"; sleep 75',
    'mongosh --eval "db.shutdownServer()"; sleep 75',
    'python -c "import os; os.kill(1, 15)"; sleep 75',
    'supervisorctl signal TERM all; sleep 75',
    'sv down web; sleep 75',
    'fuser -k 80/tcp; sleep 75',
    'find /run -name "*.pid" -exec pkill -F {} ";"; sleep 75',
    '/bin/stopServer.sh; sleep 75',
    'curl -X POST "localhost:8080/stop?drain=1"; sleep 75',
    '$KILL 1; sleep 75',
    'curl -X POST localhost:15020/quitquitquit; sleep 75',
    '[ -f /busy ] && sleep 75',
    'pgrep worker && sleep 75',
    'if busy; then sleep 75; fi',
    'busy || exit 0; sleep 75',
    'timeout 20 sleep 75',
    'until idle; do sleep 1; done',
    'sleep $FROM_THE_IMAGE',
    'sleep 75 >/dev/null 2>&1 &',
    'echo sleep 75',
    '# sleep 75',
  ]),
  [
    'the arithmetic',
    ['error', /^"web" sleeps 75s in preStop but grace is 30s, leaving 2s after SIGTERM. .* 85 or more.$/],
    pod({ preStop: exec('sleep', '75') }),
  ],
  ['before 1.28', ['error', /leaving 30s/], pod({ preStop: exec('sleep', '75') }), on('1.27')],
  ['a policy that allows enough', ['error', /85 or more/], pod({ preStop: sh('sleep 75') }), atMost(85)],
  [
    'one that does not',
    ['error', /Shorten the hook: the policy allows 60s of grace/],
    pod({ preStop: sh('sleep 75') }),
    atMost(60),
  ],
  ['the sleep handler', 'error', pod({ preStop: { sleep: { seconds: 30 } } })],
  ['a literal env value', 'error', pod({ preStop: sh('sleep $D'), container: { env: [{ name: 'D', value: '75' }] } })],
  [
    'a native sidecar',
    'error',
    pod({ spec: { initContainers: [{ name: 'a', restartPolicy: 'Always', lifecycle: { preStop: sh('sleep 75') } }] } }),
  ],
  ['no grace and a program', null, pod({ grace: 0, preStop: exec('ctl') })],
  ['no grace and a sleep', 'error', pod({ grace: 0, preStop: exec('sleep', '1') })],
  ['no grace and a sleep, before 1.28', 'error', pod({ grace: 0, preStop: exec('sleep', '1') }), on('1.27')],
  ['cut short by the wrapper', null, injected(limited)],
  [
    'cut short too late',
    ['error', /^"web" reaches its limit of 40s in preStop but grace is 30s.* 50 or more/],
    injected(pod({ preStop: sh('sleep 75'), annotations: { 'gracekeeper.dev/prestop-timeout': '40s' } })),
  ],
]);

const claim = { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'a' } }] };

ruleTable(t, 'zero-grace-stateful', [
  ['a claim', 'error', asKind('StatefulSet', pod({ grace: 0, spec: claim }))],
  ['a claim template', 'error', asKind('StatefulSet', pod({ grace: 0 }), { volumeClaimTemplates: [{}] })],
  ...each('error', (source) => asKind('StatefulSet', pod({ grace: 0, spec: { volumes: [{ [source]: {} }] } })), [
    'nfs',
    'azureFile',
    'cephfs',
    'fc',
    'rbd',
  ]),
  [
    'a read-only claim',
    null,
    asKind('StatefulSet', pod({ grace: 0, spec: { volumes: [{ persistentVolumeClaim: { readOnly: true } }] } })),
  ],
  ['no storage', null, asKind('StatefulSet', pod({ grace: 0 }), { volumeClaimTemplates: [] })],
  ['a grace of 1', null, asKind('StatefulSet', pod({ grace: 1, spec: claim }))],
  ['a Deployment', null, asKind('Deployment', pod({ grace: 0, spec: claim }))],
]);

const args = (...list) => pod({ container: { args: list } });
const env = (name, value) => pod({ container: { env: [{ name, value }] } });
const annotated = (key, value) => pod({ annotations: { 'sidecar.istio.io/nativeSidecar': 'false', [key]: value } });

ruleTable(t, 'drain-over-grace', [
  [
    'after a preStop',
    ['warning', /25s after 10s of preStop.* 45 or more, or shorten/],
    pod({ preStop: sh('sleep 10'), container: { args: ['--shutdown-timeout=25s'] } }),
  ],
  ['both within grace', null, pod({ preStop: sh('sleep 5'), container: { args: ['--shutdown-timeout=25s'] } })],
  [
    'Istio, as JSON',
    ['warning', /120s .* 130 or more/],
    annotated('proxy.istio.io/config', '{"terminationDrainDuration": "2m"}'),
  ],
  ['Istio, within grace', null, annotated('proxy.istio.io/config', 'terminationDrainDuration: 30s')],
  ["Istio's hot-restart drain", null, annotated('proxy.istio.io/config', 'drainDuration: 45s')],
  ['Istio, commented out', null, annotated('proxy.istio.io/config', '# terminationDrainDuration: 150s')],
  [
    'Linkerd, which ignores this for a native sidecar',
    null,
    annotated('config.alpha.linkerd.io/proxy-wait-before-exit-seconds', '60'),
  ],
  [
    'Linkerd with a regular proxy',
    'warning',
    pod({
      annotations: {
        'config.alpha.linkerd.io/proxy-wait-before-exit-seconds': '60',
        'config.alpha.linkerd.io/proxy-enable-native-sidecar': 'false',
      },
    }),
  ],
  ['a flag', 'warning', args('--shutdown-grace-period=60')],
  ['more than the policy allows', ['warning', /Shorten the drain/], args('--shutdown-timeout=90s'), atMost(60)],
  ['a flag and its value', 'warning', args('--graceful-timeout', '120')],
  ['an env value', 'warning', env('SPRING_LIFECYCLE_TIMEOUT_PER_SHUTDOWN_PHASE', '1m')],
  ['seconds', 'warning', env('SHUTDOWN_TIMEOUT_SECONDS', '3600')],
  ['milliseconds', 'warning', env('SHUTDOWN_TIMEOUT_MS', '90000')],
  ['a few milliseconds', null, env('SHUTDOWN_TIMEOUT_MS', '500')],
  ['a large number with no unit', null, env('SHUTDOWN_TIMEOUT', '10000')],
  ["Envoy's hot-restart drain", null, args('--drain-time-s', '600')],
  ["a node's drain", null, args('--node-drain-timeout=10m')],
  ["a node drainer's own flag", null, pod({ container: { image: 'kured:1', args: ['--drain-timeout=10m'] } })],
  ['a shutdown when idle', null, env('IDLE_SHUTDOWN_TIMEOUT', '30m')],
  ["Istio's old hot-restart flags", null, args('--drainDuration', '45s', '--parentShutdownDuration', '1m0s')],
  ["a virtual machine's shutdown", null, args('--vm-shutdown-timeout=300s')],
  ['time to log in', null, args('--login-grace-timeout=120')],
  ['Istio, with more spaces', 'warning', annotated('proxy.istio.io/config', '{"terminationDrainDuration" :  "2m"}')],
  ['the words in another order', 'warning', args('--timeout-graceful-shutdown', '60')],
  [
    'a flag of what a script execs',
    ['warning', /120s/],
    args('sh', '-c', 'migrate\nexec webd \\\n  --graceful-timeout 120\n'),
  ],
  ['a flag of an earlier command', null, args('sh', '-c', 'peerctl --shutdown-timeout=120s; exec webd')],
  ['another timeout', null, args('--read-timeout=90s')],
]);

ruleTable(t, 'deadline-per-attempt', [
  ['on the pod only', 'note', asKind('Job', deadline(900))],
  ['on both', null, asKind('Job', deadline(900), { activeDeadlineSeconds: 3000 })],
  ['one attempt', null, asKind('CronJob', deadline(900), { backoffLimit: 0 })],
  ['a bare Pod', null, deadline(900)],
]);

ruleTable(t, 'liveness-inherits-grace', [
  ['a long grace', 'note', pod({ grace: 300, container: { livenessProbe: {} } })],
  ['a short one', null, pod({ grace: 120, container: { livenessProbe: {} } })],
  ["the probe's own", null, pod({ grace: 300, container: { livenessProbe: { terminationGracePeriodSeconds: 9 } } })],
]);
