// Reads request bodies within a limit on each, and on all of them together.
import type { Readable } from 'node:stream';
import { BadRequest } from './admission-review.js';

const MIB = 1024 * 1024;
/** etcd stores objects of 1.5 MiB. A review of an update holds two, and JSON takes up to six bytes for a character. */
const MAX_BODY_BYTES = 20 * MIB;
const MAX_HELD_BYTES = 48 * MIB;
/** Nearly every review is smaller than this, and is taken however much the others hold. */
const SMALL_BODY_BYTES = 256 * 1024;

/** The bodies that are arriving or being reviewed. */
export class Bodies {
  #held = 0;

  /** Reads a body, and counts it as held until `use` has finished with it. */
  async read<Result>(stream: Readable, use: (body: Buffer) => Promise<Result>): Promise<Result> {
    const chunks: Buffer[] = [];
    let bytes = 0;
    let refusal: BadRequest | undefined;
    const release = (): void => {
      this.#held -= bytes;
      bytes = chunks.length = 0;
    };
    // The rest of a refused body is read and dropped. Closing on a caller that is still sending would lose our answer.
    stream.on('data', (chunk: Buffer) => {
      if (refusal) return;
      chunks.push(chunk);
      bytes += chunk.length;
      this.#held += chunk.length;
      refusal = this.#refusalOf(bytes);
      if (refusal) release();
    });
    try {
      await new Promise((resolve, reject) => {
        stream.on('end', resolve).on('error', () => {
          reject(new BadRequest(400, 'the connection broke before the end of the body'));
        });
      });
      if (refusal) throw refusal;
      return await use(Buffer.concat(chunks.splice(0)));
    } finally {
      release();
    }
  }

  #refusalOf(bytes: number): BadRequest | undefined {
    if (bytes > MAX_BODY_BYTES)
      return new BadRequest(413, `the body is larger than ${MAX_BODY_BYTES / MIB} MiB`, 'too-large');
    // A body may take no more than it leaves free, so that there is always room for a smaller one.
    const fits = bytes <= SMALL_BODY_BYTES || bytes <= MAX_HELD_BYTES - this.#held;
    return fits ? undefined : new BadRequest(503, 'too many large reviews are under way', 'no-room');
  }
}
