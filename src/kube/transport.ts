// One HTTP exchange with the API server: TLS, credentials, proxy, and connections that are kept for the next one.
import http, { type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import https, { type RequestOptions } from 'node:https';
import { VERSION } from '../base/version.js';
import { Credentials } from './credentials.js';
import { UnreachableError } from './errors.js';
import type { Target } from './kubeconfig.js';
import { proxyAgent, proxyFor } from './proxy.js';

const CONNECT_TIMEOUT_MS = 15_000;

export interface Exchange {
  method: string;
  path: string;
  headers: OutgoingHttpHeaders;
  body: string | undefined;
  /** How long the server may stay silent, before the answer or within it. */
  idleSeconds: number;
  signal: AbortSignal | undefined;
}

export class Transport {
  readonly credentials: Credentials;
  readonly #protocol: typeof http | typeof https;
  readonly #agent: http.Agent;

  constructor(readonly target: Target) {
    this.credentials = new Credentials(target);
    this.#protocol = target.server.startsWith('https:') ? https : http;
    this.#agent = new this.#protocol.Agent({ keepAlive: true, keepAliveMsecs: 30_000, timeout: CONNECT_TIMEOUT_MS });
  }

  /** What any connection to this cluster needs, a WebSocket too. */
  async connectionOptions(): Promise<Omit<RequestOptions, 'headers'> & { headers: OutgoingHttpHeaders }> {
    const { cluster, server } = this.target;
    const { headers, ca, cert, key } = await this.credentials.get();
    const rejectUnauthorized = !cluster['insecure-skip-tls-verify'];
    const tls = { ca, cert, key, servername: cluster['tls-server-name'], rejectUnauthorized };
    const proxy = proxyFor(this.target);
    return {
      ...tls,
      agent: proxy ? await proxyAgent(server, proxy, { ...tls, timeout: CONNECT_TIMEOUT_MS }) : this.#agent,
      headers: { 'user-agent': `gracekeeper/${VERSION}`, ...headers },
    };
  }

  async send({ method, path, headers, body, idleSeconds, signal }: Exchange): Promise<IncomingMessage> {
    const options = await this.connectionOptions();
    return new Promise<IncomingMessage>((resolve, reject) => {
      let answer: IncomingMessage | undefined;
      const request = this.#protocol.request(
        this.target.server + path,
        { ...options, method, headers: { ...options.headers, ...headers }, signal },
        (response) => {
          resolve((answer = response));
        },
      );
      // This takes over from the agent's shorter timeout once the socket is connected.
      request.setTimeout(idleSeconds * 1000, () => (answer ?? request).destroy(new Error('timed out')));
      request.on('error', reject).end(body);
    }).catch((error: unknown) => {
      throw this.failure(error, signal);
    });
  }

  /** A caller that gave up gets its own reason back, not a report of a broken connection. */
  failure(cause: unknown, signal: AbortSignal | undefined): Error {
    signal?.throwIfAborted();
    return new UnreachableError(this.target.server, cause);
  }

  close(): void {
    this.#agent.destroy();
  }
}
