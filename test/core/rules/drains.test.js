// Where drain-over-grace finds a declared drain, besides a flag or a variable that is named for one.
import t from 'tap';
import { each, exec, pod, ruleTable, sh } from '../../support/workloads.js';

const command = (line) => pod({ container: { command: line.split(' ') } });
const env = (name, value) => pod({ container: { env: [{ name, value }] } });
const hook = (script) => pod({ preStop: sh(script) });
const configMap = (data) => ({ configMaps: new Map([['config', new Map(Object.entries(data))]]) });

function configured(image, data, mount) {
  const container = { image, volumeMounts: [{ name: 'config', mountPath: '/etc/app', ...mount }] };
  return [pod({ container, spec: { volumes: [{ name: 'config', configMap: { name: 'config' } }] } }), configMap(data)];
}

const NGINX = 'events {}\nworker_shutdown_timeout 2m;\n';
const seconds = (text) => ['warning', new RegExp(`drains for (up to )?${text} `)];

ruleTable(t, 'drain-over-grace', [
  ...each(seconds('90s'), command, [
    'bundle exec sidekiq -c 5 -t 90',
    '/usr/local/bin/sidekiq -t90',
    'sidekiq --timeout=90',
    'java -Dspring.lifecycle.timeout-per-shutdown-phase=90s -jar app.jar',
    'app --shutdown-timeout PT1M30S',
  ]),
  ...each(null, command, ['sidekiq -t 25', 'puma -t 90', 'timeout -t 90 sidekiq', 'gunicorn --timeout 90 app']),
  ['a JVM option', seconds('600s'), env('JAVA_TOOL_OPTIONS', '-Xmx1g -Dquarkus.shutdown.timeout=PT10M')],
  ["Gunicorn's variable", seconds('120s'), env('GUNICORN_CMD_ARGS', '--workers 4 --graceful-timeout 120')],
  ['other JVM options', null, env('JAVA_OPTS', '-Dhttp.timeout=90s')],
  [
    "a ConfigMap's variable",
    ['warning', /90s .* See ConfigMap "config"/],
    pod({ container: { envFrom: [{ configMapRef: { name: 'config' } }] } }),
    configMap({ SHUTDOWN_TIMEOUT: '90s' }),
  ],

  ...each(seconds('120s'), hook, [
    'appctl drain --timeout=120s',
    '/bin/graceful-stop -t 120',
    'sleep 20; appctl leave --drain-timeout 100s',
  ]),
  ...each(null, hook, [
    'appctl drain --timeout=25s',
    'appctl ping --timeout=120s',
    'appctl drain --timeout 5000',
    'curl --max-time 120 localhost/drain',
    'kubectl drain "$NODE" --timeout=120s',
  ]),
  ['a hook with no shell', seconds('600s'), pod({ preStop: exec('/drain', '--timeout', 'PT10M') })],

  ['nginx', ['warning', /120s .* See ConfigMap "config"/], ...configured('nginx:1.27', { 'nginx.conf': NGINX })],
  [
    'a subPath',
    seconds('120s'),
    ...configured('nginx', { main: NGINX }, { mountPath: '/etc/nginx.conf', subPath: 'main' }),
  ],
  ['a comment', null, ...configured('nginx', { 'nginx.conf': '# worker_shutdown_timeout 2m;' })],
  ["another container's file", null, ...configured('reloader:1', { 'nginx.conf': NGINX })],
  ['HAProxy', seconds('60s'), ...configured('haproxy:3', { 'haproxy.cfg': 'global\n  hard-stop-after 1m\n' })],
  ["HAProxy's milliseconds", null, ...configured('haproxy:3', { 'haproxy.cfg': 'global\n  hard-stop-after 900\n' })],
  ['CoreDNS', seconds('45s'), ...configured('coredns:1', { Corefile: '.:53 {\n  health {\n    lameduck 45s\n  }\n}' })],
  ['Fluent Bit', seconds('60s'), ...configured('fluent-bit:3', { 'fluent-bit.conf': '[SERVICE]\n    Grace 60\n' })],
  ['Traefik', seconds('50s'), ...configured('traefik:3', { 'traefik.toml': '  graceTimeOut = "50s"\n' })],
  ['Sidekiq', seconds('80s'), ...configured('sidekiq:7', { 'sidekiq.yml': ':concurrency: 5\n:timeout: 80\n' })],
  ['Gunicorn', seconds('70s'), ...configured('gunicorn:1', { 'gunicorn.conf.py': 'graceful_timeout = 70\n' })],
  [
    'Spring Boot',
    seconds('120s'),
    ...configured('shop:1', { 'application.yaml': 'spring:\n  lifecycle:\n    timeout-per-shutdown-phase: 2m\n' }),
  ],
]);
