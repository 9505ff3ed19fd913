// Shares a few resources between namespaces, so that a namespace with much to do delays only itself.

/** Starts one waiting task on a resource. */
type Start<Resource> = (resource: Resource) => void;

/**
 * A namespace has one resource at a time, and namespaces take turns. Within a namespace the newest task goes first: in
 * a line that is too long the oldest is always about to be given up on, and work on it would be lost.
 */
export class FairQueue<Resource> {
  /** The waiting tasks of each namespace. The first namespace is the one that has waited longest for its turn. */
  readonly #waiting = new Map<string, Start<Resource>[]>();
  readonly #running = new Set<string>();
  readonly #free: Resource[];

  constructor(resources: readonly Resource[]) {
    this.#free = [...resources];
  }

  /** Runs the task when its turn comes. It rejects as soon as the signal aborts, whether or not the task has begun. */
  run<Result>(namespace: string, signal: AbortSignal, task: (resource: Resource) => Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const start: Start<Resource> = (resource) => {
        void task(resource)
          .then(resolve, reject)
          .finally(this.#finish.bind(this, namespace, resource));
      };
      signal.addEventListener('abort', () => {
        this.#withdraw(namespace, start);
        reject(new Error('the task was given up on'));
      });
      this.#waiting.set(namespace, [...(this.#waiting.get(namespace) ?? []), start]);
      this.#startNext();
    });
  }

  #withdraw(namespace: string, start: Start<Resource>): void {
    const others = this.#waiting.get(namespace)?.filter((each) => each !== start) ?? [];
    if (others.length > 0) this.#waiting.set(namespace, others);
    else this.#waiting.delete(namespace);
  }

  #finish(namespace: string, resource: Resource): void {
    this.#running.delete(namespace);
    this.#free.push(resource);
    // The namespace has had its turn, and goes to the back.
    const tasks = this.#waiting.get(namespace);
    this.#waiting.delete(namespace);
    if (tasks) this.#waiting.set(namespace, tasks);
    this.#startNext();
  }

  #startNext(): void {
    for (const [namespace, tasks] of this.#waiting) {
      const [start, resource] = [tasks.at(-1), this.#free.at(-1)];
      if (!start || !resource) return;
      if (this.#running.has(namespace)) continue;
      this.#free.pop();
      this.#running.add(namespace);
      this.#withdraw(namespace, start);
      start(resource);
    }
  }
}
