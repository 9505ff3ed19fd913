// HTTP on behalf of one registry: its CAs, its proxy, timeouts and retries.
import { lookup } from 'node:dns';
import { setMaxListeners } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import http, { type IncomingHttpHeaders, type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import https from 'node:https';
import type { LookupFunction } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  checkServerIdentity,
  createSecureContext,
  rootCertificates,
  type PeerCertificate,
  type SecureContext,
} from 'node:tls';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { SocksProxyAgent } from 'socks-proxy-agent';
import { codeOf, messageOf } from '../../base/errors.js';
import { VERSION } from '../../base/version.js';
import { readSystemAuthorities } from '../../kube/trust.js';
import { hostOf, refusal } from './addresses.js';
import { ImageError, type Chunks } from './content.js';
import { dockerFolder } from './credentials.js';

const TRANSIENT = [429, 500, 502, 503, 504];
const [MAX_RETRIES, MAX_WAIT_SECONDS] = [3, 60];
/** An exchange is given up once it has taken this long to bring this many more bytes. */
const [PATIENCE_MS, LEAST_BYTES] = [30_000, 32 * 1024];

export interface Request {
  readonly method?: string;
  readonly headers?: OutgoingHttpHeaders;
  readonly body?: string;
}

/** Whoever gets an answer either reads its body or discards it. */
export interface Answer {
  readonly host: string;
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly body: Chunks;
  discard(): void;
}

export interface Network {
  readonly env: NodeJS.ProcessEnv;
  /** The URL of the proxy for a URL, if it has one. */
  proxyFor(url: URL): string | undefined;
  /** Is told of each chunk that arrives. */
  onBytes(count: number): void;
}

/** The seconds to wait before a retry. `Retry-After` is a number of seconds or a date. */
function secondsToWait({ headers: { 'retry-after': after = '' } }: Answer, retries: number): number {
  const seconds = /^\d+$/.test(after) ? Number(after) : (Date.parse(after) - Date.now()) / 1000;
  return Number.isNaN(seconds) ? 2 ** retries / 2 : Math.max(0, Math.ceil(seconds));
}

/** Trusts the system's CAs, and those that Docker has been given for this registry. */
function trustFor(host: string, env: NodeJS.ProcessEnv): SecureContext {
  const own = ['/etc/docker', dockerFolder(env)]
    .map((folder) => join(folder, 'certs.d', host))
    .flatMap((folder) => (existsSync(folder) ? readdirSync(folder).map((name) => join(folder, name)) : []))
    .flatMap((path) => (path.endsWith('.crt') ? readFileSync(path, 'utf8') : []));
  return createSecureContext({
    ca: [...(readSystemAuthorities() ?? rootCertificates), ...own],
    allowPartialTrustChain: true,
  });
}

function unreachable({ host }: URL, error: unknown): ImageError {
  if (error instanceof ImageError) return error;
  // A name with several addresses fails with one error for each, under an empty message.
  const message = messageOf(error instanceof AggregateError ? error.errors[0] : error).trim();
  const cause = codeOf(error) === 'EPROTO' ? 'it does not speak TLS' : message;
  const isUntrusted = /SELF_SIGNED|UNABLE_TO_(VERIFY|GET_ISSUER)/.test(codeOf(error));
  const advice = isUntrusted ? '. Set NODE_EXTRA_CA_CERTS to the file of its CA' : '';
  return new ImageError(`cannot reach ${host}: ${cause}${advice}`, { cause: error });
}

export class HttpClient {
  readonly #agents = new Map<string, http.Agent>();
  readonly #closed = new AbortController();
  readonly #secureContext: SecureContext;
  /** Once a registry has told us to stay away, its other images fail at once. */
  #rateLimit: ImageError | undefined;

