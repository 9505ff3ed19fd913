import { readdirSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { pack } from 'tar-stream';
import { folderWith } from '../../support/cli.js';
import { Blobs, ELF, hardLink, link, privateEnv, readImages, tarOf } from '../../support/images.js';

const SCRIPT = '#!/bin/sh\nexec app\n';
const FOLDER = { type: 'folder' };
const binary = { type: 'file', mode: 0o755, format: 'binary' };
const other = { type: 'file', mode: 0o755, format: 'other' };
const script = { type: 'file', mode: 0o755, format: 'script', shebang: '#!/bin/sh', text: SCRIPT };
const cacheOf = (env) => join(env.XDG_CACHE_HOME, 'gracekeeper/images');

async function read(t, layers, paths, { damage = () => {}, ...options } = {}) {
  const blobs = new Blobs();
  const app = await blobs.addImage(layers);
  damage(blobs, blobs.manifest(app));
  return readImages(t, ['app'], { paths, archives: [{ path: folderWith(t, blobs.layout({ app })) }], ...options });
}

/** A zstd frame of uncompressed blocks, and then of as many blocks of 128 KiB of zeros as are asked for. */
function zstdOf(bytes, zeroBlocks = 0) {
  const block = (size, type, content) =>
    Buffer.concat([Buffer.from(Uint32Array.of((size << 3) | (type << 1)).buffer, 0, 3), content]);
  const zeros = Array(zeroBlocks).fill(block(128 * 1024, 1, Buffer.alloc(1)));
  return Buffer.concat([
    Buffer.from('28b52ffd0058', 'hex'),
    block(bytes.length, 0, bytes),
    ...zeros,
    Buffer.from('010000', 'hex'),
  ]);
}

const VIEWS = {
  'a higher layer replaces a file': [
    [{ app: ELF }, { app: SCRIPT }],
    { '/app': script, '/other': 'absent', '/': FOLDER },
  ],
  'a whiteout deletes a file, and a folder with all that it holds': [
    [
      { 'a/b/c': ELF, 'a/kept': ELF, x: ELF },
      { 'a/.wh.b': '', '.wh.x': '' },
    ],
    { '/a/b': 'absent', '/a/b/c': 'absent', '/x': 'absent', '/.wh.x': 'absent', '/a/kept': binary },
  ],
  'a whiteout leaves what its own layer has': [
    [{ 'a/old': ELF }, { 'a/new': ELF, '.wh.a': '' }],
    { '/a': FOLDER, '/a/new': binary, '/a/old': 'absent' },
  ],
  'an opaque folder hides what is below it, wherever its marker comes': [
    [
      { 'a/b/old': ELF, ab: ELF },
      { 'a/b/new': ELF, 'a/.wh..wh..opq': '' },
    ],
    { '/a': FOLDER, '/a/b/new': binary, '/a/b/old': 'absent', '/ab': binary },
  ],
  'the root can be opaque': [[{ old: ELF }, { '.wh..wh..opq': '', new: ELF }], { '/old': 'absent', '/new': binary }],
  'a folder that was a file in between has lost what it held': [
    [{ 'a/old': ELF }, { a: ELF }, { 'a/': '' }],
    { '/a': FOLDER, '/a/old': 'absent' },
  ],
  'a link is not followed': [
    [{ 'usr/bin/sh': ELF, bin: link('usr/bin') }],
    { '/bin': { type: 'link', target: 'usr/bin' }, '/bin/sh': 'absent' },
  ],
  'a file below a link of its own layer lands where the link leads, and never outside': [
    [{ 'usr/bin/': '', 'opt/bin': link('/usr/bin'), 'opt/bin/sh': ELF, up: link('../../..'), 'up/app': ELF }],
    { '/usr/bin/sh': binary, '/app': binary },
  ],
  'hard links know each other, and only each other': [
    [{ 'bin/[': ELF, 'bin/app': ELF, 'bin/busybox': hardLink('bin/['), 'bin/sh': hardLink('./bin/[') }],
    { '/bin/sh': { ...binary, hardLinks: ['/bin/[', '/bin/busybox', '/bin/sh'] }, '/bin/app': binary },
  ],
  'a hard link to a lower layer is there, but cannot be told': [[{ a: ELF }, { b: hardLink('a') }], { '/b': 'unread' }],
  'a path may be spelled in any way, and be long': [
    [{ './a': ELF, '/b': ELF, 'c//./d/../e': ELF, [`${'long/'.repeat(80)}é`]: ELF }],
    { '/a': binary, '/b': binary, '/c/e': binary, [`/${'long/'.repeat(80)}é`]: binary },
  ],
  'only what may be a small shell script keeps its text': [
    [
      {
        'env.sh': { content: 'A=1', mode: 0o644 },
        start: 'exec app',
        '.env': 'PASSWORD=1',
        key: { content: 'secret', mode: 0o600 },
        yarn: '#!/usr/bin/env node\nrun()',
        crlf: '#!/bin/bash\r\napp\r\n',
        large: SCRIPT.padEnd(70_000),
        pipe: { type: 'fifo' },
      },
    ],
    {
      '/env.sh': { ...other, mode: 0o644, text: 'A=1' },
      '/start': { ...other, text: 'exec app' },
      '/.env': other,
      '/key': { ...other, mode: 0o600 },
      '/yarn': { ...other, format: 'script', shebang: '#!/usr/bin/env node' },
      '/crlf': { ...script, shebang: '#!/bin/bash\r', text: '#!/bin/bash\r\napp\r\n' },
      '/large': { ...other, format: 'script', shebang: '#!/bin/sh' },
      '/pipe': { type: 'special' },
    },
  ],
  "an app's package.json keeps its text, and that of a dependency does not": [
    [{ 'app/package.json': '{}', 'app/node_modules/a/package.json': '{}' }],
    { '/app/package.json': { ...other, text: '{}' }, '/app/node_modules/a/package.json': other },
  ],
  'a layer may be plain, empty, zstd, or gzip in several parts': [
    [
      await tarOf({ plain: ELF }),
      Buffer.alloc(0),
      zstdOf(await tarOf({ zstd: SCRIPT })),
      await tarOf({ parts: ELF }).then((tar) =>
        Buffer.concat([tar.subarray(0, 99), tar.subarray(99)].map((part) => gzipSync(part))),
      ),
    ],
    { '/plain': binary, '/zstd': script, '/parts': binary },
  ],
};

for (const [name, [layers, expected]] of Object.entries(VIEWS)) {
  await t.test(name, async (t) => {
    const [paths, env] = [Object.keys(expected), privateEnv(t)];
    const loseLayers = (blobs, manifest) => manifest.layers.forEach(({ digest }) => blobs.delete(digest));
    for (const [run, damage] of [['from the layers'], ['from the cache', loseLayers]]) {
      const { image, unread } = await read(t, layers, paths, { env, damage });
      t.strictSame(unread, []);
      t.strictSame(Object.fromEntries(paths.map((path) => [path, image.entryAt(path)])), expected, run);
    }
  });
}

await t.test('a layer below the one that answers is not read', async (t) => {
  const { image } = await read(t, [Buffer.from('never read'), { app: ELF }], ['/app']);
  t.strictSame([image.entryAt('/app'), image.entryAt('/bin')], [binary, 'unread']);
});

const sound = await tarOf({ app: Buffer.alloc(5000, 'x') });
const replaceLayer =
  (bytes) =>
  (blobs, { layers }) =>
    blobs.set(layers[0].digest, bytes);

/** The header of a file that claims this size. */
function headerOf(size) {
  const tar = pack();
  tar.entry({ name: 'zeros', size }).write(Buffer.alloc(1));
  return tar[Symbol.asyncIterator]()
    .next()
    .then(({ value }) => value);
}

const NO_TAR = 'it is cut short, damaged, or not a tar archive';
const attributes = Object.fromEntries(Array.from({ length: 101 }, (_, index) => [`key${index}`, '']));
const FAULTS = {
  'a wrong digest': [sound, 'it does not match its digest', replaceLayer(await tarOf({ app: ELF }))],
  'a wrong digest behind the end of the gzip data': [
    Buffer.concat([gzipSync(sound), Buffer.alloc(200_000)]),
    'its gzip data is cut short or damaged',
    replaceLayer(Buffer.concat([gzipSync(sound), Buffer.alloc(199_999)])),
  ],
  'more bytes than its manifest says': [Buffer.alloc(512), 'it is longer than 512 bytes', replaceLayer(sound)],
  'a tar that is cut short': [sound.subarray(0, 2000), NO_TAR],
  'text in place of a tar': [Buffer.alloc(2048, 'text'), NO_TAR],
  'padding without end': [zstdOf(Buffer.alloc(0), 100_000), NO_TAR],
  'hundreds of attributes': [{ app: { pax: attributes } }, NO_TAR],
  'gzip that is cut short': [gzipSync(sound).subarray(0, 40), 'its gzip data is cut short or damaged'],
  'zstd that is cut short': [zstdOf(sound).subarray(0, 4000), 'its zstd data is cut short or damaged'],
  'zstd that wants a window of 2 GiB': [
    Buffer.from('28b52ffd00a8010000', 'hex'),
    'its zstd data is cut short or damaged',
  ],
  'a bomb': [zstdOf(await headerOf(2 ** 40), 100_000), 'it expands to more than 100 times its size'],
  'a path that leads out': [{ 'a/../../etc/passwd': '' }, 'its path "a/../../etc/passwd" leads out of the image'],
  'a hard link that leads out': [{ app: hardLink('../etc/shadow') }, 'its path "../etc/shadow" leads out of the image'],
  'a file below a loop of links': [
    { a: link('b'), b: link('a'), 'a/app': '' },
    'the symbolic links at "/a" form a loop',
  ],
  'a path without end': [{ ['a'.repeat(5000)]: '' }, 'it has a path of more than 4096 characters'],
  'too many paths': [
    Array.from({ length: 50 }, (_, index) => [`${index}/${'a/'.repeat(2000)}`, '']),
    'it has too many files',
  ],
};

for (const [name, [layer, cause, damage]] of Object.entries(FAULTS)) {
  await t.test(`a layer with ${name} makes its image unknown, and is not cached`, async (t) => {
    const env = privateEnv(t);
    const { image, unread } = await read(t, [layer], ['/app'], { env, damage });
    t.equal(image, undefined);
    t.strictSame(
      unread.map((text) => text.replace(/^layer sha256:\w{12}: /, '')),
      [cause],
    );
    t.strictSame(readdirSync(cacheOf(env)), []);
  });
}

await t.test('a loop of links on the way to a program makes the image unknown', async (t) => {
  const { image, unread } = await read(t, [{ a: link('/b') }, { b: link('a') }], ['/a', '/b']);
  t.strictSame([image, unread], [undefined, ['the symbolic links at "/a" form a loop']]);
});

await t.test('the cache is private, survives damage, and forgets what has not been used for a month', async (t) => {
  const env = privateEnv(t);
  await read(t, [{ old: ELF }], ['/old'], { env });
  const [old] = readdirSync(cacheOf(env)).map((name) => join(cacheOf(env), name));
  t.strictSame(
    [cacheOf(env), old].map((path) => statSync(path).mode & 0o777),
    [0o700, 0o600],
  );
  writeFileSync(old, '{"groups":[[');
  t.strictSame((await read(t, [{ old: ELF }], ['/old'], { env })).image.entryAt('/old'), binary);
  utimesSync(old, 0, 0);
  await read(t, [{ new: ELF }], ['/new'], { env });
  t.equal(readdirSync(cacheOf(env)).length, 1);
  t.equal(statSync(old, { throwIfNoEntry: false }), undefined);
});

await t.test('an image is read though the cache cannot be written', async (t) => {
  const env = privateEnv(t, { gracekeeper: 'a file in the way' });
  t.strictSame((await read(t, [{ app: ELF }], ['/app'], { env })).image.entryAt('/app'), binary);
});
