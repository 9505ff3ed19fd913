import { mkdir, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { GracekeeperError, messageOf } from '../../base/errors.js';
import { fileSource } from './files.js';
import { issue, isValidFor, type Order, renewalTime } from './issue.js';

export interface LocalFiles {
  /** The certificate and then its CA, so the same file is what a client trusts. */
  cert: string;
  key: string;
}

/** A certificate for trying the server out, kept in `folder` so that a client needs to trust it only once. */
export async function localCertificate(folder: string, order: Order): Promise<LocalFiles> {
  // Not tls.crt and tls.key: the folder may be another project's, with its own.
  const files = { cert: join(folder, 'gracekeeper.crt'), key: join(folder, 'gracekeeper.key') };
  const kept = await fileSource({ ...files, ca: files.cert })
    .newest()
    .catch(() => undefined);
  const now = Date.now();
  if (kept && isValidFor(kept, order.names, now) && now < renewalTime(kept.leaf, order.lifetimeSeconds)) return files;

  const { cert, key, ca } = await issue(order);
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
