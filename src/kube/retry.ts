import { setTimeout as sleep } from 'node:timers/promises';

/** How often, and how far apart, a failed operation is tried again. */
export interface RetryPolicy {
  /** The wait after the first failure. It doubles with each further one, up to `maxMs`. */
  firstMs: number;
  maxMs: number;
  signal?: AbortSignal | undefined;
  /** Is told of each failure. It throws to give up, and may return a wait in milliseconds to replace the backoff. */
  onFailure: (error: unknown, failures: number) => unknown;
}

/** Tries `operation` until it succeeds. When the signal aborts, this rejects with the signal's reason. */
export async function retry<T>(operation: () => Promise<T>, policy: RetryPolicy): Promise<T> {
  const { firstMs, maxMs, signal, onFailure } = policy;
  for (let failures = 1; ; failures++) {
    try {
      return await operation();
    } catch (error) {
      signal?.throwIfAborted();
      const askedMs = onFailure(error, failures);
      // The jitter keeps replicas that failed together from coming back together.
      const backoffMs = Math.min(firstMs * 2 ** (failures - 1), maxMs) * (0.5 + Math.random() / 2);
      await pause(typeof askedMs === 'number' ? askedMs : backoffMs, signal);
    }
  }
}

/** Waits. When the signal aborts, this rejects with the signal's reason. */
export async function pause(ms: number, signal: AbortSignal | undefined): Promise<void> {
  await sleep(ms, undefined, { signal }).catch(() => signal?.throwIfAborted());
}
