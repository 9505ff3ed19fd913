import type { Client } from '../../kube/client.js';
import { CaBundles } from './ca-bundles.js';
import { fileSource } from './files.js';
import type { Pem } from './key-pair.js';
import type { Rotation } from './rotation.js';
import { type SecretOptions, SecretSource } from './secret.js';

interface Webhooks {
  client: Client;
  /** Of both the validating and the mutating configuration. */
  name: string;
}

export type CertificateOptions =
  { files: Pem; webhooks?: Webhooks | undefined } | { secret: Omit<SecretOptions, 'owner'>; webhooks: Webhooks };

/** Sets the rotation going. Files that are of no use at the start are an error; later, the last good pair stays. */
export async function keepCertificates(options: CertificateOptions, rotation: Rotation): Promise<void> {
  const { upkeep } = rotation;
  const bundlesOf = ({ client, name }: Webhooks): CaBundles => new CaBundles(client, name, upkeep);
  if ('files' in options) {
    const source = fileSource(options.files);
    await source.newest();
    void rotation.run(source, options.webhooks && bundlesOf(options.webhooks));
    return;
  }
  const bundles = bundlesOf(options.webhooks);
  const secret = { ...options.secret, owner: () => bundles.owner() };
  void rotation.run(new SecretSource(options.webhooks.client, secret, upkeep), bundles);
}
