// Shares a few resources between namespaces, so that a namespace with much to do delays only itself.

/** A task that waits for its turn. */
interface Task<Resource> {
  /** The resources that will do for it, the best first. */
  readonly resources: readonly Resource[];
  readonly start: (resource: Resource) => void;
}

/**
 * A namespace has one resource at a time, and namespaces take turns. Within a namespace the newest task goes first: in
 * a line that is too long the oldest is always about to be given up on, and work on it would be lost.
 */
export class FairQueue<Resource> {
  /** The waiting tasks of each namespace. The first namespace is the one that has waited longest for its turn. */
  readonly #waiting = new Map<string, Task<Resource>[]>();
  /** The resource that each namespace is using. */
  readonly #running = new Map<string, Resource>();

  /** Does the work when its turn comes. It rejects as soon as the signal aborts, whether or not the work has begun. */
  run<Result>(
    namespace: string,
    resources: readonly Resource[],
    signal: AbortSignal,
    work: (resource: Resource) => Promise<Result>,
  ): Promise<Result> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const start = (resource: Resource): void => {
        void work(resource).then(resolve, reject).finally(this.#finish.bind(this, namespace));
      };
      const task = { resources, start };
      signal.addEventListener('abort', () => {
        this.#withdraw(namespace, task);
        reject(new Error('the task was given up on'));
        this.#startNext();
      });
      this.#waiting.set(namespace, [...(this.#waiting.get(namespace) ?? []), task]);
      this.#startNext();
    });
  }

  #withdraw(namespace: string, task: Task<Resource>): void {
    const others = this.#waiting.get(namespace)?.filter((each) => each !== task) ?? [];
    if (others.length > 0) this.#waiting.set(namespace, others);
    else this.#waiting.delete(namespace);
  }

  #finish(namespace: string): void {
    this.#running.delete(namespace);
    // The namespace has had its turn, and goes to the back.
    const tasks = this.#waiting.get(namespace);
    this.#waiting.delete(namespace);
    if (tasks) this.#waiting.set(namespace, tasks);
    this.#startNext();
  }

  #startNext(): void {
    for (const [namespace, tasks] of this.#waiting) {
      const task = this.#running.has(namespace) ? undefined : tasks.at(-1);
      const resource = task?.resources.find((each) => ![...this.#running.values()].includes(each));
      if (!task || !resource) continue;
      this.#running.set(namespace, resource);
      this.#withdraw(namespace, task);
      task.start(resource);
    }
  }
}
