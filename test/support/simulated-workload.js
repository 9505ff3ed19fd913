// A workload whose pods run and stop on an API server that has neither controllers nor a node.
import { selfLink } from './objects.js';
import { finishStop, markRunning } from './stops.js';

/** A StatefulSet owns its pods directly, and so needs nothing in between. */
export function createStatefulSet(server, namespace, name, container = {}) {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: { containers: [{ name: 'app', image: 'app:1', ...container }] } };
  const statefulSet = { metadata: { name }, spec: { selector: { matchLabels: labels }, template } };
  return server.send('POST', `/apis/apps/v1/namespaces/${namespace}/statefulsets`, statefulSet);
}

/** Creates a pod of a workload, and resolves with it once it is running. */
export async function runPod(server, { apiVersion, kind, metadata, spec: { template } }, name) {
  const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true }];
  const pod = {
    metadata: { ...template.metadata, name, ownerReferences },
    spec: { ...template.spec, nodeName: 'node' },
  };
  return markRunning(server, await server.send('POST', `/api/v1/namespaces/${metadata.namespace}/pods`, pod));
}

/** Deletes a pod, and ends its containers as `finishStop` does. Resolves with when the stop began. */
export async function stopPod(server, pod, endings) {
  const deleted = await server.send('DELETE', selfLink(pod));
  await finishStop(server, deleted, endings);
  const { deletionTimestamp, deletionGracePeriodSeconds } = deleted.metadata;
  return new Date(Date.parse(deletionTimestamp) - deletionGracePeriodSeconds * 1000).toISOString().replace('.000', '');
}
