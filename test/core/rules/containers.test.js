import t from 'tap';
import { asKind, exec, pod, ruleTable, sh } from '../../support/workloads.js';

const runs = (shell, script, more) =>
  pod({ container: { image: 'web:1-bookworm', command: [shell, '-c'], args: [script] }, ...more });
const under = (expected, shell, scripts) =>
  scripts.map((script) => [`${shell}: ${script}`, expected, runs(shell, script)]);
const on = (image, script) => pod({ container: { image, command: ['sh', '-c', script] } });
const alpine = (script) => on('web:1-alpine', script);
const job = (script, annotations) =>
  asKind('Job', runs('sh', script, { spec: { restartPolicy: 'Never' } }), { own: { annotations } });

ruleTable(t, 'shell-swallows-sigterm', [
  ...under('warning', '/bin/sh', [
    'webd',
    'setup && webd',
    '. /vault/secrets/env && webd',
    'source /etc/profile; webd',
    'exec 2>&1; webd',
    'echo exec trap; webd',
    'webd --port $(PORT)',
  ]),
  ...under('warning', 'bash', [
    'webd | tee /log',
    'webd & wait',
    'while true; do work; done',
    'webd 2>&1',
    'webd; echo done',
    'exec webd | tee /log',
    '(exec setup); webd 2>&1',
    'trap "" PIPE; webd | cat',
    'if a; then webd; fi',
  ]),
  ...under(null, 'sh', [
    'setup; exec webd',
    'if a; then exec webd; else exec other; fi',
    'trap "kill $pid" TERM; webd & pid=$!; wait',
    '. /lib/run.sh; main',
    '. /lib/run.sh; start_server',
    'setup; . /entrypoint.sh',
    'echo done',
    'cp /a /b; sleep infinity',
    'while true; do date; sleep 9; done',
    'if (',
    'while :; do sleep 9; [ -e /a ] && new=true || new=false; if $new; then cp /a /b; fi; done',
  ]),
  ...under(['note', /^unless a variable holds exec/], 'sh', ['$RUN', 'setup; eval $RUN']),
  ...under(['warning', /runs its trap only/], 'bash', ['trap stop TERM; webd', 'trap exit TERM; tail -f /dev/null']),
  ...under(null, 'sh', ['trap exit TERM; while :; do sleep 60 & wait $!; done', 'trap "" TERM; webd']),
  ...under(null, 'bash', ['setup; webd', 'setup && webd', 'setup\nwebd\n']),
  ...under(['warning', /Put exec before/], 'sh', ['setup; webd']),
  ...under(['warning', /Drop the pipe/], 'sh', ['webd | tee /log']),
  ...under(['warning', /to each job/], 'sh', ['agent & webd']),
  ...under(['warning', /& wait after/], 'sh', ['setup; sleep 3600', 'while true; do work; done', 'webd; echo done']),
  ['a Job that ends its own proxy', null, job('proxy & until [ -e /done ]; do sleep 1; done; kill $!')],
  ['behind env', 'warning', pod({ container: { command: ['/usr/bin/env', 'dash', '-c', 'webd'] } })],
  ["busybox's shell, on one line", null, alpine('setup; webd')],
  ["busybox's shell, with a final newline", 'warning', alpine('setup\nwebd\n')],
  ["busybox's shell, from a branch", null, alpine('if a; then webd; else other; fi')],
  ['sh where it is bash', null, on('registry.example/ubi9/openjdk-21', 'setup\nwebd\n')],
  ['sh where it is dash', ['warning', /^a shell stays PID 1/], on('python:3-slim', 'webd')],
  ['sh where it could be either', ['note', /^if sh is dash.* check --images$/], on('kubia:1', 'webd')],
  ['several lines, under any sh', ['warning', /unless sh is bash/], on('kubia:1', 'setup\nwebd\n')],
  ['a pipeline, under any sh', ['warning', /^a shell stays PID 1/], on('web:1', 'webd | tee /log')],
  ['behind an init', null, pod({ container: { command: ['tini', '-g', '--', 'sh', '-c', 'webd'] } })],
  [
    'a trap under an init that signals the app too',
    null,
    pod({ container: { command: ['dumb-init', 'bash', '-c', 'trap : TERM; webd'] } }),
  ],
  ['a script in the image', null, pod({ container: { command: ['sh', '/run.sh'] } })],
  [
    'args alone, after an unknown entrypoint',
    ['note', /^if the shell in the args/],
    pod({ container: { args: ['sh', '-c', 'webd'] } }),
  ],
  ['preStop signals the app', null, runs('sh', 'webd', { preStop: exec('pkill', 'webd') })],
  ['preStop stops the app', null, runs('sh', 'webd', { preStop: exec('webctl', 'stop') })],
  ['preStop only sleeps', 'warning', runs('sh', 'webd', { preStop: exec('sleep', '5') })],
  ['a shared process namespace', null, runs('sh', 'webd', { spec: { shareProcessNamespace: true } })],
  ['no grace to use', null, runs('sh', 'webd', { grace: 1 })],
  [
    'a preStop that was not read',
    ['note', /Its preStop may stop the app/],
    runs('sh', 'webd', { preStop: exec('/exit.sh') }),
  ],
  ['a preStop that makes a request', 'warning', runs('sh', 'webd', { preStop: exec('curl', 'registry/bye') })],
  ["a Job's worker", 'note', job('setup; train')],
  ['a Helm hook', null, job('setup; smoke-test', { 'helm.sh/hook': 'test' })],
  ['a Job of API calls', null, job('kubectl get secret a || kubectl create secret generic a')],
  ['a server that first calls an API', 'warning', runs('sh', 'curl -O http://config/a; webd')],
  ['an init container', null, pod({ spec: { initContainers: [{ name: 'a', command: ['sh', '-c', 'a; b'] }] } })],
]);

