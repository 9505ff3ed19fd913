// `audit --interval`: scans, and publishes if asked, until told to stop. No failure of one cycle ends it.
import type { Client } from '../kube/client.js';
import { pause, retry } from '../kube/retry.js';
import { GracekeeperError } from '../base/errors.js';
import { totalsOf } from '../report/result.js';
import { traceOf } from '../runtime/error-trace.js';
import type { Logger } from '../runtime/logger.js';
import type { Runnable } from '../runtime/manager.js';
import type { AuditMetrics, Outcome } from './metrics.js';
import { NO_REPORT_API, publish } from './publish.js';
import { scan, type ScanOptions } from './scan.js';

const FIRST_RETRY_MS = 5000;
const MAX_LOGGED_PROBLEMS = 20;

/** What each cycle scans, and where its results go. */
export interface CycleOptions extends ScanOptions {
  intervalSeconds: number;
  publish: boolean;
  log: Logger;
  metrics: AuditMetrics;
}

/** The task that audits once in each interval. A cycle that fails is tried again sooner. */
export function auditCycles(client: Client, options: CycleOptions): Runnable {
  const { intervalSeconds, metrics, log } = options;
  const intervalMs = intervalSeconds * 1000;
  return {
    async run(signal) {
      let startedAt = 0;
      const record = (outcome: Outcome): void => {
        metrics.recordCycle(outcome, (performance.now() - startedAt) / 1000);
      };
      const attempt = (): Promise<Outcome> => {
        startedAt = performance.now();
        return cycle(client, { ...options, signal });
      };
      const onFailure = (error: unknown): void => {
        const cause = error instanceof GracekeeperError ? { cause: error.message } : { fault: traceOf(error) };
        log.error(cause, 'the cycle failed, and will be tried again');
        record('failed');
      };
      for (;;) {
        record(await retry(attempt, { firstMs: FIRST_RETRY_MS, maxMs: intervalMs, signal, onFailure }));
        await pause(intervalMs, signal);
      }
    },
  };
}

async function cycle(client: Client, options: CycleOptions): Promise<Outcome> {
  const { log, metrics, signal } = options;
  const found = await scan(client, options);
  metrics.recordScan(found);
  for (const { message } of found.problems.slice(0, MAX_LOGGED_PROBLEMS)) log.warn(message);

  const publication = options.publish ? await publish(client, found, { signal }) : undefined;
  if (publication) metrics.recordPublication(publication);
  else if (options.publish) log.warn(NO_REPORT_API);
  const failures = publication?.failures ?? [];
  for (const failure of failures.slice(0, MAX_LOGGED_PROBLEMS)) log.error(failure);

  const outcome = failures.length > 0 ? 'failed' : found.complete ? 'complete' : 'partial';
  log.info({ outcome, ...totalsOf(found.workloads), writes: publication?.counts }, 'audited');
  if (outcome === 'failed') throw new GracekeeperError('publish', 'some reports could not be written');
  return outcome;
}
