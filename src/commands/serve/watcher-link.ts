// What the webhook tells a sidecar of the watcher: the address of its Service, and the public half of its key.
import { generateKeyPairSync } from 'node:crypto';
import { EventEmitter, on } from 'node:events';
import * as z from 'zod';
import type { WatcherEndpoint } from '../../core/index.js';
import type { Runnable } from '../../daemon/manager.js';
import { Cache } from '../../kube/cache.js';
import { hasStatus, type Client } from '../../kube/client.js';
import { identitySchema, Informer, SYNC_BACKOFF } from '../../kube/informer.js';
import { resourcePath, SECRETS, SERVICES } from '../../kube/resources.js';
import { retry } from '../../kube/retry.js';
import { KEY_ENTRY, WatcherKey } from '../../sources/cluster/watcher-key.js';

const serviceSchema = z.object({
  metadata: identitySchema,
  spec: z.object({ clusterIP: z.string().default(''), ports: z.array(z.object({ port: z.number() })).default([]) }),
});

/** Follows the Service and the Secret of this name in the client's own namespace, and fills the Secret if it is empty. */
export class WatcherLink implements Runnable {
  readonly #changes = new EventEmitter();
  readonly #services = new Cache<z.infer<typeof serviceSchema>>();
  readonly #secret: WatcherKey;
  readonly #informers;
  #publicKey: string | undefined;

  constructor(
    private readonly client: Client,
    private readonly name: string,
    private readonly onError: (error: unknown) => void,
  ) {
    this.#secret = new WatcherKey(client, name, onError, () => {
      this.#publicKey = this.#secret.key?.export({ format: 'jwk' }).x;
      this.#changes.emit('secret');
    });
    const service = { resource: SERVICES, namespace: client.namespace, name, schema: serviceSchema };
    this.#informers = [this.#secret.informer, new Informer(client, { ...service, cache: this.#services, onError })];
  }

  get endpoint(): WatcherEndpoint | undefined {
    const { clusterIP = '', ports: [first] = [] } = this.#services.get(this.name, this.client.namespace)?.spec ?? {};
    if (!first || !this.#publicKey || clusterIP === '' || clusterIP === 'None') return undefined;
    return {
      address: `${clusterIP.includes(':') ? `[${clusterIP}]` : clusterIP}:${first.port}`,
      publicKey: this.#publicKey,
    };
  }

  waitingFor(): string[] {
    return this.#informers.flatMap((informer) => informer.waitingFor());
  }

  async run(signal: AbortSignal): Promise<void> {
    await Promise.all([this.#keepFilled(signal), ...this.#informers.map((informer) => informer.run(signal))]);
  }

  async #keepFilled(signal: AbortSignal): Promise<void> {
    const changes = on(this.#changes, 'secret', { signal });
    while (!(await changes.next()).done)
      await retry(() => this.#fill(signal), { ...SYNC_BACKOFF, signal, onFailure: this.onError });
  }

  /** A Secret that was emptied gets its old key back, so that running pods can still check the answers. */
  async #fill(signal: AbortSignal): Promise<void> {
    const { emptyVersion: resourceVersion, key } = this.#secret;
    if (resourceVersion === undefined) return;
    const pem = (key ?? generateKeyPairSync('ed25519').privateKey).export({ type: 'pkcs8', format: 'pem' });
    const body = { metadata: { resourceVersion }, stringData: { [KEY_ENTRY]: pem } };
    const path = resourcePath(SECRETS, this.client.namespace, this.name);
    try {
      await this.client.request('PATCH', path, z.unknown(), {
        contentType: 'application/merge-patch+json',
        body,
        signal,
      });
    } catch (error) {
      // Another replica was first, or the Secret has just gone. The informer reports either.
      if (!hasStatus(error, 404, 409)) throw error;
    }
  }
}
