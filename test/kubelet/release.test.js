// `npm run release` to a real registry, and the kubelet pulling what it pushed. The node has no image of ours before.
import { mkdirSync, readFileSync, symlinkSync, unlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { VERSION } from '#lib/base/version.js';
import { archives, other } from '../../scripts/images/archives.js';
import { requireArchitecture } from '../../scripts/release/architecture.js';
import { folderWith, ROOT } from '../support/cli.js';
import { busybox, startCluster } from '../support/cluster.js';
import { run } from '../support/processes.js';
import { registryIn } from '../support/registry.js';
import { buildImages, buildNeeds, releaseOn } from '../support/release.js';
import { requireTools, tool } from '../support/tools.js';
import { waitFor } from '../support/wait.js';
import { copyWorkingTree, envOutsideCheckout } from '../support/working-tree.js';

const needs = [...buildNeeds, 'helm3', 'helm4', 'docker-registry', 'qemu-aarch64', `node-${other}`];

const hookedPod = (namespace) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'web', namespace },
  spec: {
    containers: [
      {
        name: 'app',
        image: busybox,
        command: ['sh', '-c', 'trap exit TERM; sleep 1000 & wait'],
        lifecycle: { postStart: { exec: { command: ['sh', '-c', 'until touch /tmp/warm; do sleep 1; done'] } } },
      },
    ],
  },
});

/** The real Dockerfile's use of its bases, with nothing to run. */
const SHORT_DOCKERFILE = `
ARG NODE_IMAGE=none
ARG RUNTIME_IMAGE=none
ARG GO_IMAGE=none
FROM --platform=$BUILDPLATFORM \${NODE_IMAGE} AS build
FROM \${RUNTIME_IMAGE} AS server
COPY --from=build /gracekeeper-hook /built
FROM server AS wrapper
`;

/** A copy of the checkout that shares its dependencies and the images that it has built. */
async function checkoutWithImages(t) {
  await buildImages('--all-architectures');
  const checkout = await copyWorkingTree(t);
  mkdirSync(join(checkout, 'dist'));
  for (const path of ['node_modules', 'dist/images']) symlinkSync(join(ROOT, path), join(checkout, path));
  return checkout;
}

