// Runs a kubeconfig's `exec` plugin, which is how EKS, GKE and AKS users sign in. The client library's runner
// hides the plugin's prompts, tells it nothing of the cluster, and keeps a token that the server has refused.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { isatty } from 'node:tty';
import * as z from 'zod';
import { GracekeeperError, messageOf } from '../base/errors.js';
import type { Target } from './kubeconfig.js';
import { allowedPlugin } from './kuberc.js';

export const pluginSchema = z.object({
  apiVersion: z.string(),
  command: z.string(),
  args: z.array(z.string()).nullish(),
  env: z.array(z.object({ name: z.string(), value: z.string().nullish() })).nullish(),
  installHint: z.string().nullish(),
  provideClusterInfo: z.boolean().nullish(),
  interactiveMode: z.string().nullish(),
});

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

type PluginEntry = z.infer<typeof pluginSchema>;
type PluginCredential = z.infer<typeof answerSchema>['status'];

/** Keeps a plugin's credential until it expires, and then runs the plugin once, however many requests are waiting. */
export class CredentialPlugin {
  #current: PluginCredential | undefined;
  #next: Promise<PluginCredential> | undefined;

  constructor(
    private readonly plugin: PluginEntry,
    private readonly target: Target,
  ) {}

  /** `ca` is the cluster's CA, which the plugin may ask to be told. */
  async credential(ca: unknown): Promise<PluginCredential> {
    const expiry = this.#current?.expirationTimestamp;
    if (this.#current && (!expiry || Date.now() < Date.parse(expiry))) return this.#current;
    this.#next ??= run(this.plugin, clusterInfo(this.target, ca)).finally(() => (this.#next = undefined));
    return (this.#current = await this.#next);
  }

  forget(): void {
    this.#current = undefined;
  }
}

async function run(plugin: PluginEntry, cluster: object): Promise<PluginCredential> {
  const interactive = plugin.interactiveMode !== 'Never' && isatty(0);
  const spec = { interactive, cluster: plugin.provideClusterInfo ? cluster : undefined };
  const child = spawn(allowedPlugin(plugin.command), plugin.args ?? [], {
    env: {
      ...process.env,
      ...Object.fromEntries((plugin.env ?? []).map(({ name, value }) => [name, value ?? ''])),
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

function clusterInfo({ cluster, extras }: Target, ca: unknown): object {
  return {
    server: cluster.server,
    'tls-server-name': cluster.tlsServerName,
    'insecure-skip-tls-verify': cluster.skipTLSVerify || undefined,
    'certificate-authority-data': Buffer.isBuffer(ca) ? ca.toString('base64') : undefined,
    'proxy-url': cluster.proxyUrl,
    config: extras.extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension,
  };
}

function failed(plugin: PluginEntry, what: string): GracekeeperError {
  return new GracekeeperError('credentials', `the kubeconfig's credential plugin "${plugin.command}" ${what}`);
}
