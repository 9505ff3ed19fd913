import type { IncomingMessage } from 'node:http';
import { pipeline, type Readable } from 'node:stream';
import { text as readText } from 'node:stream/consumers';
import { StringDecoder } from 'node:string_decoder';
import { setTimeout as sleep } from 'node:timers/promises';
import { createGunzip } from 'node:zlib';
import * as z from 'zod';
import { GracekeeperError } from '../base/errors.js';
import { parseJson } from '../base/json.js';
import { ApiError, hasStatus } from './errors.js';
import { findTarget, type ConnectOptions } from './kubeconfig.js';
import { ListSplitter } from './list-splitter.js';
import { Transport } from './transport.js';

export { ApiError, hasStatus, UnreachableError } from './errors.js';
export { isInCluster, type ConnectOptions } from './kubeconfig.js';

/** The same as client-go and kubectl. */
const MAX_RETRIES = 10;
const PAGE_SIZE = 500;
const MAX_RETRY_AFTER_SECONDS = 30;
/** The API server gives up on a request after 60 s, and says so. */
const IDLE_SECONDS = 70;

export interface RequestOptions {
  query?: Record<string, string | number | undefined>;
  /** Sent as JSON. */
  body?: unknown;
  /** For a PATCH, such as `application/merge-patch+json`. */
  contentType?: string;
  accept?: string;
  /** How long the server may stay silent. A watch sets this above its `timeoutSeconds`. */
  idleSeconds?: number;
  signal?: AbortSignal | undefined;
}

export interface Page<T> {
  items: T[];
  resourceVersion: string;
}

const statusSchema = z.object({
  message: z.string(),
  metadata: z.object({ continue: z.string().optional() }).optional(),
});

const versionSchema = z.object({ gitVersion: z.string() });

const envelopeSchema = z.object({
  metadata: z.object({ resourceVersion: z.string().default(''), continue: z.string().optional() }),
  items: z.array(z.null()).nullable(),
});

/** Reads the kubeconfig, or the pod's service account. Nothing is sent before the first request. */
export function connect(options: ConnectOptions = {}): Client {
  return new Client(new Transport(findTarget(options)));
}

/** Every method fails with an ApiError when refused, an UnreachableError, or the reason of its signal. */
export class Client {
  readonly server: string;
  /** The context's namespace, or the pod's own. */
  readonly namespace: string;

  constructor(readonly transport: Transport) {
    this.server = transport.target.server;
    this.namespace = transport.target.namespace;
  }

  get<T>(path: string, schema: z.ZodType<T>, options: RequestOptions = {}): Promise<T> {
    return this.request('GET', path, schema, options);
  }

  async request<T>(method: string, path: string, schema: z.ZodType<T>, options: RequestOptions = {}): Promise<T> {
    const body = await this.#read(await this.#open(method, path, options), options.signal);
    return this.#parse(parseJson(body), schema, path);
  }

  /** Lists in pages. */
  async *list<T>(path: string, schema: z.ZodType<T>, options: RequestOptions = {}): AsyncGenerator<Page<T>> {
    const items: T[] = [];
    for await (const resourceVersion of this.visit(path, schema, (item) => items.push(item), options)) {
      yield { items: items.splice(0), resourceVersion };
    }
  }

