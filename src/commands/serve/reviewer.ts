// Decides where a review is answered: a cheap one on the main thread at once, and any other on a thread in its turn.
import type { Readable } from 'node:stream';
import { StepLimitReached } from '../../core/index.js';
import { type Answer, answer, failure, type ReviewInputs } from './answer.js';
import { BadRequest } from './bad-request.js';
import { type BodyBudget, LARGE_BODY_BYTES, noRoom } from './body-budget.js';
import type { Route } from './decision.js';
import { FairQueue } from './fair-queue.js';
import { giveUp, isUndone } from './give-up.js';
import { MAIN_THREAD } from './main-thread.js';
import { Skim } from './skim.js';
import { ReviewThread } from './review-thread.js';

/**
 * A namespace has one thread at a time, so with two there is one left for all the others. Each has the heap for any body
 * that it takes, and only one takes the largest, since the chart's limit on memory has no room for two of those.
 */
const THREADS = [
  { mostBytes: 512 * 1024, heapMib: 48 },
  { mostBytes: Infinity, heapMib: 160 },
];
/** A review is given up on before the API server's timeout ends, so that our own answer to that still arrives. */
const SHARE_OF_TIMEOUT = 0.75;
/**
 * A review that has been given up on keeps its thread for up to this long. Only ending the thread could stop it, and a
 * new thread is slow until its code is compiled, so on a busy machine its first review would be late too.
 */
const RUN_ON_MS = 10_000;

/** The main thread's share of the reviews, and the threads that take the rest. */
export class Reviewer {
  readonly #threads: readonly { thread: ReviewThread; mostBytes: number }[];
  readonly #queue = new FairQueue<ReviewThread>();

  constructor(
    private readonly inputs: ReviewInputs,
    private readonly bodies: BodyBudget,
  ) {
    this.#threads = THREADS.map(({ mostBytes, heapMib }) => ({ thread: new ReviewThread(inputs, heapMib), mostBytes }));
  }

  /** `raw` is the stream that the body came from, and `timeoutMs` is how long the caller will wait. */
  async answer(route: Route, raw: Readable, body: Buffer, timeoutMs: number): Promise<Answer> {
    let result = await this.answerIfCheap(route, body);
    if (result && !isUndone(result)) return result;
    const skim = this.bodies.skimOf(raw) ?? new Skim().write(body);
    result ??= this.bodies.hold(raw, skim, body.length)
      ? await this.#answerInTurn(route, body, skim.head?.namespace ?? '', timeoutMs)
      : failure(noRoom());
    return isUndone(result) ? giveUp(route, result, skim, this.inputs) : result;
  }

  /** Gives undefined as soon as the review turns out to be too much work for the main thread. */
  async answerIfCheap(route: Route, body: Buffer): Promise<Answer | undefined> {
    if (body.length > LARGE_BODY_BYTES) return undefined;
    return answer(route, body, this.inputs, MAIN_THREAD).catch((error: unknown) =>
      error instanceof StepLimitReached ? undefined : failure(error),
    );
  }

  async #answerInTurn(route: Route, body: Buffer, namespace: string, timeoutMs: number): Promise<Answer> {
    const deadline = new AbortController();
    const timer = setTimeout(() => {
      deadline.abort();
    }, timeoutMs * SHARE_OF_TIMEOUT);
    const { signal } = deadline;
    const threads = this.#threads.filter(({ mostBytes }) => body.length <= mostBytes).map(({ thread }) => thread);
    try {
      return await this.#queue.run(namespace, threads, signal, (thread) =>
        thread.answer(route, body, Math.max(timeoutMs, RUN_ON_MS)),
      );
    } catch (error) {
      const late = new BadRequest(503, 'this costly review could not be done within its timeout', 'timeout');
      return failure(signal.aborted ? late : error);
    } finally {
      clearTimeout(timer);
    }
  }

  close(): void {
    for (const { thread } of this.#threads) thread.close();
  }
}
