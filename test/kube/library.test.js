// What @kubernetes/client-node lacks. Each test is the reason for some code in src/kube, which can go when it fails.
import { once } from 'node:events';
import { fstatSync } from 'node:fs';
import { get } from 'node:https';
import { createServer } from 'node:net';
import { delimiter, join } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node';
import t from 'tap';
import { ROOT } from '../support/cli.js';
import { run } from '../support/processes.js';

const text = (name, user = {}, cluster = {}) =>
  JSON.stringify({
    'current-context': name,
    clusters: [{ name, cluster: { server: 'https://127.0.0.1:1', ...cluster } }],
    users: [{ name, user }],
    contexts: [{ name, context: { cluster: name, user: name } }],
  });

function load(source) {
  const config = new KubeConfig();
  config.loadFromString(source);
  return config;
}

async function optionsOf(config) {
  const options = {};
  await config.applyToHTTPSOptions(options);
  return options;
}

function setEnv(t, name, value) {
  const before = process.env[name];
  process.env[name] = value;
  t.teardown(() => (before === undefined ? delete process.env[name] : (process.env[name] = before)));
}

t.test(
  'kubeconfig.ts: the last file of KUBECONFIG wins, and a shared name or a missing file is an error',
  async (t) => {
    const folder = t.testdir({ a: text('a'), b: text('b') });
    setEnv(t, 'KUBECONFIG', '');
    const contextOf = (...names) => {
      process.env.KUBECONFIG = names.map((name) => join(folder, name)).join(delimiter);
      const config = new KubeConfig();
      config.loadFromDefault();
      return config.currentContext;
    };
    t.equal(contextOf('a', 'b'), 'b');
    t.throws(() => contextOf('a', 'a'), /Duplicate/);
    t.throws(() => contextOf('missing', 'a'), /ENOENT/);
  },
);

t.test("kubeconfig.ts: YAML is not read as kubectl reads it, and an error quotes the file's secrets", async (t) => {
  t.throws(() => load('token: s3cret\ntoken: b'), /duplicated mapping key[^]*s3cret/);
  const config = load('clusters: [{ name: a, cluster: { server: a, insecure-skip-tls-verify: yes } }]');
  t.equal(config.getCluster('a').skipTLSVerify, false);
});

t.test('credentials.ts: tokenFile, as-uid, as-groups and as-user-extra are dropped', async (t) => {
  const tokenFile = join(t.testdir({ token: 'a' }), 'token');
  const user = { tokenFile, as: 'me', 'as-uid': '1', 'as-groups': ['us'], 'as-user-extra': { a: ['b'] } };
  t.strictSame((await optionsOf(load(text('a', user)))).headers, { 'Impersonate-User': 'me' });
});

t.test('credentials.ts: a token is sent over plain HTTP', async (t) => {
  const config = load(text('a', { token: 'a' }, { server: 'http://127.0.0.1:1', 'insecure-skip-tls-verify': true }));
  t.strictSame((await optionsOf(config)).headers, { Authorization: 'Bearer a' });
});

t.test('credentials.ts: the refresh of an OIDC token fails before it sends anything', async (t) => {
  const expired = `e30.${Buffer.from('{"exp":1}').toString('base64url')}.x`;
  const config = {
    'id-token': expired,
    'client-id': 'a',
    'refresh-token': 'b',
    'idp-issuer-url': 'https://127.0.0.1:1',
  };
  await t.rejects(optionsOf(load(text('a', { 'auth-provider': { name: 'oidc', config } }))), /instance of URL/);
});

t.test('credential-plugin.ts: a plugin cannot prompt, is told nothing, and runs for each request', async (t) => {
  const script = `const { fstatSync } = require('node:fs');
    const seen = [fstatSync(2).ino, process.env.KUBERNETES_EXEC_INFO ?? 'nothing', process.pid];
    console.log(JSON.stringify({ status: { token: seen.join(' ') } }))`;
  const config = load(
    text('a', { exec: { command: process.execPath, args: ['-e', script], provideClusterInfo: true } }),
  );
  const ask = async () => (await optionsOf(config)).headers.Authorization.split(' ').slice(1);
  const [[standardError, told, first], [, , second]] = [await ask(), await ask()];
  t.not(Number(standardError), fstatSync(2).ino, 'its standard error is not ours');
  t.equal(told, 'nothing');
  t.not(first, second, 'a token with no expiry is not kept');
});

t.test(
  'proxy.ts, trust.ts and transport.ts: no proxy variable, system CA, intermediate CA or kept connection',
  async (t) => {
    setEnv(t, 'HTTPS_PROXY', 'http://127.0.0.1:1');
    setEnv(t, 'SSL_CERT_FILE', join(t.testdir({ ca: 'a CA' }), 'ca'));
    const { agent, ca, allowPartialTrustChain } = await optionsOf(load(text('a', {}, { server: 'https://a.test' })));
    t.strictSame([agent.proxy, ca, allowPartialTrustChain, agent.keepAlive], [undefined, undefined, undefined, false]);
  },
);

t.test('transport.ts: a proxy is asked for an IPv6 server without brackets', async (t) => {
  const proxy = createServer().listen(0, '127.0.0.1');
  await once(proxy, 'listening');
  t.teardown(() => proxy.close());
  const cluster = { server: 'https://[::1]:1', 'proxy-url': `http://127.0.0.1:${proxy.address().port}` };
  get(cluster.server, await optionsOf(load(text('a', {}, cluster)))).on('error', () => {});
  const [socket] = await once(proxy, 'connection');
  const [request] = await once(socket, 'data');
  socket.destroy();
  t.match(request.toString(), /^CONNECT ::1:1 /);
});

t.test('only a command that is about to reach a cluster loads the library', async (t) => {
  const folder = t.testdir({
    'hooks.mjs': `export const resolve = (name, context, next) =>
      name === '@kubernetes/client-node' ? Promise.reject(new Error('the library was loaded')) : next(name, context);`,
    'register.mjs': `import { register } from 'node:module'; register('./hooks.mjs', import.meta.url);`,
  });
  const node = [process.execPath, '--import', join(folder, 'register.mjs'), join(ROOT, 'dist/lib/commands/main.js')];
  const loadsIt = async (...args) => /was loaded/.test((await run([...node, ...args], { mayFail: true })).stderr);
  // The help loads the module of every command.
  const loaded = [loadsIt('--help'), loadsIt('check', '-'), loadsIt('audit', `--kubeconfig=${join(folder, 'none')}`)];
  t.strictSame(await Promise.all(loaded), [false, false, true]);
});
