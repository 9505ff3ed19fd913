// The server's logs and metrics. Every label takes its values from a closed set.
import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import { messageOf } from '../../base/errors.js';
import { truncate } from '../../base/text.js';
import type { LogLevel } from '../../daemon/levels.js';
import type { Logger } from '../../daemon/logger.js';
import type { Answer } from './answer.js';
import { GIVE_UP_REASONS, type RequestIdentity, OUTCOMES, type Route, type ReviewSummary } from './decision.js';

const BUCKETS = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5];
const SYNC_SOURCES = ['namespaces', 'limitranges', 'resourcequotas', 'version', 'certificate'] as const;
const REPEAT_AFTER_MS = 60_000;
const MAX_LOGGED_ITEMS = 20;
/** The longest name that Kubernetes allows. A mutating webhook sees names before they are checked. */
const MAX_LOGGED_LENGTH = 253;

/** Logs and counts each review, and each failure to follow the cluster. */
export class Recorder {
  readonly registry = new Registry();
  readonly #requests = this.#counter('admission_requests_total', 'Reviews answered.', ['route', 'outcome']);
  readonly #findings = this.#counter('admission_findings_total', 'Findings in reviews.', ['rule', 'severity']);
  readonly #ignored = this.#counter('admission_ignored_findings_total', 'Findings that an annotation hid.', [
    'rule',
    'severity',
  ]);
  readonly #lookups = this.#counter('admission_history_lookups_total', 'Revision histories looked up.', ['outcome']);
  readonly #givenUp = this.#counter('admission_given_up_total', 'Reviews not done in full.', ['route', 'reason']);
  readonly #injections = this.#counter('injections_total', 'Pods injected.', []);
  readonly #skips = this.#counter('injection_skips_total', 'Pods or hooks left as they were.', ['reason']);
  readonly #errors = this.#counter('internal_errors_total', 'Reviews on which our own code failed.', ['route']);
  readonly #syncFailures = this.#counter('sync_failures_total', 'Failed attempts to stay up to date.', ['source']);
  readonly #duration = new Histogram({
    name: 'gracekeeper_admission_duration_seconds',
    help: 'Time from the end of a request to its answer.',
    labelNames: ['route'],
    buckets: BUCKETS,
    registers: [this.registry],
  });
  #expiry: Gauge | undefined;
  readonly #lastSyncFailure = new Map<string, { cause: string; at: number }>();

  constructor(private readonly log: Logger) {
    // `increase()` misses the first event of a series that did not start at zero.
    for (const route of ['validate', 'mutate'] as const) {
      for (const outcome of OUTCOMES[route]) this.#requests.inc({ route, outcome }, 0);
      for (const reason of GIVE_UP_REASONS) this.#givenUp.inc({ route, reason }, 0);
      this.#errors.inc({ route }, 0);
      this.#duration.zero({ route });
    }
    for (const outcome of ['rollback', 'new', 'unreadable']) this.#lookups.inc({ outcome }, 0);
    for (const source of SYNC_SOURCES) this.#syncFailures.inc({ source }, 0);
  }

  review(route: Route, { summary, request }: Answer, seconds?: number): void {
    const { outcome, findings = [], skips = [] } = summary;
    this.#requests.inc({ route, outcome });
    if (seconds !== undefined) this.#duration.observe({ route }, seconds);
    for (const { rule, severity } of findings) this.#findings.inc({ rule, severity });
    for (const { rule, severity } of summary.ignored ?? []) this.#ignored.inc({ rule, severity });
    if (summary.history) this.#lookups.inc({ outcome: summary.history });
    for (const { reason } of skips) this.#skips.inc({ reason });
    if (outcome === 'injected') this.#injections.inc();
    if (summary.gaveUp) this.#givenUp.inc({ route, reason: summary.gaveUp });
    if (summary.trace) this.#errors.inc({ route });

    const level = levelOf(summary);
    if (this.log.isLevelEnabled(level)) this.log[level](lineOf(summary, request), route);
  }

  /** The series appears with the first certificate: a zero before then would read as an expired one. */
  certificateExpires(epochMs: number): void {
    this.#expiry ??= new Gauge({
      name: 'gracekeeper_certificate_expiry_timestamp_seconds',
      help: 'When the certificate being served expires.',
      registers: [this.registry],
    });
    this.#expiry.set(epochMs / 1000);
  }

  /** Retries come every few seconds, so a cause that stays the same is logged once a minute. */
  syncFailure(source: string, error: unknown): void {
    this.#syncFailures.inc({ source });
    const [cause, at] = [messageOf(error), performance.now()];
    const last = this.#lastSyncFailure.get(source);
    if (last?.cause === cause && at - last.at < REPEAT_AFTER_MS) return;
    this.#lastSyncFailure.set(source, { cause, at });
    this.log.warn({ source, cause }, 'cannot stay up to date; trying again');
  }

  #counter<Label extends string>(name: string, help: string, labelNames: Label[]): Counter<Label> {
    return new Counter({ name: `gracekeeper_${name}`, help, labelNames, registers: [this.registry] });
  }
}

function levelOf(summary: ReviewSummary): LogLevel {
  const { outcome, gaveUp, trace, history, findings = [], ignored = [], skips = [] } = summary;
  if (trace) return 'error';
  if (gaveUp || outcome === 'bad_request' || history === 'unreadable') return 'warn';
  const isEventful =
    outcome === 'injected' || outcome === 'restored' || findings.length + ignored.length + skips.length > 0;
  return isEventful ? 'info' : 'debug';
}

function lineOf(summary: ReviewSummary, request: RequestIdentity | undefined): object {
  return {
    uid: request?.uid,
    operation: request?.operation,
    kind: shortened(request?.kind),
    namespace: shortened(request?.namespace),
    name: shortened(request?.name),
    dryRun: request?.dryRun,
    outcome: summary.outcome,
    mode: summary.mode,
    findings: firstOf(summary.findings),
    ignored: firstOf(summary.ignored),
    history: summary.history,
    hooks: firstOf(summary.hooks),
    skips: firstOf(summary.skips),
    gaveUp: summary.gaveUp,
    cause: summary.cause,
    fault: summary.trace,
  };
}

function shortened(name: string | undefined): string | undefined {
  return name && truncate(name, MAX_LOGGED_LENGTH);
}

function firstOf(items: readonly { container?: string | undefined }[] = []): object[] | undefined {
  if (items.length === 0) return undefined;
  return items.slice(0, MAX_LOGGED_ITEMS).map((item) => {
    const container = shortened(item.container);
    return container === item.container ? item : { ...item, container };
  });
}
