import t from 'tap';
import * as z from 'zod';
import { connect } from '#lib/kube/connect.js';
import { Cache } from '#lib/kube/cache.js';
import { identitySchema, Informer } from '#lib/kube/informer.js';
import { startStubApi } from '../support/stub-api.js';
import { waitFor } from '../support/wait.js';

/** An informer that has listed one object at version 900. `breakWatch` resolves with where its next watch starts. */
async function watching(t, options) {
  let metadata = { name: 'newer', resourceVersion: '900' };
  let watched;
  const { server, kubeconfig } = await startStubApi(t, (request, response) => {
    watched = new URL(request.url, 'http://api').searchParams.get('resourceVersion');
    // A real API server also accepts a watch from a version that it has not reached, and stays silent.
    if (watched) response.flushHeaders();
    else response.end(JSON.stringify({ metadata, items: [{ metadata }] }));
  });
  const client = connect({ kubeconfig });
  const background = new AbortController();
  t.teardown(() => background.abort());
  const [cache, schema] = [new Cache(), z.object({ metadata: identitySchema })];
  const informer = new Informer(client, {
    resource: { apiVersion: 'v1', plural: 'things' },
    schema,
    cache,
    ...options,
    onError() {},
  });
  informer.run(background.signal).catch(() => {});
  await waitFor('a watch', () => watched === '900');

  function breakWatch(next) {
    [metadata, watched] = [next, undefined];
    server.closeAllConnections();
    return waitFor('the next watch', () => watched);
  }
  return { cache, breakWatch };
}

for (const needsEveryEvent of [false, true]) {
  t.test(
    `an informer follows a restore of etcd to an earlier version, needsEveryEvent: ${needsEveryEvent}`,
    async (t) => {
      const { cache, breakWatch } = await watching(t, { needsEveryEvent });
      const metadata = { name: 'older', resourceVersion: '100' };
      t.equal(await breakWatch(metadata), '100');
      t.strictSame([cache.get('newer'), cache.get('older')], [undefined, { metadata }]);
    },
  );
}

t.test('an informer that needs every event resumes a broken watch', async (t) => {
  const { breakWatch } = await watching(t, { needsEveryEvent: true });
  t.equal(await breakWatch({ name: 'later', resourceVersion: '1000' }), '900');
});
