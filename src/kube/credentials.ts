// The client library supplies certificates, tokens, passwords and `as`. An authenticator of ours adds what it lacks:
// test/kube/library.test.js shows each lack.
import { existsSync, readFileSync } from 'node:fs';
import type { OutgoingHttpHeaders } from 'node:http';
import type { RequestOptions } from 'node:https';
import { KubeConfig } from '@kubernetes/client-node';
import * as z from 'zod';
import { GracekeeperError, messageOf } from '../base/errors.js';
import { parseJson } from '../base/json.js';
import { VERSION } from '../base/version.js';
import { CredentialPlugin } from './credential-plugin.js';
import type { Target } from './kubeconfig.js';
import { proxyFor } from './proxy.js';
import { trustOptions } from './trust.js';

/** Only the WebSocket of an exec reads this option, and the library has no other way to set it. */
const WEBSOCKET_OPTIONS = { handshakeTimeout: 60_000 };

type SignedOptions = Omit<RequestOptions, 'headers'> & { headers?: OutgoingHttpHeaders };

/** Signs in to one cluster. Files are read for each request, so a rotated token or certificate is used at once. */
export class Credentials {
  /** The library's view of the cluster and the user, with our authenticator added. */
  readonly config = new KubeConfig();
  readonly #plugin: CredentialPlugin | undefined;
  readonly #isSecure: boolean;

  constructor(private readonly target: Target) {
    const { cluster, user, extras } = target;
    this.#isSecure = cluster.server.startsWith('https:');
    this.#plugin = extras.exec ? new CredentialPlugin(extras.exec, target) : undefined;
    // The library's own authenticators would come before ours, and its `token` after it, so it is not shown their fields.
    const shown = { ...user, exec: undefined, authProvider: undefined, token: extras.tokenFile ? '' : user.token };
    const skipTLSVerify = cluster.skipTLSVerify || !this.#isSecure;
    this.config.addAuthenticator({
      isAuthProvider: () => true,
      applyAuthentication: (_user, options: SignedOptions) => this.#authenticate(options),
    });
    this.config.loadFromClusterAndUser(
      { ...cluster, skipTLSVerify, proxyUrl: proxyFor(cluster) },
      // Like kubectl, we send no secret over plain HTTP.
      this.#isSecure ? shown : { name: user.name, impersonateUser: user.impersonateUser },
    );
  }

  /** The TLS options and headers for the next request. */
  async requestOptions(): Promise<SignedOptions> {
    const options: SignedOptions = {};
    await this.config.applyToHTTPSOptions(options).catch((error: unknown) => {
      if (error instanceof GracekeeperError) throw error;
      throw new GracekeeperError('kubeconfig', `cannot use what the kubeconfig names: ${messageOf(error)}`);
    });
    return options;
  }

  /** Drops a plugin's credential, which the server has refused. */
  forget(): void {
    this.#plugin?.forget();
  }

  async #authenticate(options: SignedOptions): Promise<void> {
    const { cluster, user, extras } = this.target;
    options.headers = { ...options.headers, ...impersonation(extras), 'user-agent': `gracekeeper/${VERSION}` };
    Object.assign(options, WEBSOCKET_OPTIONS);
    if (!this.#isSecure) return;
    Object.assign(options, trustOptions(cluster, options.ca));

    let token = fixedToken(this.target);
    if (this.#plugin && !token && !user.username && !options.cert) {
      const issued = await this.#plugin.credential(options.ca);
      [token, options.cert, options.key] = [issued.token, issued.clientCertificateData, issued.clientKeyData];
    }
    if (token) options.headers.Authorization = `Bearer ${token}`;
  }
}

/** The token that the user has without running a plugin. `tokenFile` wins over `token`, if that file exists. */
function fixedToken({ user, extras: { tokenFile, 'auth-provider': provider } }: Target): string | undefined {
  if (tokenFile && (!user.token || existsSync(tokenFile))) return readFileSync(tokenFile, 'utf8').trim();
  if (user.token || user.username || !provider) return user.token;
  if (provider.name !== 'oidc') {
    throw new GracekeeperError('credentials', `the auth-provider "${provider.name}" is gone from Kubernetes: use exec`);
  }
  const token = provider.config?.['id-token'] ?? '';
  const claims = parseJson(Buffer.from(token.split('.')[1] ?? '', 'base64url').toString());
  if (z.object({ exp: z.number().gt(Date.now() / 1000) }).safeParse(claims).success) return token;
  // A refresh may use up the refresh token, which would sign kubectl out, since we never write to a kubeconfig.
  const advice = 'Run any kubectl command that reaches the cluster to refresh it.';
  throw new GracekeeperError('credentials', `the kubeconfig's OIDC token is missing or has expired. ${advice}`);
}

function impersonation(extras: Target['extras']): OutgoingHttpHeaders {
  const headers: OutgoingHttpHeaders = {};
  if (extras['as-uid']) headers['impersonate-uid'] = extras['as-uid'];
  if (extras['as-groups']?.length) headers['impersonate-group'] = extras['as-groups'];
  for (const [key, values] of Object.entries(extras['as-user-extra'] ?? {})) {
    headers[`impersonate-extra-${encodeURIComponent(key)}`] = values;
  }
  return headers;
}
