// The fact `configMaps`. A cluster's ConfigMaps are too large to list or to watch, so each is got by name.
import { once } from 'node:events';
import * as z from 'zod';
import { type ConfigData, type ConfigLookup, readConfigData } from '../../core/index.js';
import type { Client, RequestOptions } from '../../kube/client.js';
import { CONFIG_MAPS, resourcePath } from '../../kube/resources.js';

const MAX_CALLS_PER_SECOND = 50;
const REVIEW_WAIT_MS = 200;
/** Parsing a ConfigMap with a hundred thousand keys would hold up other reviews. */
const MAX_VALUES_FOR_REVIEW = 4000;

/** A pod template may hold any text as a name, and `..` must not become part of a URL. */
const OBJECT_NAME = /^[a-z0-9][a-z0-9.-]{0,252}$/;

/** Gets one ConfigMap. This rejects as the client does, so with a 404 for one that does not exist. */
export async function getConfigMap(
  client: Client,
  { namespace, name }: { namespace: string; name: string },
  signal: AbortSignal | undefined,
  limits: Pick<RequestOptions, 'maxValues'> = {},
): Promise<ConfigData | undefined> {
  if (!OBJECT_NAME.test(namespace) || !OBJECT_NAME.test(name)) return undefined;
  return readConfigData(
    await client.get(resourcePath(CONFIG_MAPS, namespace, name), z.unknown(), { signal, ...limits }),
  );
}

/** Gets the ConfigMaps of reviews, within bounds on calls and on time. It keeps none. */
export class ReviewConfigMaps {
  /** When each call of the last second was made. */
  #calls: number[] = [];

  constructor(private readonly client: Client) {}

  /**
   * Resolves with those that came in time. One that does not exist is left out too, and is not `missing`: it may be
   * next in the same `kubectl apply`, and a dry run never creates it.
   */
  async get(namespace: string, names: readonly string[]): Promise<ConfigLookup> {
    const now = performance.now();
    this.#calls = this.#calls.filter((at) => now - at < 1000);
    const allowed = names.slice(0, MAX_CALLS_PER_SECOND - this.#calls.length);
    this.#calls.push(...allowed.map(() => now));

    const found = new Map<string, ConfigData>();
    const signal = AbortSignal.timeout(REVIEW_WAIT_MS);
    const calls = allowed.map(async (name) => {
      const data = await getConfigMap(this.client, { namespace, name }, signal, { maxValues: MAX_VALUES_FOR_REVIEW });
      if (data) found.set(name, data);
    });
    // The signal ends a call, but not a wait for credentials.
    await Promise.race([Promise.allSettled(calls), once(signal, 'abort')]);
    return new Map(found);
  }
}
