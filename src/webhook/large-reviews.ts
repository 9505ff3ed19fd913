// Large reviews run one at a time on a thread of their own, which exists only while they keep coming.
import { on } from 'node:events';
import { Worker } from 'node:worker_threads';
import type { Facts, Policy } from '../core/index.js';
import type { FactRequest } from '../kube/fact-request.js';
import type { Answer, ReviewInputs } from './answer.js';
import { BadRequest } from './bad-request.js';
import type { Route } from './decision.js';

const IDLE_MS = 10_000;
/** The thread's heap has room for any body within the limits, and running out of it ends only the one review. */
const HEAP_MIB = 160;

interface LargeReview {
  route: Route;
  body: Uint8Array;
  policy: Policy;
}

/** The thread is sent a review, and then the facts if it asks for them. */
export type ToThread = LargeReview | { facts: Facts };
/** The thread asks for facts at most twice for each review, and then gives its answer. */
export type FromThread = { factRequest: FactRequest } | Answer;

/** The queue of large reviews, and the thread that answers them. */
export class LargeReviews {
  #thread: Worker | undefined;
  #queue: Promise<unknown> = Promise.resolve();
  #idle: NodeJS.Timeout | undefined;

  constructor(private readonly inputs: ReviewInputs) {}

  /** Work for a caller who has given up is dropped, so that one slow review does not make the next ones late. */
  answer(route: Route, body: Buffer, timeoutMs: number): Promise<Answer> {
    const signal = AbortSignal.timeout(timeoutMs);
    const answer = this.#queue.then(() => this.#run({ route, body, policy: this.inputs.policy }, signal));
    this.#queue = answer.catch(() => undefined);
    return answer;
  }

  close(): void {
    clearTimeout(this.#idle);
    void this.#thread?.terminate();
    this.#thread = undefined;
  }

  async #run(review: LargeReview, signal: AbortSignal): Promise<Answer> {
    if (signal.aborted) throw tooLate();
    clearTimeout(this.#idle);
    // The bundle keeps thread.js as a file of its own.
    const thread = (this.#thread ??= new Worker(new URL('./thread.js', import.meta.url), {
      resourceLimits: { maxYoungGenerationSizeMb: 8, maxOldGenerationSizeMb: HEAP_MIB },
    }));
    try {
      const answer = await this.#converse(thread, review, signal);
      this.#idle = setTimeout(this.close.bind(this), IDLE_MS);
      return answer;
    } catch (error) {
      this.close();
      throw error instanceof Error && error.name === 'AbortError' ? tooLate() : error;
    }
  }

  async #converse(thread: Worker, review: LargeReview, signal: AbortSignal): Promise<Answer> {
    const messages: AsyncIterable<FromThread[]> = on(thread, 'message', { signal, close: ['exit'] });
    thread.postMessage(review satisfies ToThread);
    for await (const [message] of messages) {
      if (!message) continue;
      if ('status' in message) return message;
      thread.postMessage({ facts: await this.inputs.factsFor(message.factRequest) } satisfies ToThread);
    }
    throw new BadRequest(503, 'the server is stopping');
  }
}

function tooLate(): BadRequest {
  return new BadRequest(503, 'this large review could not be done within its timeout');
}
