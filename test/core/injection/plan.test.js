import t from 'tap';
import { inject } from '#lib/index.js';
import { contextOf, exec, injected, pod, read, sh } from '../../support/workloads.js';

const program = exec('/hook.sh');
const request = (fields) => ({ httpGet: { port: 80, ...fields } });
const set = (key, value) => ({ [`gracekeeper.dev/${key}`]: value });
const small = { resources: { limits: { memory: '63Mi' } } };
const nativeSidecar = (name) => ({ name, restartPolicy: 'Always', lifecycle: { postStart: program } });

function table(name, rows) {
  t.test(name, async (t) => {
    for (const [description, expected, options, context] of rows) {
      const { plan, patch } = inject(read(pod(options)), contextOf(context));
      const outcome = [
        ...plan.hooks.map(({ limit }) => `${limit.seconds} ${limit.onTimeout}`),
        ...plan.skips.map(({ reason }) => reason),
      ];
      t.equal(outcome.join(), expected, description);
      t.equal(patch.length > 0, plan.hooks.length > 0, 'only a pod with a limited hook is changed');
    }
  });
}

table('postStart', [
  ['restarts always', '300 kill', { postStart: program }],
  ['in a Job', '300 detach', { postStart: program, spec: { restartPolicy: 'OnFailure' } }],
  ["in a Job's native sidecar", '300 kill', { spec: { restartPolicy: 'Never', initContainers: [nativeSidecar('a')] } }],
  ["the container's own restart policy", '300 detach', { postStart: program, container: { restartPolicy: 'Never' } }],
  ["the policy's default", '90 kill', { postStart: program }, { policy: { injection: { postStartTimeout: '1m30s' } } }],
  ['an httpGet', '300 kill', { postStart: request() }],
  ['a job that holds the output', '300 kill', { postStart: sh('watch &') }],
  ['an endless sleep', '300 kill', { postStart: sh('sleep infinity') }],
]);

table('preStop', [
  ...[20, 30, 3600].map((grace) => [`grace ${grace}`, `${grace} detach`, { preStop: program, grace }]),
  ['grace 19', 'short-grace', { preStop: program, grace: 19 }],
  ['the largest grace', 'grace-capped', { preStop: program, grace: 2 ** 63 }],
  [
    "a probe's longer grace",
    '120 detach',
    { preStop: program, container: { livenessProbe: { terminationGracePeriodSeconds: 120 } } },
  ],
  ['an httpGet', 'prestop-request', { preStop: request() }],
]);

table('a default never undercuts what a hook needs or declares', [
  ['a sleep', '460 kill', { postStart: sh('sleep 400; warm') }],
  ['a sleep just under the default', '350 kill', { postStart: sh('sleep 290; warm') }],
  ['a sleep well under it', '300 kill', { postStart: sh('sleep 240; warm') }],
  ['a flag', '660 kill', { postStart: exec('warm', '--timeout=10m') }],
  ['a flag in minutes', '660 kill', { postStart: exec('warm', '--timeout-minutes', '10') }],
  ['a flag in hours', '3660 kill', { postStart: exec('warm', '--timeoutHours=1') }],
  ['a setting with no dashes', '660 kill', { postStart: exec('warm', 'timeout=600') }],
  [
    'a loop too long to follow',
    '20060 kill',
    { postStart: sh('for i in $(seq 20000); do probe && break; sleep 1; done') },
  ],
  ['a counted loop', '660 kill', { postStart: sh('for i in $(seq 120); do probe && break; sleep 5; done') }],
  ['a clock', '960 kill', { postStart: sh('while [ $SECONDS -lt 900 ]; do probe && break; sleep 5; done') }],
  [
    'a date',
    '960 kill',
    { postStart: sh('end=$(($(date +%s) + 900)); until probe || [ $(date +%s) -gt $end ]; do sleep 5; done') },
  ],
  ["a variable's default", '460 kill', { postStart: sh('sleep ${WARM:-400}') }],
  ['retries', '1060 kill', { postStart: sh('curl --retry 100 --retry-delay 10 http://a') }],
  ['milliseconds', '660 kill', { postStart: exec('warm', '--timeout-ms', '600000') }],
  [
    'a count that limits nothing',
    '300 kill',
    { postStart: sh('i=0; until [ -f /a ]; do i=$((i+1)); [ $i -gt 30 ] && echo slow; sleep 5; done') },
  ],
  ["another flag's value", 'own-limit', { preStop: exec('ctl', '--grace-period=30s') }],
  ['a sleep in another language', 'own-limit', { preStop: exec('python', '-c', 'import time; time.sleep(30)') }],
  ['a bare number', 'own-limit', { preStop: exec('/pre-stop.sh', '30') }],
  ['a bare number above grace', '30 detach', { preStop: exec('nodetool', 'drain', '10000') }],
  ['a port', '80 detach', { preStop: exec('ctl', '--port', '80'), grace: 80 }],
  ['a short flag in a script', 'own-limit', { preStop: sh('if [ -f /a ]; then /stop.sh -t "120"; fi'), grace: 120 }],
  ['a sleep and a timeout together', 'own-limit', { preStop: sh('sleep 15; drain --timeout 15s') }],
  ['a shorter timeout', '30 detach', { preStop: sh('drain --timeout 15s') }],
]);

