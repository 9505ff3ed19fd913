import assert from 'node:assert/strict';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import t from 'tap';
import { decompressed, ImageError } from '#lib/sources/image/content.js';
import { encodedLayerSchema, encodeLayer, findIn, readLayer } from '#lib/sources/image/layer.js';
import { parseReference } from '#lib/sources/image/reference.js';
import { parseChallenge } from '#lib/sources/image/authenticator.js';
import { hardLink, link, tarOf } from '../../support/images.js';
import { property } from '../../support/property.js';

const textOf = (...parts) => fc.array(fc.constantFrom(...parts), { maxLength: 9 }).map((each) => each.join(''));

async function* inChunks(bytes, size) {
  for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
}

const layerOf = (bytes, chunkSize = 4096) => readLayer(decompressed(inChunks(bytes, chunkSize)));

const name = fc.constantFrom('a', 'b');
const path = fc.array(name, { minLength: 1, maxLength: 3 }).map((names) => `/${names.join('/')}`);
const ALL_PATHS = ['a', 'b'].flatMap((x) =>
  ['', '/a', '/b'].flatMap((y) => (y ? ['', '/a', '/b'] : ['']).map((z) => `/${x}${y}${z}`)),
);
const isBelow = (each, folder) => each.startsWith(`${folder}/`);
const parentsOf = (each) => ALL_PATHS.filter((folder) => isBelow(each, folder));

/** The changes of one layer, of which none lies below a file or has the path of another. */
const changes = fc
  .uniqueArray(fc.record({ path, kind: fc.constantFrom('file', 'folder', 'whiteout', 'opaque') }), {
    selector: (each) => each.path,
  })
  .map((all) => all.filter(({ path }) => !all.some((other) => other.kind === 'file' && isBelow(path, other.path))));

/** Applies layers from the bottom up, as the image specification words it. */
function unpack(layers) {
  const tree = new Map();
  const empty = (folder) =>
    [...tree.keys()].filter((each) => isBelow(each, folder)).forEach((each) => tree.delete(each));
  layers.forEach((layer, index) => {
    for (const { path, kind } of layer) {
      if (kind !== 'folder') empty(path);
      if (kind === 'whiteout') tree.delete(path);
    }
    for (const { path, kind } of layer) {
      for (const folder of parentsOf(path)) tree.set(folder, 'folder');
      if (kind !== 'whiteout') tree.set(path, kind === 'file' ? `#!${index}` : 'folder');
    }
  });
  return ALL_PATHS.map((each) => tree.get(each) ?? 'absent');
}

property(
  t,
  'reading from the top down gives what unpacking from the bottom up gives',
  fc.asyncProperty(
    fc.array(changes, { maxLength: 4 }),
    fc.integer({ min: 100, max: 2000 }),
    async (layers, chunkSize) => {
      const nameOf = ({ path, kind }) =>
        ({ file: path, folder: `${path}/`, whiteout: path.replace(/.$/, '.wh.$&'), opaque: `${path}/.wh..wh..opq` })[
          kind
        ];
      const read = [];
      for (const [index, layer] of layers.entries()) {
        const tar = await tarOf(layer.map((each) => [nameOf(each), each.kind === 'file' ? `#!${index}` : '']));
        read.unshift(await layerOf(tar, chunkSize));
      }
      const found = ALL_PATHS.map((each) => read.map((layer) => findIn(layer, each)).find(Boolean) ?? 'absent');
      assert.deepEqual(
        found.map((entry) => entry.shebang ?? entry.type ?? entry),
        unpack(layers),
      );
    },
  ),
);

const anyPath = textOf('a', 'b', '/', '/', '..', '.', '.wh.', '.wh..wh..opq', 'é', '\n', 'x'.repeat(120)).map((text) =>
  `${text}z`.replace(/(?<=.)z$/s, ''),
);
const anyContent = fc.oneof(fc.constant('#!/bin/sh\nexec app\n'), anyPath.map(link), anyPath.map(hardLink));

property(
  t,
  'a layer with any names, links and damage is refused with a cause, or is listed as its cache entry lists it',
  fc.asyncProperty(
    fc.array(fc.tuple(anyPath, anyContent), { maxLength: 6 }),
    fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 2 }),
    fc.boolean(),
    async (entries, damage, isCompressed) => {
      const tar = await tarOf(entries.map(([each, content]) => [each, each.endsWith('/') ? '' : content]));
      const bytes = isCompressed ? gzipSync(tar) : tar;
      for (const [at, value] of damage) bytes[at % bytes.length] = value;
      const layer = await layerOf(bytes, 700).catch((error) => assert.ok(error instanceof ImageError, error));
      if (!layer) return;
      for (const each of layer.entries.keys()) assert.match(each, /^\/$|^(\/(?!\.\.?(\/|$))[^/]+)+$/);
      assert.deepEqual(encodedLayerSchema.parse(JSON.parse(encodeLayer(layer))), layer);
    },
  ),
);

property(
  t,
  'any bytes behind the mark of zstd are refused with a cause, or listed',
  fc.asyncProperty(fc.uint8Array({ maxLength: 60 }), fc.integer({ min: 1, max: 70 }), async (bytes, chunkSize) => {
    const frame = Buffer.concat([Buffer.from('28b52ffd0000', 'hex'), bytes]);
    await layerOf(frame, chunkSize).catch((error) => assert.ok(error instanceof ImageError, error));
  }),
);

property(
  t,
  'a name that is accepted leads to its own registry and repository, and reads the same when written in full',
  fc.property(
    textOf('a', 'a', 'B', '1', '.', '/', '/', ':', '@', '-', '_', '?', '#', '\\', 'a.b/', '[::1]'),
    (text) => {
      const reference = parseReference(text);
      if (!reference) return;
      const { registry, repository, tag } = reference;
      const url = new URL(`https://${registry}/v2/${repository}/manifests/${tag}`);
      assert.deepEqual([url.username, url.pathname], ['', `/v2/${repository}/manifests/${tag}`]);
      assert.deepEqual(parseReference(`${registry}/${repository}${tag ? `:${tag}` : ''}`), reference);
    },
  ),
  { numRuns: 3000 },
);

property(
  t,
  "a challenge's values come back as they were quoted",
  fc.property(fc.array(textOf('a', ',', ' ', '"', '\\', '=', 'Bearer'), { minLength: 3, maxLength: 3 }), (values) => {
    const [other, realm, service] = values.map((value) => `"${value.replace(/["\\]/g, '\\$&')}"`);
    const found = parseChallenge(`Basic realm=${other}, BEARER Realm = ${realm},service=${service}`, 'bearer');
    assert.deepEqual(Object.fromEntries(found), { realm: values[1], service: values[2] });
  }),
);