const preStop = sh('sleep 15');
const proxy = { name: 'proxy', ports: [{ containerPort: 5432 }] };
const env = (values) => ({ env: Object.entries(values).map(([name, value]) => ({ name, value })) });
const local = env({ DB: 'postgres://app@localhost:5432/shop' });

ruleTable(t, 'sidecar-stops-first', [
  [
    'a URL in env',
    ['warning', /"proxy" gets SIGTERM at once .* 15s/],
    pod({ preStop, container: local, others: [proxy] }),
  ],
  [
    'a host and a port',
    'warning',
    pod({ preStop, container: env({ PGHOST: 'localhost', PGPORT: '5432' }), others: [proxy] }),
  ],
  ['an argument', 'warning', pod({ preStop, container: { args: ['--db=127.0.0.1:5432'] }, others: [proxy] })],
  ['a well-known proxy', 'warning', pod({ preStop, others: [{ name: 'db', image: 'cloud-sql-proxy:2' }] })],
  [
    'a shorter preStop',
    'warning',
    pod({ preStop, container: local, others: [{ ...proxy, lifecycle: { preStop: sh('sleep 5') } }] }),
  ],
  ['an equal preStop', null, pod({ preStop, container: local, others: [{ ...proxy, lifecycle: { preStop } }] })],
  [
    'a preStop that waits',
    null,
    pod({ preStop, container: local, others: [{ ...proxy, lifecycle: { preStop: exec('/await.sh') } }] }),
  ],
  [
    'a helper that lingers',
    null,
    pod({ preStop, container: local, others: [{ ...proxy, args: ['--max-sigterm-delay=25s'] }] }),
  ],
  [
    'a native sidecar',
    null,
    pod({ preStop, container: local, spec: { initContainers: [{ ...proxy, restartPolicy: 'Always' }] } }),
  ],
  [
    'a helper that traps the signal',
    null,
    pod({
      preStop,
      container: local,
      others: [{ ...proxy, command: ['sh', '-c', 'trap "sleep 30" TERM; proxy & wait'] }],
    }),
  ],
  [
    'an address for browsers',
    null,
    pod({ preStop, container: env({ CORS_ORIGINS: 'http://localhost:5432' }), others: [proxy] }),
  ],
  [
    'an address for browsers, after its flag',
    null,
    pod({ preStop, container: { args: ['--redirect-url', 'http://localhost:5432/'] }, others: [proxy] }),
  ],
  [
    'an address after its flag',
    'warning',
    pod({ preStop, container: { args: ['--db', 'localhost:5432'] }, others: [proxy] }),
  ],
  ['an exception to a proxy', null, pod({ preStop, container: env({ NO_PROXY: 'localhost:5432' }), others: [proxy] })],
  [
    'a helper that blocks its shutdown',
    null,
    pod({ preStop, container: local, others: [{ ...proxy, args: ['--dapr-block-shutdown-duration', '25s'] }] }),
  ],
  ['no drain', null, pod({ container: local, others: [proxy] })],
  ['a database elsewhere', null, pod({ preStop, container: env({ DB: 'db:5432' }), others: [proxy] })],
  [
    'an exporter that talks to the app',
    null,
    pod({ preStop, container: { ports: proxy.ports }, others: [{ name: 'exporter', ...local }] }),
  ],
]);

