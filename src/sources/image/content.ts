// Streams of bytes that nobody vouches for: their size, their digest and their compression.
import { createHash } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { createGunzip } from 'node:zlib';
import { codeOf, GracekeeperError } from '../../base/errors.js';

export type Chunks = AsyncIterable<Uint8Array>;

export const MIB = 1024 * 1024;
/** Registries must take manifests of 4 MiB. A config with a long history can be larger. */
const MAX_DOCUMENT_BYTES = 8 * MIB;
/** Real layers expand about threefold. The allowance is for those that hold a large file of zeros. */
const MAX_EXPANSION = 100;
const EXPANSION_ALLOWANCE = 512 * MIB;
const [GZIP_MAGIC, ZSTD_MAGIC] = [/^1f8b/, /^(28b52ffd|5.2a4d18)/];

/** Why an image cannot be read. The message is a clause about the image, and never quotes its text or variables. */
export class ImageError extends GracekeeperError {
  constructor(message: string, options?: ErrorOptions) {
    super('unreadable-image', message, options);
  }
}

/** Passes a stream on, and fails once it is longer than `maxBytes`. */
export async function* limited(chunks: Chunks, maxBytes: number, what: string): Chunks {
  let bytes = 0;
  for await (const chunk of chunks) {
    if ((bytes += chunk.length) > maxBytes) throw new ImageError(`${what} is longer than ${maxBytes} bytes`);
    yield chunk;
  }
}

/** Passes a stream on, and fails at its end if it does not have this digest. */
export async function* verified(chunks: Chunks, digest: string, what: string): Chunks {
  const [algorithm = '', expected] = digest.split(':');
  const hash = createHash(algorithm);
  for await (const chunk of chunks) {
    hash.update(chunk);
    yield chunk;
  }
  if (hash.digest('hex') !== expected) throw new ImageError(`${what} does not match its digest`);
}

/** Reads a manifest, a config or the like. */
export function readDocument(chunks: Chunks, what: string, digest?: string): Promise<Buffer> {
  const bounded = limited(chunks, MAX_DOCUMENT_BYTES, what);
  return buffer(digest ? verified(bounded, digest, what) : bounded);
}

/** Undoes gzip or zstd. Like a container runtime, it goes by the first bytes, since media types are often wrong. */
export async function* decompressed(chunks: Chunks): Chunks {
  const source = chunks[Symbol.asyncIterator]();
  let head = Buffer.alloc(0);
  let [bytesIn, bytesOut] = [0, 0];
  async function* input(): Chunks {
    if (head.length > 0) yield head;
    for await (const chunk of { [Symbol.asyncIterator]: () => source }) {
      bytesIn += chunk.length;
      yield chunk;
    }
  }
  try {
    for (let next; head.length < 4 && !(next = await source.next()).done;) head = Buffer.concat([head, next.value]);
    const magic = head.toString('hex', 0, 4);
    const output = GZIP_MAGIC.test(magic) ? gunzip(input()) : ZSTD_MAGIC.test(magic) ? unzstd(input()) : input();
    for await (const chunk of output) {
      bytesOut += chunk.length;
      if (bytesOut > EXPANSION_ALLOWANCE + MAX_EXPANSION * bytesIn) {
        throw new ImageError(`it expands to more than ${MAX_EXPANSION} times its size`);
      }
      yield chunk;
    }
  } finally {
    void source.return?.();
  }
}

export function isCompressed(head: Buffer): boolean {
  return [GZIP_MAGIC, ZSTD_MAGIC].some((magic) => magic.test(head.toString('hex', 0, 4)));
}

const damaged = (format: string): Error => new ImageError(`its ${format} data is cut short or damaged`);

async function* gunzip(chunks: Chunks): Chunks {
  const output = createGunzip({ chunkSize: MIB });
  const feeding = pipeline(chunks, output);
  feeding.catch(() => undefined);
  try {
    yield* output;
    // The output can end before the input does, and it is the end of the input that checks the digest.
    await feeding;
  } catch (error) {
    throw /^Z_|^ABORT_ERR|PREMATURE/.test(codeOf(error)) ? damaged('gzip') : error;
  }
}

async function* unzstd(chunks: Chunks): Chunks {
  const { ZSTDDecoder } = await import('zstddec/stream');
  const decoder = new ZSTDDecoder();
  await decoder.init();
  // The decoder pulls its input synchronously, at most one chunk for each step, so we keep one chunk ahead of it.
  const ahead: Uint8Array[] = [];
  function* input(): Generator<Uint8Array> {
    for (let chunk; (chunk = ahead.pop());) yield chunk;
  }
  const output = decoder.decodeStreaming(input());
  let bytes = 0;
  function* decodeWhile(condition: () => boolean): Generator<Uint8Array> {
    for (let step; condition() && !(step = output.next()).done;) {
      if (step.value.length > 0) yield step.value;
      // On corrupt input the decoder gives empty steps for ever. A sound empty step uses at least one byte.
      else if (--bytes < 0) throw damaged('zstd');
    }
  }
  for await (const chunk of chunks) {
    if (chunk.length > 0) ahead.push(chunk);
    bytes = Math.min(bytes, MIB) + chunk.length;
    yield* decodeWhile(() => ahead.length > 0);
  }
  try {
    yield* decodeWhile(() => true);
  } catch {
    throw damaged('zstd');
  }
}
