import type { Collection, InformerEvent, KubeObject } from './informer.js';

type ByNamespace<T> = Map<string, Map<string, T>>;

/** A collection, with the cache that holds its objects. */
export type CachedCollection<T extends KubeObject> = Collection<T> & { cache: Cache<T> };

/** The objects that an informer has seen, by namespace and name. During a re-list it answers from the last list. */
export class Cache<T extends KubeObject> {
  #objects: ByNamespace<T> = new Map();
  #listed: ByNamespace<T> = new Map();
  #synced = false;

  /** Whether a whole list has arrived. Until then, an object that is missing here may still exist. */
  get synced(): boolean {
    return this.#synced;
  }

  get(name: string, namespace = ''): T | undefined {
    return this.#objects.get(namespace)?.get(name);
  }

  inNamespace(namespace: string): T[] {
    return [...(this.#objects.get(namespace)?.values() ?? [])];
  }

  all(): T[] {
    return [...this.#objects.values()].flatMap((siblings) => [...siblings.values()]);
  }

  apply(event: InformerEvent<T>): void {
    if (event.type === 'list-started') this.#listed = new Map();
    else if (event.type === 'list-ended') [this.#objects, this.#synced] = [this.#listed, true];
    else {
      const objects = event.type === 'listed' ? this.#listed : this.#objects;
      const { name, namespace = '' } = event.object.metadata;
      const siblings = objects.get(namespace) ?? new Map<string, T>();
      if (event.type === 'deleted') siblings.delete(name);
      else siblings.set(name, event.object);
      if (siblings.size > 0) objects.set(namespace, siblings);
      else objects.delete(namespace);
    }
  }
}
