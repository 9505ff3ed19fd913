import t from 'tap';
import { each, exec, injected, pod, ruleTable, sh } from '../../support/workloads.js';

const ports = [{ name: 'http', containerPort: 8080 }];
const start = (script) => pod({ postStart: sh(script) });
const INJECT = { 'gracekeeper.dev/inject': 'enabled' };
const postStart = sh('until probe; do sleep 1; done');
const timeout = (value) => ({ 'gracekeeper.dev/poststart-timeout': value });
const sidecar = { name: 'proxy', restartPolicy: 'Always', lifecycle: { postStart } };

ruleTable(t, 'poststart-unbounded', [
  ['a wait', ['error', /Limit the wait, or .* init container. Or label the pod template/], pod({ postStart })],
  ['a wait in a native sidecar', 'error', pod({ spec: { initContainers: [sidecar] } })],
  ['a program', 'warning', pod({ postStart: exec('/warm.sh') })],
  ['a program after a counted wait', 'warning', start('for i in 1 2 3; do probe && break; sleep 1; done; seed')],
  ['a program in another network namespace', 'warning', start('ip netns exec blue /warm.sh')],
  ['an httpGet', 'warning', pod({ postStart: { httpGet: { port: 80 } } })],
  ['a sleep handler', null, pod({ postStart: { sleep: { seconds: 5 } } })],
  ...each(null, start, [
    'cp /a /b && chown app /b; echo done > /c',
    'mknod /dev/net/tun c 10 200; ip route add 10.0.0.0/8 dev tun0; ldconfig',
    'xz -d /a.xz && chattr +i /a && crontab /a',
    'sleep 20',
    'timeout 60 /warm.sh',
    'warm --timeout 60',
    'for i in $(seq 30); do probe && break; sleep 1; done',
    '(until probe; do sleep 1; done) >/dev/null 2>&1 &',
  ]),
  ["a mesh's hook", null, pod({ postStart: exec('pilot-agent', 'wait') })],
  ["a mesh's hook, through a shell", null, start('/usr/local/bin/pilot-agent wait')],
  ["a mesh's hook, through env", null, pod({ postStart: exec('env', 'linkerd-await') })],
  ["a mesh's hook and a program", 'warning', start('linkerd-await && /warm.sh')],
  [
    "Istio's rewrite",
    'warning',
    pod({ postStart: { httpGet: { port: 15020, path: '/app-lifecycle/web/poststartz' } } }),
  ],
  ['a preStop', null, pod({ preStop: postStart })],
  ['labelled for injection', ['warning', /default of 300s/], pod({ postStart, labels: INJECT })],
  ['in a labelled namespace', 'warning', pod({ postStart }), { namespaceLabels: INJECT }],
  ['injected everywhere', 'warning', pod({ postStart }), { policy: { injection: { everywhere: true } } }],
  [
    'opted out',
    'error',
    pod({ postStart, labels: { 'gracekeeper.dev/inject': 'disabled' } }),
    { namespaceLabels: INJECT },
  ],
  ['labelled and annotated', null, pod({ postStart, labels: INJECT, annotations: timeout('5s') })],
  ['annotated only', 'error', pod({ postStart, annotations: timeout('5s') })],
  ['set to none', 'error', pod({ postStart, labels: INJECT, annotations: timeout('none') })],
  [
    'skipped',
    ['error', /64Mi/],
    pod({ postStart, labels: INJECT, container: { resources: { limits: { memory: '32Mi' } } } }),
  ],
  [
    'a live pod that was missed',
    ['error', /has not been injected/],
    pod({ postStart, labels: INJECT }),
    { live: true },
  ],
  ['really wrapped', ['warning', /300s/], injected(pod({ postStart })), { live: true }],
  ['really wrapped, and annotated', null, injected(pod({ postStart, annotations: timeout('5s') })), { live: true }],
  [
    "under the image's own wrapper",
    null,
    pod({ postStart: exec('gracekeeper-hook', 'run', '--timeout=9s', '--', 'warm') }),
  ],
]);

ruleTable(t, 'hook-holds-output', [
  ...each('warning', start, [
    'watch &',
    'nohup watch &',
    'watch >/dev/null &',
    'watch 2>&1 >/log &',
    '(watch &)',
    'setsid watch & disown',
    '(sleep 30; touch /a) &',
    'while :; do sleep 9; done &',
    'a && watch >/dev/null 2>&1 &',
    'watch 2>&1 | tee /log &',
    'watch >/dev/stdout 2>/log &',
  ]),
  ...each(null, start, [
    'watch >/dev/null 2>&1 &',
    'nohup watch &>/log &',
    'watch >&- 2>&- &',
    '(a; watch) >>/log 2>&1 &',
    '(watch >/log 2>&1) &',
    'exec >/log 2>&1; watch &',
    '{ watch & } >/log 2>&1',
    'a & b & wait',
    'touch /a &',
    'watch >/proc/1/fd/1 2>/proc/1/fd/2 &',
    'watch & job=$!; sleep 5; kill $job',
    'sleep 1 & sleep 5',
    'sleep 2 &',
    '(exec >/log 2>&1; watch) &',
    'watch 2>&1 | logger >/dev/null 2>&1 &',
    'sh -c "watch &" >/dev/null 2>&1',
  ]),
  ['a wrapped hook', null, injected(start('watch &'))],
]);

