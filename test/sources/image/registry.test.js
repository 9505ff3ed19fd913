// The client against stub registries on loopback, for what a real one cannot be made to do. See also test/registry/.
import { chmodSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import t from 'tap';
import { loginFor } from '#lib/sources/image/credentials.js';
import { refusal } from '#lib/sources/image/addresses.js';
import { parseReference } from '#lib/sources/image/reference.js';
import { Blobs, ELF, listen, privateEnv, readImages, stubRegistry, tarOf } from '../../support/images.js';
import { freePorts } from '../../support/processes.js';

const BASIC = `Basic ${btoa('ada:secret')}`;
const blobs = new Blobs();
const base = { 'bin/sh': ELF };
const v1 = await blobs.addImage([base, { app: ELF }], { config: { Cmd: ['amd64'] } });
const arm = await blobs.addImage([base], { architecture: 'arm64', config: { Cmd: ['arm64'] } });
const [baseLayer, topLayer] = blobs.manifest(v1).layers;
const tags = { v1 };
const isLayer = ({ url }) => url.endsWith(topLayer.digest);
const read = (t, { host }, options) => readImages(t, [`${host}/shop/web:v1`], { paths: ['/app'], ...options });
const withConfig = (t, config, files) => privateEnv(t, { 'config.json': JSON.stringify(config), ...files });
const withLogin = (t, { host }, login = { auth: btoa('ada:secret') }) => withConfig(t, { auths: { [host]: login } });
const authorizationsAt = ({ requests }) => [...new Set(requests.map(({ headers }) => headers.authorization))];

/** Refuses every request that lacks this `Authorization`. */
const requiring = (authorization, challenge) => (request, response) =>
  request.headers.authorization !== authorization && response.writeHead(401, { 'www-authenticate': challenge }).end();

t.test('names are read as Docker reads them', async (t) => {
  const digest = `sha256:${'a'.repeat(64)}`;
  for (const [name, ...expected] of [
    ['nginx', 'docker.io', 'library/nginx', undefined, undefined],
    ['nginx:1.27', 'docker.io', 'library/nginx', '1.27', undefined],
    ['bitnami/redis', 'docker.io', 'bitnami/redis', undefined, undefined],
    ['index.docker.io/nginx', 'docker.io', 'library/nginx', undefined, undefined],
    ['localhost/app', 'localhost', 'app', undefined, undefined],
    ['localhost:5000', 'docker.io', 'library/localhost', '5000', undefined],
    ['[::1]:5000/a__b/c-d:V_1', '[::1]:5000', 'a__b/c-d', 'V_1', undefined],
    [`Registry.Example:443/a/b:v1@${digest}`, 'registry.example:443', 'a/b', 'v1', digest],
  ]) {
    t.strictSame(Object.values(parseReference(name)), expected, name);
  }
  for (const name of [
    '',
    '${IMAGE}',
    'App',
    'a:',
    'a/../b',
    'a@sha256:1',
    'https://a.example/b',
    'a.example:99999/b',
    'u:p@a.example/b',
  ]) {
    t.equal(parseReference(name), undefined, name);
  }
});

t.test('where a realm or a redirect may lead is decided before any connection', async (t) => {
  const [remote, local] = ['https://registry.example', 'https://localhost:5000'];
  const [HERE, LINK_LOCAL, PLAIN] = ['is on this machine', 'is a link-local address', 'does not use HTTPS'];
  for (const [registry, target, expected, address] of [
    [remote, 'https://cdn.example/blob', undefined],
    [remote, 'https://cdn.example/blob', undefined, '10.1.2.3'],
    [remote, 'https://registry.example/token', undefined, '127.0.0.1'],
    [remote, 'https://registry.example:8443/token', HERE, '127.0.0.1'],
    [remote, 'https://cdn.example/blob', HERE, '127.0.0.1'],
    [remote, 'https://cdn.example/blob', LINK_LOCAL, '169.254.1.1'],
    [remote, 'http://auth.example/token', PLAIN],
    [remote, 'file:///etc/passwd', PLAIN],
    ...[
      'localhost',
      'a.localhost.',
      '127.9.9.9',
      '2130706433',
      '0x7f.1',
      '0',
      '[::1]',
      '[::]',
      '[::ffff:127.0.0.1]',
    ].map((host) => [remote, `https://${host}/`, HERE]),
    ...['169.254.1.1', '[fe80::1]', '[::ffff:169.254.1.1]'].map((host) => [local, `https://${host}/`, LINK_LOCAL]),
    [local, 'http://127.0.0.1:5001/token', undefined],
    [local, 'https://cdn.example/blob', undefined],
    [local, 'http://cdn.example/blob', PLAIN],
    [local, 'http://a.localhost/blob', PLAIN, '192.0.2.1'],
  ]) {
    t.equal(refusal(new URL(registry), new URL(target), address), expected, `${registry} to ${target} at ${address}`);
  }
});

t.test("a login comes from Docker's configuration, and only for its own registry", async (t) => {
  const helper = `#!/bin/sh
    case $1:$(cat) in
      get:https://index.docker.io/v1/|get:a.example) echo '{"Username":"ada","Secret":"secret"}';;
      get:token.example) echo '{"Username":"<token>","Secret":"refresh"}';;
      get:broken.example) echo secret; exit 1;;
      *) echo credentials not found in native keychain; exit 1;;
    esac`;
  const auth = { auth: btoa('ada:secret') };
  for (const [registry, config, expected] of [
    ['a.example', { auths: { 'https://a.example/v2/': auth } }, { basic: BASIC }],
    ['a.example', { auths: { 'a.example': { username: 'ada', password: 'secret' } } }, { basic: BASIC }],
    ['a.example', { auths: { 'a.example:5000': auth, 'a.example.org': auth } }, {}],
    ['constructor', { auths: {}, credHelpers: {} }, {}],
    ['docker.io', { auths: { 'https://index.docker.io/v1/': auth } }, { basic: BASIC }],
    ['docker.io', { credsStore: 'test' }, { basic: BASIC }],
    ['a.example', { credsStore: 'gone', credHelpers: { 'a.example': 'test' } }, { basic: BASIC }],
    ['token.example', { credsStore: 'test' }, { refreshToken: 'refresh' }],
    ['b.example', { credsStore: 'test' }, {}],
    ['b.example', { credsStore: 'test', auths: { 'b.example': auth } }, { basic: BASIC }],
    ['broken.example', { credsStore: 'test' }, { problem: 'the credential helper "docker-credential-test" failed' }],
    ['a.example', { credsStore: 'gone' }, { problem: 'the credential helper "docker-credential-gone" is not on PATH' }],
  ]) {
    const env = withConfig(t, config, { 'bin/docker-credential-test': helper });
    chmodSync(`${env.DOCKER_CONFIG}/bin/docker-credential-test`, 0o755);
    t.strictSame(
      JSON.parse(JSON.stringify(await loginFor(registry, env))),
      expected,
      `${registry} in ${JSON.stringify(config)}`,
    );
  }
});

t.test('the config is read whole', async (t) => {
  const config = {
    Entrypoint: ['/run.sh'],
    Cmd: null,
    Env: ['A=b=c', 'EMPTY=', 'BARE'],
    WorkingDir: '',
    StopSignal: 'SIGQUIT',
    ExposedPorts: { '80/tcp': {}, 81: {}, '53/udp': {} },
  };
  const registry = await stubRegistry(t, { blobs, tags: { v1: await blobs.addImage([], { config }) } });
  const env = new Map(Object.entries({ A: 'b=c', EMPTY: '' }));
  const expected = { entrypoint: ['/run.sh'], cmd: [], env, workingDir: '/', stopSignal: 'SIGQUIT', ports: [81, 80] };
  t.strictSame((await read(t, registry)).image.config, expected);
});

t.test('an index gives the platform that was asked for, or the usual one, or the only one', async (t) => {
  const attestation = { ...v1, platform: { os: 'unknown', architecture: 'unknown' } };
  for (const [manifests, platform, expected] of [
    [[attestation, arm, v1], undefined, 'amd64'],
    [[v1, arm], 'linux/arm64/v8', 'arm64'],
    [[attestation, arm], undefined, 'arm64'],
    [[blobs.addIndex([v1])], undefined, 'amd64'],
    [[v1, arm], 'linux/arm', 'it has no manifest for linux/arm'],
  ]) {
    const registry = await stubRegistry(t, { blobs, tags: { v1: blobs.addIndex(manifests) } });
    const { image, unread } = await read(t, registry, { platform });
    t.strictSame(image?.config.cmd ?? unread, [expected]);
  }
});

t.test('a warm run asks only whether the tag has moved', async (t) => {
  const [registry, env] = [await stubRegistry(t, { blobs, tags }), privateEnv(t)];
  await read(t, registry, { env });
  t.strictSame([topLayer, baseLayer].map(registry.fetchesOf), [1, 0]);
  registry.requests.length = 0;
  t.equal((await read(t, registry, { env })).image.entryAt('/app').format, 'binary');
  t.strictSame(
    registry.requests.map(({ method, url }) => `${method} ${url}`),
    ['GET /v2/', 'HEAD /v2/shop/web/manifests/v1'],
  );
});

t.test('fifty images on one base fetch it once, even with no cache', async (t) => {
  const fifty = await Promise.all(
    Array.from({ length: 50 }, (_, index) => blobs.addImage([base, { [`app${index}`]: ELF }])),
  );
  const registry = await stubRegistry(t, { blobs, tags: fifty });
  const names = fifty.map((_, index) => `${registry.host}/app${index}:${index}`);
  const { images } = await readImages(t, names, { paths: ['/bin/sh'], env: privateEnv(t, { gracekeeper: '' }) });
  t.strictSame(
    images.map((image) => image.entryAt('/bin/sh').format),
    Array(50).fill('binary'),
  );
  t.equal(registry.fetchesOf(baseLayer), 1);
});

t.test("a live pod's image is read by the digest in its status", async (t) => {
  const registry = await stubRegistry(t, { blobs, tags });
  for (const [imageID, expected] of [
    [`${registry.host}/shop/web@${arm.digest}`, 'arm64'],
    [`docker-pullable://127.0.0.1:${(await freePorts(1))[0]}/mirror@${arm.digest}`, 'arm64'],
    [blobs.manifest(v1).config.digest, 'amd64'],
    [blobs.manifest(arm).config.digest, 'the pod runs another build of it'],
  ]) {
    const { image, unread } = await read(t, registry, { imageID });
    t.strictSame(image?.config.cmd ?? unread, [expected]);
  }
});

t.test('the login goes to the realm, and only the token to the registry', async (t) => {
  const asked = [];
  const realm = await listen(t, async (request, response) => {
    asked.push([
      request.method,
      decodeURIComponent(request.url),
      request.headers.authorization,
      decodeURIComponent(await text(request)),
    ]);
    response.end(request.method === 'POST' ? '{"access_token":"pass"}' : '{"token":"pass"}');
  });
  const challenge = `Basic realm="a, b", Bearer realm="http://${realm.host}/token",service=stub`;
  const registry = await stubRegistry(t, { blobs, tags, intercept: requiring('Bearer pass', challenge) });
  for (const login of [{}, undefined, { identitytoken: 'refresh' }, { registrytoken: 'pass' }]) {
    t.strictSame((await read(t, registry, { env: withLogin(t, registry, login) })).unread, []);
  }
  const query = 'service=stub&scope=repository:shop/web:pull';
  t.strictSame(asked, [
    ['GET', `/token?${query}`, undefined, ''],
    ['GET', `/token?${query}`, BASIC, ''],
    ['POST', '/token', undefined, `grant_type=refresh_token&refresh_token=refresh&client_id=gracekeeper&${query}`],
  ]);
  t.strictSame(authorizationsAt(registry), [undefined, 'Bearer pass']);
});

t.test('a token that has expired is replaced', async (t) => {
  let issued = 0;
  const realm = await listen(t, (_, response) => response.end(`{"token":"${++issued}"}`));
  const intercept = (request, response) =>
    requiring(`Bearer ${isLayer(request) ? 2 : 1}`, `Bearer realm="http://${realm.host}"`)(request, response);
  t.strictSame([(await read(t, await stubRegistry(t, { blobs, tags, intercept }))).unread, issued], [[], 2]);
});

t.test('no credential goes along a redirect, even when its target asks for one', async (t) => {
  for (const asks of [false, true]) {
    const storage = await stubRegistry(t, { blobs, tags, intercept: asks ? requiring(BASIC, 'Basic') : undefined });
    const intercept = (request, response) =>
      requiring(BASIC, 'Basic realm="stub"')(request, response) ||
      (isLayer(request) && response.writeHead(307, { location: `http://${storage.host}${request.url}` }).end());
    const registry = await stubRegistry(t, { blobs, tags, intercept });
    const { unread } = await read(t, registry, { env: withLogin(t, registry) });
    t.strictSame(unread, asks ? [`layer ${topLayer.digest.slice(0, 19)}: ${storage.host} answered HTTP 401`] : []);
    t.strictSame(authorizationsAt(storage), [undefined]);
  }
});

t.test("neither a redirect from the realm nor a layer's urls are followed", async (t) => {
  const elsewhere = await stubRegistry(t, { blobs, tags });
  const location = `http://${elsewhere.host}/`;
  const realm = await listen(t, (_, response) => response.writeHead(302, { location }).end());
  const guarded = await stubRegistry(t, {
    blobs,
    tags,
    intercept: requiring('', `Bearer realm="http://${realm.host}"`),
  });
  const denied = await read(t, guarded, { env: withLogin(t, guarded) });
  t.strictSame(denied.unread, [`the token service ${realm.host} answered HTTP 302`]);
  const edit = ({ layers }) => Object.assign(layers[0], { digest: `sha256:${'0'.repeat(64)}`, urls: [location] });
  const registry = await stubRegistry(t, { blobs, tags: { v1: await blobs.addImage([base], { edit }) } });
  t.strictSame((await read(t, registry)).unread, [`layer sha256:000000000000: ${registry.host} does not have it`]);
  t.strictSame(elsewhere.requests, []);
});

t.test('a request is repeated after Retry-After, a passing error and a dropped connection', async (t) => {
  const times = [];
  const faults = [
    (response) => response.writeHead(429, { 'retry-after': '1' }).end(),
    (response) => response.writeHead(503, { 'retry-after': new Date(0).toUTCString() }).end(),
    (response) => response.destroy(),
  ];
  const intercept = (request, response) =>
    isLayer(request) && times.push(performance.now()) && faults.shift()?.(response);
  t.strictSame((await read(t, await stubRegistry(t, { blobs, tags, intercept }))).unread, []);
  t.equal(times.length, 4);
  t.ok(times[1] - times[0] > 990, 'the second request has waited');
});

t.test('a registry that says to stay away for long is not asked again', async (t) => {
  const intercept = (_, response) => response.writeHead(429, { 'retry-after': '21600' }).end();
  const { host, requests } = await stubRegistry(t, { blobs, tags, intercept });
  const { unread } = await readImages(
    t,
    Array.from({ length: 30 }, (_, index) => `${host}/app${index}`),
  );
  t.strictSame(unread, Array(30).fill(`the rate limit of ${host} is reached (HTTP 429). Try again later`));
  t.ok(requests.length < 10);
});

t.test('a registry that sends no digest and refuses HEAD is still read', async (t) => {
  const intercept = ({ method }, response) => method === 'HEAD' && response.writeHead(405).end();
  t.strictSame((await read(t, await stubRegistry(t, { blobs, tags, intercept }))).image.config.cmd, ['amd64']);
});

function withoutEnd(response, first = '') {
  const more = () => response.destroyed || response.write(Buffer.alloc(65_536), more);
  return response.write(first, more) || true;
}

const { config } = blobs.manifest(v1);
const tar = await tarOf({ app: ELF });
const on = ({ digest }, answer) => ({
  intercept: (request, response) => request.url.endsWith(digest) && answer(response),
});
const tagged = (descriptor) => ({ tags: { v1: descriptor } });
const nested = (depth) => (depth === 0 ? v1 : blobs.addIndex([nested(depth - 1)]));
const LAYER = `layer ${topLayer.digest.slice(0, 19)}`;

for (const [name, stub, cause] of [
  ['no such tag', { tags: {} }, 'HOST does not have it'],
  [
    'no login',
    { intercept: requiring(BASIC, 'Basic') },
    'HOST denied access: either the image does not exist, or it needs "docker login HOST"',
  ],
  ['no realm', { intercept: requiring('', 'Bearer realm="?"') }, 'HOST names no valid token service'],
  [
    'a realm that is no web address',
    { intercept: requiring('', 'Bearer realm="data:,x"') },
    'it would take a request to data:, which does not use HTTPS',
  ],
  [
    'another manifest than its digest says',
    on(v1, (response) => response.end(blobs.get(arm.digest))),
    'its manifest does not match its digest',
  ],
  [
    'another config than its digest says',
    on(config, (response) => response.end('{}')),
    'its config does not match its digest',
  ],
  ['an endless manifest', on(v1, withoutEnd), 'its manifest is longer than 8388608 bytes'],
  [
    'an endless layer',
    on(topLayer, (response) => withoutEnd(response, tar)),
    `${LAYER}: it is longer than ${topLayer.size} bytes`,
  ],
  [
    'a download that breaks off',
    on(topLayer, (response) => response.write('1', () => response.destroy()) || true),
    `${LAYER}: the download was cut short`,
  ],
  [
    'a loop of redirects',
    on(v1, (response) => response.writeHead(302, { location: v1.digest.replace(/^/, './') }).end()),
    'HOST redirects more than 10 times',
  ],
  ['indexes within indexes', tagged(nested(5)), 'its indexes are nested too deeply'],
  [
    'a manifest of 2015',
    tagged(blobs.add({ schemaVersion: 1, fsLayers: [] })),
    "its manifest is in neither OCI's format nor version 2 of Docker's",
  ],
  [
    'a Helm chart',
    tagged(blobs.add({ config: { ...config, mediaType: 'application/vnd.cncf.helm.config.v1+json' } })),
    'it is not a container image',
  ],
  ['a Windows image', tagged(await blobs.addImage([], { os: 'windows' })), 'it is not built for Linux'],
]) {
  t.test(`an image is unknown with ${name}`, async (t) => {
    const registry = await stubRegistry(t, { blobs, tags, ...stub });
    const { image, unread } = await read(t, registry);
    t.strictSame([image, unread], [undefined, [cause.replaceAll('HOST', registry.host)]]);
  });
}

t.test('a registry that is down is named with the cause', async (t) => {
  const host = `127.0.0.1:${(await freePorts(1))[0]}`;
  t.strictSame((await read(t, { host })).unread, [`cannot reach ${host}: connect ECONNREFUSED ${host}`]);
});
