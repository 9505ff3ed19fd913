import { mkdir, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { GracekeeperError, messageOf } from '../../../base/errors.js';
import { fileSource } from './files.js';
import { issue, isValidFor, type CertificateRequest, renewalTime } from './issue.js';
import type { Pem } from './key-pair.js';

/**
 * Gives the files of a certificate for trying the server out. They are kept in `folder`, so that a client needs to
 * trust it only once. The certificate's file also holds its CA.
 */
export async function localCertificate(folder: string, request: CertificateRequest): Promise<Pem> {
  // The folder may be another project's, so the names avoid the usual tls.crt and tls.key.
  const files = { cert: join(folder, 'gracekeeper.crt'), key: join(folder, 'gracekeeper.key') };
  const kept = await fileSource({ ...files, ca: files.cert })
    .newest()
    .catch(() => undefined);
  const now = Date.now();
  if (kept && isValidFor(kept, request.names, now) && now < renewalTime(kept.leaf, request.lifetimeSeconds))
    return files;

  const { cert, key, ca } = await issue(request);
  try {
    await mkdir(folder, { recursive: true });
    await replace(files.key, key, 0o600);
    await replace(files.cert, cert + ca, 0o644);
  } catch (cause) {
    const advice = 'Run it in a folder that you may write to, or pass --tls-cert and --tls-key.';
    throw new GracekeeperError('certificate', `cannot keep a certificate: ${messageOf(cause)}. ${advice}`, { cause });
  }
  return files;
}

async function replace(path: string, text: string, mode: number): Promise<void> {
  const draft = `${path}.${process.pid}`;
  await writeFile(draft, text, { mode });
  await rename(draft, path);
}
