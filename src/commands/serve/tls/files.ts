import { readFile } from 'node:fs/promises';
import { GracekeeperError, messageOf } from '../../../base/errors.js';
import { type CertificateSource, type KeyPair, type Pem, readKeyPair } from './key-pair.js';

/**
 * Reads the files afresh each time. A Secret volume changes by swapping a symlink two levels above them, which a
 * watch on the files misses; and a pair caught half written is refused now, and read whole the next time.
 */
export function fileSource(paths: Pem): CertificateSource {
  let last: { pem: Pem; pair: KeyPair } | undefined;
  return {
    async newest() {
      const pem = {
        cert: await read(paths.cert, '--tls-cert'),
        key: await read(paths.key, '--tls-key'),
        ca: paths.ca === undefined ? undefined : await read(paths.ca, '--tls-ca'),
      };
      if (last?.pem.cert !== pem.cert || last.pem.key !== pem.key || last.pem.ca !== pem.ca) {
        last = { pem, pair: readKeyPair(pem, paths) };
      }
      return last.pair;
    },
  };
}

function read(path: string, flag: string): Promise<string> {
  return readFile(path, 'utf8').catch((cause: unknown) => {
    throw new GracekeeperError('certificate', `cannot read ${flag}: ${messageOf(cause)}`, { cause });
  });
}
