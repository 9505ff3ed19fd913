import t from 'tap';
import { applyEdits } from '#lib/core/index.js';
import { asKind, exec, findingsOf, pod, ruleTable, sh } from '../../support/workloads.js';

const proxy = { name: 'proxy', image: 'cloud-sql-connectors/cloud-sql-proxy:2.8' };
const VAULT = { 'vault.hashicorp.com/agent-inject': 'true' };
const job = (options, kind = 'Job') => asKind(kind, pod({ others: [proxy], ...options }));

ruleTable(t, 'job-helper-never-exits', [
  ['a database proxy', 'warning', job()],
  [
    'a log shipper in a CronJob',
    'warning',
    job({ others: [{ name: 'logs', image: 'fluent/fluent-bit:3' }] }, 'CronJob'),
  ],
  ...[
    { image: 'hashicorp/vault:1.15', args: ['agent', '-config=/etc/agent.hcl'] },
    { image: 'hashicorp/vault:1.15', command: ['sh', '-ec', 'render >/tmp/c && vault agent -config=/tmp/c'] },
    { image: 'mirror.example.com/proxyv2:1.24' },
    { image: 'datadog/agent:7' },
    { image: 'gce-proxy:1-alpine', command: ['sh', '-c', '/cloud_sql_proxy -instances=db'] },
  ].map((helper) => [JSON.stringify(helper), 'warning', job({ others: [{ name: 'helper', ...helper }] })]),
  ['a drain is no way to end it', 'warning', job({ container: { args: ['--shutdown-timeout=5s'] } })],
  ['an injected Vault agent', ['warning', /pre-populate-only/], job({ others: [], annotations: VAULT })],
  [
    'one that only fills the volume',
    null,
    job({ others: [], annotations: { ...VAULT, 'vault.hashicorp.com/agent-pre-populate-only': 'true' } }),
  ],
  [
    'an injected regular proxy',
    'warning',
    job({ others: [], annotations: { 'sidecar.istio.io/nativeSidecar': 'false' } }),
  ],
  ['a proxy that may be native', null, job({ others: [], labels: { 'sidecar.istio.io/inject': 'true' } })],
  ["Vault's client", null, job({ others: [{ name: 'seed', image: 'hashicorp/vault', args: ['kv', 'put', 'a'] }] })],
  [
    'a mounted script tells it to quit',
    null,
    job(),
    { configMaps: new Map([['run', new Map([['run.sh', 'export-all; curl localhost:9091/quitquitquit']])]]) },
  ],
  ['not a Job', null, job({}, 'Deployment')],
  ['a native sidecar', null, job({ others: [], spec: { initContainers: [{ ...proxy, restartPolicy: 'Always' }] } })],
  [
    'the app tells it to quit',
    null,
    job({ container: { command: ['sh', '-c', 'run; curl localhost:9091/quitquitquit'] } }),
  ],
  ['it offers to be told', null, job({ others: [{ ...proxy, args: ['--quitquitquit'] }] })],
  ['a script runs it', null, job({ others: [{ ...proxy, command: ['/watch.sh'] }] })],
  ['the app can signal it', null, job({ spec: { shareProcessNamespace: true } })],
  ['it is the work', null, job({ container: proxy, others: [] })],
]);

function cron(concurrencyPolicy, fields, spec) {
  const object = asKind('CronJob', pod({ spec }), fields);
  return { ...object, spec: { ...object.spec, concurrencyPolicy } };
}

ruleTable(t, 'cronjob-can-hang', [
  ['Forbid', 'note', cron('Forbid')],
  ['Replace', null, cron('Replace')],
  ["the Job's deadline", null, cron('Forbid', { activeDeadlineSeconds: 90 })],
  ["the pod's", null, cron('Forbid', {}, { activeDeadlineSeconds: 90 })],
]);

const limited = (hook, script, limit, more) =>
  pod({ [hook]: sh(script), annotations: { [`gracekeeper.dev/${hook.toLowerCase()}-timeout`]: limit, ...more } });

ruleTable(t, 'limit-too-short', [
  [
    'killed',
    ['error', /needs 90s or more, but its limit is 90s.* to 300s/],
    limited('postStart', 'sleep 90; warm', '90s'),
  ],
  ['after a step that may fail', 'error', limited('postStart', 'prepare && sleep 90', '60s')],
  ['detached', 'warning', limited('preStop', 'sleep 20', '10s')],
  [
    'a preStop that is killed',
    'error',
    limited('preStop', 'sleep 20', '10s', { 'gracekeeper.dev/prestop-on-timeout': 'kill' }),
  ],
  ['long enough', null, limited('postStart', 'sleep 90; warm', '91s')],
  ['a timeout is no need', null, limited('postStart', 'warm --timeout 600', '60s')],
  ['a hook that never ends', null, limited('preStop', 'sleep infinity', '10s')],
  ['a pod that is not injected', null, limited('postStart', 'sleep 90', '60s'), { namespaceLabels: {} }],
]);

