import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { apiClient, attach } from './api.js';
import { writeImage } from './image.js';
import { run, start, whenAbandoned } from './processes.js';
import { obstacle, requireTools } from './tools.js';
import { waitFor } from './wait.js';

const script = fileURLToPath(new URL('../../scripts/cluster.sh', import.meta.url));
const relay = fileURLToPath(new URL('relay.js', import.meta.url));
const needs = 'etcd kubelet kubectl containerd runc cni-bridge busybox ip iptables nsenter pgrep openssl'.split(' ');

/** The image that every cluster has: static busybox, with all its applets in /bin. */
export const busybox = 'localhost/busybox:test';

/**
 * A real cluster in a network of its own, taken down when `t` ends or this process does. Resolves with
 * undefined, after a visible skip, if it cannot run here. A script passes no `t`, and calls `stop()` itself. The first node is
 * `node`, and with `twoNodes` there is also `node2`, which reaches the first at 10.200.0.1 and not on loopback.
 */
export async function startCluster(t, { twoNodes = false } = {}) {
  if (t && !requireTools(t, needs, { root: true })) return undefined;
  if (obstacle(needs, { root: true })) throw new Error(`A cluster ${obstacle(needs, { root: true })}`);

  const folder = mkdtempSync(join(tmpdir(), 'gracekeeper-cluster-'));
  const env = { ...process.env, CLUSTER: folder };
  const withEnv = (options) => ({ ...options, env: { ...env, ...options?.env, CLUSTER: folder } });
  const control = (args, options) => run([script, ...args], withEnv(options));
  const dismissGuard = whenAbandoned([script, 'down'], env);
  const children = [];
  async function stop() {
    await Promise.all(children.map((child) => child.stop()));
    await control(['down']);
    rmSync(folder, { recursive: true, force: true });
    dismissGuard();
  }
  attach(t, stop);

  function spawn(argv, options) {
    children.push(start([script, 'run', '--net', ...argv], withEnv(options)));
    return children.at(-1);
  }

  await control(twoNodes ? ['up', '--two-nodes'] : ['up']);
  const socketPath = join(folder, 'api.sock');
  spawn([process.execPath, relay, socketPath]);
  const token = readFileSync(join(folder, 'tokens.csv'), 'utf8').split(',')[0];
  const caFile = join(folder, 'api.crt');
  const client = apiClient({
    connection: { socketPath, host: '127.0.0.1', ca: readFileSync(caFile) },
    token,
    kubectl: (args, options) => control(['run', '--net', 'kubectl', ...args], options),
  });
  const { gitVersion } = await waitFor('the relay to the API server', () => client.get('/version'));
  const importImage = (archive) => control(['import', archive]);
  const restartApiServer = () => control(['restart-apiserver']);

  return {
    ...client,
    version: gitVersion,
    /** This address and kubeconfig work only for commands given to `run` or `spawn`. */
    url: 'https://127.0.0.1:6443',
    kubeconfig: join(folder, 'kubeconfig'),
    token,
    caFile,
    folder,
    /** Runs a command to its end on the node: in the cluster's network, and seeing only its processes. */
    run: (argv, options) => control(['run', ...argv], options),
    /** Starts a process in the cluster's network, as `start` of processes.js does. */
    spawn,
    importImage,
    imageFromFiles: async (tag, files, config) => importImage(await writeImage(folder, tag, files, config)),
    restartKubelet: () => control(['restart-kubelet']),
    /** Stops the second node dead: its kubelet, its containers and its network. */
    killNode2: () => control(['kill-node2']),
    startNode2: () => control(['start-node2']),
    restartApiServer,
    restart: restartApiServer,
    stop,
  };
}
