// How the client meets answers that a healthy API server does not give. test/apiserver covers the real one.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import * as z from 'zod';
import { connect } from '#lib/kube/connect.js';
import { readRevisions } from '#lib/sources/cluster/revisions.js';
import { startStubApi } from '../support/stub-api.js';

async function clientOf(t, handler, cluster) {
  const { kubeconfig } = await startStubApi(t, handler, { prefix: '/prefix', cluster });
  return connect({ kubeconfig });
}

const anything = z.unknown();

async function collect(iterable) {
  const all = [];
  for await (const item of iterable) all.push(item);
  return all;
}

t.test('a 429 is retried ten times, and then reported', async (t) => {
  let requests = 0;
  const client = await clientOf(t, (_, response) => {
    requests++;
    response.writeHead(429, { 'retry-after': '0' }).end('{"message":"slow\\ndown"}');
  });
  await t.rejects(client.get('/x', anything), { status: 429, message: 'slow down' });
  t.equal(requests, 11);
});

t.test('a read whose connection drops is sent again, and a write is not', async (t) => {
  const methods = [];
  const client = await clientOf(t, ({ method, socket }, response) => {
    const count = methods.push(method);
    if (count === 2) response.write('"half', () => socket.destroy());
    else if (count === 3) response.end('"whole"');
    else socket.destroy();
  });
  t.equal(await client.get('/x', anything), 'whole');
  await t.rejects(client.request('POST', '/x', anything), { code: 'cluster-unreachable' });
  t.strictSame(methods, ['GET', 'GET', 'GET', 'POST']);
});

t.test('giving up ends the wait for a retry, with the reason given', async (t) => {
  const controller = new AbortController();
  const client = await clientOf(t, (_, response) => {
    response
      .writeHead(429, { 'retry-after': '30' })
      .end(() => setTimeout(() => controller.abort(new Error('bye')), 50));
  });
  await t.rejects(client.get('/x', anything, { signal: controller.signal }), { message: 'bye' });
});

t.test('a compressed answer is read, from below the path of the server address', async (t) => {
  const client = await clientOf(t, (request, response) => {
    response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync(JSON.stringify(request.url)));
  });
  t.equal(await client.get('/x', z.string(), { query: { a: 'b c', none: undefined } }), '/prefix/x?a=b+c');
});

t.test('lines are whole, however the stream is cut', async (t) => {
  const bytes = Buffer.from('"één"\n"two"\n');
  const client = await clientOf(t, async (_, response) => {
    for (const byte of bytes) await new Promise((resolve) => response.write(Buffer.of(byte), resolve));
    response.end();
  });
  t.strictSame(await collect(client.lines('/x', z.string())), ['één', 'two']);
});

t.test('an answer that is cut off, silent or not from Kubernetes is an error that says so', async (t) => {
  const client = await clientOf(t, (request, response) => {
    if (request.url.endsWith('/cut')) response.write('{"items":', () => response.destroy());
    if (request.url.endsWith('/stalled')) response.write('{');
    if (request.url.endsWith('/login')) response.end('<html>');
    if (request.url.endsWith('/gateway')) response.writeHead(502).end('<html>');
  });
  await t.rejects(client.get('/cut', anything), { code: 'cluster-unreachable' });
  await t.rejects(collect(client.lines('/cut', anything)), { code: 'cluster-unreachable' });
  await t.rejects(client.get('/silent', anything, { idleSeconds: 0.1 }), /cannot reach .*timed out/);
  await t.rejects(client.get('/stalled', anything, { idleSeconds: 0.1 }), /cannot reach .*timed out/);
  await t.rejects(client.get('/login', z.object({})), /no Kubernetes answer: it is not JSON/);
  await t.rejects(client.get('/gateway', anything), { status: 502, message: /answered HTTP 502/ });
});

t.test("a proxy's refusal is not taken for the cluster's", async (t) => {
  const proxy = createServer().on('connect', (_, socket) => socket.end('HTTP/1.1 403 Forbidden\r\n\r\n'));
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => proxy.close());
  const client = await clientOf(t, () => {}, { 'proxy-url': `http://127.0.0.1:${proxy.address().port}` });
  await t.rejects(client.get('/x', anything), { code: 'cluster-unreachable', message: /the proxy answered HTTP 403/ });
});

t.test('a list whose token expires with no way to resume fails, rather than pass as whole', async (t) => {
  const client = await clientOf(t, (request, response) => {
    if (request.url.includes('continue')) response.writeHead(410).end('{"message":"too old"}');
    else response.end('{"metadata":{"continue":"next"},"items":[{}]}');
  });
  await t.rejects(collect(client.list('/x', anything)), { status: 410 });
});

t.test('a look-up of revisions gives up on an answer that is too slow or too long', async (t) => {
  const client = await clientOf(t, ({ url }, response) => {
    if (url.includes('/long/')) response.setHeader('content-encoding', 'gzip').end(gzipSync(' '.repeat(5_000_000)));
  });
  const lookUp = (namespace) =>
    readRevisions(client, { kind: 'Deployment', namespace, uid: 'u', object: { spec: { selector: {} } } });
  t.match(await lookUp('long'), { failure: /gave more than 4194304 bytes/ });
  t.match(await lookUp('silent'), { failure: /did not answer within/ });
});
