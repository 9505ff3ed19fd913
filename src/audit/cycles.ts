// `audit --interval`: scans, and publishes if asked, until told to stop. No failure of one cycle ends it.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../kube/client.js';
import { GracekeeperError } from '../base/errors.js';
import { totalsOf } from '../report/result.js';
import { describeFault } from '../runtime/fault.js';
import type { Logger } from '../runtime/logger.js';
import type { AuditMetrics, Outcome } from './metrics.js';
import { NO_REPORT_API, publish } from './publish.js';
import { scan, type ScanOptions } from './scan.js';

const FIRST_RETRY_SECONDS = 5;
const MAX_LOGGED_PROBLEMS = 20;

export interface CycleOptions extends ScanOptions {
  intervalSeconds: number;
  publish: boolean;
  log: Logger;
  metrics: AuditMetrics;
  signal: AbortSignal;
}

export async function runCycles(client: Client, options: CycleOptions): Promise<void> {
  const { intervalSeconds, metrics, log, signal } = options;
  let failuresInARow = 0;
  while (!signal.aborted) {
    const startedAt = performance.now();
    const outcome = await cycle(client, options).catch((error: unknown) => {
      if (signal.aborted) return undefined;
      const cause = error instanceof GracekeeperError ? { cause: error.message } : { fault: describeFault(error) };
      log.error(cause, 'the cycle failed, and will be tried again');
      return 'failed' as const;
    });
    if (!outcome) return;
    metrics.recordCycle(outcome, (performance.now() - startedAt) / 1000);

    failuresInARow = outcome === 'failed' ? failuresInARow + 1 : 0;
    const retrySeconds = failuresInARow > 0 ? FIRST_RETRY_SECONDS * 2 ** (failuresInARow - 1) : Infinity;
    await sleep(Math.min(intervalSeconds, retrySeconds) * 1000, undefined, { signal }).catch(() => undefined);
  }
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
  return outcome;
}
