import type * as z from 'zod';
import { groupBy } from '../../base/group-by.js';
import type { Client, RequestOptions } from '../../kube/client.js';
import { ApiError } from '../../kube/errors.js';
import { resourcePath, type Resource } from '../../kube/resources.js';

const REQUESTS_AT_ONCE = 8;
const FORBIDDEN = 'you may not list them';

/** Where a scan lists, how it is called off, and who is told how many objects of a kind it has read so far. */
export interface ListerScope {
  /** The namespace to scan. Without one, all are scanned. */
  namespace: string | undefined;
  signal?: AbortSignal | undefined;
  onProgress?: ((plural: string, count: number) => void) | undefined;
}

/** A kind to list, and what to do with each item as it arrives. */
export interface Listing<T> extends Pick<RequestOptions, 'query' | 'accept'> {
  resource: Resource;
  schema: z.ZodType<T>;
  /** Gets what the visit of an item needs. Only a few items are prepared ahead of their visits. */
  prepare?: ((item: T) => Promise<void>) | undefined;
  visit: (item: T) => void;
}

/** A kind that could not be listed in one namespace or, if that is absent, in any. */
export interface Gap {
  plural: string;
  namespace: string | undefined;
  reason: string;
}

/** Resolves with the refusal of this one request. Any other failure, such as bad credentials, ends the audit. */
export function orRefusal<T>(request: Promise<T>): Promise<T | ApiError> {
  return request.catch((error: unknown) => {
    if (error instanceof ApiError && error.status !== 401) return error;
    throw error;
  });
}

/** Like `orRefusal`, for a caller that can do without the answer and need not know why it was refused. */
export async function unlessRefused<T>(request: Promise<T>): Promise<T | undefined> {
  const answer = await orRefusal(request);
  return answer instanceof ApiError ? undefined : answer;
}

/** Makes a request for each item, a few at a time. After a failure no more are made. */
export async function forEachAtOnce<T>(items: Iterable<T>, request: (item: T) => Promise<unknown>): Promise<void> {
  const queue = [...items].map((item) => () => request(item)).reverse();
  const work = async (): Promise<void> => {
    for (let next = queue.pop(); next; next = queue.pop()) await next();
  };
  await Promise.all(Array.from({ length: REQUESTS_AT_ONCE }, work)).finally(() => (queue.length = 0));
}

/** Lists kinds one page at a time. Each method resolves with what could not be listed. */
export class Lister {
  constructor(
    readonly client: Client,
    readonly scope: ListerScope,
    /** The namespaces to try one by one, for a user whose rights are not cluster-wide. */
    private readonly namespaces: readonly string[] = [],
  ) {}

  async everywhere<T>(listing: Listing<T>, namespaces = this.namespaces): Promise<Gap[]> {
    const whole = await this.eachOf([this.scope.namespace], listing);
    if (whole[0]?.reason !== FORBIDDEN || this.scope.namespace !== undefined) return whole;
    const gaps = await this.eachOf(namespaces, listing);
    return gaps.length === namespaces.length ? whole : gaps;
  }

  async eachOf<T>(namespaces: Iterable<string | undefined>, listing: Listing<T>): Promise<Gap[]> {
    const gaps: Gap[] = [];
    await forEachAtOnce(new Set(namespaces), async (namespace) => {
      const refusal = await orRefusal(this.#list(namespace, listing));
      const reason = refusal?.status === 403 ? FORBIDDEN : refusal?.message;
      if (reason !== undefined) gaps.push({ plural: listing.resource.plural, namespace, reason });
    });
    return gaps;
  }

  async #list<T>(
    namespace: string | undefined,
    { resource, schema, prepare, visit, ...options }: Listing<T>,
  ): Promise<undefined> {
    const { signal, onProgress } = this.scope;
    let count = 0;
    for await (const { items } of this.client.list(resourcePath(resource, namespace), schema, { ...options, signal })) {
      for (let start = 0; start < items.length; start += REQUESTS_AT_ONCE) {
        const few = items.slice(start, start + REQUESTS_AT_ONCE);
        if (prepare) await Promise.all(few.map(prepare));
        for (const item of few) visit(item);
      }
      count += items.length;
      onProgress?.(resource.plural, count);
    }
  }
}

export function affects(gaps: readonly Gap[], namespace: string): boolean {
  return gaps.some((gap) => (gap.namespace ?? namespace) === namespace);
}

/** Gives a phrase for each namespace and reason, such as "pods, jobs in namespace shop: you may not list them". */
export function describeGaps(gaps: readonly Gap[]): string[] {
  const groups = groupBy(
    gaps,
    ({ namespace: name, reason }) => `${name ? `namespace ${name}` : 'any namespace'}: ${reason}`,
  );
  return [...groups]
    .map(([rest, some]) => `${[...new Set(some.map(({ plural }) => plural))].join(', ')} in ${rest}`)
    .sort();
}
