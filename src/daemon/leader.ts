// Leader election through a Lease, after client-go's. Each replica goes by its own clock, so the nodes' need not agree.
import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import * as z from 'zod';
import { messageOf } from '../base/errors.js';
import type { Client } from '../kube/client.js';
import { hasStatus } from '../kube/errors.js';
import { resourcePath } from '../kube/resources.js';
import { pause } from '../kube/retry.js';
import type { Logger } from './logger.js';
import type { Runnable } from './manager.js';

const LEASES = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', plural: 'leases' };
const LEASE_SECONDS = 20;
/** A leader that cannot renew its lease stands down well before another may take it. */
const RENEW_DEADLINE_MS = 14_000;
const RETRY_MS = 3000;

const leaseSchema = z.object({
  metadata: z.object({ resourceVersion: z.string() }),
  spec: z.object({ holderIdentity: z.string().optional() }),
});

/** Runs a task for as long as this replica holds the Lease of this name in the client's namespace. */
export class Leader implements Runnable {
  readonly #identity = `${hostname()}_${randomUUID()}`;
  /** The Lease's version, and when this replica first saw it. */
  #seen = { version: '', at: 0 };

  constructor(
    private readonly client: Client,
    private readonly name: string,
    private readonly task: Runnable,
    private readonly log: Logger,
  ) {}

  async run(signal: AbortSignal): Promise<void> {
    for (;;) {
      while (!(await this.#hold(this.#identity))) await pause(RETRY_MS, signal);
      this.log.info('leading');
      const term = new AbortController();
      const working = this.task.run(term.signal).catch(() => undefined);
      await this.#renewUntilLost(signal).catch(() => undefined);
      term.abort();
      await working;
      if (signal.aborted) {
        // With no holder, the other replica need not wait for the lease to expire.
        await this.#hold('');
        return;
      }
      this.log.warn('the lease was lost, so this replica no longer scans');
    }
  }

  async #renewUntilLost(signal: AbortSignal): Promise<void> {
    let renewedAt = performance.now();
    while (performance.now() + 2 * RETRY_MS - renewedAt < RENEW_DEADLINE_MS) {
      await pause(RETRY_MS, signal);
      const sentAt = performance.now();
      if (sentAt - renewedAt > RENEW_DEADLINE_MS) return;
      if (await this.#hold(this.#identity)) renewedAt = sentAt;
    }
  }

  /** Writes a holder to the Lease if that is ours, free or expired, and says whether it did. */
  async #hold(holderIdentity: string): Promise<boolean> {
    const { client, name } = this;
    const signal = AbortSignal.timeout(RETRY_MS);
    const path = resourcePath(LEASES, client.namespace, name);
    const renewTime = new Date().toISOString().replace('Z', '000Z');
    const spec = { holderIdentity, leaseDurationSeconds: LEASE_SECONDS, renewTime };
    try {
      const lease = await client.get(path, leaseSchema, { signal }).catch((error: unknown) => {
        if (!hasStatus(error, 404)) throw error;
      });
      if (lease && !this.#mayTake(lease)) return false;
      const body = { metadata: { name, ...lease?.metadata }, spec };
      if (lease) await client.request('PUT', path, z.unknown(), { body, signal });
      else await client.request('POST', resourcePath(LEASES, client.namespace), z.unknown(), { body, signal });
      return true;
    } catch (error) {
      if (!hasStatus(error, 409)) this.log.warn({ cause: messageOf(error) }, 'the lease could not be read or written');
      return false;
    }
  }

  #mayTake({ metadata: { resourceVersion }, spec: { holderIdentity } }: z.infer<typeof leaseSchema>): boolean {
    if (resourceVersion !== this.#seen.version) this.#seen = { version: resourceVersion, at: performance.now() };
    const hasExpired = performance.now() - this.#seen.at > LEASE_SECONDS * 1000;
    return !holderIdentity || holderIdentity === this.#identity || hasExpired;
  }
}