table('an annotation wins', [
  [
    'over the default',
    '5 detach',
    { postStart: program, annotations: { ...set('poststart-timeout', '5'), ...set('poststart-on-timeout', 'detach') } },
  ],
  [
    'by container',
    '90 kill,300 kill',
    {
      postStart: program,
      spec: { initContainers: [nativeSidecar('a')] },
      annotations: set('poststart-timeout', '90s,web=5m'),
    },
  ],
  ['none', 'timeout-none', { postStart: program, annotations: set('poststart-timeout', 'none') }],
  ['on a bounded hook', '9 detach', { preStop: sh('sleep 20'), annotations: set('prestop-timeout', '9s') }],
  [
    'on a sleep handler',
    '9 detach',
    { preStop: { sleep: { seconds: 20 } }, annotations: set('prestop-timeout', '9s') },
  ],
  ['on an httpGet preStop', '9 detach', { preStop: request(), annotations: set('prestop-timeout', '9s') }],
  [
    'on a small container',
    '9 kill',
    { postStart: program, container: small, annotations: set('poststart-timeout', '9s') },
  ],
  ['unless it cannot be read', '300 kill', { postStart: program, annotations: set('poststart-timeout', 'soon') }],
]);

const observed = (options) => ({ ...options, labels: set('inject', 'observe'), annotations: options.annotations });

table('observe wraps hooks, and limits only those that an annotation limits', [
  ['programs', 'Infinity kill,Infinity detach', observed({ postStart: program, preStop: program, grace: 5 })],
  ['a short script', 'Infinity detach', observed({ preStop: sh('sleep 2') })],
  ['a sleep handler', 'bounded', observed({ preStop: { sleep: { seconds: 2 } } })],
  ['annotated', '9 kill', observed({ postStart: program, annotations: set('poststart-timeout', '9s') })],
  ['by its namespace', 'Infinity kill', { postStart: program }, { namespaceLabels: set('inject', 'observe') }],
]);

const hooked = (spec, more) => ({ postStart: program, spec, ...more });

table('what is skipped, and why', [
  ['no hook', '', {}],
  ['bounded', 'bounded,bounded', { postStart: sh('timeout 9 warm'), preStop: { sleep: { seconds: 5 } } }],
  ['labelled', 'disabled', hooked({}, { labels: set('inject', 'disabled') })],
  ['Windows', 'windows', hooked({ os: { name: 'windows' } })],
  ['Windows by selector', 'windows', hooked({ nodeSelector: { 'kubernetes.io/os': 'windows' } })],
  ['Windows by its build', 'windows', hooked({ nodeSelector: { 'node.kubernetes.io/windows-build': '10.0' } })],
  ['Windows by its program', 'windows', { preStop: exec('powershell.exe', '-File', 'stop.ps1') }],
  ['s390x', 'architecture', hooked({ nodeSelector: { 'kubernetes.io/arch': 's390x' } })],
  ['a mirror pod', 'mirror-pod', hooked({}, { annotations: { 'kubernetes.io/config.mirror': 'a' } })],
  ['node-critical', 'node-critical', hooked({ priorityClassName: 'system-node-critical' })],
  ['a container of our name', 'name-taken', hooked({}, { others: [{ name: 'gracekeeper' }] })],
  ['a volume of our name', 'name-taken', hooked({ volumes: [{ name: 'gracekeeper', configMap: {} }] })],
  [
    'a mount at our path',
    'name-taken',
    hooked({}, { container: { volumeMounts: [{ name: 'a', mountPath: '/.gracekeeper/' }] } }),
  ],
  ["a mesh's hook", 'mesh-hook', { postStart: exec('/usr/lib/linkerd/linkerd-await') }],
  ['a container ahead of ours', 'starts-first', { spec: { initContainers: [nativeSidecar('restore-wait')] } }],
  ['little memory', 'low-memory', hooked({}, { container: small })],
  [
    'little memory for the whole pod',
    'low-memory',
    hooked({}, { container: { resources: { limits: { cpu: '1' } } }, spec: small }),
  ],
  ['a protocol other than HTTP1', 'cannot-wrap', { postStart: request({ protocol: 'HTTP2' }) }],
  ['but not the protocol that the API server fills in', '300 kill', { postStart: request({ protocol: 'HTTP1' }) }],
  [
    'a job that holds the output, where CRI-O does not wait',
    'bounded',
    { preStop: sh('watch &') },
    { policy: { provider: 'openshift' } },
  ],
  ['a host', 'node-request', { postStart: request({ host: 'a' }) }],
  ['hostNetwork', 'node-request', { postStart: request(), spec: { hostNetwork: true } }],
  [
    'tcpSocket, no command, an unknown port',
    'cannot-wrap,cannot-wrap,cannot-wrap',
    {
      postStart: { tcpSocket: {} },
      preStop: { exec: {} },
      others: [{ name: 'b', lifecycle: { postStart: request({ port: 'a' }) } }],
    },
  ],
  [
    'wrapper arguments that cannot be read',
    'cannot-wrap',
    { postStart: exec('/.gracekeeper/gracekeeper-hook', 'run') },
  ],
]);

t.test('a wrapped hook keeps its limit when the default changes, but follows a new annotation', async (t) => {
  const first = injected(pod({ postStart: program }));
  t.strictSame(injected(first, { policy: { injection: { postStartTimeout: '10s', hookOutput: 'none' } } }), first);
  const annotations = { ...set('poststart-timeout', '7s'), ...set('hook-output', 'all') };
  Object.assign(first.metadata.annotations, annotations);
  t.strictSame(injected(first), injected(pod({ postStart: program, annotations })));
});

t.test('a wrapper that the image brings is left alone', async (t) => {
  const own = pod({
    postStart: exec('/bin/gracekeeper-hook', 'run', '--timeout', '9s', '--', 'warm'),
    annotations: set('poststart-timeout', '5s'),
  });
  t.strictSame(injected(own), own);
});
