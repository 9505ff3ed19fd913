import t from 'tap';
import { findingsOf, pod, ruleTable } from '../../support/workloads.js';
import { exactLists } from '../../support/lists.js';

function about(rule, container, spec = {}) {
  const object = pod({});
  Object.assign(object.spec.containers[0], container);
  Object.assign(object.spec, { ...spec, containers: [...object.spec.containers, ...(spec.containers ?? [])] });
  return findingsOf(object).filter((finding) => finding.rule === rule);
}
const worker = ['celery', '-A', 'shop', 'worker'];
const other = { containers: [{ name: 'app', image: 'app:1' }] };

t.test('a launcher that loses SIGTERM is reported', async (t) => {
  for (const [container, spec] of [
    [{ command: ['npm', 'run', 'serve'], image: 'node:20-bookworm' }],
    [{ command: ['/usr/local/bin/pnpm'], args: ['start'] }],
    [{ args: ['npm', 'start'] }],
    [{ command: ['sh', '-c', 'migrate && exec npm start'] }],
    [{ command: ['yarn', 'serve'], image: 'node:20-alpine' }],
    [{ command: ['dumb-init', '--'], args: worker }],
    [{ command: ['tini', '-g', '--', ...worker] }],
    [{ command: ['sleep', 'infinity'] }, other],
    [{ command: ['pnpm', '--filter', 'api', 'serve'] }],
    [{ command: ['npx', 'next', 'start'] }],
    [{ command: ['gosu', 'node', 'npm', 'start'] }],
    [{ command: ['docker-entrypoint.sh', 'yarn', 'start'] }],
    [{ command: ['sh', '-c', 'exec env PORT=80 "npm" start'] }],
    [{ command: ['dumb-init', ...worker, '-P', 'prefork', '-Q', 'celery'] }],
    [{ command: ['dumb-init', '--', 'airflow', 'worker'] }],
    [{ command: ['tini-static', '--', ...worker], env: [{ name: 'TINI_KILL_PROCESS_GROUP', value: '1' }] }],
    [{ args: ['sleep', '3600'], image: 'busybox:1.36' }, other],
    [{ command: ['bash', '-c', 'prepare; exec sleep infinity'] }, other],
  ]) {
    t.equal(about('sigterm-lost', container, spec).length, 1, JSON.stringify(container));
  }
});

t.test('its harmless neighbours are not', async (t) => {
  for (const [container, spec] of [
    [{ command: ['npm', 'start'], image: 'node:20-alpine' }],
    [{ command: ['npm', 'run', 'migrate'] }, { restartPolicy: 'Never' }],
    [{ command: ['sh', '-c', 'npm run build && exec node server.js'] }],
    [{ command: ['dumb-init', '--', 'node', 'server.js'] }],
    [{ command: ['dumb-init', '--single-child', ...worker] }],
    [{ command: ['dumb-init', ...worker], env: [{ name: 'DUMB_INIT_SETSID', value: '0' }] }],
    [{ command: ['dumb-init', ...worker, '--pool=threads'] }],
    [{ command: ['tini', '--', ...worker] }],
    [{ command: ['sleep', 'infinity'] }],
    [{ command: ['tini', '--', 'npm', 'start'], image: 'node:20-alpine' }],
    [{ command: ['pnpm', 'exec', 'next', 'start'] }],
    [{ command: ['/opt/hadoop/bin/yarn', '--config', '/etc/hadoop', 'nodemanager'] }],
    [{ command: ['dumb-init', 'celery', '-A', 'worker', 'beat'] }],
    [{ command: ['dumb-init', 'celery', '--app=shop.worker', 'flower'] }],
    [{ command: ['dumb-init', '--rewrite', '15:2', ...worker] }],
    [{ command: ['env', 'DUMB_INIT_SETSID=0', 'dumb-init', ...worker] }],
    [{ command: ['dumb-init', ...worker], envFrom: [{ secretRef: { name: 'unread' } }] }],
    [{ command: ['dumb-init', 'gunicorn', 'shop'] }],
    [{ command: ['dumb-init', 'rq', 'worker'] }],
    [{ args: ['sleep', '3600'] }, other],
    [{ command: ['bash', '-c', 'service nginx start; tail -f /dev/null'] }, other],
    [{ command: ['bash', '-c', 'webd || sleep infinity'] }, other],
    [{ command: ['sh', '-c', 'trap exit TERM; sleep infinity & wait'] }, other],
  ]) {
    t.strictSame(about('sigterm-lost', container, spec), [], JSON.stringify(container));
  }
});

