// Decides which certificate is served. One from a new CA is held back until `caBundle` has had that CA for a while,
// because each API server learns of the change in its own time, and fails its calls to us until it has.
import { EventEmitter, once } from 'node:events';
import type { Logger } from '../../../daemon/logger.js';
import type { CaBundles } from './ca-bundles.js';
import { type CertificateSource, expiryOf, haveSameAuthorities, type KeyPair } from './key-pair.js';

const CHECK_EVERY_MS = 1000;
/** How long the API servers are given to learn of a new CA in `caBundle`. */
const CATCH_UP_MS = 15_000;

/** Where a rotation gets its certificates, and whom it tells. */
export interface RotationOptions {
  source: CertificateSource;
  /** Left out when something else keeps `caBundle`. */
  bundles: CaBundles | undefined;
  log: Logger;
  onError: (error: unknown) => void;
}

/** The task that emits `serve` with each certificate that the server should switch to. */
export class Rotation extends EventEmitter<{ serve: [KeyPair]; wake: [] }> {
  #serving: KeyPair | undefined;
  #ready = false;
  #woken = false;
  readonly #trustedSince = new WeakMap<KeyPair, number>();

  constructor(private readonly options: RotationOptions) {
    super();
  }

  /** The server is ready from the first time that the API servers can be relied on to accept its certificate. */
  waitingFor(): string[] {
    return this.#ready ? [] : ['caBundle'];
  }

  /** Has the rotation reconcile now, instead of within a second. */
  readonly wake = (): void => {
    this.#woken = true;
    this.emit('wake');
  };

  async run(signal: AbortSignal): Promise<void> {
    const { source, bundles } = this.options;
    const onError = (error: unknown): undefined => {
      if (!signal.aborted) this.options.onError(error);
    };
    const ticker = setInterval(this.wake, CHECK_EVERY_MS);
    while (!signal.aborted) {
      // A source that fails must not stop a blanked caBundle from being put back.
      const newest = bundles?.synced === false ? undefined : await source.newest(signal).catch(onError);
      await this.#reconcile(newest ?? this.#serving, signal).catch(onError);
      if (!this.#woken) await once(this, 'wake', { signal }).catch(() => undefined);
      this.#woken = false;
    }
    clearInterval(ticker);
  }

  async #reconcile(newest: KeyPair | undefined, signal: AbortSignal): Promise<void> {
    const { bundles, log } = this.options;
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
    for (const kind of (await bundles?.publish([...serving.authorities, ...newest.authorities], now, signal)) ?? []) {
      log.info({ kind }, 'updated caBundle');
    }
  }

  #serve(pair: KeyPair): void {
    this.emit('serve', pair);
    const isNew = pair.cert !== this.#serving?.cert;
    this.#serving = pair;
    const { serialNumber: serial } = pair.leaf;
    if (isNew) this.options.log.info({ serial, expires: new Date(expiryOf(pair.leaf)) }, 'serving a certificate');
  }

  /**
   * Whether the API servers accept this certificate. If `caBundle` also holds another CA, ours may have been added a
   * moment ago, so they get time to catch up. If it holds only ours, they cannot be relying on an older one.
   */
  #isAccepted(pair: KeyPair, bundles: CaBundles): boolean {
    if (bundles.trustOthersThan(pair.authorities)) return this.#hasCaughtUp(pair, bundles, expiryOf(pair.leaf));
    return bundles.trust(pair.authorities);
  }

  /** Whether `caBundle` has held the pair's CA for long enough. The wait shrinks as the expiry at `deadline` nears. */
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
