import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { run } from './processes.js';
import { goEnvironment, tool } from './tools.js';

const source = fileURLToPath(new URL('abrupt-server/main.go', import.meta.url));

/** The container of a server that exits on SIGTERM. Its image holds that one file, so it has no shell and no `sleep`. */
export const abruptServer = { name: 'server', image: 'localhost/abrupt-server:test', ports: [{ containerPort: 8080 }] };

/** Builds the server's image, and puts it on the cluster's node. */
export async function importAbruptServer(cluster) {
  const binary = join(cluster.folder, 'abrupt-server');
  await run([tool('go'), 'build', '-o', binary, source], { env: goEnvironment });
  await cluster.imageFromFiles(abruptServer.image, { '/server': binary }, { Entrypoint: ['/server'] });
}
