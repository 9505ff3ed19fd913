import { setTimeout as sleep } from 'node:timers/promises';

/** A usual review takes a fraction of a millisecond. */
const COSTLY_MS = 10;

/**
 * Keeps one namespace from filling the event loop. After a costly review, the namespace pauses for as long as that
 * review took. Its next reviews wait in order, and those of other namespaces do not wait at all.
 */
export class Throttle {
  readonly #pauses = new Map<string, Promise<void>>();

  /** Resolves with undefined, and does no work, if the namespace's turn comes after the deadline. */
  async run<Result>(
    namespace: string,
    deadline: number,
    work: () => Promise<Result> | Result,
  ): Promise<Result | undefined> {
    while (this.#pauses.has(namespace)) {
      await this.#pauses.get(namespace);
      if (performance.now() > deadline) return undefined;
    }
    const start = performance.now();
    const result = work();
    const took = performance.now() - start;
    if (took > COSTLY_MS)
      this.#pauses.set(
        namespace,
        sleep(took).then(() => void this.#pauses.delete(namespace)),
      );
    return result;
  }
}
