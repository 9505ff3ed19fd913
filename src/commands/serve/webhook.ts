// Puts the webhook's tasks together: the facts, the certificate, the metrics and the server itself.
import { once } from 'node:events';
import type { Client } from '../../kube/client.js';
import type { OptionalFact } from '../../sources/cluster/facts.js';
import { readRevisions } from '../../sources/cluster/revisions.js';
import { WatchedFacts } from '../../sources/cluster/watched-facts.js';
import { withoutWatcher, type Policy } from '../../core/index.js';
import { VERSION } from '../../base/version.js';
import { type Address, listen } from '../../daemon/address.js';
import type { Logger } from '../../daemon/logger.js';
import { aborted, Manager } from '../../daemon/manager.js';
import { serveMetrics } from '../../daemon/metrics.js';
import { addCertificateTasks, type CertificateOptions } from './tls/certificates.js';
import { expiryOf } from './tls/key-pair.js';
import { createApp } from './app.js';
import { GracefulShutdown } from './graceful-shutdown.js';
import { Recorder } from './recorder.js';
import { WatcherLink } from './watcher-link.js';

/** Everything that `serve` is configured with. */
export interface WebhookOptions {
  address: Address;
  metricsPort: number | undefined;
  policy: Policy;
  /** Without a client, no cluster is contacted and no fact is known. */
  client: Client | undefined;
  facts: readonly OptionalFact[];
  /** The name of the watcher's Service and Secret, if there is a watcher. */
  watcher: string | undefined;
  certificates: CertificateOptions;
  shutdownDelaySeconds: number;
  log: Logger;
  onListening: (port: number) => void;
}

/** Serves until `stop` aborts, and resolves once the last request has its answer. */
export async function runWebhook(options: WebhookOptions, stop: AbortSignal): Promise<void> {
  const { address, metricsPort, policy, client, log } = options;
  const manager = new Manager();
  const recorder = new Recorder(log);
  const facts = client && new WatchedFacts(client, recorder.syncFailure.bind(recorder), options.facts);
  const watcher =
    client && options.watcher !== undefined
      ? new WatcherLink(client, options.watcher, recorder.syncFailure.bind(recorder, 'watcher'))
      : undefined;
  manager.add(facts, watcher);
  const onError = recorder.syncFailure.bind(recorder, 'certificate');
  const rotation = await addCertificateTasks(manager, options.certificates, { log, onError });
  const shutdown = new GracefulShutdown();
  const app = createApp({
    policy: watcher ? policy : withoutWatcher(policy),
    factsFor: async (workload, route) => ({
      ...(await facts?.factsFor(workload, route === 'validate' ? 'warnings' : 'injection')),
      watcher: watcher?.endpoint,
    }),
    revisionsOf: async (workload) => client && readRevisions(client, workload),
    waitingFor: () => manager.waitingFor(),
    recorder,
    shutdown,
  });
  rotation.on('serve', ({ cert, key, leaf }) => {
    app.server.setSecureContext({ cert, key });
    recorder.certificateExpires(expiryOf(leaf));
  });

  await app.ready();
  const metrics =
    metricsPort === undefined ? undefined : await serveMetrics(recorder.registry, { ...address, port: metricsPort });

  async function serve(signal: AbortSignal): Promise<void> {
    await once(rotation, 'serve', { signal });
    const port = await listen(app.server, address, '--port');
    const { host } = address;
    log.info({ version: VERSION, host, port, metricsPort: metrics?.port, mode: policy.mode }, 'listening');
    options.onListening(port);
    await aborted(signal);
    log.info('draining');
    await shutdown.run(app.server, options.shutdownDelaySeconds * 1000);
    log.info('stopped');
  }
  // The server is added last and so stops first: facts and certificates stay current until its last answer.
  manager.add(metrics, { run: serve });
  await manager.run(stop).finally(() => app.close());
}