  /**
   * Hands over each item of a list as it arrives, and yields the resourceVersion after each page. When a continue
   * token expires it goes on from the same place, in the server's newer state.
   */
  async *visit<T>(
    path: string,
    schema: z.ZodType<T>,
    onItem: (item: T) => void,
    options: RequestOptions = {},
  ): AsyncGenerator<string> {
    let token: string | undefined;
    do {
      const query = { limit: PAGE_SIZE, ...options.query, continue: token };
      let response: IncomingMessage;
      try {
        response = await this.#open('GET', path, { ...options, query });
      } catch (error) {
        if (!hasStatus(error, 410) || !error.resumeToken || error.resumeToken === token) throw error;
        token = error.resumeToken;
        continue;
      }
      const splitter = new ListSplitter((json) => {
        onItem(this.#parse(parseJson(json), schema, path));
      });
      for await (const chunk of this.#chunks(response, options.signal)) splitter.push(chunk);
      const { metadata } = this.#parse(parseJson(splitter.end()), envelopeSchema, path);
      token = metadata.continue;
      yield metadata.resourceVersion;
    } while (token);
  }

  /** Each line of a streamed answer, such as a watch. It ends when the server ends it. */
  async *lines<T>(path: string, line: z.ZodType<T>, options: RequestOptions = {}): AsyncGenerator<T> {
    const response = await this.#open('GET', path, options);
    const decoder = new StringDecoder();
    let rest = '';
    for await (const chunk of this.#chunks(response, options.signal)) {
      const lines = decoder.write(chunk).split('\n');
      lines[0] = rest + (lines[0] ?? '');
      rest = lines.pop() ?? '';
      for (const text of lines) if (text !== '') yield this.#parse(parseJson(text), line, path);
    }
  }

  /** The API server's version, and its clock: pods' timestamps mean nothing against a laptop's. */
  async about(signal?: AbortSignal): Promise<{ version: string; time: Date }> {
    const response = await this.#open('GET', '/version', { signal });
    const { gitVersion } = this.#parse(parseJson(await this.#read(response, signal)), versionSchema, '/version');
    return { version: gitVersion, time: new Date(response.headers.date ?? Date.now()) };
  }

  close(): void {
    this.transport.close();
  }

  async #open(method: string, path: string, options: RequestOptions): Promise<IncomingMessage> {
    const { signal, idleSeconds = IDLE_SECONDS } = options;
    const body = options.body === undefined ? undefined : JSON.stringify(options.body);
    const headers = {
      accept: options.accept ?? 'application/json',
      ...(this.transport.target.cluster['disable-compression'] ? {} : { 'accept-encoding': 'gzip' }),
      ...(body && { 'content-type': options.contentType ?? 'application/json' }),
      ...(body && { 'content-length': Buffer.byteLength(body) }),
    };
    const exchange = { method, path: path + queryString(options.query), headers, body, idleSeconds, signal };
    for (let attempt = 0; ; attempt++) {
      const response = await this.transport.send(exchange);
      const status = response.statusCode ?? 0;
      if (status >= 200 && status < 300) return response;
      const refusal = this.#refusal(status, await this.#read(response, signal));
      const waitSeconds = retryDelaySeconds(response, attempt);
      if (waitSeconds === undefined) throw refusal;
      if (status === 401) this.transport.credentials.forget();
      await sleep(waitSeconds * 1000, undefined, { signal }).catch(() => signal?.throwIfAborted());
    }
  }

  async #read(response: IncomingMessage, signal: AbortSignal | undefined): Promise<string> {
    try {
      return await readText(decompressed(response));
    } catch (error) {
      throw this.transport.failure(error, signal);
    }
  }

  async *#chunks(response: IncomingMessage, signal: AbortSignal | undefined): AsyncGenerator<Buffer> {
    try {
      for await (const chunk of decompressed(response)) if (Buffer.isBuffer(chunk)) yield chunk;
    } catch (error) {
      throw this.transport.failure(error, signal);
    }
  }

  #refusal(status: number, body: string): ApiError {
    if (status === 401) return new ApiError(status, `the cluster at ${this.server} does not accept your credentials`);
    const { data } = statusSchema.safeParse(parseJson(body));
    const message = data?.message.replace(/\s+/g, ' ') ?? `${this.server} answered HTTP ${status}`;
    return new ApiError(status, message, data?.metadata?.continue);
  }

  #parse<T>(value: unknown, schema: z.ZodType<T>, path: string): T {
    const result = schema.safeParse(value);
    if (result.success) return result.data;
    const [issue] = result.error.issues;
    const cause = value === undefined || !issue ? 'it is not JSON' : `${issue.path.join('.')}: ${issue.message}`;
    throw new GracekeeperError('cluster-answer', `${this.server}${path} gave no Kubernetes answer: ${cause}`);
  }
}

/** A 401 is tried once more, since the token may just have been rotated. */
function retryDelaySeconds({ statusCode = 0, headers }: IncomingMessage, attempt: number): number | undefined {
  if (statusCode === 401) return attempt === 0 ? 0 : undefined;
  const asked = Number(headers['retry-after']);
  if (attempt >= MAX_RETRIES || !(statusCode === 429 || (statusCode >= 500 && asked >= 0))) return undefined;
  return Math.min(asked >= 0 ? asked : 1, MAX_RETRY_AFTER_SECONDS);
}

function decompressed(response: IncomingMessage): Readable {
  if (response.headers['content-encoding'] !== 'gzip') return response;
  // A failure of either stream reaches the reader through the last one.
  return pipeline(response, createGunzip({ chunkSize: 64 * 1024 }), () => undefined);
}

function queryString(query: RequestOptions['query'] = {}): string {
  const parameters = new URLSearchParams();
  for (const [key, value] of Object.entries(query)) if (value !== undefined) parameters.set(key, String(value));
  return parameters.size > 0 ? `?${parameters.toString()}` : '';
}
