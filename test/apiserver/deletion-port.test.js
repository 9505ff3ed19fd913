// What the watcher answers to a sidecar, and to anyone else who can reach its port.
import { createPublicKey, verify } from 'node:crypto';
import { once } from 'node:events';
import { connect as dial } from 'node:net';
import t from 'tap';
import { Deletions } from '#lib/commands/watch/deletions.js';
import { connect } from '#lib/kube/connect.js';
import { startApiServer } from '../support/apiserver.js';
import { hang, hookedPod } from '../support/hooked-pod.js';
import { installStopReports, startWatcher } from '../support/stops.js';
import { waitFor } from '../support/wait.js';
import { startWebhook } from '../support/webhook.js';

const CORE = '/api/v1/namespaces/default';

t.test("the watcher's port", async (t) => {
  const server = await startApiServer(t);
  if (!server) return;
  await installStopReports(server);
  const metadata = { name: 'watcher' };
  await server.send('POST', `${CORE}/secrets`, { metadata });
  const service = await server.send('POST', `${CORE}/services`, { metadata, spec: { ports: [{ port: 80 }] } });
  await startWebhook(server, { args: ['--watcher=watcher'] });
  const watcher = await startWatcher(server, { args: ['--watcher-port=0', '--watcher-secret=watcher'] });
  const { port } = JSON.parse(await waitFor('the port', () => /^.*answering sidecars.*$/m.exec(watcher.output())?.[0]));

  async function create(name, spec) {
    const options = { app: { startupProbe: { exec: { command: ['true'] } } }, spec: { nodeName: 'node', ...spec } };
    const pod = await server.send('POST', `${CORE}/pods`, hookedPod(name, { postStart: hang }, options));
    const env = Object.fromEntries(pod.spec.initContainers[0].env.map(({ name, value }) => [name, value]));
    return { identity: { namespace: 'default', name, uid: pod.metadata.uid }, env, path: `${CORE}/pods/${name}` };
  }
  const live = await create('live');
  const key = createPublicKey({
    format: 'jwk',
    key: { kty: 'OKP', crv: 'Ed25519', x: live.env.GRACEKEEPER_WATCHER_KEY },
  });

  /** Resolves with the answer, having checked its signature as a sidecar does. */
  async function ask({ namespace, name, uid }) {
    const response = await fetch(
      `http://127.0.0.1:${port}/stopping?${new URLSearchParams({ namespace, name, uid, nonce: 'N' })}`,
    );
    const [answer, signature = ''] = (await response.text()).split(' ');
    const signed = Buffer.from(['stopping', namespace, name, uid, 'N', answer].join('\n'));
    return verify(null, signed, key, Buffer.from(signature, 'base64url')) ? answer : response.status;
  }
  const becomesYes = ({ identity }) =>
    waitFor(`a yes for ${identity.name}`, async () => (await ask(identity)) === 'yes');

  await t.test('a pod is given the address of the Service, and the key that signs the answers', async (t) => {
    t.equal(live.env.GRACEKEEPER_WATCHER, `${service.spec.clusterIP}:80`);
    t.equal(await ask(live.identity), 'no');
  });

  await t.test('a pod that is deleted, by force too, gets yes', async (t) => {
    for (const [name, query] of Object.entries({ deleted: '', forced: '?gracePeriodSeconds=0' })) {
      const pod = await create(name);
      t.equal(await ask(pod.identity), 'no');
      await server.send('DELETE', pod.path + query);
      await t.resolves(becomesYes(pod));
    }
  });

  await t.test('without a UID, a caller cannot tell a pod that exists from one that does not', async (t) => {
    const answers = await Promise.all(['live', 'absent'].map((name) => ask({ ...live.identity, name, uid: 'guess' })));
    t.strictSame(answers, ['yes', 'yes']);
    t.equal(await ask({ ...live.identity, name: 'live,metadata.name=other' }), 404);
    t.equal((await fetch(`http://127.0.0.1:${port}/metrics`)).status, 404);
  });

  await t.test('a Secret that is emptied gets the same key back', async (t) => {
    const { data } = await server.get(`${CORE}/secrets/watcher`);
    await server.send('PATCH', `${CORE}/secrets/watcher`, { data: null });
    t.strictSame(await waitFor('the key', async () => (await server.get(`${CORE}/secrets/watcher`)).data), data);
  });

  await t.test('one address cannot take every connection, nor keep one', async (t) => {
    const idle = Array.from({ length: 70 }, () =>
      dial({ port, host: '127.0.0.1', localAddress: '127.0.0.2' }).resume(),
    );
    const closed = idle.map((socket) => once(socket, 'close'));
    await Promise.race(closed);
    t.equal(await ask(live.identity), 'no');
    t.ok(
      idle.some((socket) => !socket.closed),
      'it was answered while the others were open',
    );
    await t.resolves(Promise.all(closed));
  });

  await t.test('a watcher that has seen nothing reads the pod, and only so often', async (t) => {
    const client = connect({ kubeconfig: server.kubeconfig });
    t.teardown(() => client.close());
    const deletions = new Deletions(client);
    t.equal(await deletions.isStopping(live.identity), false);
    const flood = await Promise.all(
      Array.from({ length: 100 }, () => deletions.isStopping({ ...live.identity, uid: 'gone' })),
    );
    t.strictSame([flood[0], flood.at(-1)], [true, false]);
  });

  await t.test("a deadline goes by the API server's clock", async (t) => {
    const client = connect({ kubeconfig: server.kubeconfig });
    t.teardown(() => client.close());
    const [later, passed] = await Promise.all(
      [600, 1].map((seconds) => create(`deadline-${seconds}`, { activeDeadlineSeconds: seconds })),
    );
    for (const { path } of [later, passed])
      await server.send('PATCH', `${path}/status`, { status: { startTime: new Date().toISOString() } });
    await becomesYes(passed);
    t.equal(await ask(later.identity), 'no');
    const tomorrow = Date.now() + 86_400_000;
    t.capture(Date, 'now', () => tomorrow);
    t.equal(await new Deletions(client).isStopping(later.identity), false, 'however far ahead ours is');
  });
});
