// For tests of the watcher: the StopReport definition, the watcher as the chart runs it, and a kubelet's part in a stop.
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { load } from 'js-yaml';
import { chart, gracekeeper } from './audit.js';
import { selfLink } from './objects.js';
import { waitFor } from './wait.js';

const API = '/apis/gracekeeper.dev/v1alpha1';

const RELAY = fileURLToPath(new URL('relay.js', import.meta.url));
const NODE = '10.200.0.1';

export const stopReportDefinition = load(readFileSync(`${chart}/files/stop-report-definition.yaml`, 'utf8'));

export const stopReportsPath = (namespace) => `${API}${namespace ? `/namespaces/${namespace}` : ''}/stopreports`;

export async function installStopReports(target) {
  await target.send('POST', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', {
    metadata: { name: 'stopreports.gracekeeper.dev' },
    spec: stopReportDefinition,
  });
  await waitFor('StopReport to be served', () => target.get(stopReportsPath()));
}

/** Resolves with the process, once it sees every stop that begins. */
export async function startWatcher(target, { kubeconfig = target.kubeconfig, args = [] } = {}) {
  const flags = ['-A', '--interval=1h', '--record-stops', `--kubeconfig=${kubeconfig}`, ...args];
  const watcher = target.spawn([...gracekeeper, 'audit', ...flags]);
  await waitFor('the watcher to start', () => watcher.exitCode !== null || watcher.output().includes('watching pods'));
  if (watcher.exitCode !== null) throw new Error(`The watcher exited: ${watcher.output()}`);
  return watcher;
}

/** Replicas behind the Service `watcher`, as the chart has them, but as processes on the first node. */
export async function startWatchers(cluster, ports) {
  const metadata = { name: 'watcher' };
  await installStopReports(cluster);
  await cluster.send('POST', '/api/v1/namespaces/default/secrets', { metadata });
  await cluster.send('POST', '/api/v1/namespaces/default/services', { metadata, spec: { ports: [{ port: 80 }] } });
  return Promise.all(
    ports.map(async (port) => {
      await cluster.send('POST', '/apis/discovery.k8s.io/v1/namespaces/default/endpointslices', {
        metadata: { name: `watcher-${port}`, labels: { 'kubernetes.io/service-name': 'watcher' } },
        addressType: 'IPv4',
        ports: [{ name: '', port }],
        endpoints: [{ addresses: [NODE] }],
      });
      // Outside a pod the watcher listens on loopback, which no Service can name.
      cluster.spawn([process.execPath, RELAY, `${NODE}:${port}`, String(port)]);
      return startWatcher(cluster, { args: [`--watcher-port=${port}`, '--watcher-secret=watcher'] });
    }),
  );
}

/** Resolves with the report of this name, such as `deployment-web`, once it holds that many stops. */
export function reportWith(target, namespace, name, count = 1) {
  return waitFor(`${count} stops in ${namespace}/${name}`, async () => {
    const report = await target.get(`${stopReportsPath(namespace)}/${name}`);
    return report?.stops.length >= count && report;
  });
}

function statusesOf({ spec }, stateOf) {
  const status = ({ name, image }) => ({
    name,
    image,
    imageID: '',
    ready: false,
    restartCount: 0,
    state: stateOf(name),
  });
  return { initContainerStatuses: spec.initContainers?.map(status), containerStatuses: spec.containers.map(status) };
}

/** Gives a pod the status of one that runs. The pod needs a `nodeName`, or its delete has no grace period. */
export function markRunning(api, pod) {
  const startTime = new Date();
  const status = { phase: 'Running', startTime, ...statusesOf(pod, () => ({ running: { startedAt: startTime } })) };
  return api.send('PATCH', `${selfLink(pod)}/status`, { status });
}

/** Gives a deleted pod its last status. `endings` has `{ seconds, exitCode, reason, message }` by container. */
export function markStopped(api, deleted, endings = {}) {
  const { deletionTimestamp, deletionGracePeriodSeconds } = deleted.metadata;
  const began = Date.parse(deletionTimestamp) - deletionGracePeriodSeconds * 1000;
  const stateOf = (name) => {
    const { seconds = 1, exitCode = 0, reason = exitCode ? 'Error' : 'Completed', message } = endings[name] ?? {};
    return { terminated: { exitCode, reason, message, finishedAt: new Date(began + seconds * 1000) } };
  };
  return api.send('PATCH', `${selfLink(deleted)}/status`, {
    status: { phase: 'Failed', ...statusesOf(deleted, stateOf) },
  });
}

/** Ends the stop of a deleted pod as its kubelet would: the last status, and then the removal. */
export async function finishStop(api, deleted, endings) {
  await markStopped(api, deleted, endings);
  await api.send('DELETE', selfLink(deleted), { gracePeriodSeconds: 0 });
}
