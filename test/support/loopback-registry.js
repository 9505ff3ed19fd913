// Debian's docker-registry on loopback, and skopeo to fill it.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePorts, run, start } from './processes.js';
import { tool } from './tools.js';
import { waitFor } from './wait.js';

/**
 * Serves the images under `folder`. `tls` and `auth` are those of the registry's own configuration, and a cluster's
 * `spawn` puts it on the node's loopback.
 */
export async function startRegistry(t, folder, { tls, auth, spawn = start } = {}) {
  const [port] = await freePorts(1);
  const host = `127.0.0.1:${port}`;
  const storage = { filesystem: { rootdirectory: join(folder, 'registry') } };
  const file = join(folder, `registry-${port}.yaml`);
  writeFileSync(file, JSON.stringify({ version: 0.1, storage, http: { addr: host, tls }, auth }));
  const server = spawn([tool('docker-registry'), 'serve', file]);
  t.teardown(() => server.stop());
  await waitFor('the registry to listen', () => server.output().includes('listening on'));
  return { host, log: server.output };
}

const TRUSTING = ['--insecure-policy', '--src-tls-verify=false', '--dest-tls-verify=false'];

export const skopeoCommand = (...args) => [tool('skopeo'), 'copy', '--quiet', ...TRUSTING, ...args];
export const skopeoCopy = (...args) => run(skopeoCommand(...args));
