import { delimiter, join } from 'node:path';
import t from 'tap';
import { Credentials } from '#lib/kube/credentials.js';
import { findTarget } from '#lib/kube/kubeconfig.js';
import { proxyFor } from '#lib/kube/proxy.js';
import { folderWith } from '../support/cli.js';

const kubeconfig = (name, { server = `https://${name}.test`, user = { token: name }, ...rest } = {}) =>
  JSON.stringify({
    'current-context': name,
    clusters: [{ name, cluster: { server, 'certificate-authority': rest.authority } }],
    users: [{ name, user }],
    contexts: [{ name, context: { cluster: name, user: name, namespace: rest.namespace } }],
  });

t.test('of the files in KUBECONFIG the first wins, and missing ones are passed over', async (t) => {
  const folder = t.testdir({
    empty: '',
    a: kubeconfig('a', { namespace: 'shop' }),
    again: kubeconfig('a', { server: 'https://other.test' }),
    b: kubeconfig('b', { server: 'b.test:6443/' }),
  });
  const env = { KUBECONFIG: ['missing', 'empty', 'a', 'again', 'b'].map((name) => join(folder, name)).join(delimiter) };
  t.hasStrict(findTarget({}, env), { cluster: { server: 'https://a.test' }, namespace: 'shop', user: { token: 'a' } });
  t.hasStrict(findTarget({ context: 'b' }, env), { cluster: { server: 'https://b.test:6443' }, namespace: 'default' });
  t.equal(
    findTarget({ kubeconfig: join(folder, 'again') }, env).cluster.server,
    'https://other.test',
    'the flag overrides',
  );
});

t.test('a path is relative to the kubeconfig that holds it', async (t) => {
  const user = { tokenFile: 'token', exec: { apiVersion: 'v1', command: './plugin' } };
  const folder = t.testdir({ config: kubeconfig('a', { authority: 'ca.crt', user }) });
  t.hasStrict(findTarget({ kubeconfig: join(folder, 'config') }), {
    cluster: { caFile: join(folder, 'ca.crt') },
    extras: { tokenFile: join(folder, 'token'), exec: { command: join(folder, 'plugin') } },
  });
});

t.test('a kubeconfig that cannot be used is an error that names the cause', async (t) => {
  const folder = t.testdir({
    good: kubeconfig('a'),
    empty: '',
    broken: 'users:\n- token: "s3cret\n\tx',
    plugin: kubeconfig('a', { user: { exec: { command: 'x' } } }),
    shape: 'clusters: 3',
    url: kubeconfig('a', { server: 'ftp://a.test' }),
  });
  const attempt = (name, context) => () => findTarget({ kubeconfig: join(folder, name), context }, {});
  t.throws(() => findTarget({}, { KUBECONFIG: join(folder, 'missing') }), /found no kubeconfig at .*missing/);
  t.throws(attempt('missing'), /cannot read the kubeconfig .*ENOENT/);
  t.throws(attempt('empty'), /sets no current context/);
  t.throws(attempt('good', 'b'), /no context "b". It has: a\./);
  t.throws(attempt('shape'), /not a kubeconfig: clusters/);
  t.throws(attempt('plugin'), /context "a" .* cannot be used: exec.apiVersion/);
  t.throws(attempt('url'), /is no URL/);
  t.notMatch(t.throws(attempt('broken'), /on line \d/).message, 's3cret', 'and never quotes the file');
});

function credentialsOf(user, server) {
  const folder = folderWith(t, { config: kubeconfig('a', { server, user }) });
  return new Credentials(findTarget({ kubeconfig: join(folder, 'config') }));
}
const plugin = (script, rest) => ({
  exec: { apiVersion: 'client.authentication.k8s.io/v1', command: process.execPath, args: ['-e', script], ...rest },
});
const issuing = (status) => `console.log(JSON.stringify({ status: ${status} }))`;
const authorization = async (credentials) => (await credentials.requestOptions()).headers.Authorization;

