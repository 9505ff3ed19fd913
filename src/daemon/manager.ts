// Starts and stops every background task of a process, after controller-runtime's manager.
import { once } from 'node:events';

/** A background task, such as an informer or a server. Constructing one starts nothing. */
export interface Runnable {
  /** Works until `signal` aborts or nothing is left to do. To reject before the abort stops the whole process. */
  run(signal: AbortSignal): Promise<void>;
  /** The names of what the task still needs before the process is ready. */
  waitingFor?(): string[];
}

/** Runs a process's background tasks, and knows whether they are ready. */
export class Manager {
  readonly #tasks: Runnable[] = [];

  /** Add a task after those that it depends on, because tasks stop in the opposite order. */
  add(...tasks: (Runnable | undefined)[]): this {
    this.#tasks.push(...tasks.filter((task) => task !== undefined));
    return this;
  }

  /** The process is ready when this is empty. */
  waitingFor(): string[] {
    return this.#tasks.flatMap((task) => task.waitingFor?.() ?? []);
  }

  /** Runs all tasks until `shutdown` aborts or one of them fails, and then stops them one at a time. */
  async run(shutdown: AbortSignal): Promise<void> {
    const failure = new AbortController();
    const running = this.#tasks.map((task) => {
      const stop = new AbortController();
      const ended = task.run(stop.signal).catch((error: unknown) => {
        if (!stop.signal.aborted) failure.abort(error);
      });
      return { stop, ended };
    });
    await Promise.race([aborted(shutdown), aborted(failure.signal)]);
    for (const { stop, ended } of running.reverse()) {
      stop.abort();
      await ended;
    }
    failure.signal.throwIfAborted();
  }
}

/** Resolves once the signal has aborted, which it may have done already. */
export async function aborted(signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await once(signal, 'abort');
}
