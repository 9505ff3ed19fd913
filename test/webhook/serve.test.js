import { once } from 'node:events';
import { mkdirSync, readFileSync, renameSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import https from 'node:https';
import net from 'node:net';
import { join } from 'node:path';
import tls from 'node:tls';
import t from 'tap';
import { BIN } from '../support/cli.js';
import { run } from '../support/processes.js';
import { requireTools } from '../support/tools.js';
import { waitFor } from '../support/wait.js';
import { CLEAN, largePod, OVER_GRACE, pod, reviewOf, shell } from './reviews.js';
import { appFor, call, keepTrying, OUTSIDE_A_POD, startServe, temporaryFolder } from './serve.js';
import { writeCertificate } from './serve.js';
import { exactLists } from '../support/lists.js';

t.setTimeout(300_000);
const test = (name, body) => t.test(name, { timeout: 240_000 }, body);
const clean = reviewOf(pod(CLEAN));

test('with no flags it serves on loopback, keeps a certificate in certs/, and prints a command that works', async (t) => {
  if (!requireTools(t, ['curl'])) return;
  const cwd = temporaryFolder(t, "it's a folder ");
  const { child, logs } = await startServe(t, [], { cwd });
  t.match(logs().at(-1), { msg: 'listening', host: '127.0.0.1' });
  const [command] = await waitFor('the command', () => /curl .*/.exec(child.output()));
  const { stdout } = await run(['sh', '-c', command], { env: { PATH: process.env.PATH } });
  t.match(JSON.parse(stdout).response.warnings.sort(), exactLists([/^poststart-unbounded: /, /^prestop-over-grace: /]));
  t.equal(statSync(join(cwd, 'certs/gracekeeper.key')).mode & 0o777, 0o600);
  t.strictSame(await child.stop('SIGINT'), { code: 0, signal: null });

  const ca = readFileSync(join(cwd, 'certs/gracekeeper.crt'));
  const again = await startServe(t, [], { cwd });
  t.equal((await call({ port: again.port, path: '/readyz', ca })).status, 200, 'the same certificate serves again');
});

test('a wrong start names its cause and exits with 2', async (t) => {
  const cwd = temporaryFolder(t);
  const [one, other] = [await writeCertificate(cwd), await writeCertificate(temporaryFolder(t))];
  const taken = net.createServer().listen(0, '127.0.0.1');
  t.teardown(() => taken.close());
  await once(taken, 'listening');
  writeFileSync(join(cwd, 'policy.yaml'), 'mdoe: enforce\n');
  writeFileSync(join(cwd, 'certs'), 'not a folder');
  const starts = [
    [['--host', ''], /--host.*must be an address/],
    [['--port', '70000'], /--port.*from 0 to 65535/],
    [['--shutdown-delay', 'soon'], /--shutdown-delay.*a duration/],
    [['--tls-secret', 'Not/a name'], /--tls-secret.*Kubernetes name/],
    [['--tls-cert', 'tls.crt'], /both --tls-cert and --tls-key/],
    [['--tls-cert', 'absent.crt', '--tls-key', 'tls.key'], /cannot read --tls-cert: .*absent\.crt/],
    [['--tls-cert', 'tls.crt', '--tls-key', other.files.key], /is not the key of tls\.crt/],
    [[...one.flags, '--tls-ca', 'ca.crt'], /--tls-ca and --webhook-configuration go together/],
    [['--tls-secret', 'tls'], /needs --service and --webhook-configuration/],
    [['--webhook-configuration', 'gracekeeper'], /needs a cluster/],
    [[...one.flags, '--policy', 'policy.yaml'], /"mdoe".*"mode"/],
    [[...one.flags, '--kubeconfig', 'absent'], /kubeconfig absent/],
    [[...one.flags, '--port', String(taken.address().port)], /cannot use --port .*EADDRINUSE/],
    [[], /cannot keep a certificate/],
  ];
  for (const [flags, stderr] of starts) {
    const result = await run([process.execPath, BIN, 'serve', ...flags], { cwd, env: OUTSIDE_A_POD, mayFail: true });
    t.match(result, { code: 2, stderr }, String(stderr));
  }
});

test('over TLS it answers large pods and oversized bodies, and logs no hook text or env value', async (t) => {
  const { flags, ca } = await writeCertificate(temporaryFolder(t));
  const { port, child, logs, metric } = await startServe(t, [...flags, '--log-level', 'debug']);
  const post = (path, body, headers) => call({ port, ca, path, body, headers });
  const container = { env: [{ name: 'PASSWORD', value: 'hunter2' }] };
  const lifecycles = [
    { postStart: shell('until login hunter2; do sleep 1; done'), ...OVER_GRACE },
    { postStart: shell('if hunter2 "; then') },
    { preStop: { exec: { command: ['hunter2 --token=$hunter2', '&&'] } } },
    { postStart: { httpGet: { port: 80, path: '/hunter2', httpHeaders: [{ name: 'Token', value: 'hunter2' }] } } },
  ];
  for (const lifecycle of lifecycles) {
    for (const path of ['/validate', '/mutate']) await post(path, reviewOf(pod(lifecycle, { container })));
  }
  t.match((await post('/mutate', reviewOf(largePod(400_000)))).body.response, { patchType: 'JSONPatch' });
  const oversized = 'hunter2 '.repeat(2_700_000);
  t.equal((await post('/validate', oversized)).status, 413);
  t.equal((await post('/validate', oversized, { 'transfer-encoding': 'chunked' })).status, 413);
  t.equal(await metric('gracekeeper_internal_errors_total{route="validate"}'), 0);
  t.strictSame(await child.stop('SIGTERM'), { code: 0, signal: null });
  await waitFor('the last line', () => logs().at(-1).msg === 'stopped');
  t.equal(logs().filter(({ outcome }) => outcome).length, 11);
  t.notMatch(child.output(), 'hunter2');
});

test('a certificate in a Secret volume is reloaded with no failed request, and a broken one is not', async (t) => {
  const volume = temporaryFolder(t);
  async function project(version, spoil) {
    mkdirSync(join(volume, version));
    const certificate = await writeCertificate(join(volume, version));
    spoil?.(certificate.files);
    symlinkSync(version, join(volume, '..new'));
    return { ...certificate, publish: () => renameSync(join(volume, '..new'), join(volume, '..data')) };
  }
  const first = await project('..1');
  first.publish();
  for (const name of ['tls.crt', 'tls.key']) symlinkSync(`..data/${name}`, join(volume, name));
  const server = await startServe(t, ['--tls-cert', 'tls.crt', '--tls-key', 'tls.key'], { cwd: volume });
  const second = await project('..2');
  const post = (agent) => call({ port: server.port, ca: first.ca + second.ca, path: '/validate', body: clean, agent });
  const before = (await post(false)).serial;
  const stream = keepTrying(t, () => Promise.all([post(false), post(https.globalAgent)]));

  second.publish();
  const after = await waitFor('a new certificate', async () => (await post(false)).serial.replace(before, ''));
  (await project('..3', ({ key }) => writeFileSync(key, first.key))).publish();
  await waitFor('a complaint', () => server.logs().some(({ cause }) => /tls.key is not the key of/.test(cause)));
  t.equal((await post(false)).serial, after);
  t.strictSame((await stream.stop()).failures, []);
  t.ok((await server.metric('gracekeeper_certificate_expiry_timestamp_seconds')) > Date.now() / 1000);
});

test('after SIGTERM it turns unready, closes connections as it answers, and finishes what is in flight', async (t) => {
  const { flags, ca } = await writeCertificate(temporaryFolder(t));
  const { port, child, probe } = await startServe(t, [...flags, '--shutdown-delay', '4s']);
  const [used, idle] = [new https.Agent({ keepAlive: true }), new https.Agent({ keepAlive: true })];
  const post = (agent) => call({ port, ca, path: '/validate', body: clean, agent });
  t.match((await post(used)).headers, { connection: 'keep-alive' });
  await post(idle);
  const slow = https.request({ host: '127.0.0.1', port, ca, path: '/validate', method: 'POST', agent: false });
  const body = JSON.stringify(clean);
  await new Promise((resolve) => slow.write(body.slice(0, 20), resolve));

  child.kill('SIGTERM');
  await waitFor('it to turn unready', async () => (await probe('/readyz')).status === 503, { intervalMs: 20 });
  child.kill('SIGTERM');
  t.match(await post(used), { status: 200, reused: true, headers: { connection: 'close' } });
  t.match(await post(false), { status: 200 }, 'new connections are still taken');

  await waitFor('the port to close', () => probe('/healthz').then(() => false, Boolean));
  const [response] = await once(slow.end(body.slice(20)), 'response');
  t.equal(response.resume().statusCode, 200);
  t.strictSame(await child.exited, { code: 0, signal: null }, 'an idle connection does not hold it up');
});

const head = 'POST /validate HTTP/1.1\r\nHost: x\r\n';

async function listening(t, options) {
  const { app } = appFor(t, options);
  const { cert, key, ca } = await writeCertificate(temporaryFolder(t));
  app.server.setSecureContext({ cert, key });
  await app.listen({ host: '127.0.0.1', port: 0 });
  return { host: '127.0.0.1', port: app.server.address().port, ca };
}

test('slow and half-open connections are closed, and an idle one between requests is not', async (t) => {
  const address = await listening(t, { requestTimeoutMs: 1500 });
  const agent = new https.Agent({ keepAlive: true });
  t.teardown(() => agent.destroy());
  await call({ ...address, path: '/validate', body: clean, agent });

  function trickle(socket, first, drip) {
    socket.on('error', () => {}).resume();
    if (first) socket.write(first);
    const timer = drip && setInterval(() => socket.write(drip), 100);
    return new Promise((resolve) => socket.on('close', () => resolve(clearInterval(timer))));
  }
  await Promise.all([
    t.resolves(trickle(net.connect(address)), 'no handshake'),
    t.resolves(trickle(tls.connect(address)), 'no request'),
    t.resolves(trickle(tls.connect(address), head, 'A: b\r\n'), 'headers without end'),
    t.resolves(trickle(tls.connect(address), `${head}Content-Length: 99999\r\n\r\n`, ' '), 'a slow body'),
    t.resolves(trickle(tls.connect(address), `${head}Content-Length: 99999999\r\n\r\n`, ' '), 'after a 413'),
  ]);
  t.match(await call({ ...address, path: '/validate', body: clean, agent }), { status: 200, reused: true });
});

test('a large body gives its room back, however it ends', async (t) => {
  const address = await listening(t, { policy: { mode: 'enforce' } });
  // One of these would leave no room for another, if it kept its share.
  const large = JSON.stringify(clean).padEnd(17_000_000);
  const socket = tls.connect(address).on('error', () => {});
  await once(socket.end(`${head}Content-Length: 18000000\r\n\r\n${large}`).resume(), 'close');
  const post = async (body) => (await call({ ...address, path: '/validate', body })).status;
  t.ok(await waitFor('an abandoned body to give its room back', async () => (await post(large)) === 200));
  t.strictSame([await post(large + large), await post(large)], [413, 200]);
});
