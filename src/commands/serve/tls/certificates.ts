import type { Client } from '../../../kube/client.js';
import type { Manager } from '../../../daemon/manager.js';
import { CaBundles, type SecretOwner } from './ca-bundles.js';
import { fileSource } from './files.js';
import type { Pem } from './key-pair.js';
import { Rotation, type RotationOptions } from './rotation.js';
import { type SecretOptions, SecretSource } from './secret.js';

interface Webhooks {
  client: Client;
  /** The name that the validating and the mutating configuration share. */
  name: string;
}

/** Where the server's certificate comes from: files, or a Secret that the replicas fill themselves. */
export type CertificateOptions =
  { files: Pem; webhooks?: Webhooks | undefined } | { secret: Omit<SecretOptions, 'owner'>; webhooks: Webhooks };

/** Adds the tasks that keep the certificate current. Unusable files are an error here; later, the last good pair stays. */
export async function addCertificateTasks(
  manager: Manager,
  options: CertificateOptions,
  { log, onError }: Pick<RotationOptions, 'log' | 'onError'>,
): Promise<Rotation> {
  const onEvent = (): void => {
    rotation.wake();
  };
  const { webhooks } = options;
  const bundles = webhooks && new CaBundles(webhooks.client, webhooks.name, { onEvent, onError });
  const owner = (): SecretOwner | undefined => bundles?.owner();
  const source =
    'files' in options
      ? fileSource(options.files)
      : new SecretSource(options.webhooks.client, { ...options.secret, owner }, { onEvent, onError });
  if (source instanceof SecretSource) manager.add(source.informer);
  else await source.newest();
  const rotation = new Rotation({ source, bundles, log, onError });
  manager.add(...(bundles?.informers ?? []), rotation);
  return rotation;
}
