// Images that buildah makes and skopeo copies, read from a real registry and from real archives.
import { randomUUID, sign, X509Certificate } from 'node:crypto';
import { lstatSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import t from 'tap';
import { scratchStore } from '../../scripts/images/store.js';
import { folderWith } from '../support/cli.js';
import { listen, privateEnv, readImages } from '../support/images.js';
import { skopeoCopy, startRegistry } from '../support/loopback-registry.js';
import { run } from '../support/processes.js';
import { HTPASSWD, LOGIN } from '../support/registry.js';
import { requireTools, tool } from '../support/tools.js';
import { hasFields } from '../support/lists.js';

const LONG_NAME = `ünïcode ${'long'.repeat(40)}.sh`;
/** Each script makes one layer, and runs in the root of the image. */
const LAYERS = [
  `mkdir -p usr/bin etc/old/deep opt/app var/run
   ln -s usr/bin bin; cp "$BUSYBOX" usr/bin/busybox; ln usr/bin/busybox usr/bin/sh; ln -s /bin/busybox usr/bin/sleep
   echo old >etc/old/deep/file; echo gone >etc/gone; echo v1 >opt/app/version; mkfifo var/run/pipe
   printf '#!/bin/sh\\napp\\n' >run.sh; chmod 644 run.sh`,
  `rm -r etc/gone etc/old opt/app; mkdir etc/old; echo new >etc/old/new; echo 'a file now' >opt/app; chmod 750 run.sh`,
  `rm opt/app usr/bin/sleep; mkdir -p opt/app usr/bin/sleep; ln -s ../nowhere opt/app/dangling
   printf '#!/bin/sh\\nexec app\\n' >'opt/app/${LONG_NAME}'; ln 'opt/app/${LONG_NAME}' opt/twin; : >empty.sh`,
];

/** What is at each path below a folder. */
function filesBelow(root, folder = '') {
  return readdirSync(root + folder).flatMap((name) => {
    const path = `${folder}/${name}`;
    const stats = lstatSync(root + path);
    if (stats.isDirectory()) return [[path, { type: 'folder' }], ...filesBelow(root, path)];
    if (stats.isSymbolicLink()) return [[path, { type: 'link', target: readlinkSync(root + path) }]];
    if (!stats.isFile()) return [[path, { type: 'special' }]];
    const text = readFileSync(root + path, 'utf8');
    const format = text.startsWith('\x7fELF') ? 'binary' : text.startsWith('#!') ? 'script' : 'other';
    const isShell = format === 'script' || name.endsWith('.sh');
    return [[path, { type: 'file', mode: stats.mode & 0o7777, format, names: stats.nlink, text: isShell && text }]];
  });
}

function asOnDisk(entry) {
  const { type, mode, format, hardLinks, text = false } = entry;
  return type === 'file' ? { type, mode, format, names: hardLinks?.length ?? 1, text } : entry;
}

/** A token service that gives the registry's own kind of token to whoever has the login. */
function tokenService(t, tls) {
  const part = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');
  const header = part({ typ: 'JWT', alg: 'ES256', x5c: [new X509Certificate(tls.cert).raw.toString('base64')] });
  const answer = ({ url, headers }, response) => {
    const query = new URL(url, 'https://realm').searchParams;
    const [type, name] = query.get('scope').split(':');
    const access = headers.authorization === `Basic ${btoa(LOGIN)}` ? [{ type, name, actions: ['pull'] }] : [];
    const signed = `${header}.${part({ iss: 'test', aud: query.get('service'), exp: 2 ** 33, jti: randomUUID(), access })}`;
    const signature = sign('sha256', Buffer.from(signed), { key: tls.key, dsaEncoding: 'ieee-p1363' });
    response.end(JSON.stringify({ token: `${signed}.${signature.toString('base64url')}` }));
  };
  return listen(t, answer, tls);
}

t.setTimeout(300_000);
t.test('our view of an image is what buildah mounts', async (t) => {
  if (!requireTools(t, ['buildah', 'skopeo', 'docker-registry', 'busybox', 'openssl'], { root: true })) return;
  t.setTimeout(300_000);
  const folder = folderWith(t, { htpasswd: HTPASSWD });
  const at = (name) => join(folder, name);
  const { buildah, close } = scratchStore();
  t.teardown(close);
  const plain = await startRegistry(t, folder);

  const everyPath = new Set();
  let image = 'scratch';
  for (const script of LAYERS) {
    const container = await buildah('from', '--pull-never', image);
    const cwd = await buildah('mount', container);
    await run(['sh', '-ec', script], { cwd, env: { ...process.env, BUSYBOX: tool('busybox') } });
    for (const [path] of filesBelow(cwd)) everyPath.add(path);
    await buildah(
      'config',
      '--entrypoint=["/run.sh"]',
      '--cmd=serve',
      '--stop-signal=SIGQUIT',
      '--port=8080',
      container,
    );
    image = await buildah('commit', '--quiet', container);
  }
  const mounted = new Map(filesBelow(await buildah('mount', await buildah('from', '--pull-never', image))));
  const paths = [...everyPath];
  const built = `oci:${at('built')}:web`;
  await buildah('push', '--quiet', image, built);

  async function holdsToMount(t, name, options) {
    const { image, unread, unused } = await readImages(t, [name], { paths, ...options });
    t.strictSame([unread, unused], [[], []]);
    const expected = paths.map((path) => [path, mounted.get(path) ?? 'absent']);
    t.strictSame(
      paths.map((path) => [path, asOnDisk(image.entryAt(path))]),
      expected,
    );
    hasFields(t, image.config, { entrypoint: ['/run.sh'], cmd: ['serve'], stopSignal: 'SIGQUIT', ports: [8080] });
  }

  const name = `${plain.host}/shop/web:1`;
  await skopeoCopy(built, `docker://${name}`);
  await t.test("OCI's media types with gzip", (t) => holdsToMount(t, name));

  await t.test("Docker's media types", async (t) => {
    await skopeoCopy('--format=v2s2', built, `docker://${name}-docker`);
    await holdsToMount(t, `${name}-docker`);
  });

  for (const format of ['zstd', 'zstd:chunked']) {
    await t.test(`layers in ${format}`, async (t) => {
      const own = folderWith(t);
      const { host } = await startRegistry(t, own);
      await skopeoCopy(`--dest-compress-format=${format}`, built, `oci:${own}/layout:web`);
      await skopeoCopy('--preserve-digests', `oci:${own}/layout:web`, `docker://${host}/web`);
      const { stdout } = await run([tool('skopeo'), 'inspect', '--raw', '--tls-verify=false', `docker://${host}/web`]);
      t.strictSame(
        JSON.parse(stdout).layers.map(({ mediaType }) => mediaType.split('+')[1]),
        Array(3).fill('zstd'),
      );
      await holdsToMount(t, `${host}/web`);
    });
  }

  await t.test('an index of several platforms, in either format', async (t) => {
    const arm = await buildah('from', 'scratch');
    await buildah('config', '--arch=arm64', '--cmd=arm', arm);
    await buildah('manifest', 'create', 'all');
    for (const each of [await buildah('commit', '--quiet', arm), image]) {
      await buildah('manifest', 'add', 'all', `containers-storage:${each}`);
    }
    await buildah('manifest', 'push', '--quiet', '--all', 'all', `oci:${at('all')}:web`);
    for (const format of ['oci', 'v2s2']) {
      await skopeoCopy('--all', `--format=${format}`, `oci:${at('all')}:web`, `docker://${name}-${format}`);
      await holdsToMount(t, `${name}-${format}`);
      t.strictSame((await readImages(t, [`${name}-${format}`], { platform: 'linux/arm64' })).image.config.cmd, ['arm']);
    }
  });

  for (const transport of ['docker-archive', 'oci-archive', 'oci']) {
    await t.test(`an archive that skopeo writes as ${transport}`, async (t) => {
      await skopeoCopy(built, `${transport}:${at(transport)}:localhost/web:1`);
      await holdsToMount(t, 'localhost/web:1', { archives: [{ path: at(transport) }] });
    });
  }

  const [certificate, key] = [at('tls.crt'), at('tls.key')];
  const newKey = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', key];
  const names = ['-subj', '/CN=registry', '-addext', 'subjectAltName=IP:127.0.0.1'];
  await run([tool('openssl'), 'req', '-x509', ...newKey, ...names, '-out', certificate]);
  const cert = readFileSync(certificate);
  const realm = await tokenService(t, { cert, key: readFileSync(key) });
  const token = {
    realm: `https://${realm.host}/token`,
    service: 'registry',
    issuer: 'test',
    rootcertbundle: certificate,
  };

  for (const auth of [{ htpasswd: { realm: 'test', path: at('htpasswd') } }, { token }]) {
    await t.test(`a registry with a private CA and ${Object.keys(auth)} authentication`, async (t) => {
      const { host } = await startRegistry(t, folder, { tls: { certificate, key }, auth });
      const name = `${host}/shop/web:1`;
      const envWith = (login) =>
        privateEnv(t, {
          [`certs.d/${host}/ca.crt`]: cert,
          'config.json': `\uFEFF${JSON.stringify({ auths: login && { [host]: { auth: btoa(login) } } })}`,
        });
      const causeWith = async (options) => (await readImages(t, [name], options)).unread.join();
      const denied = `${host} denied access: either the image does not exist, or`;
      t.equal(
        await causeWith({}),
        `cannot reach ${host}: self-signed certificate. Set NODE_EXTRA_CA_CERTS to the file of its CA`,
      );
      t.equal(await causeWith({ env: envWith() }), `${denied} it needs "docker login ${host}"`);
      t.equal(await causeWith({ env: envWith('releaser:wrong') }), `${denied} your login is not valid for it`);
      await holdsToMount(t, name, { env: envWith(LOGIN) });

      // The environment's proxy is never used for loopback, so the reader is told of this one directly.
      const proxy = await listen(t, () => {});
      const tunnels = new Set();
      proxy.server.on('connect', ({ url, headers }, client) => {
        if (headers['proxy-authorization'] !== `Basic ${btoa('me:pass')}`) return client.end('HTTP/1.1 407 No\r\n\r\n');
        tunnels.add(url);
        const server = connect(url.split(':')[1], '127.0.0.1', () => client.write('HTTP/1.1 200 OK\r\n\r\n'));
        for (const [from, to] of [
          [client, server],
          [server, client],
        ])
          from.on('error', () => to.destroy()).pipe(to);
      });
      await holdsToMount(t, name, { env: envWith(LOGIN), proxyFor: () => `http://me:pass@${proxy.host}` });
      t.strictSame([...tunnels], auth.token ? [host, realm.host] : [host]);
      t.equal(await causeWith({ proxyFor: () => `http://${proxy.host}` }), `the proxy answered HTTP 407 for ${host}`);
    });
  }
});
