import { createPrivateKey, X509Certificate } from 'node:crypto';
import { createSecureContext } from 'node:tls';
import { GracekeeperError, messageOf } from '../../../base/errors.js';

/** A server certificate that has been checked against its private key. */
export interface KeyPair {
  /** PEM: the server's certificate, then any intermediates. */
  cert: string;
  key: string;
  leaf: X509Certificate;
  /** The CAs that a client must trust. It is empty when something else keeps `caBundle`. */
  authorities: X509Certificate[];
}

/** Where the newest certificate comes from. It is asked once a second, and whenever a watched object changes. */
export interface CertificateSource {
  /** Gives the same object for as long as nothing changes, and undefined while there is no certificate yet. */
  newest(signal?: AbortSignal): Promise<KeyPair | undefined>;
}

/** One string for each of a certificate, its key and its CA: their PEM text, or the names of their files. */
export interface Pem {
  cert: string;
  key: string;
  ca?: string | undefined;
}

/** Throws if the pair cannot be served. `names` says where each part came from, for that error. */
export function readKeyPair({ cert, key, ca }: Pem, names: Pem): KeyPair {
  const [leaf] = certificatesIn(cert);
  if (!leaf) throw unusable(`${names.cert} holds no PEM certificate`);
  let matches: boolean;
  try {
    matches = leaf.checkPrivateKey(createPrivateKey(key));
  } catch (error) {
    throw unusable(`${names.key} holds no unencrypted PEM private key (${messageOf(error)})`);
  }
  if (!matches) throw unusable(`${names.key} is not the key of ${names.cert}`);
  try {
    // TLS asks more: a key that is long enough, and a chain that is whole.
    createSecureContext({ cert, key });
  } catch (error) {
    throw unusable(`${names.cert} cannot be served (${messageOf(error)})`);
  }
  const authorities = certificatesIn(ca ?? '');
  if (ca !== undefined && authorities.length === 0) throw unusable(`${names.ca ?? 'the CA'} holds no PEM certificate`);
  return { cert, key, leaf, authorities };
}

/** The certificates in PEM text. Like the API server, this passes over whatever is not a certificate. */
export function certificatesIn(pem: string): X509Certificate[] {
  const blocks = pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  return blocks.flatMap((block) => {
    try {
      return [new X509Certificate(block)];
    } catch {
      return [];
    }
  });
}

/** When a certificate expires, in milliseconds since the epoch. */
export function expiryOf(certificate: X509Certificate): number {
  return Date.parse(certificate.validTo);
}

export function haveSameAuthorities(one: KeyPair, other: KeyPair): boolean {
  const fingerprints = ({ authorities }: KeyPair): string => authorities.map((ca) => ca.fingerprint256).join();
  return fingerprints(one) === fingerprints(other);
}

function unusable(message: string): GracekeeperError {
  return new GracekeeperError('certificate', message);
}
