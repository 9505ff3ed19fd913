// Keeps `caBundle` in step. Each replica adds the CAs that it needs, and takes out another only once that has expired
// or has long been of no use to it, so replicas that are at different points of a renewal never undo each other.
import type { X509Certificate } from 'node:crypto';
import * as z from 'zod';
import { type Client, hasStatus } from '../../kube/client.js';
import { identitySchema, Mirror } from '../../kube/informer.js';
import { certificatesIn, expiryOf } from './key-pair.js';
import type { Upkeep } from './source.js';

export const FIELD_MANAGER = 'gracekeeper-certificates';

/** Well above the minute or two by which kubelets differ in updating a Secret volume. */
const RETIRE_MS = 5 * 60_000;
const API_VERSION = 'admissionregistration.k8s.io/v1';
const KINDS = ['ValidatingWebhookConfiguration', 'MutatingWebhookConfiguration'];

const strings = z.record(z.string(), z.string()).optional();
const bundleSchema = z
  .object({ clientConfig: z.object({ caBundle: z.string().default('') }) })
  .transform(({ clientConfig }) => certificatesIn(Buffer.from(clientConfig.caBundle, 'base64').toString()));
const configurationSchema = z.object({
  metadata: identitySchema.extend({ uid: z.string(), labels: strings, annotations: strings }),
  webhooks: z.array(bundleSchema).default([]),
});
type Configuration = z.infer<typeof configurationSchema>;

export interface Owner {
  reference: { apiVersion: string; kind: string; name: string; uid: string };
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

export class CaBundles {
  readonly #mirrors: { kind: string; mirror: Mirror<Configuration> }[];
  /** By fingerprint, for the CAs in a bundle that this replica does not need. */
  #spareSince = new Map<string, number>();

  constructor(
    private readonly client: Client,
    private readonly name: string,
    private readonly upkeep: Upkeep,
  ) {
    this.#mirrors = KINDS.map((kind) => {
      const mirror = new Mirror(client, { path: collectionOf(kind), name, schema: configurationSchema, ...upkeep });
      void mirror.run(upkeep.signal);
      return { kind, mirror };
    });
  }

  get filled(): boolean {
    return this.#mirrors.every(({ mirror }) => mirror.filled);
  }

  owner(): Owner | undefined {
    const [first] = this.#configurations();
    if (!first) return undefined;
    const { name, uid, labels, annotations } = first.metadata;
    return { reference: { apiVersion: API_VERSION, kind: first.kind, name, uid }, labels, annotations };
  }

  /** Whether every webhook trusts all of them. A configuration that has been deleted holds nothing up. */
  trust(authorities: X509Certificate[]): boolean {
    return this.filled && this.#bundles().every((bundle) => authorities.every((ca) => holds(bundle, ca)));
  }

  trustOthersThan(authorities: X509Certificate[]): boolean {
    return this.#bundles().some((bundle) => bundle.some((ca) => !holds(authorities, ca)));
  }

  /** Resolves to the kinds of the configurations that it changed. */
  async publish(needed: X509Certificate[], now: number): Promise<string[]> {
    const spare = this.#bundles().flatMap((bundle) => bundle.filter((ca) => !holds(needed, ca)));
    this.#spareSince = new Map(spare.map(({ fingerprint256: id }) => [id, this.#spareSince.get(id) ?? now]));
    const isRetired = (ca: X509Certificate): boolean => {
      const since = this.#spareSince.get(ca.fingerprint256);
      return since !== undefined && now >= Math.min(since + RETIRE_MS, expiryOf(ca));
    };

    const changed: string[] = [];
    for (const { kind, metadata, webhooks } of this.#configurations()) {
      const operations = webhooks.flatMap((bundle, index) => {
        const wanted = bundle.filter((ca) => !isRetired(ca));
        const isUnchanged = wanted.length === bundle.length && needed.every((ca) => holds(bundle, ca));
        if (isUnchanged) return [];
        for (const ca of needed) if (!holds(wanted, ca)) wanted.push(ca);
        const value = Buffer.from(wanted.map((ca) => ca.toString()).join('')).toString('base64');
        return [{ op: 'add', path: `/webhooks/${index}/clientConfig/caBundle`, value }];
      });
      if (operations.length > 0 && (await this.#patch(kind, metadata.resourceVersion, operations))) changed.push(kind);
    }
    return changed;
  }

  async #patch(kind: string, resourceVersion: string, operations: object[]): Promise<boolean> {
    try {
      await this.client.request('PATCH', `${collectionOf(kind)}/${this.name}`, z.unknown(), {
        contentType: 'application/json-patch+json',
        query: { fieldManager: FIELD_MANAGER },
        body: [{ op: 'replace', path: '/metadata/resourceVersion', value: resourceVersion }, ...operations],
        signal: this.upkeep.signal,
      });
      return true;
    } catch (error) {
      // It has changed or gone since we saw it, and the watch is about to say so.
      if (hasStatus(error, 404, 409)) return false;
      throw error;
    }
  }

  #configurations(): (Configuration & { kind: string })[] {
    return this.#mirrors.flatMap(({ kind, mirror }) => {
      const configuration = mirror.get(this.name);
      return configuration ? [{ ...configuration, kind }] : [];
    });
  }

  #bundles(): X509Certificate[][] {
    return this.#configurations().flatMap(({ webhooks }) => webhooks);
  }
}

function holds(bundle: X509Certificate[], ca: X509Certificate): boolean {
  return bundle.some(({ fingerprint256 }) => fingerprint256 === ca.fingerprint256);
}

function collectionOf(kind: string): string {
  return `/apis/${API_VERSION}/${kind.toLowerCase()}s`;
}
