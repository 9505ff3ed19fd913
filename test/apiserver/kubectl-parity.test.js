// Gives kubectl and Gracekeeper the same kubeconfig, and compares what a server and a proxy see of each.
import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import { join } from 'node:path';
import t from 'tap';
import { connect } from '#lib/kube/connect.js';
import { exec } from '#lib/kube/exec.js';
import { trustOptions } from '#lib/kube/trust.js';
import { BIN, folderWith, ROOT } from '../support/cli.js';
import { run } from '../support/processes.js';
import { requireTools, tool } from '../support/tools.js';

const NOT_FOUND = { kind: 'Status', apiVersion: 'v1', status: 'Failure', code: 404, message: 'reached' };
const NAMES = 'DNS:localhost,DNS:webhook.test.svc,IP:127.0.0.1,IP:::1';

/** A root CA, an intermediate CA, and two server certificates from the latter: one that is ours and one that is not. */
async function issueChain(folder) {
  const issue = (name, issuer, ...extensions) => {
    const flags = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=${name}`.split(' ');
    const signer = issuer ? ['-CA', `${issuer}.crt`, '-CAkey', `${issuer}.key`] : [];
    const files = ['-out', `${name}.crt`, '-keyout', `${name}.key`];
    const added = extensions.flatMap((extension) => ['-addext', extension]);
    return run([tool('openssl'), ...flags, ...signer, ...files, ...added], { cwd: folder });
  };
  await issue('root');
  await issue('intermediate', 'root');
  await issue('server', 'intermediate', 'basicConstraints=CA:FALSE', `subjectAltName=${NAMES}`);
  await issue('stranger', 'intermediate', 'basicConstraints=CA:FALSE', 'subjectAltName=DNS:localhost,IP:::2');
}

async function listen(t, server, host = '127.0.0.1') {
  await once(server.listen(0, host), 'listening');
  t.teardown(() => server.close().closeAllConnections?.());
  return server.address().port;
}

/** An HTTP or SOCKS5 proxy that notes each destination, and takes all of them to `upstream`. */
async function startProxy(t, scheme, upstream, destinations) {
  const tunnel = (socket, destination, reply) => {
    destinations.push(destination);
    const onward = net.connect(upstream, () => socket.write(reply));
    for (const end of [socket, onward]) end.on('error', () => {});
    socket.pipe(onward).pipe(socket);
  };
  const socks = async (socket) => {
    await once(socket, 'data');
    socket.write(Buffer.of(5, 0));
    const [request] = await once(socket, 'data');
    const name = request[3] === 3 ? request.subarray(5, -2).toString() : 'an address';
    tunnel(socket, name, Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0));
  };
  const onConnect = ({ url }, socket) => tunnel(socket, url.replace(/:\d+$/, ''), 'HTTP/1.1 200 OK\r\n\r\n');
  const server = scheme === 'socks5' ? net.createServer(socks) : http.createServer().on('connect', onConnect);
  return `${scheme}://127.0.0.1:${await listen(t, server)}`;
}

const kubeconfigText = (
  { server, cluster = 'certificate-authority: root.crt', user = 'token: a', more = {} },
  proxy,
) => `
${more.top ?? ''}
current-context: c
clusters: [{ name: c, cluster: { server: "${server}", proxy-url: "${proxy ?? ''}", ${cluster} } }]
users: [${more.user ?? ''} { name: u, user: { ${user} } }]
contexts: [${more.context ?? ''} { name: c, context: { cluster: c, user: u } }]
`;

const jwt = (exp) => `e30.${Buffer.from(JSON.stringify({ exp })).toString('base64url')}.x`;
const oidc = (exp) =>
  `auth-provider: { name: oidc, config: { id-token: ${jwt(exp)}, client-id: x, idp-issuer-url: "https://127.0.0.1:1" } }`;
const INTERMEDIATE = 'certificate-authority: intermediate.crt';
const V1 = 'apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never';

/** `token` is what the server should see, or null if it should see no request. `asked` is what the proxy is asked for. */
const CASES = {
  'a CA that is an intermediate': { cluster: INTERMEDIATE },
  'an intermediate through an HTTP proxy': { cluster: INTERMEDIATE, proxy: 'http', asked: '127.0.0.1' },
  'a SOCKS proxy resolves the name': { cluster: INTERMEDIATE, proxy: 'socks5', name: 'localhost', asked: 'localhost' },
  'an IPv6 server': { host: '::1' },
  'an IPv6 server through an HTTP proxy': { host: '::1', proxy: 'http', asked: '[::1]' },
  'a certificate for another IPv6 address': { host: '::1', certificate: 'stranger', token: null },
  'a certificate for another name, through a proxy': {
    certificate: 'stranger',
    proxy: 'http',
    asked: '127.0.0.1',
    token: null,
  },
  'tls-server-name': { certificate: 'stranger', cluster: `${INTERMEDIATE}, tls-server-name: localhost` },
  'a CA that did not sign the certificate': { cluster: 'certificate-authority: stranger.crt', token: null },
  'a CA in SSL_CERT_FILE': { cluster: '', systemCa: 'root.crt' },
  'a CA that nobody names': { cluster: '', token: null },
  'a dropped connection': { drops: 1 },
  'yes as a boolean': { cluster: 'insecure-skip-tls-verify: yes' },
  'a duplicate key': { more: { top: 'current-context: other' } },
  'a merge key': { more: { top: 'shared: &shared { token: a }' }, user: '<<: *shared' },
  'an unused null context': { more: { context: '{ name: other, context: null },' } },
  'an unused, incomplete plugin': {
    more: { user: '{ name: o, user: { exec: { env: [{ name: A, value: null }] } } },' },
  },
  'a token beside a missing tokenFile': { user: 'token: a, tokenFile: missing' },
  'a token beside a tokenFile': { user: 'token: b, tokenFile: token' },
  'a credential plugin': { user: `exec: { ${V1}, command: cat, args: [credential.json] }` },
  'a valid OIDC token': { user: oidc(2 ** 32), token: jwt(2 ** 32) },
};

t.test('the same kubeconfig as kubectl', async (t) => {
  if (!requireTools(t, ['kubectl', 'openssl'])) return;
  for (const test of [t, t.parent]) test.setTimeout(10 * 60_000);
  const credential = { apiVersion: 'client.authentication.k8s.io/v1', kind: 'ExecCredential', status: { token: 'a' } };
  const folder = folderWith(t, { token: 'a\n', 'credential.json': JSON.stringify(credential) });
  const read = (name) => readFileSync(join(folder, name), 'utf8');
  await issueChain(folder);
  let count = 0;

  async function setUp(t, options) {
    const { host = '127.0.0.1', name = net.isIPv6(host) ? `[${host}]` : host, certificate = 'server' } = options;
    const seen = { tokens: [], destinations: [] };
    let { drops = 0 } = options;
    const tls = { cert: read(`${certificate}.crt`) + read('intermediate.crt'), key: read(`${certificate}.key`) };
    const server = https.createServer(tls, ({ headers, socket }, response) => {
      if (drops-- > 0) return socket.destroy();
      seen.tokens.push(headers.authorization);
      const [status, body] = options.answer ?? [404, NOT_FOUND];
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    });
    const port = await listen(t, server, host);
    const proxy = options.proxy && (await startProxy(t, options.proxy, { host, port }, seen.destinations));
    const kubeconfig = join(folder, `config-${count++}`);
    writeFileSync(kubeconfig, kubeconfigText({ ...options, server: `https://${name}:${port}` }, proxy));
    const env = { PATH: process.env.PATH, HOME: folder, KUBECONFIG: kubeconfig, SSL_CERT_FILE: options.systemCa };
    return { seen, kubeconfig, port, run: (argv) => run(argv, { cwd: folder, env, mayFail: true }) };
  }

  const clients = {
    kubectl: [tool('kubectl'), 'version'],
    gracekeeper: [process.execPath, BIN, 'release', 'web'],
  };
  t.jobs = 4;
  for (const [title, { token = 'a', asked, ...options }] of Object.entries(CASES)) {
    t.test(title, async (t) => {
      for (const [name, argv] of Object.entries(clients)) {
        const site = await setUp(t, options);
        const { stderr } = await site.run(argv);
        const expected = { tokens: token ? [`Bearer ${token}`] : [], destinations: asked ? [asked] : [] };
        t.strictSame(site.seen, expected, name, { stderr });
        if (!token) t.match(stderr, /certificate/, `${name} names the cause`);
      }
    });
  }

  t.test('an expired OIDC token is left for kubectl to refresh', async (t) => {
    const site = await setUp(t, { user: oidc(1) });
    t.match(await site.run(clients.gracekeeper), { code: 2, stderr: /has expired\. Run any kubectl command/ });
    t.strictSame(site.seen.tokens, []);
  });

  for (const proxy of ['http', 'socks5']) {
    t.test(`requests share one ${proxy} tunnel, and exec trusts and signs in as they do`, async (t) => {
      const options = { cluster: INTERMEDIATE, user: 'tokenFile: token', proxy, answer: [403, {}] };
      const { seen, kubeconfig } = await setUp(t, options);
      const client = connect({ kubeconfig });
      t.teardown(() => client.close());
      for (let request = 0; request < 3; request++) await t.rejects(client.about(), { status: 403 });
      t.equal(seen.destinations.length, 1);
      await t.rejects(exec(client, { namespace: 'a', pod: 'b', container: 'c' }, ['true']), /"create" on pods\/exec/);
      t.strictSame([seen.destinations.length, seen.tokens], [2, Array(4).fill('Bearer a')]);
    });
  }

  t.test("an IPv6 address is matched without Node's own check, which some releases get wrong", async (t) => {
    const { checkServerIdentity } = trustOptions({ server: 'https://[::1]:6443' }, 'a CA');
    // Node's check reads the parsed names, so with only the bytes it matches nothing.
    const check = (name) => checkServerIdentity('::1', { raw: new X509Certificate(read(name)).raw });
    t.equal(check('server.crt'), undefined);
    t.match(check('stranger.crt'), { code: 'ERR_TLS_CERT_ALTNAME_INVALID' });
  });

  t.test('helm test accepts a CA that is an intermediate', async (t) => {
    const answer = [200, { response: { uid: 'helm-test', patch: btoa('wrapper:1') } }];
    const { port } = await setUp(t, { answer });
    const toPort = `data:text/javascript,import { globalAgent } from 'node:https'; globalAgent.defaultPort = ${port}`;
    const env = { NAME: 'webhook', NAMESPACE: 'test', WEBHOOK_SERVICE_HOST: '127.0.0.1', WRAPPER_IMAGE: 'wrapper:1' };
    const argv = [process.execPath, '--import', toPort, join(ROOT, 'charts/gracekeeper/files/helm-test.js')];
    const { code, stderr } = await run(argv, {
      env: { ...env, FIXED_CA_BUNDLE: btoa(read('intermediate.crt')) },
      mayFail: true,
    });
    t.strictSame({ code, stderr }, { code: 0, stderr: '' });
  });
});
