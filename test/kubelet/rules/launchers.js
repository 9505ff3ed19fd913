// Demonstrations with the real programs that src/core/catalog/stop-signals.ts knows, and with real shells.
// The image's sh is dash, as on Debian. The programs and their libraries are mounted from this machine.
import { existsSync, realpathSync } from 'node:fs';
import { dirname } from 'node:path';
import { tool } from '../../support/tools.js';

export const LAUNCHER_TOOLS = ['celery', 'pnpm', 'yarn', 'dumb-init', 'tini', 'dash'];

const IMAGE = 'localhost/shop:1-bookworm';

const SERVER = `
const pipe = fs.openSync('/witness/pipe', 'w');
process.on('SIGTERM', () => setTimeout(() => process.exit(fs.writeSync(pipe, 'done\\n') && 0), 4000));
fs.writeSync(pipe, 'started\\n');
setInterval(() => {}, 1000);`;

/** A worker that gives itself one task. The task ends some seconds after the worker has been signalled. */
const TASKS = `
import os, time
from celery import Celery, signals
pipe = os.open('/witness/pipe', os.O_WRONLY)
app = Celery(broker='memory://')

@app.task
def work():
    os.write(pipe, b'started\\n')
    while not os.path.exists('/tmp/signalled'):
        time.sleep(0.1)
    time.sleep(4)
    os.write(pipe, b'done\\n')

@signals.worker_ready.connect
def begin(**_):
    work.delay()

@signals.worker_shutting_down.connect
def note(**_):
    open('/tmp/signalled', 'w').close()
`;

const environment = () => dirname(dirname(realpathSync(tool('celery'))));

/** The arguments of `imageFromFiles`. */
export function launcherImage() {
  const file = (content) => ({ content, mode: 0o644 });
  const files = {
    '/bin/sh': tool('dash'),
    '/sbin/dumb-init': tool('dumb-init'),
    '/sbin/tini': tool('tini'),
    '/shop/package.json': file(JSON.stringify({ scripts: { start: 'node server.js' } })),
    '/shop/server.js': file(`const fs = require('node:fs');${SERVER}`),
    '/shop/tasks.py': file(TASKS),
    '/etc/passwd': file('root:x:0:0::/tmp:/bin/sh\n'),
    '/tmp/.keep': file(''),
  };
  const Env = [`PATH=/bin:/sbin:${environment()}/bin:/usr/bin`, 'C_FORCE_ROOT=1', 'NO_UPDATE_NOTIFIER=1', 'CI=1'];
  return [IMAGE, files, { Env, WorkingDir: '/shop' }];
}

function pod(command, env) {
  // A script's first line names its interpreter by the path under which it was installed.
  const folders = ['/usr', '/lib', '/lib64', environment()].filter(existsSync);
  const volumeMounts = folders.map((mountPath, index) => ({ name: `host-${index}`, mountPath, readOnly: true }));
  const volumes = folders.map((path, index) => ({ name: `host-${index}`, hostPath: { path } }));
  const containers = [{ name: 'app', image: IMAGE, command, env, volumeMounts }];
  return { apiVersion: 'v1', kind: 'Pod', spec: { containers, volumes, terminationGracePeriodSeconds: 20 } };
}

/** A pod in which bash runs this text from a ConfigMap's file. */
function mountedScript(name, text) {
  const object = pod(['bash', '/scripts/start.sh']);
  object.spec.containers[0].volumeMounts.push({ name, mountPath: '/scripts' });
  object.spec.volumes.push({ name, configMap: { name } });
  return {
    ...object,
    beside: [{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data: { 'start.sh': text } }],
  };
}

const WORKER = ['celery', '--app=tasks', 'worker', '--concurrency=1', '--without-gossip', '--without-mingle'];

const IDLING = "exec 3>/witness/pipe; trap 'echo done >&3; exit' TERM; echo started >&3; while :; do";

export const launcherDemonstrations = () => [
  ...['npm', 'pnpm', 'yarn'].map((program) => ({
    rule: 'sigterm-lost',
    fault: `${program} start does not let the server finish`,
    faulty: pod([program, 'start']),
    mended: pod(['node', 'server.js']),
  })),
  {
    rule: 'sigterm-lost',
    fault: 'npx does not either, even under an init',
    faulty: pod(['tini', '--', 'npx', '--call', 'node server.js']),
    mended: pod(['tini', '--', 'node', 'server.js']),
  },
  {
    rule: 'sigterm-lost',
    fault: "dumb-init ends a Celery worker's task",
    faulty: pod(['dumb-init', '--', ...WORKER]),
    mended: pod(['dumb-init', '--', ...WORKER], [{ name: 'DUMB_INIT_SETSID', value: '0' }]),
  },
  {
    rule: 'sigterm-lost',
    fault: "tini -g ends a Celery worker's task",
    faulty: pod(['tini', '-g', '--', ...WORKER]),
    mended: pod(['tini', '--', ...WORKER]),
  },
  {
    rule: 'shell-swallows-sigterm',
    fault: 'exec before a pipeline changes nothing',
    faulty: pod(['bash', '-c', 'exec node server.js | cat']),
    mended: pod(['bash', '-c', 'exec node server.js > >(cat)']),
  },
  {
    rule: 'shell-swallows-sigterm',
    fault: 'bash does not exec the last command of a file',
    faulty: mountedScript('start-plain', 'node server.js\n'),
    mended: mountedScript('start-exec', 'exec node server.js\n'),
  },
  {
    rule: 'shell-swallows-sigterm',
    fault: 'a shell under an init exits, and takes the server with it',
    faulty: pod(['tini', '--', 'sh', '-c', 'node server.js']),
    mended: pod(['tini', '--', 'sh', '-c', 'exec node server.js']),
  },
  {
    rule: 'shell-swallows-sigterm',
    fault: 'a trap does not run while the server is in the foreground',
    faulty: pod(['bash', '-c', "trap 'pkill node' TERM; node server.js"]),
    mended: pod(['bash', '-c', "trap 'kill $!; wait' TERM; node server.js & wait"]),
  },
  {
    rule: 'shell-swallows-sigterm',
    fault: 'nor does it during a long sleep',
    faulty: pod(['sh', '-c', `${IDLING} sleep 600; done`]),
    mended: pod(['sh', '-c', `${IDLING} sleep 600 & wait $!; done`]),
  },
  {
    rule: 'shell-swallows-sigterm',
    fault: 'dash stays PID 1 after it has sourced a file',
    faulty: pod(['sh', '-c', '. /tmp/.keep; node server.js']),
    mended: pod(['sh', '-c', '. /tmp/.keep; exec node server.js']),
  },
];