const serving = (handler, more) => pod({ postStart: handler, container: { ports }, ...more });
const cache = { name: 'cache', ports: [{ containerPort: 7400 }] };

ruleTable(t, 'poststart-races-server', [
  ['an httpGet', 'warning', serving({ httpGet: { port: 'http' } })],
  ['an undeclared port of a lone container', 'warning', start('curl 127.0.0.1:9000/a')],
  [
    "a client's default port",
    'warning',
    pod({ postStart: exec('redis-cli', 'ping'), container: { ports: [{ containerPort: 6379 }] } }),
  ],
  [
    'a port from env',
    'warning',
    pod({ postStart: sh('wget -qO- http://localhost:$PORT/a'), container: { env: [{ name: 'PORT', value: '81' }] } }),
  ],
  ['the default HTTP port', ['warning', /port 80 /], start('curl http://localhost/warm')],
  ...each('warning', (script) => serving(sh(script)), [
    'echo warming; curl localhost:8080/a || true',
    'nc localhost 8080 < /seed',
  ]),
  ...each(null, (script) => serving(sh(script)), [
    'until curl localhost:8080; do sleep 1; done; curl localhost:8080/seed',
    'curl --retry 9 --retry-connrefused localhost:8080',
    'wait-for-it localhost:8080',
    '/await.sh && curl localhost:8080',
    'curl http://other:8080',
    'curl localhost.example:8080',
    '(curl localhost:8080) >/dev/null 2>&1 &',
    'curl localhost:8080/a || { sleep 5; curl localhost:8080/b; }',
    'redis-cli -h redis ping',
    'redis-cli ping',
    'register --address localhost:8080',
    'render-config --listen localhost:8080',
    'git config --global http.proxy http://localhost:8080',
    'curl -d url=http://localhost:8080 http://registry',
  ]),
  ['an httpGet to another host', null, serving({ httpGet: { port: 8080, host: 'example.test' } })],
  [
    "another container's port",
    null,
    serving(sh('curl localhost:7400'), { spec: { initContainers: [{ ...cache, restartPolicy: 'Always' }] } }),
  ],
  ['a port of the node', null, pod({ postStart: sh('curl localhost:10250'), spec: { hostNetwork: true } })],
]);

const before = (script) => serving(sh(script), { others: [cache] });

ruleTable(t, 'poststart-waits-for-later-container', [
  ...each(['error', /port 7400 of "cache"/], before, [
    'until nc -z 127.0.0.1 7400; do sleep 1; done',
    'while ! curl -sf "http://[::1]:7400"; do sleep 1; done',
    'for i in $(seq 9); do redis-cli -h localhost -p 7400 ping && break; sleep 1; done',
    'until echo >/dev/tcp/localhost/7400; do sleep 1; done',
    'wait-for-it.sh localhost:7400 -t 60',
    'curl localhost:7400',
    'mkdir -p /a && curl -o /a/b localhost:7400',
    'if [ -f /a ]; then cp /a /b; fi; curl localhost:7400',
    'if true; then curl localhost:7400; fi',
    'if [ ! -f /seeded ]; then until nc -z localhost 7400; do sleep 1; done; fi',
    'until redis-cli -p 7400 ping; do sleep 1; done',
    'until healthcheck --addr=localhost:7400; do sleep 1; done',
  ]),
  ['an httpGet', 'error', serving({ httpGet: { port: 7400 } }, { others: [cache] })],
  [
    'from a native sidecar',
    'error',
    pod({
      container: { ports },
      spec: { initContainers: [{ ...sidecar, lifecycle: { postStart: sh('curl localhost:8080') } }] },
    }),
  ],
  ...each(null, before, [
    'until nc -z localhost 8080; do sleep 1; done',
    'until nc -z cache 7400; do sleep 1; done',
    'until nc -z localhost 9999; do sleep 1; done',
    '(until nc -z localhost 7400; do sleep 1; done) >/dev/null 2>&1 &',
    'if nc -z localhost 7400; then echo restarted; fi',
    'if nc -z localhost 7400; then curl localhost:7400/reload; fi',
    'nc -z localhost 7400 && curl localhost:7400/reload',
    'if [ -f /restarted ]; then curl localhost:7400/reload; fi',
    'if [ -f /first ]; then rm /first; else curl localhost:7400/reload; fi',
    '[ -f /restarted ] && curl localhost:7400/reload',
    '[ -f /restarted ] || exit 0; curl localhost:7400/reload',
    'case $(cat /state) in warm) curl localhost:7400/reload;; esac',
    'route --retries 3 --upstream=localhost:7400',
    'kubectl exec peer -- curl --retry 3 localhost:7400',
    'echo localhost:7400 > /etc/cache',
    'until curl --data addr=localhost:7400 http://registry; do sleep 1; done',
    'for name in a b; do configure $name localhost:7400; done',
  ]),
  [
    'a UDP port',
    null,
    pod({
      postStart: sh('curl localhost:53'),
      others: [{ name: 'dns', ports: [{ containerPort: 53, protocol: 'UDP' }] }],
    }),
  ],
  [
    'an earlier container',
    null,
    pod({ container: cache, others: [{ name: 'b', lifecycle: { postStart: sh('curl localhost:7400') } }] }),
  ],
]);
