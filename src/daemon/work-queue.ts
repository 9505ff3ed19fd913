import { EventEmitter, once, setMaxListeners } from 'node:events';
import { UnreachableError } from '../kube/errors.js';

const FIRST_RETRY_MS = 200;
const UNREACHABLE_RETRY_MS = 1000;

/** What a queue does with each key, and how it meets a failure. */
export interface WorkQueueOptions {
  /** How many keys are reconciled at once. */
  workers: number;
  /** Names a key's group, such as its namespace. No group gets more than half of the workers. */
  groupOf: (key: string) => string | undefined;
  reconcile: (key: string, signal: AbortSignal) => Promise<void>;
  /**
   * Gives the longest wait before the key is tried again, in milliseconds, or nothing to give the key up. An API server
   * that cannot be reached is no failure of a key: the queue waits for it, however long that takes.
   */
  onFailure: (key: string, error: unknown, failures: number) => number | undefined;
}

/**
 * A queue of keys, after client-go's. A key is in it at most once, is never reconciled twice at a time, and backs off by
 * itself, so that one which fails holds up no other.
 */
export class WorkQueue {
  readonly #waiting = new Map<string, { dueAt: number; timer: NodeJS.Timeout }>();
  readonly #due = new Set<string>();
  readonly #urgent = new Set<string>();
  /** The keys that are being reconciled, each with its group. */
  readonly #active = new Map<string, string | undefined>();
  readonly #failures = new Map<string, number>();
  readonly #progress = new EventEmitter();
  readonly #abandoned = new AbortController();
  #isDraining = false;

  constructor(private readonly options: WorkQueueOptions) {
    setMaxListeners(0, this.#abandoned.signal);
  }

  /** A key that is queued already keeps the earlier of its two times. An urgent one goes before the others that are due. */
  add(key: string, { delayMs = 0, urgent = false } = {}): void {
    if (urgent) this.#urgent.add(key);
    const isBackingOff = this.#failures.has(key) && this.#waiting.has(key);
    if (!isBackingOff) this.#schedule(key, this.#isDraining ? 0 : delayMs);
  }

  /** Reconciles every key now, and resolves when none is left or the time is up. No key is reconciled after that. */
  async drain(limitMs: number): Promise<void> {
    this.#isDraining = true;
    for (const key of [...this.#waiting.keys()]) this.#schedule(key, 0);
    const signal = AbortSignal.timeout(limitMs);
    while (!signal.aborted && this.#active.size + this.#waiting.size > 0) {
      await once(this.#progress, 'reconciled', { signal }).catch(() => undefined);
    }
    this.#abandoned.abort();
    for (const { timer } of this.#waiting.values()) clearTimeout(timer);
  }

  #schedule(key: string, delayMs: number): void {
    const [waiting, dueAt] = [this.#waiting.get(key), performance.now() + delayMs];
    if (this.#abandoned.signal.aborted || this.#due.has(key)) return;
    if (delayMs > 0 && waiting && waiting.dueAt <= dueAt) return;
    clearTimeout(waiting?.timer);
    if (delayMs > 0) this.#waiting.set(key, { dueAt, timer: setTimeout(this.#schedule.bind(this, key, 0), delayMs) });
    else {
      this.#waiting.delete(key);
      this.#due.add(key);
      this.#startWorkers();
    }
  }

  #startWorkers(): void {
    for (const keys of [this.#urgent, this.#due]) {
      for (const key of keys) {
        if (this.#active.size >= this.options.workers || this.#abandoned.signal.aborted) return;
        if (this.#due.has(key) && !this.#active.has(key) && this.#hasRoomFor(key)) void this.#reconcile(key);
      }
    }
  }

  #hasRoomFor(key: string): boolean {
    const group = this.options.groupOf(key);
    return [...this.#active.values()].filter((other) => other === group).length < this.options.workers / 2;
  }

  async #reconcile(key: string): Promise<void> {
    this.#due.delete(key);
    const wasUrgent = this.#urgent.delete(key);
    this.#active.set(key, this.options.groupOf(key));
    try {
      await this.options.reconcile(key, this.#abandoned.signal);
      this.#failures.delete(key);
    } catch (error) {
      if (!this.#abandoned.signal.aborted) this.#backOff(key, error, wasUrgent);
    }
    this.#active.delete(key);
    this.#startWorkers();
    this.#progress.emit('reconciled');
  }

  #backOff(key: string, error: unknown, isUrgent: boolean): void {
    const delayMs = error instanceof UnreachableError ? UNREACHABLE_RETRY_MS : this.#countFailure(key, error);
    if (delayMs === undefined) return;
    if (isUrgent) this.#urgent.add(key);
    this.#schedule(key, delayMs);
  }

  #countFailure(key: string, error: unknown): number | undefined {
    const failures = (this.#failures.get(key) ?? 0) + 1;
    const maxMs = this.options.onFailure(key, error, failures);
    if (maxMs === undefined) this.#failures.delete(key);
    else this.#failures.set(key, failures);
    return maxMs && Math.min(FIRST_RETRY_MS * 2 ** (failures - 1), maxMs);
  }
}
