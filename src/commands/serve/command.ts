import { resolve } from 'node:path';
import { Command, Option } from 'commander';
import { exampleRequest } from './example.js';
import type { Client } from '../../kube/client.js';
import type { OptionalFact } from '../../sources/cluster/facts.js';
import { GracekeeperError } from '../../base/errors.js';
import { refuseRetiredWrapper } from '../../core/index.js';
import { LOG_LEVELS, type LogLevel } from '../../daemon/levels.js';
import type { CertificateOptions } from './tls/certificates.js';
import { LOOPBACK_NAMES } from './tls/issue.js';
import { localCertificate } from './tls/local.js';
import { address, duration, objectName, port } from '../../cli/arguments.js';
import { factsOption } from '../../cli/facts-option.js';
import { contextOption, kubeconfigOption, loadPolicy, policyOption } from '../../cli/options.js';
import { shutdownSignal } from '../../cli/shutdown.js';

interface ServeFlags {
  host?: string;
  port: number;
  metricsPort?: number;
  policy?: string;
  kubeconfig?: string;
  context?: string;
  facts: readonly OptionalFact[];
  watcher?: string;
  logLevel: LogLevel;
  shutdownDelay?: number;
  tlsCert?: string;
  tlsKey?: string;
  tlsCa?: string;
  tlsSecret?: string;
  service?: string;
  namespace?: string;
  webhookConfiguration?: string;
  certificateLifetime: number;
}

const LOOPBACK = '127.0.0.1';
const YEAR_SECONDS = 365 * 24 * 3600;
const SHUTDOWN_DELAY_IN_POD_SECONDS = 5;

export const serve = new Command('serve')
  .description('run the admission webhook')
  .option('--host <address>', `address to listen on (default: ${LOOPBACK}; in a pod, all)`, address)
  .option('--port <number>', 'HTTPS port; 0 picks a free one', port, 8443)
  .option('--metrics-port <number>', 'serve GET /metrics on this port, in plain HTTP', port)
  // Whoever can reach the port could learn what a ConfigMap holds, so those are read only on request.
  .addOption(factsOption(['services']))
  .option(
    '--watcher <name>',
    "the watcher's Service and Secret, so that a delete need not wait for a postStart",
    objectName,
  )
  .addOption(policyOption())
  .addOption(kubeconfigOption())
  .addOption(contextOption())
  .addOption(new Option('--log-level <level>', 'the least that is logged').choices(LOG_LEVELS).default('info'))
  .option('--shutdown-delay <duration>', 'go on serving after SIGTERM (default: 0s; in a pod, 5s)', duration(0, 3600))
  .option('--tls-cert <file>', 'certificate, reloaded when it changes (default: one made in ./certs)')
  .option('--tls-key <file>', 'its private key')
  .option('--tls-ca <file>', "its CA, to keep in the webhooks' caBundle")
  .addOption(
    new Option('--tls-secret <name>', 'issue a certificate, and share it through this Secret')
      .argParser(objectName)
      .conflicts(['tlsCert', 'tlsKey', 'tlsCa']),
  )
  .option('--service <name>', 'the Service that it is issued for', objectName)
  .option('--namespace <name>', 'of the Secret and the Service (default: the current one)', objectName)
  .option('--webhook-configuration <name>', 'the configurations whose caBundle to keep in step', objectName)
  .addOption(
    new Option('--certificate-lifetime <duration>', 'of an issued certificate, which is renewed two thirds through')
      .argParser(duration(10, 10 * YEAR_SECONDS))
      .default(YEAR_SECONDS, '8760h'),
  )
  .action(run);

async function run(flags: ServeFlags): Promise<void> {
  const policy = loadPolicy(flags.policy);
  refuseRetiredWrapper(policy);
  const { connect, isInCluster } = await import('../../kube/connect.js');
  const inPod = isInCluster();
  const host = flags.host ?? (inPod ? undefined : LOOPBACK);
  const client = inPod || flags.kubeconfig || flags.context ? connect(flags) : undefined;
  if (flags.watcher && !client) throw usage('--watcher needs a cluster: pass --kubeconfig, or run in a pod');
  const reachableAt = host === undefined || host === '0.0.0.0' || host === '::' ? LOOPBACK : host;
  const given = givenCertificates(flags, client);
  const request = { names: [...new Set([...LOOPBACK_NAMES, reachableAt])], lifetimeSeconds: flags.certificateLifetime };
  const certificates = given ?? { files: await localCertificate(resolve('certs'), request) };

  // The server is loaded only now, so that `gracekeeper --help` does not wait for fastify.
  const { runWebhook } = await import('./webhook.js');
  const { createLogger } = await import('../../daemon/logger.js');
  const shutdown = shutdownSignal();
  const onListening = (bound: number): void => {
    if (!given && 'files' in certificates)
      console.error(`\n${exampleRequest(reachableAt, bound, certificates.files.cert)}\n`);
  };
  await runWebhook(
    {
      address: { host, port: flags.port },
      metricsPort: flags.metricsPort,
      policy,
      client,
      facts: flags.facts,
      watcher: flags.watcher,
      certificates,
      shutdownDelaySeconds: flags.shutdownDelay ?? (inPod ? SHUTDOWN_DELAY_IN_POD_SECONDS : 0),
      log: createLogger(flags.logLevel),
      onListening,
    },
    shutdown,
  ).finally(() => client?.close());
}

function givenCertificates(flags: ServeFlags, client: Client | undefined): CertificateOptions | undefined {
  const { tlsCert: cert, tlsKey: key, tlsCa: ca, tlsSecret, service, webhookConfiguration: name } = flags;
  if (name && !client) throw usage('--webhook-configuration needs a cluster: pass --kubeconfig, or run in a pod');
  const webhooks = name && client ? { client, name } : undefined;
  if (tlsSecret) {
    if (!service || !webhooks) throw usage('--tls-secret needs --service and --webhook-configuration');
    const namespace = flags.namespace ?? webhooks.client.namespace;
    return { secret: { name: tlsSecret, namespace, service, lifetimeSeconds: flags.certificateLifetime }, webhooks };
  }
  const files = givenFiles(cert, key, ca);
  if (Boolean(ca) !== Boolean(name))
    throw usage('without --tls-secret, --tls-ca and --webhook-configuration go together');
  return files && { files, webhooks };
}

function givenFiles(cert?: string, key?: string, ca?: string): { cert: string; key: string; ca?: string } | undefined {
  if (cert && key) return { cert, key, ca };
  if ((cert ?? key ?? ca) !== undefined) throw usage('a certificate from files needs both --tls-cert and --tls-key');
  return undefined;
}

function usage(message: string): GracekeeperError {
  return new GracekeeperError('usage', message);
}
