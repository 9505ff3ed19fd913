import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import t from 'tap';
import * as z from 'zod';
import { connect } from '#lib/kube/connect.js';
import { Cache } from '#lib/kube/cache.js';
import { identitySchema, Informer } from '#lib/kube/informer.js';
import { waitFor } from '../support/wait.js';

t.test('an informer follows a cluster whose etcd is restored to an earlier version', async (t) => {
  let metadata = { name: 'newer', resourceVersion: '900' };
  let watched;
  const server = createServer((request, response) => {
    watched = new URL(request.url, 'http://api').searchParams.get('resourceVersion');
    // A real API server also accepts a watch from a version that it has not reached, and stays silent.
    if (watched) response.flushHeaders();
    else response.end(JSON.stringify({ metadata, items: [{ metadata }] }));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const config = {
    'current-context': 'a',
    clusters: [{ name: 'a', cluster: { server: `http://127.0.0.1:${server.address().port}` } }],
    contexts: [{ name: 'a', context: { cluster: 'a' } }],
  };
  const client = connect({ kubeconfig: join(t.testdir({ config: JSON.stringify(config) }), 'config') });
  const background = new AbortController();
  t.teardown(() => (background.abort(), server.close().closeAllConnections()));
  const [cache, schema] = [new Cache(), z.object({ metadata: identitySchema })];
  const informer = new Informer(client, {
    resource: { apiVersion: 'v1', plural: 'things' },
    schema,
    cache,
    onError() {},
  });
  informer.run(background.signal).catch(() => {});
  await waitFor('a watch', () => watched === '900');

  [metadata, watched] = [{ name: 'older', resourceVersion: '100' }, undefined];
  server.closeAllConnections();
  t.equal(await waitFor('the next watch', () => watched), '100');
  t.strictSame([cache.get('newer'), cache.get('older')], [undefined, { metadata }]);
});