  constructor(
    private readonly registry: URL,
    private readonly network: Network,
  ) {
    this.#secureContext = trustFor(registry.host, network.env);
    setMaxListeners(0, this.#closed.signal);
  }

  /** Makes an exchange, and repeats it after a dropped connection or an answer that says to try again. */
  async send(url: URL, request: Request): Promise<Answer> {
    for (let retries = 0; ; retries++) {
      if (this.#rateLimit) throw this.#rateLimit;
      const answer = await this.exchange(url, request).catch((error: unknown) => {
        if (!(error instanceof Error) || codeOf(error.cause) !== 'ECONNRESET' || retries === MAX_RETRIES) throw error;
      });
      if (!answer) continue;
      if (!TRANSIENT.includes(answer.status)) return answer;
      answer.discard();
      const seconds = secondsToWait(answer, retries);
      if (retries < MAX_RETRIES && seconds <= MAX_WAIT_SECONDS) await sleep(seconds * 1000);
      else if (answer.status !== 429) throw new ImageError(`${url.host} answered HTTP ${answer.status}`);
      else this.#rateLimit = new ImageError(`the rate limit of ${url.host} is reached (HTTP 429). Try again later`);
    }
  }

  /** Makes one exchange, and follows no redirect. */
  exchange(url: URL, { method = 'GET', headers, body }: Request): Promise<Answer> {
    return new Promise<Answer>((resolve, reject) => {
      const refused = this.#refused(url);
      if (refused) throw refused;
      const connection = {
        agent: this.#agentFor(url),
        lookup: this.#lookupFor(url),
        secureContext: this.#secureContext,
        // A proxy's tunnel hides the server's address from Node.
        checkServerIdentity: (_: string, peer: PeerCertificate) => checkServerIdentity(hostOf(url), peer),
      };
      const options = { ...connection, method, headers: { ...headers, 'user-agent': `gracekeeper/${VERSION}` } };
      const request = (url.protocol === 'https:' ? https : http).request(url, options);
      let response: IncomingMessage | undefined;
      const fail = (error: Error): void => {
        reject(error);
        (response ?? request).destroy(error);
      };
      const timer = setTimeout(fail, PATIENCE_MS, new ImageError(`${url.host} is silent or too slow`)).unref();
      request.on('proxyConnect', ({ statusCode }: { statusCode: number }) => {
        if (statusCode !== 200) fail(new ImageError(`the proxy answered HTTP ${statusCode} for ${url.host}`));
      });
      request.on('response', (message) => {
        response = message.on('error', reject).on('close', clearTimeout.bind(undefined, timer));
        // A body that has already arrived is read, so that its connection can be used again.
        const discard = (): unknown => (message.complete ? message.resume() : message.destroy());
        const { statusCode: status = 0, headers } = message;
        resolve({ host: url.host, status, headers, body: this.#watch(message, timer), discard });
      });
      request.on('error', reject).end(body);
    }).catch((error: unknown) => {
      throw unreachable(url, error);
    });
  }

  close(): void {
    for (const agent of this.#agents.values()) agent.destroy();
    this.#closed.abort();
  }

  async *#watch(body: Chunks, timer: NodeJS.Timeout): Chunks {
    let bytes = 0;
    for await (const chunk of body) {
      this.network.onBytes(chunk.length);
      if ((bytes += chunk.length) >= LEAST_BYTES) [bytes] = [0, timer.refresh()];
      yield chunk;
    }
  }

  #refused(url: URL, address?: string): ImageError | undefined {
    const reason = refusal(this.registry, url, address);
    if (!reason) return undefined;
    return new ImageError(`it would take a request to ${url.host || url.protocol}, which ${reason}`);
  }

  /** Checks the addresses that the connection will use, since any name can resolve to one that is refused. */
  #lookupFor(url: URL): LookupFunction {
    return (name, options, callback) => {
      lookup(name, options, (error, found: string | { address: string; family: number }[] | undefined, family) => {
        const all = [found ?? []].flat().map((each) => (typeof each === 'string' ? each : each.address));
        callback(error ?? all.map((address) => this.#refused(url, address)).find(Boolean) ?? null, found ?? [], family);
      });
    };
  }

  #agentFor(url: URL): http.Agent {
    const proxy = this.network.proxyFor(url);
    const options = { keepAlive: true, secureContext: this.#secureContext, signal: this.#closed.signal };
    const create = (): http.Agent => {
      if (!proxy) return new (url.protocol === 'https:' ? https : http).Agent({ keepAlive: true });
      return proxy.startsWith('socks') ? new SocksProxyAgent(proxy, options) : new HttpsProxyAgent(proxy, options);
    };
    const agent = this.#agents.get(url.origin) ?? create();
    this.#agents.set(url.origin, agent);
    return agent;
  }
}
