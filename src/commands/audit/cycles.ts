// `audit --interval`: scans, and publishes if asked, until told to stop. No failure of one cycle ends it.
import type { Registry } from 'prom-client';
import type { Client } from '../../kube/client.js';
import { pause, retry } from '../../kube/retry.js';
import { GracekeeperError } from '../../base/errors.js';
import { totalsOf } from '../../report/result.js';
import type { Address } from '../../daemon/address.js';
import { traceOf } from '../../daemon/error-trace.js';
import { Leader } from '../../daemon/leader.js';
import { createLogger, type Logger } from '../../daemon/logger.js';
import { Manager, type Runnable } from '../../daemon/manager.js';
import { serveMetrics } from '../../daemon/metrics.js';
import { AuditMetrics, type CycleOutcome } from './metrics.js';
import { NO_REPORT_API, publish } from './publish.js';
import { scan, type ScanOptions } from './scan.js';

const FIRST_RETRY_MS = 5000;
const MAX_LOGGED_PROBLEMS = 20;

/** What each cycle scans, and where its results go. */
export interface CycleOptions extends ScanOptions {
  intervalSeconds: number;
  publish: boolean;
  metricsAddress: Address | undefined;
  /** The name of the Lease by which replicas choose the one that scans. */
  lease?: string | undefined;
  /** Makes a task that shares the process, its log and its metrics port, and that no cycle's failure reaches. */
  companion?: ((log: Logger, registry: Registry, isScanning: () => boolean) => Runnable) | undefined;
}

/** Audits once in each interval, until `stop` aborts. A cycle that fails is tried again sooner. */
export async function runCycles(client: Client, options: CycleOptions, stop: AbortSignal): Promise<void> {
  const { intervalSeconds, metricsAddress, lease } = options;
  const [log, metrics] = [createLogger(), new AuditMetrics()];
  const manager = new Manager();
  const isReady = (): boolean => manager.waitingFor().length === 0;
  const listener = metricsAddress && (await serveMetrics(metrics.registry, metricsAddress, isReady));
  let [startedAt, isScanning] = [0, false];
  const onFailure = (error: unknown): void => {
    const cause = error instanceof GracekeeperError ? { cause: error.message } : { fault: traceOf(error) };
    log.error(cause, 'the cycle failed, and will be tried again');
    metrics.recordCycle('failed', (performance.now() - startedAt) / 1000);
  };
  async function repeat(signal: AbortSignal): Promise<void> {
    const attempt = async (): Promise<void> => {
      startedAt = performance.now();
      const outcome = await cycle(client, { ...options, signal }, log, metrics);
      metrics.recordCycle(outcome, (performance.now() - startedAt) / 1000);
    };
    for (;;) {
      await retry(attempt, { firstMs: FIRST_RETRY_MS, maxMs: intervalSeconds * 1000, signal, onFailure });
      await pause(intervalSeconds * 1000, signal);
    }
  }
  async function run(signal: AbortSignal): Promise<void> {
    isScanning = true;
    metrics.showGauges();
    await repeat(signal).finally(() => {
      isScanning = false;
      metrics.hideGauges();
    });
  }
  log.info({ server: client.server, intervalSeconds, metricsPort: listener?.port }, 'auditing');
  const companion = options.companion?.(log, metrics.registry, () => isScanning);
  await manager.add(listener, companion, lease ? new Leader(client, lease, { run }, log) : { run }).run(stop);
  log.info('stopped');
}

async function cycle(client: Client, options: CycleOptions, log: Logger, metrics: AuditMetrics): Promise<CycleOutcome> {
  const found = await scan(client, options);
  metrics.recordScan(found);
  for (const { message } of found.problems.slice(0, MAX_LOGGED_PROBLEMS)) log.warn(message);

  const publication = options.publish ? await publish(client, found, { signal: options.signal }) : undefined;
  if (publication) metrics.recordPublication(publication);
  else if (options.publish) log.warn(NO_REPORT_API);
  const failures = publication?.failures ?? [];
  for (const failure of failures.slice(0, MAX_LOGGED_PROBLEMS)) log.error(failure);

  const outcome = failures.length > 0 ? 'failed' : found.complete ? 'complete' : 'partial';
  log.info(
    { outcome, policy: found.policy?.description, ...totalsOf(found.workloads), writes: publication?.counts },
    'audited',
  );
  if (outcome === 'failed') throw new GracekeeperError('publish', 'some reports could not be written');
  return outcome;
}
