import * as z from 'zod';
import type { Cache } from './cache.js';
import type { Client } from './client.js';
import { ApiError, hasStatus } from './errors.js';
import { type Resource, resourcePath } from './resources.js';
import { pause, retry } from './retry.js';

export const SYNC_BACKOFF = { firstMs: 200, maxMs: 5000 };
const EAGER_BACKOFF = { firstMs: 100, maxMs: 1000 };
/** A watch is renewed this often, so that one whose connection has silently died is soon replaced. */
const WATCH_SECONDS = 120;

/** The part of `metadata` that an informer's schema must keep. */
export const identitySchema = z.object({
  name: z.string(),
  namespace: z.string().optional(),
  resourceVersion: z.string(),
});

/** Any object that an informer can follow. */
export interface KubeObject {
  metadata: z.infer<typeof identitySchema>;
}

/**
 * What an informer saw. A list comes first, and again after a break in the watch. An object that is missing between
 * `list-started` and `list-ended` was deleted during the break. A list that fails has no end, and starts again.
 */
export type InformerEvent<T> =
  { type: 'list-started' } | { type: 'listed' | 'added' | 'modified' | 'deleted'; object: T } | { type: 'list-ended' };

/** A set of objects in the cluster, such as the LimitRanges of all namespaces. */
export interface Collection<T> {
  resource: Resource;
  /** Parses each object. Only the fields that it keeps stay in memory. */
  schema: z.ZodType<T>;
  namespace?: string | undefined;
  /** Selects the one object of this name, so that RBAC can be limited to it by `resourceNames`. */
  name?: string;
  labelSelector?: string;
  fieldSelector?: string;
  metadataOnly?: boolean;
  /** The resource may be undefined or forbidden. Neither is then an error, and neither holds up readiness. */
  optional?: boolean;
  /** How long to wait before an optional resource that is undefined is asked for again, in place of the backoff. */
  absentRetryMs?: number;
}

/** What an informer follows, and whom it tells. */
export interface InformerOptions<T extends KubeObject> extends Collection<T> {
  /** Without a cache, the informer keeps no object. */
  cache?: Cache<T>;
  /** A list shows no pod that came and went, so with this a broken watch is soon resumed where the server allows. */
  needsEveryEvent?: boolean;
  /** Gets each event, after the cache has. */
  onEvent?: (event: InformerEvent<T>) => void;
  /** Is told of each failure. The informer tries again by itself. */
  onError: (error: unknown) => void;
}

const CHANGES = { ADDED: 'added', MODIFIED: 'modified', DELETED: 'deleted' } as const;
const versionedSchema = z.object({ metadata: z.object({ resourceVersion: z.string() }) });
const watchEventSchema = z.discriminatedUnion('type', [
  z.object({ type: z.enum(['ADDED', 'MODIFIED', 'DELETED']), object: z.unknown() }),
  z.object({ type: z.literal('BOOKMARK'), object: versionedSchema }),
  z.object({ type: z.literal('ERROR'), object: z.object({ code: z.number(), message: z.string() }) }),
]);

/** Follows a collection as client-go's informers do: it lists, and then watches from the version of that list. */
export class Informer<T extends KubeObject> {
  #hasListed = false;
  /** Where the next watch starts. Without a version, a list comes first. */
  #resourceVersion: string | undefined;

  constructor(
    private readonly client: Client,
    private readonly options: InformerOptions<T>,
  ) {}

  waitingFor(): string[] {
    return this.#hasListed || this.options.optional ? [] : [this.options.resource.plural];
  }

  /** Runs until `signal` aborts, and then rejects with its reason. */
  async run(signal: AbortSignal): Promise<void> {
    const { needsEveryEvent, optional, absentRetryMs, onError } = this.options;
    let isBroken = false;
    const follow = async (): Promise<void> => {
      // Any break may hide a restore of etcd, after which a watch from our version is accepted and brings nothing.
      if (isBroken && (!needsEveryEvent || (await this.#isAheadOfServer(signal)))) this.#resourceVersion = undefined;
      isBroken = false;
      this.#resourceVersion ??= await this.#list(signal);
      await this.#watch(signal);
    };
    const onFailure = (error: unknown): number | undefined => {
      isBroken = true;
      // A 410 only says that the server has forgotten our version.
      if (hasStatus(error, 410)) this.#resourceVersion = undefined;
      else if (!optional || !hasStatus(error, 403, 404)) onError(error);
      return hasStatus(error, 404) ? absentRetryMs : undefined;
    };
    const backoff = needsEveryEvent ? EAGER_BACKOFF : SYNC_BACKOFF;
    for (;;) {
      await retry(follow, { ...backoff, signal, onFailure });
      await pause(backoff.firstMs, signal);
    }
  }

  async #isAheadOfServer(signal: AbortSignal): Promise<boolean> {
    if (this.#resourceVersion === undefined) return false;
    const path = resourcePath(this.options.resource, this.options.namespace);
    const { metadata } = await this.client.get(path, versionedSchema, { query: { limit: 1 }, signal });
    return !(Number(this.#resourceVersion) <= Number(metadata.resourceVersion));
  }

  async #list(signal: AbortSignal): Promise<string | undefined> {
    const { resource, namespace, schema } = this.options;
    const request = { query: this.#selectors(), accept: this.#accept('PartialObjectMetadataList'), signal };
    let resourceVersion: string | undefined;
    this.#emit({ type: 'list-started' });
    for await (const page of this.client.list(resourcePath(resource, namespace), schema, request)) {
      // A list that outlives its continue token ends in a newer state, so only its first version misses nothing.
      resourceVersion ??= page.resourceVersion;
      for (const object of page.items) this.#emit({ type: 'listed', object });
    }
    this.#hasListed = true;
    this.#emit({ type: 'list-ended' });
    return resourceVersion;
  }

  async #watch(signal: AbortSignal): Promise<void> {
    const { resource, namespace, schema } = this.options;
    const query = {
      ...this.#selectors(),
      watch: 'true',
      allowWatchBookmarks: 'true',
      resourceVersion: this.#resourceVersion,
      timeoutSeconds: WATCH_SECONDS,
    };
    const request = { query, accept: this.#accept('PartialObjectMetadata'), idleSeconds: WATCH_SECONDS + 15, signal };
    for await (const event of this.client.lines(resourcePath(resource, namespace), watchEventSchema, request)) {
      if (event.type === 'ERROR') throw new ApiError(event.object.code, event.object.message);
      if (event.type === 'BOOKMARK') {
        this.#resourceVersion = event.object.metadata.resourceVersion;
        continue;
      }
      const object = schema.parse(event.object);
      this.#resourceVersion = object.metadata.resourceVersion;
      this.#emit({ type: CHANGES[event.type], object });
    }
  }

  #emit(event: InformerEvent<T>): void {
    this.options.cache?.apply(event);
    this.options.onEvent?.(event);
  }

  #selectors(): Record<string, string | undefined> {
    const { name, labelSelector, fieldSelector } = this.options;
    return { labelSelector, fieldSelector: name ? `metadata.name=${name}` : fieldSelector };
  }

  #accept(kind: string): string {
    return this.options.metadataOnly ? `application/json;as=${kind};g=meta.k8s.io;v=v1` : 'application/json';
  }
}
