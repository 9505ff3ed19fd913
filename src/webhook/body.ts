import { finished, type Readable } from 'node:stream';
import { LARGE_BODIES_BYTES, LARGE_BODY_BYTES, MAX_BODY_BYTES } from './limits.js';
import { Refusal } from './refusal.js';

const LINGER_MS = 1000;

/** Reads request bodies, within a limit for each and another for all the large ones together. */
export class BodyReader {
  #heldBytes = 0;

  /** A body that was handed over counts as held until `release`. */
  read(stream: Readable, declaredBytes: number, done: (error: Error | null, body?: Buffer) => void): void {
    let chunks: Buffer[] | undefined = [];
    let length = 0;
    const fail = (refusal: Refusal): void => {
      if (!chunks) return;
      chunks = undefined;
      this.#heldBytes -= charge(length);
      refuseAtEnd(stream, () => {
        done(refusal);
      });
    };
    if (declaredBytes > MAX_BODY_BYTES) fail(tooLarge());
    stream.on('data', (chunk: Buffer) => {
      if (!chunks) return;
      chunks.push(chunk);
      this.#heldBytes += charge(length + chunk.length) - charge(length);
      length += chunk.length;
      if (length > MAX_BODY_BYTES) fail(tooLarge());
      else if (charge(length) > 0 && this.#heldBytes > LARGE_BODIES_BYTES) fail(tooMany());
    });
    stream.on('error', () => {
      fail(new Refusal(400, 'the connection broke before the end of the body'));
    });
    stream.on('end', () => {
      if (!chunks) return;
      const body = chunks.length === 1 ? chunks[0] : Buffer.concat(chunks);
      chunks = undefined;
      done(null, body);
    });
  }

  release(bytes: number): void {
    this.#heldBytes -= charge(bytes);
  }
}

/** Closing on a caller who is still sending resets the connection, and the refusal is lost with it. */
function refuseAtEnd(stream: Readable, refuse: () => void): void {
  const timer = setTimeout(end, LINGER_MS);
  const stopWatching = finished(stream, end);
  function end(): void {
    clearTimeout(timer);
    stopWatching();
    refuse();
  }
}

function charge(bytes: number): number {
  return bytes > LARGE_BODY_BYTES ? bytes : 0;
}

function tooLarge(): Refusal {
  return new Refusal(413, `the body is larger than ${MAX_BODY_BYTES / 1024 / 1024} MiB`);
}

function tooMany(): Refusal {
  return new Refusal(503, 'too many large reviews are under way');
}
