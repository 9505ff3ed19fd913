// What a review needs to know of the cluster, held ready so that no API call is made while answering.
import { EventEmitter, on } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import {
  limitRangeSchema,
  parseKubernetesVersion,
  type Context,
  type KubernetesVersion,
  type Policy,
} from '../core/index.js';
import type { Client } from './client.js';
import { identitySchema, Mirror } from './informer.js';

/** A watch lags by milliseconds. This is half of the shortest timeout that a webhook can have. */
const NEW_NAMESPACE_WAIT_MS = 500;
const VERSION_RETRY_MS = 1000;

const namespaceSchema = z.object({
  metadata: identitySchema.extend({ labels: z.record(z.string(), z.string()).default({}) }),
});
const namedLimitRangeSchema = limitRangeSchema.extend({ metadata: identitySchema });

export type Source = 'namespaces' | 'limitranges' | 'version';

export class Surroundings {
  readonly #namespaces: Mirror<z.infer<typeof namespaceSchema>>;
  readonly #limitRanges: Mirror<z.infer<typeof namedLimitRangeSchema>>;
  readonly #events = new EventEmitter().setMaxListeners(0);
  #version: { parsed: KubernetesVersion | undefined } | undefined;

  constructor(
    private readonly client: Client,
    private readonly onError: (source: Source, error: unknown) => void,
  ) {
    this.#namespaces = new Mirror(client, {
      path: '/api/v1/namespaces',
      schema: namespaceSchema,
      metadataOnly: true,
      onChange: () => this.#events.emit('namespace'),
      onError: onError.bind(undefined, 'namespaces'),
    });
    this.#limitRanges = new Mirror(client, {
      path: '/api/v1/limitranges',
      schema: namedLimitRangeSchema,
      onError: onError.bind(undefined, 'limitranges'),
    });
  }

  /** What has yet to be read for the first time. */
  get missing(): Source[] {
    const missing: Source[] = [];
    if (!this.#namespaces.filled) missing.push('namespaces');
    if (!this.#limitRanges.filled) missing.push('limitranges');
    if (!this.#version) missing.push('version');
    return missing;
  }

  /** Follows the cluster until `signal` aborts. It never rejects. */
  async run(signal: AbortSignal): Promise<void> {
    await Promise.all([this.#namespaces.run(signal), this.#limitRanges.run(signal), this.#readVersion(signal)]);
  }

  /** A namespace that the watch does not bring in time has no labels here, and so gets the policy's mode. */
  contextFor(namespace: string | undefined, policy: Policy): Context | Promise<Context> {
    if (!namespace) return { policy, kubernetesVersion: this.#version?.parsed };
    if (this.#namespaces.get(namespace)) return this.#context(namespace, policy);
    return this.#waitFor(namespace).then(() => this.#context(namespace, policy));
  }

  #context(namespace: string, policy: Policy): Context {
    return {
      policy,
      kubernetesVersion: this.#version?.parsed,
      namespaceLabels: this.#namespaces.get(namespace)?.metadata.labels,
      limitRanges: this.#limitRanges.inNamespace(namespace),
    };
  }

  async #waitFor(namespace: string): Promise<void> {
    const changes = on(this.#events, 'namespace', { signal: AbortSignal.timeout(NEW_NAMESPACE_WAIT_MS) });
    try {
      while (!this.#namespaces.get(namespace)) await changes.next();
      await changes.return?.();
    } catch {
      // The time is up.
    }
  }

  async #readVersion(signal: AbortSignal): Promise<void> {
    const isStopped = (): boolean => signal.aborted;
    while (!this.#version && !isStopped()) {
      try {
        const { version } = await this.client.about(signal);
        this.#version = { parsed: parseKubernetesVersion(version) };
      } catch (error) {
        if (!isStopped()) this.onError('version', error);
        await sleep(VERSION_RETRY_MS, undefined, { signal }).catch(() => undefined);
      }
    }
  }
}
