// node bench/images.js [MIB]    times `check --images` beside `skopeo copy`, on an image of this size (default: 1024).
// The image's files are half random and half text, so that gzip about halves them, as it does real layers.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { BIN, folderWith } from '../test/support/cli.js';
import { Blobs, ELF, link } from '../test/support/images.js';
import { skopeoCommand, skopeoCopy, startRegistry } from '../test/support/loopback-registry.js';
import { run } from '../test/support/processes.js';
import { provide } from '../test/support/tools.js';

const MIB = Number(process.argv[2] ?? 1024);
assert.ok(MIB >= 4 && MIB <= 4096, 'The size must be from 4 to 4096 MiB.');
const [ROUNDS, FILE_BYTES] = [3, 64 * 1024];
provide('skopeo', 'docker-registry');

const teardowns = [];
const scope = { teardown: (action) => teardowns.unshift(action) };
// The peak that getrusage reports would include this process's memory, from before the exec.
const PEAK = "/VmHWM:\\s*(\\d+)/.exec(require('fs').readFileSync('/proc/self/status', 'utf8'))[1]";
const work = folderWith(scope, { 'peak.cjs': `process.on('exit', () => console.error(${PEAK}));` });
const registry = await startRegistry(scope, work);

function filler(folder, share) {
  const content = () =>
    Buffer.concat([randomBytes(FILE_BYTES / 2), Buffer.alloc(FILE_BYTES / 2, 'export const a = 1;\n')]);
  const length = (share * MIB * 2 ** 20) / FILE_BYTES;
  return Object.fromEntries(Array.from({ length }, (_, index) => [`${folder}/${index >> 5}/${index}.js`, content()]));
}

// What `sh -c` does depends on the base layer's shell, so all four layers are read. The binary is in the top layer.
const [IN_SHELL, DIRECT] = [['/bin/sh', '-c', '/app'], ['/app']];
const blobs = new Blobs();
const base = { 'bin/dash': ELF, 'bin/sh': link('dash'), ...filler('usr', 0.3) };
const top = { app: ELF, ...filler('srv', 0.1) };
const large = await blobs.addImage([base, filler('lib', 0.3), filler('opt', 0.3), top]);
const images = { large };
const smallBase = { 'bin/dash': ELF, 'bin/sh': link('dash') };
for (let index = 0; index < 50; index++) {
  images[`small-${index}`] = await blobs.addImage([smallBase, { app: ELF, version: String(index) }]);
}
const layout = folderWith(scope, blobs.layout(images));
const [ownLayers, [sharedLayer]] = [large, images['small-0']].map((image) => blobs.manifest(image).layers);
for (const tag of Object.keys(images))
  await skopeoCopy(`oci:${layout}:${tag}`, `docker://${registry.host}/shop:${tag}`);

/** Runs a command, and counts its downloads of these layers in the registry's log. */
async function measure(argv, layers, options) {
  const [logged, started] = [registry.log().length, performance.now()];
  const result = await run(argv, options);
  const seconds = (performance.now() - started) / 1000;
  await fetch(`http://${registry.host}/v2/`);
  const lines = registry.log().slice(logged).split('\n');
  const fetches = lines.filter((line) =>
    layers.some(({ digest }) => line.includes(`"GET /v2/shop/blobs/${digest}`)),
  ).length;
  return { ...result, seconds, fetches };
}

async function check(tags, command, { isWarm = false, layers = ownLayers } = {}) {
  if (!isWarm) rmSync(join(work, 'gracekeeper'), { recursive: true, force: true });
  const spec = (tag) => ({ containers: [{ name: 'app', image: `${registry.host}/shop:${tag}`, command }] });
  const items = tags.map((name) => ({ apiVersion: 'v1', kind: 'Pod', metadata: { name }, spec: spec(name) }));
  const argv = [process.execPath, '--require', join(work, 'peak.cjs'), BIN, 'check', '-', '--images', '--format=json'];
  const env = { XDG_CACHE_HOME: work, DOCKER_CONFIG: work };
  const result = await measure(argv, layers, { env, input: { apiVersion: 'v1', kind: 'List', items } });
  assert.match(result.stderr, /^\d+\n$/, 'every image was read');
  assert.equal(JSON.parse(result.stdout).findings.length, command === IN_SHELL ? tags.length : 0);
  return { ...result, mebibytes: Number(result.stderr) / 1024 };
}

function copy(...flags) {
  rmSync(join(work, 'copy'), { recursive: true, force: true });
  return measure(skopeoCommand(...flags, `docker://${registry.host}/shop:large`, `dir:${work}/copy`), ownLayers);
}

const fifty = Object.keys(images).slice(1);
const TRIALS = {
  'skopeo copy': [copy],
  'skopeo copy --dest-decompress': [() => copy('--dest-decompress')],
  'cold, every layer': [() => check(['large'], IN_SHELL), 'ratio at most 1, under 256 MiB'],
  warm: [() => check(['large'], IN_SHELL, { isWarm: true }), 'no layer'],
  'cold, the top layer answers': [() => check(['large'], DIRECT), 'ratio at most 0.5'],
  'fifty images, their base': [() => check(fifty, IN_SHELL, { layers: [sharedLayer] }), 'one fetch'],
};

try {
  const results = Object.keys(TRIALS).map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, [trial]] of Object.values(TRIALS).entries()) results[index].push(await trial());
  }
  const medians = results.map((rounds) => rounds.toSorted((a, b) => a.seconds - b.seconds)[ROUNDS >> 1]);
  const rows = Object.entries(TRIALS).map(([name, [, target = '']], index) => {
    const { seconds, mebibytes, fetches } = medians[index];
    const ratio = (seconds / medians[0].seconds).toFixed(2);
    return [name, { seconds: seconds.toFixed(2), ratio, 'peak MiB': mebibytes?.toFixed(0) ?? '', fetches, target }];
  });
  console.log(`${MIB} MiB of files, in four gzip layers on a registry on loopback. The median of ${ROUNDS} rounds:`);
  console.table(Object.fromEntries(rows));
} finally {
  for (const action of teardowns) await action();
}
