// The chart on a real cluster, from the built images.
import { X509Certificate } from 'node:crypto';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { chart } from './chart.js';
import { run } from './processes.js';
import { tool } from './tools.js';
import { waitFor } from './wait.js';

const root = fileURLToPath(new URL('../..', import.meta.url));
const OURS = '/api/v1/namespaces/gracekeeper';

export const SECRET = `${OURS}/secrets/gracekeeper-tls`;
export const CONFIGURATIONS = ['validating', 'mutating'].map(
  (type) => `/apis/admissionregistration.k8s.io/v1/${type}webhookconfigurations/gracekeeper`,
);
export const buildNeeds = ['buildah', 'go', 'busybox', 'node24', 'flock'];

/** Test files run side by side. The lock lets one build, and the others then find the images up to date. */
export const buildImages = (...flags) =>
  run(['flock', 'Dockerfile', process.execPath, 'scripts/images.js', '--stand-ins', ...flags], { cwd: root });

const isReady = (pod) => pod.status.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');

/** The release "gracekeeper" in the namespace "gracekeeper", handled with `helm3` or `helm4`. */
export function releaseOn(cluster, helmName) {
  const env = Object.fromEntries(
    ['CACHE', 'CONFIG', 'DATA'].map((kind) => [`HELM_${kind}_HOME`, join(cluster.folder, 'helm')]),
  );
  const helm = (args, options) =>
    cluster.run([tool(helmName), ...args, '--namespace=gracekeeper'], { env, ...options });
  const deploy = (command, values, flags) =>
    helm([command, 'gracekeeper', chart, '--values=-', ...flags], { input: values });

  async function pods(component = 'webhook') {
    return (await cluster.get(`${OURS}/pods?labelSelector=app.kubernetes.io/component=${component}`)).items;
  }

  /** Waits until the webhook has this many pods, all ready and up to date, and no old one is still draining. */
  function settled(replicas = 2) {
    const condition = async () => {
      const { metadata, status } = await cluster.get('/apis/apps/v1/namespaces/gracekeeper/deployments/gracekeeper');
      const all = await pods();
      const serving = all.filter((pod) => isReady(pod) && !pod.metadata.deletionTimestamp);
      const counts = [all.length, serving.length, status.updatedReplicas ?? 0];
      return status.observedGeneration === metadata.generation && counts.every((count) => count === replicas) && all;
    };
    return waitFor(`${replicas} replicas`, condition, { seconds: 300 });
  }

  return {
    helm,
    pods,
    settled,
    install: (values = {}) => deploy('install', values, ['--create-namespace', '--wait', '--timeout=10m']),
    /** Returns at once; `settled` waits for the pods. */
    upgrade: (values = {}) => deploy('upgrade', values, []),
    async scale(replicas) {
      await cluster.send('PATCH', '/apis/apps/v1/namespaces/gracekeeper/deployments/gracekeeper/scale', {
        spec: { replicas },
      });
      return settled(replicas);
    },
    /** The caBundle of every webhook. */
    async caBundles() {
      const configurations = await Promise.all(CONFIGURATIONS.map((path) => cluster.get(path)));
      return configurations.flatMap(({ webhooks }) => webhooks.map(({ clientConfig }) => clientConfig.caBundle));
    },
    /** The fingerprint of the certificate that each replica presents to a new connection. */
    async servedCertificates() {
      const served = async ({ status }) => {
        const { stdout } = await cluster.run(['openssl', 's_client', '-connect', `${status.podIP}:10250`]);
        return new X509Certificate(stdout).fingerprint256;
      };
      return Promise.all((await pods()).map(served));
    },
    metrics: (pod) => cluster.get(`${OURS}/pods/${pod.metadata.name}:9464/proxy/metrics`),
    /** What explains a failure: the state of our pods and the end of their logs. */
    async diagnosis() {
      const kubectl = async (...args) =>
        (await cluster.kubectl(['-n', 'gracekeeper', ...args], { mayFail: true })).stdout;
      const logs = [
        'logs',
        '--selector=app.kubernetes.io/name=gracekeeper',
        '--all-containers',
        '--prefix',
        '--tail=10',
      ];
      return (await kubectl('get', 'pods')) + (await kubectl(...logs, '--ignore-errors'));
    },
  };
}
