import { KeyObject, randomBytes, webcrypto, type X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import { expiryOf, type KeyPair, type Pem } from './key-pair.js';

/** A new certificate is backdated, so that an API server whose clock is behind ours accepts it. */
const BACKDATE_MS = 5 * 60_000;
const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };

export const LOOPBACK_NAMES = ['localhost', '127.0.0.1', '::1'];

/** What a new certificate is to be valid for. */
export interface CertificateRequest {
  /** Host names and IP addresses. */
  names: readonly string[];
  lifetimeSeconds: number;
}

/** Issues a certificate with a CA of its own. The CA's key is thrown away, so nothing else can ever be signed with it. */
export async function issue({ names, lifetimeSeconds }: CertificateRequest): Promise<Required<Pem>> {
  // These load late because most starts find a certificate and issue none. x509 needs reflect-metadata first.
  await import('reflect-metadata');
  const x509 = await import('@peculiar/x509');

  const newKeys = (): Promise<webcrypto.CryptoKeyPair> =>
    webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
  const [caKeys, keys] = await Promise.all([newKeys(), newKeys()]);
  const now = Date.now();
  const validity = { notBefore: new Date(now - BACKDATE_MS), notAfter: new Date(now + lifetimeSeconds * 1000) };
  const ca = await x509.X509CertificateGenerator.createSelfSigned({
    ...validity,
    // Two CAs share a bundle during a renewal, and some clients try only the first of a name.
    name: `CN=Gracekeeper CA ${randomBytes(4).toString('hex')}`,
    keys: caKeys,
    signingAlgorithm: ALGORITHM,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
      await x509.SubjectKeyIdentifierExtension.create(caKeys.publicKey),
    ],
  });
  const cert = await x509.X509CertificateGenerator.create({
    ...validity,
    subject: 'CN=Gracekeeper',
    issuer: ca.subject,
    publicKey: keys.publicKey,
    signingKey: caKeys.privateKey,
    signingAlgorithm: ALGORITHM,
    extensions: [
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
      new x509.SubjectAlternativeNameExtension(names.map((value) => ({ type: isIP(value) ? 'ip' : 'dns', value }))),
      await x509.AuthorityKeyIdentifierExtension.create(caKeys.publicKey),
    ],
  });
  const key = KeyObject.from(keys.privateKey).export({ type: 'pkcs8', format: 'pem' }).toString();
  return { cert: `${cert.toString('pem')}\n`, key, ca: `${ca.toString('pem')}\n` };
}

/** Whether a client that trusts the pair's CA would accept it now, under each of these names. */
export function isValidFor({ leaf, authorities }: KeyPair, names: readonly string[], now: number): boolean {
  const isNamed = (name: string): boolean => (isIP(name) ? leaf.checkIP(name) : leaf.checkHost(name)) !== undefined;
  return now < expiryOf(leaf) && names.every(isNamed) && authorities.some((ca) => leaf.verify(ca.publicKey));
}

/** A certificate is renewed two thirds through its lifetime, or through the configured one if that is shorter. */
export function renewalTime(leaf: X509Certificate, lifetimeSeconds: number): number {
  const issuedAt = Date.parse(leaf.validFrom) + BACKDATE_MS;
  return issuedAt + (Math.min(expiryOf(leaf) - issuedAt, lifetimeSeconds * 1000) * 2) / 3;
}
