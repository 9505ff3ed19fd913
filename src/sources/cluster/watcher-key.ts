// The key with which the watcher signs its answers to sidecars. The webhook makes it, and a Secret shares it. It is never
// renewed, since running pods carry its public half.
import { createPrivateKey, type KeyObject } from 'node:crypto';
import * as z from 'zod';
import type { Client } from '../../kube/client.js';
import { identitySchema, Informer } from '../../kube/informer.js';
import { SECRETS } from '../../kube/resources.js';

/** The Secret's entry: an Ed25519 private key, as PEM. */
export const KEY_ENTRY = 'signing.key';

const secretSchema = z.object({ metadata: identitySchema, data: z.record(z.string(), z.string()).optional() });

/** Follows the Secret of this name in the client's own namespace. */
export class WatcherKey {
  readonly informer: Informer<z.infer<typeof secretSchema>>;
  /** The last key that the Secret held. It stays in use while the Secret is empty or missing. */
  key: KeyObject | undefined;
  /** The Secret's resourceVersion, while it holds no key. */
  emptyVersion: string | undefined;

  constructor(client: Client, name: string, onError: (error: unknown) => void, onChange?: () => void) {
    this.informer = new Informer(client, {
      ...{ resource: SECRETS, namespace: client.namespace, name, schema: secretSchema, onError },
      onEvent: (event) => {
        if (!('object' in event)) return;
        const key = readKey(event.object.data?.[KEY_ENTRY]);
        this.key = key ?? this.key;
        this.emptyVersion = key || event.type === 'deleted' ? undefined : event.object.metadata.resourceVersion;
        onChange?.();
      },
    });
  }
}

function readKey(base64 = ''): KeyObject | undefined {
  try {
    const key = createPrivateKey(Buffer.from(base64, 'base64'));
    return key.asymmetricKeyType === 'ed25519' ? key : undefined;
  } catch {
    return undefined;
  }
}
