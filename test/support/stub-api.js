import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';

/**
 * A server on loopback, for answers that a real API server does not give on demand, and a kubeconfig that names it.
 * `prefix` is the path in the server's URL, and `cluster` holds further fields of the kubeconfig's cluster.
 */
export async function startStubApi(t, handler, { prefix = '', cluster } = {}) {
  const server = createServer(handler).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.teardown(() => server.close().closeAllConnections());
  const config = {
    'current-context': 'a',
    clusters: [{ name: 'a', cluster: { server: `http://127.0.0.1:${server.address().port}${prefix}`, ...cluster } }],
    contexts: [{ name: 'a', context: { cluster: 'a' } }],
  };
  return { server, kubeconfig: join(t.testdir({ config: JSON.stringify(config) }), 'config') };
}