t.test('a credential plugin is told about the cluster, and given its environment', async (t) => {
  const script = issuing(
    '{ token: process.env.WHO + JSON.parse(process.env.KUBERNETES_EXEC_INFO).spec.cluster.server }',
  );
  const user = plugin(script, { provideClusterInfo: true, env: [{ name: 'WHO', value: 'me@' }] });
  t.equal(await authorization(credentialsOf(user)), 'Bearer me@https://a.test');
});

t.test('a credential plugin runs again only when its token has expired or was refused', async (t) => {
  const lasting = credentialsOf(plugin(issuing('{ token: crypto.randomUUID() }')));
  const [first, second] = await Promise.all([authorization(lasting), authorization(lasting)]);
  t.strictSame([second, await authorization(lasting)], [first, first]);
  lasting.forget();
  t.not(await authorization(lasting), first);

  const expired = credentialsOf(plugin(issuing('{ token: crypto.randomUUID(), expirationTimestamp: new Date(0) }')));
  t.not(await authorization(expired), await authorization(expired));
});

t.test('credentials that cannot be had are an error that names the cause', async (t) => {
  const absent = plugin('', { command: 'no-such-plugin', installHint: 'Install it first.' });
  await t.rejects(credentialsOf(absent).requestOptions(), /"no-such-plugin" could not be run.*Install it first/);
  await t.rejects(credentialsOf(plugin('process.exit(3)')).requestOptions(), /failed \(exit code 3\)/);
  await t.rejects(credentialsOf(plugin(issuing('{}'))).requestOptions(), /printed no ExecCredential/);
  await t.rejects(
    credentialsOf({ tokenFile: '/no/such/token' }).requestOptions(),
    /cannot use what the kubeconfig names: ENOENT/,
  );
  await t.rejects(
    credentialsOf({ 'auth-provider': { name: 'gcp' } }).requestOptions(),
    /"gcp" is gone from Kubernetes/,
  );
});

t.test('an OIDC token that is still valid is sent, and no token is sent over plain HTTP', async (t) => {
  const token = `e30.${Buffer.from(JSON.stringify({ exp: 2 ** 32 })).toString('base64url')}.x`;
  const config = { 'id-token': token, 'client-secret': 'x' };
  t.equal(await authorization(credentialsOf({ 'auth-provider': { name: 'oidc', config } })), `Bearer ${token}`);
  t.equal(await authorization(credentialsOf({ token }, 'http://a.test')), undefined);
});

t.test('the proxy is chosen as kubectl chooses it', async (t) => {
  const proxy = 'http://proxy.test:3128';
  for (const [server, NO_PROXY, expected] of [
    ['https://api.corp.test', '', proxy],
    ['https://api.corp.test', 'corp.test', undefined],
    ['https://api.corp.test', 'other.test, .corp.test', undefined],
    ['https://api.notcorp.test', 'corp.test', proxy],
    ['https://api.corp.test:6443', 'api.corp.test:443', proxy],
    ['https://api.corp.test', '*', undefined],
    ['https://192.0.2.1', '192.0.2.0/24', undefined],
    ['https://192.0.2.1', '198.51.100.0/24,192.0.2.0/99', proxy],
    ['https://[2001:db8::1]', '2001:db8::/32', undefined],
    ['https://127.0.0.1:6443', '', undefined],
    ['http://api.corp.test', '', undefined],
  ]) {
    t.equal(proxyFor({ server }, { https_proxy: proxy, NO_PROXY }), expected, `${server} "${NO_PROXY}"`);
  }
  t.equal(proxyFor({ server: 'https://127.0.0.1', proxyUrl: proxy }, { NO_PROXY: '*' }), proxy);
  t.throws(
    () => proxyFor({ server: 'https://a.test', proxyUrl: 'ftp://me:s3cret@b' }),
    /^the proxy for \S+ is no http/,
  );
});