const preStop = exec('drain');
const deployment = (fields) => asKind('Deployment', pod(), fields);

ruleTable(t, 'misplaced-field', [
  [
    'grace on a container',
    ['error', /Move it to spec.terminationGracePeriodSeconds/],
    pod({ container: { terminationGracePeriodSeconds: 90 } }),
  ],
  ['grace on a Deployment', 'error', deployment({ terminationGracePeriodSeconds: 90 })],
  ['grace on a readiness probe', 'error', pod({ container: { readinessProbe: { terminationGracePeriodSeconds: 9 } } })],
  [
    'grace with no unit',
    ['error', /Spell it terminationGracePeriodSeconds/],
    pod({ spec: { terminationGracePeriod: 90 } }),
  ],
  ['a letter missing', 'error', pod({ spec: { terminationGracePeriodSecond: 90 } })],
  ['a hook in lower case', ['error', /Spell it preStop/], pod({ container: { lifecycle: { prestop: preStop } } })],
  ['a hook outside lifecycle', 'error', pod({ container: { preStop } })],
  [
    'lifecycle on the pod',
    ['error', /the container that it is for/],
    pod({ spec: { lifecycle: { preStop } }, others: [{ name: 'b' }] }),
  ],
  ['a misspelt handler', 'error', pod({ preStop: { httpget: { port: 80 } } })],
  [
    'a hook on an init container',
    ['error', /restartPolicy: Always/],
    pod({ spec: { initContainers: [{ name: 'a', lifecycle: { preStop } }] } }),
  ],
  ['a deadline on a CronJob itself', 'error', { ...cron(), spec: { ...cron().spec, activeDeadlineSeconds: 90 } }],
  ...[
    { lifecycleHooks: { preStop } },
    { lifecycle: { preStart: preStop } },
    { lifecycle: preStop },
    { lifecycle: { preStop: { command: ['drain'] } } },
    { lifecycle: { preStop: { ...preStop, timeoutSeconds: 5 } } },
    { lifecycle: { preStop: { exec: { command: ['drain'], args: ['--all'] } } } },
    { lifecycle: { preStop: { sleep: { duration: 5 } } } },
    { resources: { lifecycle: { preStop } } },
    { livenessProbe: { lifecycle: { preStop } } },
    { env: [{ name: 'A', value: 'b', lifecycle: { preStop } }] },
  ].map((container) => [JSON.stringify(container), 'error', pod({ container })]),
  ...[
    { gracePeriodSeconds: 60 },
    { terminationGracefulPeriodSeconds: 60 },
    { securityContext: { terminationGracePeriodSeconds: 60 } },
  ].map((spec) => [JSON.stringify(spec), 'error', pod({ spec })]),
  ['grace as a duration', ['error', /whole number of seconds/], pod({ spec: { terminationGracePeriod: '5m' } })],
  ['a field of a newer Kubernetes', null, pod({ container: { lifecycle: { stopTimeout: 5 } } })],
  ['a label', null, pod({ labels: { lifecycle: 'spot' }, spec: { nodeSelector: { lifecycle: 'spot' } } })],
  ["a Job's deadline", null, asKind('Job', pod(), { activeDeadlineSeconds: 90 })],
  ["a liveness probe's grace", null, pod({ container: { livenessProbe: { terminationGracePeriodSeconds: 9 } } })],
  ["a Deployment's own deadline", null, deployment({ progressDeadlineSeconds: 600 })],
  ["a custom resource's own field", null, asKind('CloneSet', pod(), { lifecycle: { preDelete: {} } })],
  ['an empty one', null, pod({ spec: { lifecycle: {} } })],
  ['a stop signal', null, pod({ container: { lifecycle: { stopSignal: 'SIGQUIT' } } })],
]);

t.test('a misplaced field is moved with its value, and never over one that is there', async (t) => {
  const object = pod({ spec: { lifecycle: { preStop } } });
  t.strictSame(applyEdits(object, findingsOf(object)[0].remedy.edits), pod({ preStop }));
  t.equal(findingsOf(pod({ grace: 10, container: { terminationGracePeriodSeconds: 90 } }))[0].remedy.kind, 'manual');
});
