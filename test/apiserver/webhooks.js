// What the webhook's API server tests share: registering it, and a TCP relay that a test can cut or steer.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';

export const REGISTRATION = '/apis/admissionregistration.k8s.io/v1';
export const KINDS = { validate: 'ValidatingWebhookConfiguration', mutate: 'MutatingWebhookConfiguration' };

const writes = (apiGroups, resources) => ({
  apiGroups,
  apiVersions: ['v1'],
  resources,
  operations: ['CREATE', 'UPDATE'],
});

/** Both configurations, failing closed so that a failed call shows. `clientConfig` is given the route's path. */
export function configurations(name, clientConfig, { selector, rules, timeoutSeconds = 30 } = {}) {
  return Object.entries(KINDS).map(([route, kind]) => ({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind,
    metadata: { name, labels: { 'app.kubernetes.io/managed-by': 'Helm' } },
    webhooks: [
      {
        name: `${route}.gracekeeper.dev`,
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
        failurePolicy: 'Fail',
        timeoutSeconds,
        clientConfig: clientConfig(`/${route}`),
        namespaceSelector: selector?.[route],
        rules: rules ?? [writes([''], ['pods']), ...(route === 'validate' ? [writes(['apps', 'batch'], ['*'])] : [])],
      },
    ],
  }));
}

/** Passes each new connection to the next of `relay.ports`, in turn, as a Service does. With none, it is refused. */
export async function startRelay(t, ports = []) {
  const sockets = new Set();
  let turn = 0;
  const server = createServer((incoming) => {
    if (relay.ports.length === 0) return void incoming.destroy();
    const outgoing = connect(relay.ports[turn++ % relay.ports.length], '127.0.0.1');
    for (const [from, to] of [
      [incoming, outgoing],
      [outgoing, incoming],
    ]) {
      sockets.add(from);
      from.setNoDelay().pipe(to);
      from.on('error', () => to.destroy()).on('close', () => sockets.delete(from));
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const relay = { ports, port: server.address().port, cut: () => sockets.forEach((socket) => socket.destroy()) };
  t.teardown(() => (server.close(), relay.cut()));
  return relay;
}
