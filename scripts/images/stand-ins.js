// Builds the Dockerfile where no image can be pulled, on bases made from the tests' Node 24, npm, Go and busybox.
// The other architecture's server gets Debian's Node for that architecture.
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, realpathSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { run } from '../../test/support/processes.js';
import { obstacle, provide, tool } from '../../test/support/tools.js';
import { nativeArchives, other } from './archives.js';
import { buildFlags } from './engines.js';
import { scratchStore } from './store.js';

const otherNode = `node-${other}`;
const OTHER_RUNTIME = `localhost/stand-in-runtime-${other}`;
const isOtherServer = ({ target, architecture }) => target === 'server' && architecture === other;
const bases = {
  NODE_IMAGE: 'localhost/stand-in-node',
  RUNTIME_IMAGE: 'localhost/stand-in-runtime',
  GO_IMAGE: 'localhost/stand-in-go',
};
const node = () => realpathSync(tool('node24'));
const output = async (...argv) => (await run(argv)).stdout.trim();

function place(root, path, source, how = copyFileSync) {
  mkdirSync(dirname(join(root, path)), { recursive: true });
  how(source, join(root, path));
}

/** Node keeps its path, by which it may find its libraries. */
async function addNode(root) {
  const libraries = (await output('ldd', node())).match(/\/\S+(?= \(0x)/g) ?? [];
  for (const file of [node(), ...libraries]) place(root, file, file);
}

function addShell(root) {
  place(root, 'bin/busybox', tool('busybox'));
  for (const applet of ['bin/sh', 'usr/bin/env']) place(root, applet, '/bin/busybox', symlinkSync);
  mkdirSync(join(root, 'tmp'), { recursive: true });
}

const addNpm = (root) => place(root, 'usr/local/bin/npm', '/opt/npm/bin/npm-cli.js', symlinkSync);

/** The toolchains and their caches are mounted, not copied: they are large, and no part of the result. */
async function toolchains() {
  const npm = join(realpathSync(await output('sh', '-c', 'command -v npm')), '../..');
  const setting = (name) => output('npm', 'config', 'get', name);
  const [cache, registry, caFile] = await Promise.all(['cache', 'registry', 'cafile'].map(setting));
  const [goRoot, goCache] = (await output(tool('go'), 'env', 'GOROOT', 'GOCACHE')).split('\n');
  for (const folder of [cache, goCache]) mkdirSync(folder, { recursive: true });
  const hasCA = existsSync(caFile);
  return {
    volumes: [
      `${npm}:/opt/npm:ro`,
      `${cache}:/opt/npm-cache`,
      `${goRoot}:/opt/go:ro`,
      `${goCache}:/opt/go-cache`,
      ...(hasCA ? [`${caFile}:/opt/ca.pem:ro`] : []),
    ],
    npmEnv: {
      npm_config_cache: '/opt/npm-cache',
      npm_config_registry: registry,
      npm_config_prefer_offline: 'true',
      npm_config_update_notifier: 'false',
      ...(hasCA && { npm_config_cafile: '/opt/ca.pem' }),
    },
    goEnv: { GOROOT: '/opt/go', GOCACHE: '/opt/go-cache', GOTOOLCHAIN: 'local' },
  };
}

/** An engine, as in engines.js, that can build these archives. It has a store of its own, which `close()` removes. */
export async function standIns(archives) {
  if (process.platform !== 'linux') throw new Error('needs a Docker engine that can pull the base images');
  const needs = ['buildah', 'go', 'busybox', 'node24', ...(archives.some(isOtherServer) ? [otherNode] : [])];
  provide(...needs);
  if (obstacle(needs)) throw new Error(`with no base image to pull, the build ${obstacle(needs)}`);
  const { folder, buildah, close } = scratchStore();

  async function rootWith(...parts) {
    const root = mkdtempSync(join(folder, 'root-'));
    for (const add of parts) await add(root);
    return root;
  }

  async function makeBase(image, root, env, ...settings) {
    const container = await buildah('from', 'scratch');
    await buildah('copy', container, root, '/');
    await buildah('config', ...Object.entries(env).map((pair) => `--env=${pair.join('=')}`), ...settings, container);
    await buildah('commit', '--rm', container, image);
  }

  const { volumes, npmEnv, goEnv } = await toolchains();
  const PATH = `${dirname(node())}:/usr/local/bin:/opt/go/bin:/bin`;
  await makeBase(bases.RUNTIME_IMAGE, await rootWith(addNode), { PATH });
  await makeBase(bases.GO_IMAGE, await rootWith(addShell), { PATH, ...goEnv });
  await makeBase(bases.NODE_IMAGE, await rootWith(addNode, addShell, addNpm), { PATH, ...npmEnv });

  /** The bundle is the same for every architecture, so it is taken from the native image and not built again. */
  async function otherServerFlags(archive) {
    await makeBase(OTHER_RUNTIME, join(tool(otherNode), '../../..'), { PATH: '/usr/bin' }, `--arch=${other}`);
    const [server] = nativeArchives;
    const nativeRoot = await buildah('mount', await buildah('from', `docker-archive:${server.file}`));
    return [
      `--build-context=build-server=${nativeRoot}`,
      ...buildFlags(archive, { ...bases, RUNTIME_IMAGE: OTHER_RUNTIME }),
    ];
  }

  return {
    name: 'buildah, on stand-in bases that are for tests and not for production',
    async build(archive) {
      const mounts = volumes.map((volume) => `--volume=${volume}`);
      const flags = isOtherServer(archive) ? await otherServerFlags(archive) : buildFlags(archive, bases);
      await buildah('bud', '--isolation=chroot', '--pull-never', ...mounts, ...flags, '.');
      await buildah('push', archive.tag, `docker-archive:${archive.file}:${archive.tag}`);
    },
    close,
  };
}
