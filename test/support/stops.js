// For tests of the watcher: the StopReport definition, the watcher as the chart runs it, and a kubelet's part in a stop.
import { readFileSync } from 'node:fs';
import { load } from 'js-yaml';
import { chart, gracekeeper } from './audit.js';
import { selfLink } from './objects.js';
import { waitFor } from './wait.js';

const API = '/apis/gracekeeper.dev/v1alpha1';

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
