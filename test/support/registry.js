// Debian's docker-registry inside a test cluster's network, with TLS that the cluster's containerd trusts.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { run } from './processes.js';
import { tool } from './tools.js';
import { waitFor } from './wait.js';

const NODE_IP = '10.200.0.1';
const host = `${NODE_IP}:5000`;
export const LOGIN = 'releaser:not-a-secret';
/** That login, as `htpasswd -nB` writes it. */
export const HTPASSWD = 'releaser:$2b$04$Vw5tnIc7SzV.0gtIkuRvo.sxGO6d1yHvxfq08VfMLqG7RKXxDkyfS\n';

/** A registry that is not yet running. It keeps its content from one `serve` to the next. */
export async function registryIn(cluster) {
  const folder = join(cluster.folder, 'registry');
  const trusted = join(cluster.folder, 'registries', host);
  for (const path of [folder, trusted]) mkdirSync(path, { recursive: true });
  const [certificate, key, htpasswd] = [join(trusted, 'ca.crt'), join(folder, 'tls.key'), join(folder, 'htpasswd')];
  const newKey = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', key];
  const names = ['-subj', '/CN=registry', '-addext', `subjectAltName=IP:${NODE_IP}`];
  await run([tool('openssl'), 'req', '-x509', ...newKey, ...names, '-out', certificate]);
  writeFileSync(htpasswd, HTPASSWD);
  const dockerConfig = JSON.stringify({ auths: { [host]: { auth: btoa(LOGIN) } } });
  writeFileSync(join(folder, 'config.json'), dockerConfig);
  let server;

  return {
    host,
    /** What `docker login` would have stored, and what a pull secret holds. */
    dockerConfig,
    /** The environment of a client that trusts the registry, and has either its login or none at all. */
    clientEnv: ({ login }) => ({
      SSL_CERT_FILE: certificate,
      DOCKER_CONFIG: login ? folder : join(folder, 'nobody'),
    }),
    /** Starts the registry, in place of one that runs. */
    async serve({ password, tls = true }) {
      await server?.stop();
      const config = {
        version: 0.1,
        storage: { filesystem: { rootdirectory: join(folder, 'storage') } },
        http: { addr: host, ...(tls && { tls: { certificate, key } }) },
        ...(password && { auth: { htpasswd: { realm: 'test', path: htpasswd } } }),
      };
      writeFileSync(join(folder, 'registry.yaml'), JSON.stringify(config));
      server = cluster.spawn([tool('docker-registry'), 'serve', join(folder, 'registry.yaml')]);
      await waitFor('the registry to listen', () => server.output().includes('listening on'));
    },
    /** What it has logged since the last `serve`. */
    log: () => server.output(),
  };
}
