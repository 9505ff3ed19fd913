import { type Readable, Transform } from 'node:stream';
import { BadRequest } from './bad-request.js';
import { Skim } from './skim.js';

/** A longer body counts against the budget as it arrives, and is never parsed on the main thread. */
export const LARGE_BODY_BYTES = 256 * 1024;
const BUDGET_BYTES = 32 * 1024 * 1024;

/** What the budget knows of one body. */
interface Share {
  readonly skim: Skim;
  bytes: number;
  meter?: Transform;
}

export function noRoom(): BadRequest {
  return new BadRequest(503, 'too many costly reviews are under way', 'no-room');
}

/**
 * Limits the bytes that bodies hold while they arrive, wait for a thread and are reviewed there. A namespace may hold
 * only as much as it leaves free, so there is always room for one that holds less.
 */
export class BodyBudget {
  readonly #shares = new Map<Readable, Share>();

  /** Returns the stream from which to read the body. That stream fails if the body overdraws the budget. */
  meter(body: Readable, declaredBytes: number): Readable {
    if (declaredBytes <= LARGE_BODY_BYTES) return body;
    const meter = new Transform({
      transform: (chunk: Buffer, _encoding, done) => {
        received += chunk.length;
        if (received <= LARGE_BODY_BYTES || this.#take(share, received)) done(null, chunk);
        else done(noRoom());
      },
    });
    let received = 0;
    const share: Share = { skim: new Skim(), bytes: 0, meter };
    this.#shares.set(body, share);
    // The skim goes on to the end of a body that has been refused.
    body.on('data', (chunk: Buffer) => share.skim.write(chunk));
    return body.on('error', (error) => meter.destroy(error)).pipe(meter);
  }

  /** The skim of a body that is being metered. */
  skimOf(body: Readable): Skim | undefined {
    return this.#shares.get(body)?.skim;
  }

  /** Takes the room for a whole body that has to wait, and says whether there was any. */
  hold(body: Readable, skim: Skim, bytes: number): boolean {
    const share = this.#shares.get(body) ?? { skim, bytes: 0 };
    this.#shares.set(body, share);
    return share.bytes === bytes || this.#take(share, bytes);
  }

  /** Gives back a body's share, and stops metering whatever is still to come of it. */
  release(body: Readable): void {
    const meter = this.#shares.get(body)?.meter;
    this.#shares.delete(body);
    if (!meter) return;
    body.unpipe(meter);
    meter.destroy();
  }

  #take(share: Share, bytes: number): boolean {
    share.bytes = bytes;
    let [own, free] = [0, BUDGET_BYTES];
    for (const other of this.#shares.values()) {
      free -= other.bytes;
      if (other.skim.head?.namespace === share.skim.head?.namespace) own += other.bytes;
    }
    if (own > free) share.bytes = 0;
    return own <= free;
  }
}
