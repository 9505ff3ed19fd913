// Keeps `caBundle` in step. Each replica adds the CAs that it needs, and takes out another only once that has expired
// or has long been of no use to it, so replicas that are at different points of a renewal never undo each other.
import type { X509Certificate } from 'node:crypto';
import * as z from 'zod';
import { type Client, hasStatus } from '../../../kube/client.js';
import { Cache } from '../../../kube/cache.js';
import { identitySchema, Informer, type InformerOptions, type KubeObject } from '../../../kube/informer.js';
import { type Resource, resourcePath, WEBHOOK_CONFIGURATIONS } from '../../../kube/resources.js';
import { certificatesIn, expiryOf } from './key-pair.js';

export const FIELD_MANAGER = 'gracekeeper-certificates';

/** An unused CA stays this long, which is well above the time by which kubelets differ in updating a Secret volume. */
const RETIRE_MS = 5 * 60_000;

const strings = z.record(z.string(), z.string()).optional();
const bundleSchema = z
  .object({ clientConfig: z.object({ caBundle: z.string().default('') }) })
  .transform(({ clientConfig }) => certificatesIn(Buffer.from(clientConfig.caBundle, 'base64').toString()));
const configurationSchema = z.object({
  metadata: identitySchema.extend({ uid: z.string(), labels: strings, annotations: strings }),
  webhooks: z.array(bundleSchema).default([]),
});
type Configuration = z.infer<typeof configurationSchema>;

/** Whom the informers of the certificate's objects tell of changes and failures. */
export type WatchHandlers = Pick<InformerOptions<KubeObject>, 'onEvent' | 'onError'>;

/** The webhook configuration that owns the certificate's Secret, so that both are deleted together. */
export interface SecretOwner {
  reference: { apiVersion: string; kind: string; name: string; uid: string };
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

/** The `caBundle` fields of the validating and the mutating webhook configuration of one name. */
export class CaBundles {
  readonly informers: Informer<Configuration>[];
  readonly #caches = WEBHOOK_CONFIGURATIONS.map((resource) => ({ resource, cache: new Cache<Configuration>() }));
  /** Since when each CA in a bundle has been of no use to this replica, by fingerprint. */
  #spareSince = new Map<string, number>();

  constructor(
    private readonly client: Client,
    private readonly name: string,
    handlers: WatchHandlers,
  ) {
    const options = { name, schema: configurationSchema, ...handlers };
    this.informers = this.#caches.map((one) => new Informer(client, { ...one, ...options }));
  }

  get synced(): boolean {
    return this.#caches.every(({ cache }) => cache.synced);
  }

  owner(): SecretOwner | undefined {
    const [first] = this.#configurations();
    if (!first) return undefined;
    const { name, uid, labels, annotations } = first.metadata;
    const { apiVersion, kind } = first.resource;
    return { reference: { apiVersion, kind, name, uid }, labels, annotations };
  }

  /** Whether every webhook trusts all of these CAs. A configuration that has been deleted holds nothing up. */
  trust(authorities: X509Certificate[]): boolean {
    return this.synced && this.#bundles().every((bundle) => authorities.every((ca) => holds(bundle, ca)));
  }

  trustOthersThan(authorities: X509Certificate[]): boolean {
    return this.#bundles().some((bundle) => bundle.some((ca) => !holds(authorities, ca)));
  }

  /** Adds the needed CAs and removes retired ones. Resolves with the kinds of the configurations that changed. */
  async publish(needed: X509Certificate[], now: number, signal?: AbortSignal): Promise<string[]> {
    const spare = this.#bundles().flatMap((bundle) => bundle.filter((ca) => !holds(needed, ca)));
    this.#spareSince = new Map(spare.map(({ fingerprint256: id }) => [id, this.#spareSince.get(id) ?? now]));
    const isRetired = (ca: X509Certificate): boolean => {
      const since = this.#spareSince.get(ca.fingerprint256);
      return since !== undefined && now >= Math.min(since + RETIRE_MS, expiryOf(ca));
    };

    const changed: string[] = [];
    for (const { resource, metadata, webhooks } of this.#configurations()) {
      const operations = webhooks.flatMap((bundle, index) => {
        const wanted = bundle.filter((ca) => !isRetired(ca));
        const isUnchanged = wanted.length === bundle.length && needed.every((ca) => holds(bundle, ca));
        if (isUnchanged) return [];
        for (const ca of needed) if (!holds(wanted, ca)) wanted.push(ca);
        const value = Buffer.from(wanted.map((ca) => ca.toString()).join('')).toString('base64');
        return [{ op: 'add', path: `/webhooks/${index}/clientConfig/caBundle`, value }];
      });
      if (operations.length === 0) continue;
      if (await this.#patch(resource, metadata.resourceVersion, operations, signal)) changed.push(resource.kind);
    }
    return changed;
  }

  async #patch(
    resource: Resource,
    resourceVersion: string,
    operations: object[],
    signal?: AbortSignal,
  ): Promise<boolean> {
    try {
      await this.client.request('PATCH', resourcePath(resource, undefined, this.name), z.unknown(), {
        contentType: 'application/json-patch+json',
        query: { fieldManager: FIELD_MANAGER },
        body: [{ op: 'replace', path: '/metadata/resourceVersion', value: resourceVersion }, ...operations],
        signal,
      });
      return true;
    } catch (error) {
      // The configuration has changed or gone since we saw it, and the informer is about to say so.
      if (hasStatus(error, 404, 409)) return false;
      throw error;
    }
  }

  #configurations(): (Configuration & { resource: Resource })[] {
    return this.#caches.flatMap(({ resource, cache }) => {
      const configuration = cache.get(this.name);
      return configuration ? [{ ...configuration, resource }] : [];
    });
  }

  #bundles(): X509Certificate[][] {
    return this.#configurations().flatMap(({ webhooks }) => webhooks);
  }
}

function holds(bundle: X509Certificate[], ca: X509Certificate): boolean {
  return bundle.some(({ fingerprint256 }) => fingerprint256 === ca.fingerprint256);
}
