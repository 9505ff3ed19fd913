// The replicas share one self-issued certificate through a Secret. There is no leader: a replica that finds it
// invalid or due writes a new one, on condition that the Secret has not changed. All serve what their informer brings.
import * as z from 'zod';
import { type Client, hasStatus } from '../../../kube/client.js';
import { Cache } from '../../../kube/cache.js';
import { identitySchema, Informer } from '../../../kube/informer.js';
import { resourcePath, SECRETS } from '../../../kube/resources.js';
import { FIELD_MANAGER, type SecretOwner, type WatchHandlers } from './ca-bundles.js';
import { type CertificateRequest, issue, isValidFor, LOOPBACK_NAMES, renewalTime } from './issue.js';
import { type CertificateSource, type KeyPair, readKeyPair } from './key-pair.js';

/** The Secret that holds the certificate, and the Service that the certificate is issued for. */
export interface SecretOptions {
  name: string;
  namespace: string;
  service: string;
  lifetimeSeconds: number;
  /** The webhook configuration, while there is one. */
  owner: () => SecretOwner | undefined;
}

const KEYS = { cert: 'tls.crt', key: 'tls.key', ca: 'ca.crt' };
const strings = z.record(z.string(), z.string()).optional();
const secretSchema = z.object({
  metadata: identitySchema.extend({ labels: strings, annotations: strings }),
  data: strings,
});
type Secret = z.infer<typeof secretSchema>;

/** Keeps a self-issued certificate in a Secret that all replicas share. */
export class SecretSource implements CertificateSource {
  readonly informer: Informer<Secret>;
  readonly #cache = new Cache<Secret>();
  readonly #request: CertificateRequest;
  #last: { secret: Secret; pair: KeyPair | undefined } | undefined;

  constructor(
    private readonly client: Client,
    private readonly options: SecretOptions,
    private readonly handlers: WatchHandlers,
  ) {
    const { name, namespace, service, lifetimeSeconds } = options;
    const host = `${service}.${namespace}.svc`;
    this.#request = { names: [host, `${host}.cluster.local`, ...LOOPBACK_NAMES], lifetimeSeconds };
    const collection = { resource: SECRETS, namespace, name, schema: secretSchema };
    this.informer = new Informer(client, { ...collection, cache: this.#cache, ...handlers });
  }

  async newest(signal?: AbortSignal): Promise<KeyPair | undefined> {
    if (!this.#cache.synced) return undefined;
    const secret = this.#cache.get(this.options.name, this.options.namespace);
    if (!secret) {
      await this.#create(signal);
      return undefined;
    }
    if (this.#last?.secret !== secret) this.#last = { secret, pair: this.#read(secret) };
    const { pair } = this.#last;
    if (!pair || Date.now() >= renewalTime(pair.leaf, this.options.lifetimeSeconds)) {
      // A certificate that is only due for renewal is still served if renewing fails.
      await this.#renew(secret, signal).catch(this.handlers.onError);
    }
    return pair;
  }

  #read({ data = {} }: Secret): KeyPair | undefined {
    const decode = (key: string): string => Buffer.from(data[key] ?? '', 'base64').toString();
    try {
      const pair = readKeyPair({ cert: decode(KEYS.cert), key: decode(KEYS.key), ca: decode(KEYS.ca) }, KEYS);
      return isValidFor(pair, this.#request.names, Date.now()) ? pair : undefined;
    } catch {
      return undefined;
    }
  }

  async #renew({ metadata: { resourceVersion } }: Secret, signal?: AbortSignal): Promise<void> {
    const { cert, key, ca } = await issue(this.#request);
    const encode = (pem: string): string => Buffer.from(pem).toString('base64');
    const data = { [KEYS.cert]: encode(cert), [KEYS.key]: encode(key), [KEYS.ca]: encode(ca) };
    try {
      await this.#patch('application/merge-patch+json', { metadata: { resourceVersion }, data }, signal);
    } catch (error) {
      // Another replica was first, or the Secret has just gone. The informer reports either.
      if (!hasStatus(error, 404, 409)) throw error;
    }
  }

  /** Creates an empty Secret by server-side apply, because RBAC can limit that to one name and cannot limit a POST. */
  async #create(signal?: AbortSignal): Promise<void> {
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
    await this.#patch('application/apply-patch+yaml', { apiVersion: 'v1', kind: 'Secret', metadata }, signal);
  }

  async #patch(contentType: string, body: object, signal?: AbortSignal): Promise<void> {
    const path = resourcePath(SECRETS, this.options.namespace, this.options.name);
    const query = { fieldManager: FIELD_MANAGER };
    await this.client.request('PATCH', path, z.unknown(), { contentType, body, query, signal });
  }
}
