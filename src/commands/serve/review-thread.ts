// A thread that answers one review at a time, and that exists only while reviews keep coming.
import { on } from 'node:events';
import { Worker } from 'node:worker_threads';
import type { Facts, Policy } from '../../core/index.js';
import type { FactRequest } from '../../sources/cluster/fact-request.js';
import type { Answer, ReviewInputs } from './answer.js';
import { BadRequest } from './bad-request.js';
import type { Route } from './decision.js';

const IDLE_MS = 10_000;

interface SentReview {
  route: Route;
  body: Uint8Array;
  policy: Policy;
}

/** The thread is sent a review, and then the facts if it asks for them. */
export type ToThread = SentReview | { facts: Facts };
/** The thread asks for facts at most twice for each review, and then gives its answer. */
export type FromThread = { factRequest: FactRequest } | Answer;

/** The main thread's handle on one such thread. */
export class ReviewThread {
  #worker: Worker | undefined;
  #idle: NodeJS.Timeout | undefined;

  /** Running out of heap ends only the one review. */
  constructor(
    private readonly inputs: ReviewInputs,
    private readonly heapMib: number,
  ) {}

  /** A review that takes longer than `limitMs` ends the thread. The next one starts another. */
  async answer(route: Route, body: Buffer, limitMs: number): Promise<Answer> {
    clearTimeout(this.#idle);
    // The bundle keeps thread.js as a file of its own.
    const worker = (this.#worker ??= new Worker(new URL('./thread.js', import.meta.url), {
      resourceLimits: { maxYoungGenerationSizeMb: 8, maxOldGenerationSizeMb: this.heapMib },
    }));
    try {
      const answer = await this.#converse(
        worker,
        { route, body, policy: this.inputs.policy },
        AbortSignal.timeout(limitMs),
      );
      this.#idle = setTimeout(this.close.bind(this), IDLE_MS);
      return answer;
    } catch (error) {
      this.close();
      throw error;
    }
  }

  close(): void {
    clearTimeout(this.#idle);
    void this.#worker?.terminate();
    this.#worker = undefined;
  }

  async #converse(worker: Worker, review: SentReview, signal: AbortSignal): Promise<Answer> {
    const messages: AsyncIterable<FromThread[]> = on(worker, 'message', { signal, close: ['exit'] });
    worker.postMessage(review satisfies ToThread);
    for await (const [message] of messages) {
      if (!message) continue;
      if ('status' in message) return message;
      worker.postMessage({ facts: await this.inputs.factsFor(message.factRequest) } satisfies ToThread);
    }
    throw new BadRequest(503, 'the server is stopping');
  }
}