t.test('a release, from the checkout to injected pods', async (t) => {
  const cluster = requireTools(t, needs, { root: true }) && (await startCluster(t));
  if (!cluster) return;
  const [checkout, registry] = await Promise.all([checkoutWithImages(t), registryIn(cluster)]);
  const address = `${registry.host}/platform`;
  const chart = `oci://${address}/charts/gracekeeper`;
  const [helm3, helm4] = ['helm3', 'helm4'].map((name) => releaseOn(cluster, name));
  const home = folderWith(t);
  const storage = join(home, 'storage.conf');
  writeFileSync(storage, `[storage]\ndriver = "vfs"\ngraphroot = "${home}/store"\nrunroot = "${home}/run"\n`);
  const userEnv = {
    // `cluster.run` starts from this process's environment.
    ...Object.fromEntries(Object.keys(process.env).map((name) => [name, envOutsideCheckout[name]])),
    HOME: home,
    CONTAINERS_STORAGE_CONF: storage,
    DOCKER_HOST: `unix://${home}/no-engine`,
    GRACEKEEPER_TOOLS: process.env.GRACEKEEPER_TOOLS ?? join(ROOT, '.tools'),
    npm_config_update_notifier: 'false',
  };

  /** Runs a program in the cluster's network, as a user who has nothing but the registry's CA and perhaps a login. */
  function client(argv, { login = true, mayFail } = {}) {
    return cluster.run(argv, { cwd: checkout, env: { ...userEnv, ...registry.clientEnv({ login }) }, mayFail });
  }
  const release = (flags, options) =>
    client(['npm', 'run', '--silent', 'release', '--', address, ...flags], { mayFail: true, ...options });
  const helm = (name, args, options) => client([tool(name), ...args, '--namespace=gracekeeper'], options);
  const basesAt = (image) => ['NODE', 'RUNTIME', 'GO'].map((name) => `--base=${name}_IMAGE=${address}/${image}`);
  const podIn = (namespace) => cluster.get(`/api/v1/namespaces/${namespace}/pods/web`);
  const pullSecretIn = (namespace) =>
    cluster.send('POST', `/api/v1/namespaces/${namespace}/secrets`, {
      metadata: { name: 'registry' },
      type: 'kubernetes.io/dockerconfigjson',
      stringData: { '.dockerconfigjson': registry.dockerConfig },
    });
  const refusedPull = (namespace) =>
    waitFor(`a refused pull in ${namespace}`, async () => {
      const { items } = await cluster.get(`/api/v1/namespaces/${namespace}/events`);
      return items.find(({ message }) => /Failed to pull.*(no basic auth|401)/.test(message))?.message;
    });
  const references = {};
  t.afterEach(async (test) => test.passing() || t.comment(await helm4.diagnosis()));

  await t.test('it pushes nothing without a login, or on stand-in bases that nobody asked for', async (t) => {
    await registry.serve({ password: true });
    t.match(await release(['--stand-ins'], { login: false }), { code: 1, stderr: /Check the address and your login/ });
    t.match(await release(basesAt('absent')), {
      code: 1,
      stderr: /neither Docker nor buildah can pull the base images/,
    });
    t.notMatch(registry.log(), /"(POST|PUT) /);
  });

  await t.test('with a login it pushes both images and the chart, and packs the command line', async (t) => {
    const { code, stdout, stderr } = await release(['--stand-ins']);
    t.equal(code, 0, 'exit code', { stderr });
    [references.server, references.wrapper] = stdout.match(/\S+@sha256:[0-9a-f]{64}/g);
    t.match(references, { server: `${address}/gracekeeper:${VERSION}@`, wrapper: `/gracekeeper-hook:${VERSION}@` });
    t.match(stdout, `helm install gracekeeper ${chart} `);

    const [, tarball] = /^npm install --global (\S+)$/m.exec(stdout);
    await run(['tar', '-C', home, '-xf', join(checkout, tarball)]);
    const { bin } = JSON.parse(readFileSync(join(home, 'package/package.json'), 'utf8'));
    const packed = await run([process.execPath, join(home, 'package', bin['kubectl-gracekeeper']), '--version']);
    t.equal(packed.stdout, `${VERSION}\n`);
  });

  const skip = other !== 'arm64' && 'the tests below run the arm64 images on this machine';
  await t.test('what the registry gives an arm64 node runs on arm64', { skip }, async (t) => {
    const buildah = async (...args) => (await client([tool('buildah'), ...args])).stdout.trim();
    async function outputOf(reference, argv) {
      const byDigest = reference.replace(`:${VERSION}@`, '@');
      const root = await buildah('mount', await buildah('from', '--quiet', '--arch=arm64', byDigest));
      // qemu runs nothing but arm64 programs, and finds their libraries in the image.
      return (await run([tool('qemu-aarch64'), '-L', root, ...argv], { cwd: root, env: {} })).stdout;
    }
    // The stand-in's Node is Debian's, which may be too old to run the bundle.
    const script = 'process.arch + " " + fs.existsSync("app/dist/bin/gracekeeper.js")';
    t.equal(await outputOf(references.server, ['usr/bin/node', '--print', script]), 'arm64 true\n');
    t.match(await outputOf(references.wrapper, ['gracekeeper-hook', 'version']), VERSION);
  });

  await t.test("an image that holds another architecture's program is refused", async (t) => {
    for (const archive of archives.filter(({ architecture }) => architecture !== other)) {
      const message = new RegExp(`its (node|gracekeeper-hook) is for ${archive.architecture}`);
      await t.rejects(requireArchitecture({ ...archive, architecture: other }), message);
    }
  });

  await t.test('buildah takes each architecture from a base that has both under one name', async (t) => {
    // The checkout has been released, and from here on must not write to the images that it shared.
    unlinkSync(join(checkout, 'dist/images'));
    writeFileSync(join(checkout, 'Dockerfile'), SHORT_DOCKERFILE);
    const { stderr } = await client([
      'node',
      'scripts/images.js',
      '--all-architectures',
      ...basesAt(`gracekeeper-hook:${VERSION}`),
    ]);
    t.match(stderr, 'building with buildah\n');
    for (const archive of archives.filter(({ target }) => target === 'server')) {
      const file = join(checkout, 'dist/images', `${archive.name}.tar`);
      await t.resolves(requireArchitecture({ ...archive, file }), archive.architecture);
    }
  });

  await t.test('under a password, the server is pulled only with imagePullSecrets', async (t) => {
    await helm('helm3', [
      'install',
      'gracekeeper',
      chart,
      '--create-namespace',
      '--set=replicas=1,audit.enabled=false',
    ]);
    t.match(await refusedPull('gracekeeper'), references.server);
    await pullSecretIn('gracekeeper');
    const secrets = '--set=imagePullSecrets[0].name=registry,policy.injection.imagePullSecrets[0]=registry';
    await helm('helm3', ['upgrade', 'gracekeeper', chart, '--reuse-values', secrets]);
    const [{ spec }] = await helm3.settled(1);
    t.equal(spec.containers[0].image, references.server);
  });

  await t.test('and the wrapper only where the namespace has the pull secret', async (t) => {
    for (const name of ['without', 'with'])
      await cluster.createNamespace(name, { 'gracekeeper.dev/inject': 'enabled' });
    await waitFor('the webhook to inject', async () => {
      const { stdout } = await cluster.apply(hookedPod('with'), { args: ['--dry-run=server', '--output=json'] });
      return JSON.parse(stdout).spec.initContainers;
    });
    await cluster.apply(hookedPod('without'));
    t.match(await refusedPull('without'), references.wrapper);

    await pullSecretIn('with');
    await cluster.apply(hookedPod('with'));
    await cluster.kubectl(['wait', '--namespace=with', '--for=condition=Ready', 'pod/web', '--timeout=5m']);
    const { initContainers, containers } = (await podIn('with')).spec;
    t.equal(initContainers[0].image, references.wrapper);
    t.ok(containers[0].lifecycle.postStart.exec.command.includes('--hand-over'), "it is known as this release's");
  });

  await t.test('from an open registry, it installs with no value', async (t) => {
    await helm('helm3', ['uninstall', 'gracekeeper']);
    await Promise.all(['with', 'without'].map((name) => cluster.send('DELETE', `/api/v1/namespaces/${name}/pods/web`)));
    await waitFor('every pod to go', async () => (await cluster.get('/api/v1/pods')).items.length === 0);
    const images = ['ctr', `--address=${cluster.folder}/containerd.sock`, '--namespace=k8s.io', 'images'];
    const rows = (await cluster.run([...images, 'list'])).stdout.split('\n');
    const pulled = rows.filter((row) => Object.values(references).some((name) => row.includes(name.split('@')[1])));
    await cluster.run([...images, 'remove', '--sync', ...pulled.map((row) => row.split(' ')[0])]);

    await registry.serve({ password: false });
    const anonymous = { login: false };
    const { stdout } = await helm('helm4', ['install', 'gracekeeper', chart, '--wait', '--timeout=5m'], anonymous);
    t.notMatch(stdout, 'is pinned');
    t.match((await helm('helm4', ['test', 'gracekeeper'], anonymous)).stdout, /Phase:\s+Succeeded/);
    for (const name of ['gracekeeper', 'gracekeeper-hook']) {
      const pull = new RegExp(`"GET /v2/platform/${name}/blobs/\\S+ HTTP/\\S+" 200 .*"containerd/`);
      t.ok(pull.test(registry.log()), `the node pulled ${name}`);
    }
  });

  await t.test('a version is not published twice by accident, and plain HTTP takes a flag', async (t) => {
    await registry.serve({ password: false, tls: false });
    t.match(await release(['--stand-ins']), { code: 1, stderr: /needs --plain-http/ });
    t.match(await release(['--stand-ins', '--plain-http']), { code: 1, stderr: `has ${VERSION} already` });
    t.notMatch(registry.log(), /"(POST|PUT) /);
  });
});
