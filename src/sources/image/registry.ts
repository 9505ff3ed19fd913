// The part of the OCI distribution protocol that reads an image.
import { Readable } from 'node:stream';
import { codeOf } from '../../base/errors.js';
import { isLoopback } from './addresses.js';
import { Authenticator } from './authenticator.js';
import type { DigestCache } from './cache.js';
import { ImageError, readDocument, type Chunks } from './content.js';
import { HttpClient, type Answer, type Network } from './http.js';
import { resolveImage, type ImageSource, type Store } from './manifest.js';
import { DIGEST, DOCKER_HUB, type Reference } from './reference.js';

const MANIFEST_TYPES = [
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
  'application/vnd.docker.distribution.manifest.v2+json',
].join(', ');
const REDIRECTS = [301, 302, 303, 307, 308];
const MAX_REDIRECTS = 10;
/** How TLS fails with a server that speaks plain HTTP, or that listens on port 80 and not on 443. */
const NO_TLS = /^(EPROTO|ECONNRESET|ECONNREFUSED|ERR_SSL_(WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG))$/;

export class Registry {
  readonly #client: HttpClient;
  readonly #authenticator: Authenticator;
  readonly #origin: Promise<URL>;

  constructor(
    private readonly host: string,
    private readonly cache: DigestCache,
    network: Network,
  ) {
    const url = new URL(`https://${host === DOCKER_HUB ? 'registry-1.docker.io' : host}/v2/`);
    this.#client = new HttpClient(url, network);
    this.#authenticator = new Authenticator(host, this.#client, network.env);
    this.#origin = this.#findOrigin(url);
    this.#origin.catch(() => undefined);
  }

  async open({ repository, tag = 'latest', digest }: Reference, platform: string | undefined): Promise<ImageSource> {
    const store: Store = {
      name: this.host,
      document: (kind, digest) => this.#document(repository, kind, digest),
      blob: (digest) => this.#body(repository, `blobs/${digest}`),
    };
    // Docker Hub does not count a HEAD against its rate limit, and the manifest may then be in the cache.
    const found = digest ?? (await this.#digestOf(repository, tag));
    const top = found
      ? store.document('manifest', found)
      : readDocument(this.#body(repository, `manifests/${tag}`), 'its manifest');
    return resolveImage(store, await top, platform);
  }

  close(): void {
    this.#client.close();
  }

  /** Checks once that the registry answers. One on loopback may speak plain HTTP, as Docker allows. */
  async #findOrigin(url: URL): Promise<URL> {
    try {
      (await this.#client.exchange(url, {})).discard();
      return url;
    } catch (error) {
      const mayBePlain =
        url.protocol === 'https:' && isLoopback(url) && error instanceof Error && NO_TLS.test(codeOf(error.cause));
      if (mayBePlain) return this.#findOrigin(new URL(`http://${this.host}/v2/`));
      throw error;
    }
  }

  async #digestOf(repository: string, tag: string): Promise<string | undefined> {
    const answer = await this.#request(repository, `manifests/${tag}`, 'HEAD');
    const digest = String(answer.headers['docker-content-digest']);
    answer.discard();
    return answer.status === 200 && DIGEST.test(digest) ? digest : undefined;
  }

  async #document(repository: string, kind: 'manifest' | 'config', digest: string): Promise<Buffer> {
    const read = (chunks: Chunks): Promise<Buffer> => readDocument(chunks, `its ${kind}`, digest);
    const kept = await this.cache.read('document', digest);
    if (kept && (await read(Readable.from(kept)).catch(() => undefined))) return kept;
    const bytes = await read(this.#body(repository, `${kind === 'config' ? 'blobs' : 'manifests'}/${digest}`));
    await this.cache.write('document', digest, bytes);
    return bytes;
  }

  async *#body(repository: string, path: string): Chunks {
    const answer = await this.#request(repository, path, 'GET');
    if (answer.status !== 200) {
      answer.discard();
      const fault = answer.status === 404 ? 'does not have it' : `answered HTTP ${answer.status}`;
      throw new ImageError(`${answer.host} ${fault}`);
    }
    try {
      yield* answer.body;
    } catch (error) {
      throw error instanceof ImageError ? error : new ImageError('the download was cut short');
    }
  }

  /** Follows redirects. No credential goes along one, and only the registry's own challenge is answered. */
  async #request(repository: string, path: string, method: string): Promise<Answer> {
    const base = await this.#origin;
    const accept = path.startsWith('manifests') ? MANIFEST_TYPES : '*/*';
    let url: URL | null = new URL(`${repository}/${path}`, base);
    const send = (to: URL, authorization?: string): Promise<Answer> =>
      this.#client.send(to, { method, headers: { accept, ...(authorization && { authorization }) } });
    for (let redirects = 0; url && redirects <= MAX_REDIRECTS; redirects++) {
      let answer = await send(url, redirects === 0 ? this.#authenticator.current(repository) : undefined);
      const isOwn = url.origin === base.origin;
      if (isOwn && answer.status === 401) {
        answer.discard();
        answer = await send(
          url,
          await this.#authenticator.signIn(repository, answer.headers['www-authenticate'] ?? ''),
        );
      }
      const isDenied = isOwn && (answer.status === 401 || answer.status === 403);
      if (!isDenied && !REDIRECTS.includes(answer.status)) return answer;
      answer.discard();
      if (isDenied) throw await this.#authenticator.denial();
      url = URL.parse(answer.headers.location ?? '', url.href);
    }
    throw new ImageError(`${this.host} redirects ${url ? `more than ${MAX_REDIRECTS} times` : 'to no valid URL'}`);
  }
}