const idle = { name: 'idle', command: ['tail', '-f', '/dev/null'] };

ruleTable(t, 'uneven-shutdown', [
  ['one ignores SIGTERM', ['note', /"web" .* "idle" exits, at 30s/], pod({ others: [idle] })],
  ['a shell that may exec', null, pod({ others: [{ name: 'b', command: ['sh', '-c', 'helper'] }] })],
  ['one has a preStop', 'note', pod({ preStop, others: [proxy] })],
  ['the fix for one that ignores it', ['note', /act on SIGTERM/], pod({ others: [idle] })],
  [
    'a preStop that would keep the gap open',
    ['note', /Do not rely/],
    pod({ others: [{ ...idle, lifecycle: { preStop } }] }),
  ],
  ['a short sleep, which ends by itself', null, pod({ others: [{ name: 'b', command: ['sleep', '10'] }] })],
  ['the same in a shell', null, pod({ others: [{ name: 'b', command: ['sh', '-c', 'echo a; sleep 10'] }] })],
  ['both ignore it', null, pod({ container: { command: ['sleep', '9999'] }, others: [idle] })],
  ['the same preStop', null, pod({ preStop, others: [{ ...proxy, lifecycle: { preStop } }] })],
  ['nothing visible', null, pod({ preStop: exec('/drain.sh'), others: [proxy] })],
  [
    'a native sidecar, which is meant to be last',
    null,
    pod({ spec: { initContainers: [{ ...idle, restartPolicy: 'Always' }] } }),
  ],
]);

const istio = (env) => ({ name: 'istio-proxy', image: 'istio/proxyv2:1.24', env });
const sleeping = (proxy) => pod({ preStop: { sleep: { seconds: 20 } }, others: [proxy] });
const asking = (path) =>
  pod({ preStop: { httpGet: { port: 7100, path } }, others: [{ name: 'peer', ports: [{ containerPort: 7100 }] }] });

ruleTable(t, 'sidecar-stops-first', [
  ['an injected Istio proxy', ['warning', /Istio's proxy stops by 5s/], sleeping(istio())],
  ['an injected Linkerd proxy', 'warning', sleeping({ name: 'linkerd-proxy', image: 'linkerd/proxy:1' })],
  [
    'one that drains for longer',
    null,
    sleeping(istio([{ name: 'PROXY_CONFIG', value: '{"terminationDrainDuration":"25s"}' }])),
  ],
  [
    'one that waits for connections',
    null,
    sleeping(istio([{ name: 'EXIT_ON_ZERO_ACTIVE_CONNECTIONS', value: 'true' }])),
  ],
  ['settings for the injector', null, sleeping({ name: 'istio-proxy', image: 'auto' })],
  [
    'an app that drains for longer than the proxy',
    ['warning', /drains for up to 25s/],
    pod({ container: { args: ['--shutdown-timeout=25s'] }, others: [istio()] }),
  ],
  ['a request to a sibling', 'warning', asking('/hand-over')],
  ['a request that the sibling waits for', null, asking('/wait-for-drain')],
]);
