// One HTTP exchange with the API server. The client library makes a new agent for each request, so the agents are ours.
import { setMaxListeners } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { SocksProxyAgent } from 'socks-proxy-agent';
import { Credentials } from './credentials.js';
import { UnreachableError } from './errors.js';
import type { Target } from './kubeconfig.js';
import { proxyFor } from './proxy.js';

const JSON_TYPE = 'application/json';
const CONNECT_TIMEOUT_MS = 15_000;
const KEEP_ALIVE = { keepAlive: true, keepAliveMsecs: 30_000 };
/** The API server gives up on a request after 60 s, and says so. */
const IDLE_SECONDS = 70;

/** A request, before it has credentials. */
export interface Exchange {
  method: string;
  path: string;
  /** The body is sent as JSON. */
  body?: unknown;
  /** The type of a PATCH's body, such as `application/merge-patch+json`. */
  contentType?: string;
  accept?: string;
  /** How long the server may stay silent. A watch sets this above its `timeoutSeconds`. */
  idleSeconds?: number;
  signal?: AbortSignal | undefined;
}

export class Transport {
  readonly credentials: Credentials;
  readonly #protocol: typeof http | typeof https;
  readonly #agent: http.Agent;
  /** Ends the connections on which a proxy has yet to answer. An agent does not count them as its own. */
  readonly #closed = new AbortController();

  constructor(readonly target: Target) {
    this.credentials = new Credentials(target);
    this.#protocol = target.cluster.server.startsWith('https:') ? https : http;
    const [proxy, { signal }] = [proxyFor(target.cluster), this.#closed];
    setMaxListeners(0, signal);
    if (!proxy) this.#agent = new this.#protocol.Agent({ ...KEEP_ALIVE, timeout: CONNECT_TIMEOUT_MS });
    else if (proxy.startsWith('socks')) this.#agent = new SocksProxyAgent(proxy, KEEP_ALIVE);
    else this.#agent = new HttpsProxyAgent(proxy, { ...KEEP_ALIVE, signal });
  }

  async send(exchange: Exchange): Promise<IncomingMessage> {
    const { method, path, signal, accept = JSON_TYPE, contentType = JSON_TYPE, idleSeconds = IDLE_SECONDS } = exchange;
    const body = exchange.body === undefined ? undefined : JSON.stringify(exchange.body);
    const signed = await this.credentials.requestOptions();
    const headers = {
      ...signed.headers,
      accept,
      ...(!this.target.extras['disable-compression'] && { 'accept-encoding': 'gzip' }),
      ...(body && { 'content-type': contentType, 'content-length': Buffer.byteLength(body) }),
    };
    const options = { ...signed, agent: this.#agent, method, headers, signal };
    return new Promise<IncomingMessage>((resolve, reject) => {
      let answer: IncomingMessage | undefined;
      const request = this.#protocol.request(this.target.cluster.server + path, options, (response) => {
        resolve((answer = response));
      });
      const tunnelTimer = setTimeout(() => {
        reject(new Error('the proxy timed out'));
        request.destroy();
      }, CONNECT_TIMEOUT_MS).unref();
      request.on('socket', clearTimeout.bind(undefined, tunnelTimer));
      request.on('proxyConnect', ({ statusCode }: { statusCode: number }) => {
        if (statusCode !== 200) reject(new Error(`the proxy answered HTTP ${statusCode}`));
      });
      // This takes over from the agent's shorter timeout once the socket is connected.
      request.setTimeout(idleSeconds * 1000, () => (answer ?? request).destroy(new Error('timed out')));
      request.on('error', reject).end(body);
    }).catch((error: unknown) => {
      throw this.failure(error, signal);
    });
  }

  /** The error for a broken exchange. A caller that gave up gets its own reason instead. */
  failure(cause: unknown, signal: AbortSignal | undefined): Error {
    signal?.throwIfAborted();
    return new UnreachableError(this.target.cluster.server, cause);
  }

  close(): void {
    this.#agent.destroy();
    this.#closed.abort();
  }
}
