// The replicas share one self-issued certificate through a Secret. There is no leader: whoever finds it wanting
// writes a new one on condition that the Secret has not changed, and everyone serves what the watch then brings.
import * as z from 'zod';
import { type Client, hasStatus } from '../../kube/client.js';
import { identitySchema, Mirror } from '../../kube/informer.js';
import { FIELD_MANAGER, type Owner } from './ca-bundles.js';
import { issue, isValidFor, LOOPBACK_NAMES, type Order, renewalTime } from './issue.js';
import { type KeyPair, readKeyPair } from './key-pair.js';
import type { CertificateSource, Upkeep } from './source.js';

export interface SecretOptions {
  name: string;
  namespace: string;
  service: string;
  lifetimeSeconds: number;
  /** The webhook configuration, while there is one. */
  owner: () => Owner | undefined;
}

const KEYS = { cert: 'tls.crt', key: 'tls.key', ca: 'ca.crt' };
const strings = z.record(z.string(), z.string()).optional();
const secretSchema = z.object({
  metadata: identitySchema.extend({ labels: strings, annotations: strings }),
  data: strings,
});
type Secret = z.infer<typeof secretSchema>;

export class SecretSource implements CertificateSource {
  readonly #collection: string;
  readonly #order: Order;
  readonly #mirror: Mirror<Secret>;
  #last: { secret: Secret; pair: KeyPair | undefined } | undefined;

  constructor(
    private readonly client: Client,
    private readonly options: SecretOptions,
    private readonly upkeep: Upkeep,
  ) {
    const { name, namespace, service, lifetimeSeconds } = options;
    const host = `${service}.${namespace}.svc`;
    this.#order = { names: [host, `${host}.cluster.local`, ...LOOPBACK_NAMES], lifetimeSeconds };
    this.#collection = `/api/v1/namespaces/${namespace}/secrets`;
    this.#mirror = new Mirror(client, { path: this.#collection, name, schema: secretSchema, ...upkeep });
    void this.#mirror.run(upkeep.signal);
  }

  async newest(): Promise<KeyPair | undefined> {
    if (!this.#mirror.filled) return undefined;
    const secret = this.#mirror.get(this.options.name, this.options.namespace);
    if (!secret) {
      await this.#create();
      return undefined;
    }
    if (this.#last?.secret !== secret) this.#last = { secret, pair: this.#read(secret) };
    const { pair } = this.#last;
    if (!pair || Date.now() >= renewalTime(pair.leaf, this.options.lifetimeSeconds)) {
      // A certificate that is only due for renewal is still served if that fails.
      await this.#fill(secret).catch(this.upkeep.onError);
    }
    return pair;
  }

  #read({ data = {} }: Secret): KeyPair | undefined {
    const decode = (key: string): string => Buffer.from(data[key] ?? '', 'base64').toString();
    try {
      const pair = readKeyPair({ cert: decode(KEYS.cert), key: decode(KEYS.key), ca: decode(KEYS.ca) }, KEYS);
      return isValidFor(pair, this.#order.names, Date.now()) ? pair : undefined;
    } catch {
      return undefined;
    }
  }

  async #fill({ metadata: { resourceVersion } }: Secret): Promise<void> {
    const { cert, key, ca } = await issue(this.#order);
    const encode = (pem: string): string => Buffer.from(pem).toString('base64');
    const data = { [KEYS.cert]: encode(cert), [KEYS.key]: encode(key), [KEYS.ca]: encode(ca) };
    try {
      await this.#patch('application/merge-patch+json', { metadata: { resourceVersion }, data });
    } catch (error) {
      // Another replica was first, or the Secret has just gone. The watch brings either.
      if (!hasStatus(error, 404, 409)) throw error;
    }
  }

  /** By server-side apply, because RBAC can limit that `create` to one name, and cannot limit a POST. */
  async #create(): Promise<void> {
    const { name, namespace } = this.options;
    const owner = this.options.owner();
    // With the configuration gone as well this is an uninstall, which must leave nothing behind.
    if (!owner && this.#last) return;
    // Helm and Argo CD know what is theirs by its labels and annotations.
    const { labels, annotations = {} } = this.#last?.secret.metadata ?? owner ?? {};
    const metadata = {
      name,
      namespace,
      labels,
      // kubectl's record of the last apply is untrue of a new object.
      annotations: Object.fromEntries(Object.entries(annotations).filter(([key]) => !key.startsWith('kubectl.'))),
      ownerReferences: owner && [owner.reference],
    };
    await this.#patch('application/apply-patch+yaml', { apiVersion: 'v1', kind: 'Secret', metadata });
  }

  async #patch(contentType: string, body: object): Promise<void> {
    const request = { contentType, body, query: { fieldManager: FIELD_MANAGER }, signal: this.upkeep.signal };
    await this.client.request('PATCH', `${this.#collection}/${this.options.name}`, z.unknown(), request);
  }
}
