import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { apiClient, attach } from './api.js';
import { freePorts, run, start, whenAbandoned } from './processes.js';
import { obstacle, requireTools, tool } from './tools.js';
import { waitFor } from './wait.js';

const needs = ['etcd', 'kube-apiserver', 'kubectl'];

/**
 * A real etcd and kube-apiserver on loopback, stopped when `t` ends. No controller runs. Resolves with undefined,
 * after a visible skip, if the tools are missing. A script passes no `t`, and calls `stop()` itself.
 */
export async function startApiServer(t, { flags = [] } = {}) {
  if (t && !requireTools(t, needs)) return undefined;
  if (obstacle(needs)) throw new Error(`An API server ${obstacle(needs)}`);

  const folder = mkdtempSync(join(tmpdir(), 'gracekeeper-apiserver-'));
  const dismissGuard = whenAbandoned(['sh', '-c', 'sleep 1; rm -rf "$0"', folder]);
  const children = [];
  async function stop() {
    await Promise.all(children.map((child) => child.stop()));
    rmSync(folder, { recursive: true, force: true });
    dismissGuard();
  }
  attach(t, stop);

  const [port, etcdPort, peerPort] = await freePorts(3);
  const url = `https://127.0.0.1:${port}`;
  const token = randomUUID();
  const caFile = join(folder, 'apiserver.crt');
  const kubeconfig = join(folder, 'kubeconfig');
  // Collecting garbage less often saves Kubernetes' programs about a quarter of their CPU time.
  const env = {
    ...process.env,
    KUBECONFIG: kubeconfig,
    KUBECACHEDIR: join(folder, 'cache'),
    NO_PROXY: '127.0.0.1',
    GOGC: '400',
  };
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  writeFileSync(join(folder, 'accounts.key'), privateKey.export({ type: 'sec1', format: 'pem' }));
  writeFileSync(join(folder, 'tokens.csv'), `${token},admin,admin,system:masters\n`);

  function writeKubeconfig(file, userToken) {
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      'current-context': 'local',
      clusters: [{ name: 'local', cluster: { server: url, 'certificate-authority': caFile } }],
      users: [{ name: 'user', user: { token: userToken } }],
      contexts: [{ name: 'local', context: { cluster: 'local', user: 'user' } }],
    };
    writeFileSync(file, JSON.stringify(config));
    return file;
  }
  writeKubeconfig(kubeconfig, token);

  const connection = { host: '127.0.0.1', port };
  const client = apiClient({
    connection,
    token,
    kubectl: (args, options) => run([tool('kubectl'), ...args], { env, ...options }),
  });

  let server;
  async function launch() {
    server = start([tool('kube-apiserver'), ...serverFlags(port, etcdPort), ...flags], { cwd: folder, env });
    children.push(server);
    const ready = async () => {
      connection.ca = readFileSync(caFile);
      return (await client.get('/readyz')) && client.get('/api/v1/namespaces/default');
    };
    await waitFor('kube-apiserver to be ready', () => server.exitCode !== null || ready(), { seconds: 240 });
    if (server.exitCode !== null) throw new Error(`kube-apiserver exited: ${server.output().slice(-2000)}`);
  }

  children.push(start([tool('etcd'), ...etcdFlags(etcdPort, peerPort)], { cwd: folder, stdio: 'ignore' }));
  await launch();

  return {
    ...client,
    url,
    token,
    caFile,
    kubeconfig,
    folder,
    etcdUrl: `http://127.0.0.1:${etcdPort}`,
    run: (argv, options) => run(argv, { ...options, env: { ...env, ...options?.env } }),
    spawn(argv, options) {
      children.push(start(argv, { ...options, env: { ...env, ...options?.env } }));
      return children.at(-1);
    },
    /** A kubeconfig with the rights of a ServiceAccount that exists. */
    async kubeconfigFor(namespace, account) {
      const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${account}/token`;
      const { status } = await client.send('POST', path, { spec: {} });
      return writeKubeconfig(join(folder, `${namespace}.${account}.kubeconfig`), status.token);
    },
    /** Kills the API server and starts it again on the same port and data. `whileDown` runs in between. */
    async restart(whileDown) {
      await server.stop();
      await whileDown?.();
      await launch();
    },
    stop,
  };
}

function etcdFlags(port, peerPort) {
  return [
    '--data-dir=etcd',
    '--unsafe-no-fsync',
    `--listen-client-urls=http://127.0.0.1:${port}`,
    `--advertise-client-urls=http://127.0.0.1:${port}`,
    `--listen-peer-urls=http://127.0.0.1:${peerPort}`,
    `--initial-advertise-peer-urls=http://127.0.0.1:${peerPort}`,
    `--initial-cluster=default=http://127.0.0.1:${peerPort}`,
  ];
}

function serverFlags(port, etcdPort) {
  return [
    `--etcd-servers=http://127.0.0.1:${etcdPort}`,
    '--bind-address=127.0.0.1',
    '--advertise-address=127.0.0.1',
    // The `kubernetes` Service may not point at a loopback address.
    '--endpoint-reconciler-type=none',
    `--secure-port=${port}`,
    '--cert-dir=.',
    '--token-auth-file=tokens.csv',
    '--authorization-mode=RBAC',
    '--service-cluster-ip-range=10.96.0.0/16',
    '--service-account-issuer=https://kubernetes.default.svc',
    '--service-account-key-file=accounts.key',
    '--service-account-signing-key-file=accounts.key',
    '--allow-privileged',
    // With no controller to make each namespace's ServiceAccount, this plugin would refuse every pod.
    '--disable-admission-plugins=ServiceAccount',
  ];
}
