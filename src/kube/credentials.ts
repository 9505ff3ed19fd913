// The client library's KubeConfig could do this, but importing it loads the whole generated API, over 50 MiB that the
// webhook cannot spare. It also hides a plugin's prompts, ignores `tokenFile` and `as-groups`, and keeps a refused token.
import type { OutgoingHttpHeaders } from 'node:http';
import { GracekeeperError, messageOf } from '../base/errors.js';
import { runPlugin } from './credential-plugin.js';
import { readNamedFile, readPem, type Target, type UserEntry } from './kubeconfig.js';

/** The kubelet replaces a pod's token well before it expires, so a minute-old copy is still good. */
const REREAD_MS = 60_000;

export interface Credential {
  headers: OutgoingHttpHeaders;
  ca: string | undefined;
  cert: string | undefined;
  key: string | undefined;
  expiresAt: number;
}

/** Keeps one credential for all requests, and fetches the next once, however many are waiting for it. */
export class Credentials {
  #current: Credential | undefined;
  #next: Promise<Credential> | undefined;

  constructor(private readonly target: Target) {}

  async get(): Promise<Credential> {
    if (this.#current && Date.now() < this.#current.expiresAt) return this.#current;
    this.#next ??= load(this.target).finally(() => (this.#next = undefined));
    return (this.#current = await this.#next);
  }

  forget(): void {
    this.#current = undefined;
  }
}

async function load(target: Target): Promise<Credential> {
  const { cluster, user } = target;
  const credential: Credential = {
    headers: impersonation(user),
    ca: readPem(cluster['certificate-authority-data'], cluster['certificate-authority']),
    cert: readPem(user['client-certificate-data'], user['client-certificate']),
    key: readPem(user['client-key-data'], user['client-key']),
    expiresAt: Date.now() + REREAD_MS,
  };
  // Like kubectl, send no secret in the clear.
  if (!target.server.startsWith('https:')) return credential;

  const authorization = await authorizationOf(user);
  if (authorization) credential.headers.authorization = authorization;
  if (authorization || credential.cert || !user.exec) return credential;

  const issued = await runPlugin(user.exec, target);
  if (issued.token) credential.headers.authorization = `Bearer ${issued.token}`;
  const expiresAt = issued.expirationTimestamp ? Date.parse(issued.expirationTimestamp) : Infinity;
  return { ...credential, cert: issued.clientCertificateData, key: issued.clientKeyData, expiresAt };
}

async function authorizationOf(user: UserEntry): Promise<string | undefined> {
  const token = user.tokenFile ? readNamedFile(user.tokenFile) : user.token;
  if (token) return `Bearer ${token.trim()}`;
  if (user.username) return `Basic ${Buffer.from(`${user.username}:${user.password ?? ''}`).toString('base64')}`;
  const provider = user['auth-provider'];
  if (!provider) return undefined;
  if (provider.name !== 'oidc') {
    throw new GracekeeperError('credentials', `the auth-provider "${provider.name}" is gone from Kubernetes: use exec`);
  }
  const { OpenIDConnectAuth } = await import('@kubernetes/client-node/dist/oidc_auth.js');
  const headers: Record<string, string> = {};
  await new OpenIDConnectAuth()
    .applyAuthentication({ name: 'user', authProvider: provider }, { headers })
    .catch((error: unknown) => {
      throw new GracekeeperError('credentials', `cannot refresh the kubeconfig's OIDC token: ${messageOf(error)}`);
    });
  return headers.Authorization;
}

function impersonation(user: UserEntry): OutgoingHttpHeaders {
  const headers: OutgoingHttpHeaders = {};
  if (user.as) headers['impersonate-user'] = user.as;
  if (user['as-uid']) headers['impersonate-uid'] = user['as-uid'];
  if (user['as-groups']?.length) headers['impersonate-group'] = user['as-groups'];
  for (const [key, values] of Object.entries(user['as-user-extra'] ?? {})) {
    headers[`impersonate-extra-${encodeURIComponent(key)}`] = values;
  }
  return headers;
}
