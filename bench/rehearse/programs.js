// Real programs that stop correctly, each set up as its usual image does it. None has a readiness probe, so a
// rehearsal must find out by itself when they have started.
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { buildGoServer, environmentOf, script, text, withShell } from '../../test/kubelet/rehearse/programs.js';
import { run } from '../../test/support/processes.js';

const NGINX = `
daemon off; user root root; worker_processes 2; pid /tmp/nginx.pid; error_log stderr;
events {}
http {
  access_log off;
  ${['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((name) => `${name}_temp_path /tmp/${name};`).join(' ')}
  server { listen 8080; root /shop; location /slow { limit_rate 10k; } }
}`;

const WSGI = `
import time
def app(environ, start):
    time.sleep(1.5)
    start('200 OK', [])
    return [b'ok']`;

const TASKS = `
from celery import Celery
app = Celery(broker='memory://')`;

/** Resolves with each program's image, the folder from which it runs, the port that it declares, and a path to request. */
export async function correctPrograms(folder) {
  const servers = environmentOf('nginx');
  const source = fileURLToPath(new URL('Server.java', import.meta.url));
  await run([join(servers, 'bin/javac'), '-d', folder, source]);
  const goServer = await buildGoServer(folder);
  const server = (config, files, fields) => ({
    image: withShell(config, files, servers),
    environment: servers,
    ...fields,
  });
  const web = { port: 8080, request: '8080/slow' };
  const trap = script('trap \'kill "$app"; wait "$app"\' TERM', 'node server.js & app=$!', 'wait "$app"');
  return {
    go: { image: goServer(), ...web },
    node: { image: withShell({ Cmd: ['node', 'server.js'] }), ...web },
    tini: { image: withShell({ Cmd: ['tini', '--', 'node', 'server.js'] }), port: 8080 },
    dash: { image: withShell({ Cmd: ['/start.sh'] }, { '/start.sh': trap }), ...web },
    python: { image: withShell({ Cmd: ['python', 'worker.py', '0.5'] }) },
    nginx: server(
      { Cmd: ['nginx', '-e', 'stderr', '-c', '/shop/nginx.conf'], StopSignal: 'SIGQUIT' },
      { '/shop/nginx.conf': text(NGINX), '/shop/slow': text('x'.repeat(30_000)), '/etc/group': text('root:x:0:\n') },
      web,
    ),
    gunicorn: server(
      { Cmd: ['gunicorn', '--workers=2', '--bind=:8080', 'web:app'] },
      { '/shop/web.py': text(WSGI) },
      web,
    ),
    celery: server({ Cmd: ['celery', '--app=tasks', 'worker', '--concurrency=2'] }, { '/shop/tasks.py': text(TASKS) }),
    redis: server({ Cmd: ['redis-server', '--dir', '/data'] }, {}, { port: 6379 }),
    postgres: server(
      { Cmd: ['/start.sh'], StopSignal: 'SIGINT', User: '1000' },
      { '/start.sh': script('initdb --no-sync --locale=C /data/pg', 'exec postgres -D /data/pg -h 0.0.0.0 -k /data') },
      { port: 5432 },
    ),
    jvm: server({ Cmd: ['java', '-Xmx64m', 'Server'] }, { '/shop/Server.class': join(folder, 'Server.class') }, web),
  };
}
