// Has Node verify an API server's certificate as kubectl does.
import { X509Certificate } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { checkServerIdentity, type ConnectionOptions, rootCertificates } from 'node:tls';
import type { Cluster } from '@kubernetes/client-node';

/** Where Debian and Alpine, Red Hat, and SUSE keep the system's CAs. */
const SYSTEM_BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
];

let systemAuthorities: string[] | undefined;

/** The TLS options for a cluster. `ca` is the CA that its kubeconfig names, if any. */
export function trustOptions({ server, tlsServerName }: Cluster, ca: ConnectionOptions['ca']): ConnectionOptions {
  const name = [tlsServerName].find(Boolean) ?? new URL(server).hostname.replace(/^\[|\]$/g, '');
  return {
    ca: ca ?? (systemAuthorities ??= readSystemAuthorities()),
    // Go trusts any CA that it is given. OpenSSL would want the chain to end in a self-signed root.
    allowPartialTrustChain: true,
    // Some Node releases match no IPv6 address (nodejs/node#64144), and a proxy's tunnel hides the server's address.
    checkServerIdentity(_host, certificate) {
      if (isIP(name) && new X509Certificate(certificate.raw).checkIP(name)) return undefined;
      return checkServerIdentity(name, certificate);
    },
  };
}

/** Node ignores the system's CAs. To name them replaces its own and NODE_EXTRA_CA_CERTS, so those are named too. */
export function readSystemAuthorities(): string[] | undefined {
  const isFile = (path: string | undefined): path is string => path !== undefined && existsSync(path);
  const bundle = [process.env.SSL_CERT_FILE, ...SYSTEM_BUNDLES].find(isFile);
  const files = [bundle, process.env.NODE_EXTRA_CA_CERTS].filter(isFile);
  return bundle ? [...rootCertificates, ...files.map((path) => readFileSync(path, 'utf8'))] : undefined;
}
