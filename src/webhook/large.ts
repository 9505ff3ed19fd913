// Large reviews run one at a time on a thread of their own, which exists only while they keep coming.
import { on } from 'node:events';
import { Worker } from 'node:worker_threads';
import type { Context } from '../core/index.js';
import type { Answer, ContextSource } from './answer.js';
import type { Route } from './decision.js';
import { LARGE_REVIEW_HEAP_MIB } from './limits.js';
import { Refusal } from './refusal.js';

const IDLE_MS = 10_000;

export interface Job {
  route: Route;
  body: Uint8Array;
}

/** After a job, the thread asks for at most one context, and then gives its answer. */
export type ToThread = Job | Context;
export type FromThread = { namespace: string | undefined } | Answer;

export class LargeReviews {
  #thread: Worker | undefined;
  #queue: Promise<unknown> = Promise.resolve();
  #idle: NodeJS.Timeout | undefined;

  constructor(private readonly contextFor: ContextSource) {}

  /** Work for a caller who has given up is dropped, so that one slow review does not make the next ones late. */
  answer(job: Job, timeoutMs: number): Promise<Answer> {
    const signal = AbortSignal.timeout(timeoutMs);
    const answer = this.#queue.then(() => this.#run(job, signal));
    this.#queue = answer.catch(() => undefined);
    return answer;
  }

  close(): void {
    clearTimeout(this.#idle);
    void this.#thread?.terminate();
    this.#thread = undefined;
  }

  async #run(job: Job, signal: AbortSignal): Promise<Answer> {
    if (signal.aborted) throw tooLate();
    clearTimeout(this.#idle);
    // The bundle keeps thread.js as a file of its own.
    const thread = (this.#thread ??= new Worker(new URL('./thread.js', import.meta.url), {
      resourceLimits: { maxYoungGenerationSizeMb: 8, maxOldGenerationSizeMb: LARGE_REVIEW_HEAP_MIB },
    }));
    try {
      const answer = await this.#converse(thread, job, signal);
      this.#idle = setTimeout(this.close.bind(this), IDLE_MS);
      return answer;
    } catch (error) {
      this.close();
      throw error instanceof Error && error.name === 'AbortError' ? tooLate() : error;
    }
  }

  async #converse(thread: Worker, job: Job, signal: AbortSignal): Promise<Answer> {
    const messages: AsyncIterable<FromThread[]> = on(thread, 'message', { signal, close: ['exit'] });
    thread.postMessage(job satisfies ToThread);
    for await (const [message] of messages) {
      if (message && 'status' in message) return message;
      thread.postMessage((await this.contextFor(message?.namespace)) satisfies ToThread);
    }
    throw new Refusal(503, 'the server is stopping');
  }
}

function tooLate(): Refusal {
  return new Refusal(503, 'this large review could not be done within its timeout');
}
