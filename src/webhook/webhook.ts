// The life of the server: start, serve, drain.
import { once, setMaxListeners } from 'node:events';
import type { Client } from '../kube/client.js';
import { Surroundings } from '../kube/surroundings.js';
import type { Policy } from '../core/index.js';
import { VERSION } from '../base/version.js';
import { type Address, listen } from '../runtime/address.js';
import type { Logger } from '../runtime/logger.js';
import { type MetricsListener, serveMetrics } from '../runtime/metrics.js';
import { type CertificateOptions, keepCertificates } from '../runtime/tls/certificates.js';
import { expiryOf } from '../runtime/tls/key-pair.js';
import { Rotation } from '../runtime/tls/rotation.js';
import { createApp } from './app.js';
import { Drain } from './drain.js';
import { Recorder } from './recorder.js';

export interface WebhookOptions {
  address: Address;
  metricsPort: number | undefined;
  policy: Policy;
  /** Without one, nothing is contacted. */
  client: Client | undefined;
  certificates: CertificateOptions;
  shutdownDelaySeconds: number;
  log: Logger;
  onListening: (port: number) => void;
}

/** Serves until `shutdown` aborts, and resolves once the last request has its answer. */
export async function runWebhook(options: WebhookOptions, shutdown: AbortSignal): Promise<void> {
  const { address, metricsPort, policy, client, log } = options;
  const stopping = once(shutdown, 'abort');
  // Watches and certificates are kept up through the drain, so they end on a signal of their own.
  const background = new AbortController();
  const { signal } = background;
  setMaxListeners(0, signal);

  const recorder = new Recorder(log);
  const onError = (...failure: Parameters<Recorder['syncFailure']>): void => {
    if (!signal.aborted) recorder.syncFailure(...failure);
  };
  const surroundings = client && new Surroundings(client, onError);
  const rotation = new Rotation(log, { signal, onError: onError.bind(undefined, 'certificate') });
  const drain = new Drain();
  const app = createApp({
    contextFor: (namespace) => surroundings?.contextFor(namespace, policy) ?? { policy },
    waitingFor: () => [...(surroundings?.missing ?? []), ...(rotation.ready ? [] : ['caBundle'])],
    recorder,
    drain,
  });
  rotation.on('serve', ({ cert, key, leaf }) => {
    app.server.setSecureContext({ cert, key });
    recorder.certificateExpires(expiryOf(leaf));
  });

  let metrics: MetricsListener | undefined;
  try {
    const certified = once(rotation, 'serve');
    await keepCertificates(options.certificates, rotation);
    void surroundings?.run(signal);
    if (metricsPort !== undefined) metrics = await serveMetrics(recorder.registry, { ...address, port: metricsPort });
    await app.ready();
    await Promise.race([certified, stopping]);
    if (shutdown.aborted) return;

    const port = await listen(app.server, address, '--port');
    log.info(
      { version: VERSION, host: address.host, port, metricsPort: metrics?.port, mode: policy.mode },
      'listening',
    );
    options.onListening(port);
    await stopping;
    log.info('draining');
    await drain.run(app.server, options.shutdownDelaySeconds * 1000);
    log.info('stopped');
  } finally {
    background.abort();
    await Promise.all([app.close(), metrics?.close()]);
  }
}