t.test('exec is advised only where it would work', async (t) => {
  const adviceFor = (script) => about('shell-swallows-sigterm', { command: ['dash', '-c', script] })[0].fix;
  t.match(adviceFor('prepare; webd'), /^Put exec before/);
  t.match(adviceFor('prepare; PORT=80 webd'), /^Put exec after the variables/);
  t.match(adviceFor('PORT=80 prepare; webd'), /^Put exec before/);
  t.match(adviceFor('webd | tee /log/webd'), /^Drop the pipe/);
  t.match(adviceFor('webd & exporter'), /^Trap TERM/);
  t.match(adviceFor('webd & wait'), /^Trap TERM/);
});

t.test('a shell in args counts as the command', async (t) => {
  t.equal(about('shell-swallows-sigterm', { args: ['dash', '-c', 'prepare; webd'] }).length, 1);
  t.strictSame(about('shell-swallows-sigterm', { args: ['-c', 'prepare; webd'] }), []);
});

t.test('an init above a package manager is no cure, and is not called PID 1', async (t) => {
  t.match(
    about('sigterm-lost', { command: ['tini', '--', 'npm', 'start'] }),
    exactLists([{ message: /^npm runs the app in/ }]),
  );
});

t.test('a container that follows a log is not told to stop before the app', async (t) => {
  const adviceFor = (file) => about('sigterm-lost', { command: ['sh', '-c', `tail -F ${file}`] }, other)[0].fix;
  t.match(adviceFor('/var/log/web.log'), /native sidecar/);
  t.notMatch(adviceFor('/dev/null'), /native sidecar/);
});

/** A pod that starts with this command, and the facts in which /scripts/run.sh has these lines. */
function mounted(command, ...lines) {
  const container = { command, volumeMounts: [{ name: 'v', mountPath: '/scripts' }] };
  const volumes = [{ name: 'v', configMap: { name: 'scripts', defaultMode: 0o755 } }];
  const data = new Map([['run.sh', ['#!/bin/bash', ...lines, ''].join('\n')]]);
  return [pod({ container, spec: { volumes } }), { configMaps: new Map([['scripts', data]]) }];
}
const RUN = '/scripts/run.sh';
const inline = (shell, script) => pod({ container: { command: [shell, '-c', script] } });

ruleTable(t, 'shell-swallows-sigterm', [
  ...[[RUN], ['sh', RUN], ['bash', '-ec', RUN], ['sh', '-c', `prepare; exec ${RUN}`]].flatMap((command) => [
    [command.join(' '), ['warning', /See ConfigMap "scripts"/], ...mounted(command, 'prepare', 'webd')],
    [`${command.join(' ')}, with exec`, null, ...mounted(command, 'prepare', 'exec webd')],
  ]),
  ['a mounted pipeline', ['warning', /Drop the pipe/], ...mounted([RUN], 'webd | tee /tmp/out')],
  ['a mounted trap', null, ...mounted([RUN], 'trap "kill $!" TERM', 'webd &', 'wait')],
  ['an exec that an argument chooses', null, ...mounted([RUN, 'web'], 'case $1 in web) exec webd;; esac', 'workd')],
  ['a script that is not at hand', null, mounted([RUN], 'webd')[0]],
  ['a toolbox that is set up and idles', null, inline('dash', 'prepare; sleep 10000000000')],
  ['a daemon that an idle script keeps up', 'warning', inline('dash', 'service webd start; sleep infinity')],
  ['work with a pause after it', 'warning', inline('dash', 'workd; sleep 300')],
]);

ruleTable(t, 'sigterm-lost', [
  ['yarn in a mounted script', 'warning', ...mounted([RUN], 'prepare', 'exec yarn start')],
  ['npm where sh is not known', ['note', /if sh is dash.* check --images$/], ...mounted([RUN], 'exec npm start')],
  ['npm on Debian', 'warning', pod({ container: { image: 'node:22-slim', command: ['npm', 'start'] } })],
]);

ruleTable(t, 'drain-over-grace', [
  ['the command that bash execs by itself', 'warning', inline('bash', 'bundle exec sidekiq -t 60')],
  ['a mounted script', 'warning', ...mounted([RUN], 'exec gunicorn --graceful-timeout 60 shop')],
  ['a program that never gets the signal', null, inline('dash', 'prepare; sidekiq -t 60')],
]);

t.test('a shell behind a launcher or another shell is followed', async (t) => {
  for (const command of [
    ['gosu', 'web', 'dash', '-c', 'prepare; webd'],
    ['bash', '-c', 'exec dash -c "prepare; webd"'],
  ])
    t.equal(about('shell-swallows-sigterm', { command }).length, 1);
});
