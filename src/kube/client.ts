import type { IncomingMessage } from 'node:http';
import { createInterface } from 'node:readline';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import * as z from 'zod';
import { GracekeeperError } from '../base/errors.js';
import { extentOf, parseJson } from '../base/json.js';
import { ApiError, hasStatus, isDropped } from './errors.js';
import { retry } from './retry.js';
import type { Exchange, Transport } from './transport.js';

export { ApiError, hasStatus, UnreachableError } from './errors.js';

/** A request is tried again as often as client-go would try it. */
const MAX_RETRIES = 10;
const BACKOFF = { firstMs: 100, maxMs: 1000 };
/** A page is parsed whole, so its size decides the peak memory of a list. */
const PAGE_SIZE = 100;
const MAX_RETRY_AFTER_SECONDS = 30;

/** What a request may have besides its method and path. */
export interface RequestOptions extends Omit<Exchange, 'method' | 'path'> {
  query?: Record<string, string | number | undefined>;
  /** A longer answer, counted after decompression, is given up. */
  maxBytes?: number;
  /** So is an answer with more JSON values, before it is parsed. */
  maxValues?: number;
}

/** One page of a list, and the version of the cluster's state that it shows. */
export interface Page<T> {
  items: T[];
  resourceVersion: string;
}

const statusSchema = z.object({
  message: z.string(),
  metadata: z.object({ continue: z.string().optional() }).optional(),
});
const versionSchema = z.object({ gitVersion: z.string() });
const listMetadataSchema = z.object({ resourceVersion: z.string().default(''), continue: z.string().optional() });

/** A client of one API server. A method fails with an ApiError, an UnreachableError or the reason of its signal. */
export class Client {
  readonly server: string;
  /** The context's namespace, or the pod's own. */
  readonly namespace: string;

  constructor(readonly transport: Transport) {
    this.server = transport.target.cluster.server;
    this.namespace = transport.target.namespace;
  }

  get<T>(path: string, schema: z.ZodType<T>, options: RequestOptions = {}): Promise<T> {
    return this.request('GET', path, schema, options);
  }

  async request<T>(method: string, path: string, schema: z.ZodType<T>, options: RequestOptions = {}): Promise<T> {
    const body = await this.#send({ ...options, method, path }, (response) => this.#read(response, options));
    return this.#parse(body, schema, path);
  }

  /** Lists in pages. When a continue token expires, the list goes on from the same place in the server's newer state. */
  async *list<T>(path: string, schema: z.ZodType<T>, options: RequestOptions = {}): AsyncGenerator<Page<T>> {
    const pageSchema = z.object({ metadata: listMetadataSchema, items: z.array(schema).nullable() });
    let token: string | undefined;
    do {
      const query = { limit: PAGE_SIZE, ...options.query, continue: token };
      try {
        const { metadata, items } = await this.get(path, pageSchema, { ...options, query });
        token = metadata.continue;
        yield { items: items ?? [], resourceVersion: metadata.resourceVersion };
      } catch (error) {
        if (!hasStatus(error, 410) || !error.resumeToken || error.resumeToken === token) throw error;
        token = error.resumeToken;
      }
    } while (token);
  }

  /** Each line of a streamed answer, such as a watch. It ends when the server ends it. */
  async *lines<T>(path: string, line: z.ZodType<T>, options: RequestOptions = {}): AsyncGenerator<T> {
    const response = await this.#send({ ...options, method: 'GET', path }, (opened) => opened);
    try {
      for await (const text of createInterface(decompressed(response))) if (text) yield this.#parse(text, line, path);
    } catch (error) {
      throw error instanceof GracekeeperError ? error : this.transport.failure(error, options.signal);
    } finally {
      response.destroy();
    }
  }

  /** The API server's version, and its clock: pods' timestamps mean nothing against a laptop's. */
  async about(signal?: AbortSignal): Promise<{ version: string; time: Date }> {
    return this.#send({ method: 'GET', path: '/version', signal }, async (response) => {
      const { gitVersion } = this.#parse(await this.#read(response, { signal }), versionSchema, '/version');
      return { version: gitVersion, time: new Date(response.headers.date ?? Date.now()) };
    });
  }

  close(): void {
    this.transport.close();
  }

  /** Sends a request until `read` has taken a successful answer, or until trying again is of no use. */
  #send<T>(request: Exchange & RequestOptions, read: (response: IncomingMessage) => T | Promise<T>): Promise<T> {
    const { method, path, query, signal } = request;
    const attempt = async (): Promise<T> => {
      const response = await this.transport.send({ ...request, path: path + queryString(query) });
      const status = response.statusCode ?? 0;
      if (status >= 200 && status < 300) return read(response);
      if (status === 401) this.transport.credentials.forget();
      throw this.#refusal(response, await this.#read(response, request));
    };
    return retry(attempt, { ...BACKOFF, signal, onFailure: retryDelayMs.bind(undefined, method) });
  }

  async #read(response: IncomingMessage, { signal, maxBytes = Infinity, maxValues }: RequestOptions): Promise<string> {
    const body: AsyncIterable<Buffer> = decompressed(response);
    const decoder = new TextDecoder();
    let [text, bytes] = ['', 0];
    try {
      for await (const chunk of body) {
        if ((bytes += chunk.length) > maxBytes) break;
        text += decoder.decode(chunk, { stream: true });
      }
    } catch (error) {
      throw this.transport.failure(error, signal);
    }
    if (bytes > maxBytes)
      throw new GracekeeperError('cluster-answer', `${this.server} gave more than ${maxBytes} bytes`);
    if (maxValues !== undefined && extentOf(Buffer.from(text)).values > maxValues)
      throw new GracekeeperError('cluster-answer', `${this.server} gave more than ${maxValues} values`);
    return text + decoder.decode();
  }

  #refusal({ statusCode: status = 0, headers }: IncomingMessage, body: string): ApiError {
    if (status === 401) return new ApiError(status, `the cluster at ${this.server} does not accept your credentials`);
    const { data } = statusSchema.safeParse(parseJson(body));
    const message = data?.message.replace(/\s+/g, ' ') ?? `${this.server} answered HTTP ${status}`;
    const retryAfter = Number(headers['retry-after']);
    return new ApiError(status, message, data?.metadata?.continue, retryAfter >= 0 ? retryAfter : undefined);
  }

  #parse<T>(json: string, schema: z.ZodType<T>, path: string): T {
    const value = parseJson(json);
    const result = schema.safeParse(value);
    if (result.success) return result.data;
    const [issue] = result.error.issues;
    const cause = value === undefined || !issue ? 'it is not JSON' : `${issue.path.join('.')}: ${issue.message}`;
    throw new GracekeeperError('cluster-answer', `${this.server}${path} gave no Kubernetes answer: ${cause}`);
  }
}

/** Throws an error that another attempt would meet again. Otherwise gives the wait, or undefined for the backoff. */
function retryDelayMs(method: string, error: unknown, failures: number): number | undefined {
  if (failures > MAX_RETRIES) throw error;
  // A write whose connection dropped may have been carried out, so only a read is repeated.
  if (method === 'GET' && isDropped(error)) return undefined;
  if (!(error instanceof ApiError)) throw error;
  const { status, retryAfterSeconds } = error;
  // The token may just have been rotated.
  if (status === 401 && failures === 1) return 0;
  const isBusy = status === 429 || (status >= 500 && retryAfterSeconds !== undefined);
  if (!isBusy) throw error;
  return Math.min(retryAfterSeconds ?? 1, MAX_RETRY_AFTER_SECONDS) * 1000;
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
