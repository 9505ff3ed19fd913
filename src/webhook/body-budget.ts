import { type Readable, Transform } from 'node:stream';
import { BadRequest } from './bad-request.js';

/** A longer body counts against the budget, and is reviewed on another thread so that it holds up no other request. */
export const LARGE_BODY_BYTES = 256 * 1024;
const BUDGET_BYTES = 32 * 1024 * 1024;

/** Limits the bytes that all large bodies together hold while they arrive, wait and are reviewed. */
export class BodyBudget {
  readonly #shares = new Map<Readable, { meter: Transform; bytes: number }>();

  /** Returns the stream from which to read the body. That stream fails if the body overdraws the budget. */
  meter(body: Readable, declaredBytes: number): Readable {
    if (declaredBytes <= LARGE_BODY_BYTES) return body;
    const meter = new Transform({
      transform: (chunk: Buffer, _encoding, done) => {
        share.bytes += chunk.length;
        if (share.bytes > LARGE_BODY_BYTES && this.#heldBytes() > BUDGET_BYTES) {
          this.#shares.delete(body);
          done(new BadRequest(503, 'too many large reviews are under way'));
        } else done(null, chunk);
      },
    });
    const share = { meter, bytes: 0 };
    this.#shares.set(body, share);
    return body.on('error', (error) => meter.destroy(error)).pipe(meter);
  }

  /** Gives back a body's share, and stops metering whatever is still to come of it. */
  release(body: Readable): void {
    const meter = this.#shares.get(body)?.meter;
    if (!meter) return;
    body.unpipe(meter);
    meter.destroy();
    this.#shares.delete(body);
  }

  #heldBytes(): number {
    let total = 0;
    for (const { bytes } of this.#shares.values()) if (bytes > LARGE_BODY_BYTES) total += bytes;
    return total;
  }
}
