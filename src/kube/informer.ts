// A local copy of some of the cluster's objects, kept current as client-go's reflector does: list, then watch.
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { ApiError, type Client, hasStatus } from './client.js';

const FIRST_RETRY_MS = 200;
const LAST_RETRY_MS = 5000;
/** Short enough that a watch which has silently died is soon replaced. */
const WATCH_SECONDS = 120;

export const identitySchema = z.object({
  name: z.string(),
  namespace: z.string().optional(),
  resourceVersion: z.string(),
});

interface Identified {
  metadata: z.infer<typeof identitySchema>;
}

export interface MirrorOptions<T> {
  path: string;
  /** Only what this keeps of an object stays in memory. */
  schema: z.ZodType<T>;
  /** Mirror this one object. RBAC can then be limited to it by `resourceNames`. */
  name?: string;
  metadataOnly?: boolean;
  onChange?: () => void;
  /** The mirror keeps what it has, and tries again by itself. */
  onError: (error: unknown) => void;
}

const eventSchema = z.discriminatedUnion('type', [
  z.object({ type: z.enum(['ADDED', 'MODIFIED', 'DELETED']), object: z.unknown() }),
  z.object({ type: z.literal('BOOKMARK'), object: z.object({ metadata: z.object({ resourceVersion: z.string() }) }) }),
  z.object({ type: z.literal('ERROR'), object: z.object({ code: z.number(), message: z.string() }) }),
]);

type ByNamespace<T> = Map<string, Map<string, T>>;

export class Mirror<T extends Identified> {
  #objects: ByNamespace<T> | undefined;
  /** Where the next watch starts. Without one, a list comes first. */
  #resourceVersion: string | undefined;

  constructor(
    private readonly client: Client,
    private readonly options: MirrorOptions<T>,
  ) {}

  get filled(): boolean {
    return this.#objects !== undefined;
  }

  get(name: string, namespace = ''): T | undefined {
    return this.#objects?.get(namespace)?.get(name);
  }

  inNamespace(namespace: string): T[] {
    return [...(this.#objects?.get(namespace)?.values() ?? [])];
  }

  /** Follows the cluster until `signal` aborts. It never rejects. */
  async run(signal: AbortSignal): Promise<void> {
    let retryMs = FIRST_RETRY_MS;
    const isStopped = (): boolean => signal.aborted;
    while (!isStopped()) {
      try {
        if (this.#resourceVersion === undefined) await this.#list(signal);
        await this.#watch(signal);
        retryMs = FIRST_RETRY_MS;
      } catch (error) {
        if (isStopped()) return;
        // Any break may hide a restore of etcd, after which a watch from our version is accepted and brings nothing.
        this.#resourceVersion = undefined;
        // 410 only says that the server has forgotten that version.
        if (!hasStatus(error, 410)) this.options.onError(error);
        retryMs = Math.min(retryMs * 2, LAST_RETRY_MS);
      }
      await sleep(retryMs * (0.5 + Math.random() / 2), undefined, { signal }).catch(() => undefined);
    }
  }

  async #list(signal: AbortSignal): Promise<void> {
    const { path, schema, onChange } = this.options;
    const request = { query: this.#selector(), accept: this.#accept('PartialObjectMetadataList'), signal };
    const objects: ByNamespace<T> = new Map();
    let resourceVersion: string | undefined;
    for await (const page of this.client.list(path, schema, request)) {
      // A list that outlives its continue token ends in a newer state, so only its first version misses nothing.
      resourceVersion ??= page.resourceVersion;
      for (const object of page.items) put(objects, object);
    }
    this.#objects = objects;
    this.#resourceVersion = resourceVersion;
    onChange?.();
  }

  async #watch(signal: AbortSignal): Promise<void> {
    const { path, schema, onChange } = this.options;
    const query = {
      ...this.#selector(),
      watch: 'true',
      allowWatchBookmarks: 'true',
      resourceVersion: this.#resourceVersion,
      timeoutSeconds: WATCH_SECONDS,
    };
    const request = { query, accept: this.#accept('PartialObjectMetadata'), idleSeconds: WATCH_SECONDS + 15, signal };
    for await (const event of this.client.lines(path, eventSchema, request)) {
      if (event.type === 'ERROR') throw new ApiError(event.object.code, event.object.message);
      if (event.type === 'BOOKMARK') {
        this.#resourceVersion = event.object.metadata.resourceVersion;
        continue;
      }
      const object = schema.parse(event.object);
      if (this.#objects) (event.type === 'DELETED' ? remove : put)(this.#objects, object);
      this.#resourceVersion = object.metadata.resourceVersion;
      onChange?.();
    }
  }

  #selector(): { fieldSelector?: string } {
    return this.options.name === undefined ? {} : { fieldSelector: `metadata.name=${this.options.name}` };
  }

  #accept(kind: string): string {
    return this.options.metadataOnly ? `application/json;as=${kind};g=meta.k8s.io;v=v1` : 'application/json';
  }
}

function put<T extends Identified>(objects: ByNamespace<T>, object: T): void {
  const { name, namespace = '' } = object.metadata;
  objects.set(namespace, (objects.get(namespace) ?? new Map<string, T>()).set(name, object));
}

function remove<T extends Identified>(objects: ByNamespace<T>, { metadata: { name, namespace = '' } }: T): void {
  const siblings = objects.get(namespace);
  if (siblings?.delete(name) && siblings.size === 0) objects.delete(namespace);
}
