// Runs a kubeconfig's `exec` plugin, which is how EKS, GKE and AKS users sign in.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { isatty } from 'node:tty';
import * as z from 'zod';
import { GracekeeperError, messageOf } from '../base/errors.js';
import { readPem, type PluginEntry, type Target } from './kubeconfig.js';

const answerSchema = z.object({
  status: z
    .object({
      token: z.string().optional(),
      clientCertificateData: z.string().optional(),
      clientKeyData: z.string().optional(),
      expirationTimestamp: z.string().nullish(),
    })
    .refine((status) => Boolean(status.token) || Boolean(status.clientCertificateData && status.clientKeyData)),
});

export type PluginCredential = z.infer<typeof answerSchema>['status'];

export async function runPlugin(plugin: PluginEntry, target: Target): Promise<PluginCredential> {
  const interactive = plugin.interactiveMode !== 'Never' && isatty(0);
  const spec = { interactive, cluster: plugin.provideClusterInfo ? clusterInfo(target) : undefined };
  const child = spawn(plugin.command, plugin.args ?? [], {
    env: {
      ...process.env,
      ...Object.fromEntries((plugin.env ?? []).map(({ name, value }) => [name, value])),
      KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion: plugin.apiVersion, kind: 'ExecCredential', spec }),
    },
    // A plugin prompts, and explains its failures, on standard error.
    stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
  });
  const [output] = await Promise.all([text(child.stdout), once(child, 'close')]).catch((error: unknown) => {
    throw failed(plugin, `could not be run: ${messageOf(error)}. ${plugin.installHint ?? ''}`.trim());
  });
  if (child.exitCode !== 0) throw failed(plugin, `failed (${child.signalCode ?? `exit code ${child.exitCode ?? 0}`})`);
  try {
    return answerSchema.parse(JSON.parse(output)).status;
  } catch {
    throw failed(plugin, 'printed no ExecCredential with a token or a client certificate');
  }
}

function clusterInfo({ server, cluster }: Target): object {
  const authority = readPem(cluster['certificate-authority-data'], cluster['certificate-authority']);
  return {
    server,
    'tls-server-name': cluster['tls-server-name'],
    'insecure-skip-tls-verify': cluster['insecure-skip-tls-verify'] ?? undefined,
    'certificate-authority-data': authority && Buffer.from(authority).toString('base64'),
    'proxy-url': cluster['proxy-url'],
    config: cluster.extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension,
  };
}

function failed(plugin: PluginEntry, what: string): GracekeeperError {
  return new GracekeeperError('credentials', `the kubeconfig's credential plugin "${plugin.command}" ${what}`);
}
