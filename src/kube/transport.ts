// One HTTP exchange with the API server. The client library makes a new agent for each request, so the agents are ours.
import { setMaxListeners } from 'node:events';
import http, { type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import https from 'node:https';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { SocksProxyAgent } from 'socks-proxy-agent';
import { Credentials } from './credentials.js';
import { UnreachableError } from './errors.js';
import type { Target } from './kubeconfig.js';
import { proxyFor } from './proxy.js';

const CONNECT_TIMEOUT_MS = 15_000;
const KEEP_ALIVE = { keepAlive: true, keepAliveMsecs: 30_000 };

/** A request, before it has credentials. */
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

  async send({ method, path, headers, body, idleSeconds, signal }: Exchange): Promise<IncomingMessage> {
    const signed = await this.credentials.requestOptions();
    const options = { ...signed, agent: this.#agent, method, headers: { ...signed.headers, ...headers }, signal };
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
