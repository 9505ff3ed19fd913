import type * as z from 'zod';
import { ApiError, type Client, type RequestOptions } from '../kube/client.js';
import { resourcePath, type Resource } from '../kube/resources.js';
import { forEachAtOnce } from './concurrency.js';

export interface Listing<T> extends Pick<RequestOptions, 'query' | 'accept'> {
  resource: Resource;
  schema: z.ZodType<T>;
  visit: (item: T) => void;
}

export interface Gap {
  plural: string;
  /** Absent for all of them. */
  namespace: string | undefined;
  reason: string;
}

export type OnProgress = (plural: string, count: number) => void;

/** A refusal of one request. Any other failure, bad credentials included, would meet every request, and ends the scan. */
export function isRefusal(error: unknown): error is ApiError {
  return error instanceof ApiError && error.status !== 401;
}

export const FORBIDDEN = 'you may not list them';

export function reasonOf({ status, message }: ApiError): string {
  return status === 403 ? FORBIDDEN : message;
}

/** Lists kinds over the scope of a scan, one page in memory at a time. */
export class Lister {
  /** Where to try one by one, for a user whose rights are not cluster-wide. */
  namespaces: readonly string[] = [];

  constructor(
    readonly client: Client,
    readonly scope: string | undefined,
    readonly signal: AbortSignal | undefined,
    private readonly onProgress?: OnProgress,
  ) {}

  /** Resolves with what could not be listed. */
  async everywhere<T>(listing: Listing<T>, namespaces = this.namespaces): Promise<Gap[]> {
    const { plural } = listing.resource;
    const refusal = await this.within(this.scope, listing);
    if (!refusal) return [];
    const whole = [{ plural, namespace: this.scope, reason: reasonOf(refusal) }];
    if (refusal.status !== 403 || this.scope !== undefined) return whole;
    const gaps = await this.eachOf(namespaces, listing);
    return gaps.length === namespaces.length ? whole : gaps;
  }

  async eachOf<T>(namespaces: Iterable<string>, listing: Listing<T>): Promise<Gap[]> {
    const gaps: Gap[] = [];
    await forEachAtOnce(namespaces, async (namespace) => {
      const refusal = await this.within(namespace, listing);
      if (refusal) gaps.push({ plural: listing.resource.plural, namespace, reason: reasonOf(refusal) });
    });
    return gaps;
  }

  async within<T>(namespace: string | undefined, listing: Listing<T>): Promise<ApiError | undefined> {
    const { resource, schema, visit, query, accept } = listing;
    const { signal } = this;
    let count = 0;
    try {
      for await (const page of this.client.list(resourcePath(resource, namespace), schema, { query, accept, signal })) {
        for (const item of page.items) visit(item);
        count += page.items.length;
        this.onProgress?.(resource.plural, count);
      }
      return undefined;
    } catch (error) {
      if (isRefusal(error)) return error;
      throw error;
    }
  }
}

/** One sentence for each namespace and reason. */
export function describeGaps(gaps: readonly Gap[]): string[] {
  const groups = new Map<string, Set<string>>();
  for (const { plural, namespace, reason } of gaps) {
    const rest = `${namespace === undefined ? 'in any namespace' : `in namespace ${namespace}`}: ${reason}`;
    groups.set(rest, (groups.get(rest) ?? new Set<string>()).add(plural));
  }
  return [...groups].map(([rest, plurals]) => `not scanned: ${[...plurals].join(', ')} ${rest}`).sort();
}
