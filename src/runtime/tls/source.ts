import type { KeyPair } from './key-pair.js';

/** Where the newest certificate comes from. It is asked about once a second, and whenever it calls `onChange`. */
export interface CertificateSource {
  /** The same object for as long as nothing changes; undefined while there is none to be had yet. */
  newest(): Promise<KeyPair | undefined>;
}

/** What a source that follows the cluster needs from the loop that asks it. */
export interface Upkeep {
  signal: AbortSignal;
  onChange: () => void;
  onError: (error: unknown) => void;
}
