import { extract, type Header } from 'tar-stream';
import { ImageError, MIB, type Chunks } from './content.js';

const BLOCK = 512;
/** How much padding, and how many long names, may come between two entries. */
const MAX_GAP = 16 * MIB;
const MAX_EXTENDED_ATTRIBUTES = 100;
/** Go's reader, and so every container runtime, also takes the format that came before ustar. */
const OPTIONS = { allowUnknownFormat: true, highWaterMark: MIB };

/** One entry of a tar. */
export interface TarEntry extends Header {
  /** Where its content starts in the tar. */
  readonly start: number;
  /** The first bytes of its content. */
  readonly head: Buffer;
}

/** Calls `visit` with each entry, and the first `headBytes` of it, until `visit` throws or returns `stop`. */
export async function readTar(chunks: Chunks, headBytes: number, visit: (entry: TarEntry) => unknown): Promise<void> {
  const tar = extract(OPTIONS);
  const state: { failure?: Error; endOfEntry: number; wake?: () => void } = { endOfEntry: 0 };
  const wake = (): void => state.wake?.();
  tar.on('error', (error) => (state.failure = error));
  tar.on('drain', wake).on('close', wake);
  tar.on('entry', (header, content, next) => {
    const start = content.offset + BLOCK;
    const size = header.type === 'directory' ? 0 : header.size;
    const parts: Uint8Array[] = [];
    let missing = Math.min(size, headBytes);
    state.endOfEntry = start + size;
    const headIsRead = (): void => {
      try {
        if (Object.keys(header.pax ?? {}).length > MAX_EXTENDED_ATTRIBUTES) throw new Error('Too many attributes');
        if (visit({ ...header, size, start, head: Buffer.concat(parts) }) === 'stop') tar.destroy();
      } catch (error) {
        if (error instanceof Error) tar.destroy(error);
      }
    };
    content.on('end', next).on('data', (data) => {
      if (missing <= 0 || !(data instanceof Uint8Array)) return;
      parts.push(data.subarray(0, missing));
      if ((missing -= data.length) <= 0) headIsRead();
    });
    if (missing === 0) headIsRead();
  });
  const woken = (): Promise<void> | false => !tar.destroyed && new Promise((resolve) => (state.wake = resolve));
  let bytes = 0;
  for await (const chunk of chunks) {
    if (!tar.write(chunk)) await woken();
    if ((bytes += chunk.length) > state.endOfEntry + MAX_GAP) tar.destroy(new Error('No entry follows'));
    if (tar.destroying || tar.destroyed) break;
  }
  tar.end(undefined);
  while (!tar.destroyed) await woken();
  if (state.failure instanceof ImageError) throw state.failure;
  if (state.failure) throw new ImageError('it is cut short, damaged, or not a tar archive');
}
