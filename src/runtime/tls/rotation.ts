// Decides which certificate is served. One from a new CA is held back until `caBundle` has had that CA for a while,
// because each API server learns of the change in its own time, and fails its calls to us until it has.
import { EventEmitter, once } from 'node:events';
import type { Logger } from 'pino';
import type { CaBundles } from './ca-bundles.js';
import { expiryOf, haveSameAuthorities, type KeyPair } from './key-pair.js';
import type { CertificateSource, Upkeep } from './source.js';

const CHECK_EVERY_MS = 1000;
const CATCH_UP_MS = 15_000;

export class Rotation extends EventEmitter<{ serve: [KeyPair]; change: [] }> {
  readonly upkeep: Upkeep;
  #serving: KeyPair | undefined;
  #ready = false;
  #changed = false;
  readonly #trustedSince = new WeakMap<KeyPair, number>();

  constructor(
    private readonly log: Logger,
    upkeep: Omit<Upkeep, 'onChange'>,
  ) {
    super();
    const onChange = (): void => {
      this.#changed = true;
      this.emit('change');
    };
    this.upkeep = { ...upkeep, onChange };
  }

  /** True from the first time that the API servers can be relied on to accept what is served. */
  get ready(): boolean {
    return this.#ready;
  }

  /** Runs until the signal aborts, and never rejects. Without `bundles`, someone else keeps `caBundle`. */
  async run(source: CertificateSource, bundles?: CaBundles): Promise<void> {
    const { signal, onChange, onError } = this.upkeep;
    const ticker = setInterval(onChange, CHECK_EVERY_MS);
    while (!signal.aborted) {
      // A source that fails must not stop a blanked caBundle from being put back.
      const newest = bundles?.filled === false ? undefined : await source.newest().catch(onError);
      await this.#step(newest ?? this.#serving, bundles).catch(onError);
      if (!this.#changed) await once(this, 'change', { signal }).catch(() => undefined);
      this.#changed = false;
    }
    clearInterval(ticker);
  }

  async #step(newest: KeyPair | undefined, bundles: CaBundles | undefined): Promise<void> {
    if (!newest) return;
    const now = Date.now();
    const mayServe = (before: KeyPair): boolean =>
      !bundles ||
      haveSameAuthorities(before, newest) ||
      now >= expiryOf(before.leaf) ||
      this.#hasCaughtUp(newest, bundles, Math.min(expiryOf(before.leaf), expiryOf(newest.leaf)));
    if (newest !== this.#serving && (!this.#serving || mayServe(this.#serving))) this.#serve(newest);

    const serving = this.#serving ?? newest;
    this.#ready ||= !bundles || this.#isAccepted(serving, bundles);
    for (const kind of (await bundles?.publish([...serving.authorities, ...newest.authorities], now)) ?? []) {
      this.log.info({ kind }, 'updated caBundle');
    }
  }

  #serve(pair: KeyPair): void {
    this.emit('serve', pair);
    const isNews = pair.cert !== this.#serving?.cert;
    this.#serving = pair;
    const { serialNumber: serial } = pair.leaf;
    if (isNews) this.log.info({ serial, expires: new Date(expiryOf(pair.leaf)) }, 'serving a certificate');
  }

  /** Beside another CA, ours may have been added a moment ago. Alone, it is all that an API server can know. */
  #isAccepted(pair: KeyPair, bundles: CaBundles): boolean {
    if (bundles.trustOthersThan(pair.authorities)) return this.#hasCaughtUp(pair, bundles, expiryOf(pair.leaf));
    return bundles.trust(pair.authorities);
  }

  /** The wait shrinks as `deadline` nears, so that a short-lived certificate is replaced in time. */
  #hasCaughtUp(pair: KeyPair, bundles: CaBundles, deadline: number): boolean {
    if (!bundles.trust(pair.authorities)) {
      this.#trustedSince.delete(pair);
      return false;
    }
    const now = Date.now();
    const since = this.#trustedSince.get(pair) ?? now;
    this.#trustedSince.set(pair, since);
    return now - since >= Math.min(CATCH_UP_MS, (deadline - now) / 2);
  }
}
