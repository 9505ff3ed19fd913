// Images made in memory, byte by byte, and the ways to hand them to the reader: a layout on disk, or a stub registry.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { pack } from 'tar-stream';
import { ImageReader } from '#lib/sources/image/index.js';
import { folderWith } from './cli.js';

export const ELF = Buffer.from('\x7fELF\x02\x01\x01\0', 'latin1');
export const digestOf = (bytes) => `sha256:${createHash('sha256').update(bytes).digest('hex')}`;

/** A tar of `{ name: content }` or of such pairs. In place of content, an object gives the fields of the header. */
export function tarOf(files) {
  const tar = pack();
  for (const [name, given] of Array.isArray(files) ? files : Object.entries(files)) {
    const { content = '', ...header } =
      typeof given === 'string' || Buffer.isBuffer(given) ? { content: given } : given;
    tar.entry(
      { name, mode: 0o755, mtime: new Date(0), type: name.endsWith('/') ? 'directory' : 'file', ...header },
      content,
    );
  }
  tar.finalize();
  return buffer(tar);
}

export const link = (linkname) => ({ type: 'symlink', linkname });
export const hardLink = (linkname) => ({ type: 'link', linkname });

/** Content by its digest. */
export class Blobs extends Map {
  /** Gives the descriptor. */
  add(content, mediaType, fields) {
    const bytes = Buffer.isBuffer(content) ? content : Buffer.from(JSON.stringify(content));
    this.set(digestOf(bytes), bytes);
    return { mediaType, digest: digestOf(bytes), size: bytes.length, ...fields };
  }

  /** A layer is what `tarOf` takes, or the bytes to store. `edit` changes the manifest before it is stored. */
  async addImage(layers, { config = {}, os = 'linux', architecture = 'amd64', edit = () => {} } = {}) {
    const tars = await Promise.all(layers.map((each) => (Buffer.isBuffer(each) ? each : tarOf(each))));
    const stored = tars.map((tar, index) => (tar === layers[index] ? tar : gzipSync(tar, { level: 1 })));
    const rootfs = { type: 'layers', diff_ids: tars.map(digestOf) };
    const manifest = {
      schemaVersion: 2,
      mediaType: 'application/vnd.oci.image.manifest.v1+json',
      config: this.add({ os, architecture, config, rootfs }, 'application/vnd.oci.image.config.v1+json'),
      layers: stored.map((bytes) => this.add(bytes, 'application/vnd.oci.image.layer.v1.tar+gzip')),
    };
    edit(manifest);
    return this.add(manifest, manifest.mediaType, { platform: { os, architecture } });
  }

  addIndex(manifests) {
    return this.add({ schemaVersion: 2, manifests }, 'application/vnd.oci.image.index.v1+json');
  }

  manifest({ digest }) {
    return JSON.parse(this.get(digest));
  }

  /** The files of an OCI layout whose images are `{ name: descriptor }`. */
  layout(images) {
    const named = ([name, descriptor]) => ({
      ...descriptor,
      annotations: { 'org.opencontainers.image.ref.name': name },
    });
    return {
      'oci-layout': '{"imageLayoutVersion":"1.0.0"}',
      'index.json': JSON.stringify({ schemaVersion: 2, manifests: Object.entries(images).map(named) }),
      ...Object.fromEntries([...this].map(([digest, bytes]) => [`blobs/${digest.replace(':', '/')}`, bytes])),
    };
  }
}

/** A server on loopback, which keeps its `requests`. */
export async function listen(t, handle, tls) {
  const requests = [];
  const server = (tls ? https : http).createServer(tls ?? {}, (request, response) => {
    requests.push(request);
    handle(request, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close().closeAllConnections());
  return { server, requests, host: `127.0.0.1:${server.address().port}` };
}

/** A registry that serves `blobs` in every repository, and `tags`. `intercept` returns true if it has answered. */
export async function stubRegistry(t, { blobs, tags, intercept = () => false, tls }) {
  const serve = (request, response) => {
    const last = request.url.split('/').at(-1);
    const digest = tags[last]?.digest ?? last;
    if (request.url === '/v2/') response.end();
    else if (blobs.has(digest)) response.writeHead(200, { 'docker-content-digest': digest }).end(blobs.get(digest));
    else response.writeHead(404).end();
  };
  const stub = await listen(t, (request, response) => intercept(request, response) || serve(request, response), tls);
  return { ...stub, serve, fetchesOf: ({ digest }) => stub.requests.filter(({ url }) => url.endsWith(digest)).length };
}

/** An environment with a cache and a Docker configuration of its own, and no proxy. */
export function privateEnv(t, files) {
  const folder = folderWith(t, files);
  return { PATH: `${folder}/bin:${process.env.PATH}`, XDG_CACHE_HOME: folder, DOCKER_CONFIG: folder };
}

/**
 * Reads images as far as `paths` need. Gives the `images` that were read, the causes of those that were `unread`, and
 * the archives that were `unused`. No registry is asked unless all the names are on loopback.
 */
export async function readImages(t, names, { paths = [], imageID, env = privateEnv(t), ...settings } = {}) {
  const follow = (_, { images }) => images.forEach((image) => paths.forEach((path) => image.entryAt(path)));
  const registries = names.every((name) => name.startsWith('127.0.0.1:'));
  const reader = new ImageReader({ registries, archives: [], follow, env, ...settings });
  const userOf = (image) => ({
    workload: { containers: [{ spec: { image } }] },
    facts: {},
    imageIDs: new Map([[image, imageID]]),
  });
  try {
    const users = await reader.addTo(names.map(userOf));
    const images = users.map(({ facts }, index) => facts.images.get(names[index]));
    return { images, image: images[0], unread: [...reader.unread.values()], unused: await reader.archives.unused() };
  } finally {
    reader.close();
  }
}
