import { Counter, Gauge, Registry } from 'prom-client';
import { rules, SEVERITIES } from '../../core/index.js';
import { ignoredIn } from '../../report/result.js';
import type { Publication } from './publish.js';
import type { AuditResult } from './scan.js';

/** The namespaces with the most findings get a series. The rest are summed under a name that none can have. */
const MAX_NAMESPACES = 200;
const OTHER_NAMESPACES = '(other)';
const OUTCOMES = ['complete', 'partial', 'failed'] as const;

/** How a cycle ended. It is `partial` if something could not be listed. */
export type CycleOutcome = (typeof OUTCOMES)[number];

/** The Prometheus metrics of `audit --interval`. */
export class AuditMetrics {
  readonly registry = new Registry();
  readonly #gauges = new Map<string, Gauge>();
  readonly #findings = this.#gauge('findings', 'Findings of the last scan.', ['rule', 'severity']);
  readonly #ignored = this.#gauge('ignored_findings', 'Findings that an annotation hid.', ['rule', 'severity']);
  readonly #byNamespace = this.#gauge('namespace_findings', 'Findings of the last scan.', ['namespace', 'severity']);
  readonly #workloads = this.#gauge('workloads', 'Workloads of the last scan.');
  readonly #notScanned = this.#gauge('not_scanned', 'Things that the last scan could not list or read.');
  readonly #lastSuccess = this.#gauge('last_success_timestamp_seconds', 'When the last complete cycle ended.');
  readonly #duration = this.#gauge('cycle_duration_seconds', 'How long the last cycle took.');
  readonly #reportApi = this.#gauge('report_api_available', 'Whether the cluster has a policy report API.');
  readonly #cycles = this.#counter('cycles_total', 'Cycles, by how they ended.', 'outcome', OUTCOMES);
  readonly #writes = this.#counter('report_writes_total', 'Writes of reports.', 'action', [
    'create',
    'update',
    'delete',
    'failed',
  ]);

  /** Only the replica that scans has gauges, so that a sum over all replicas counts each finding once. */
  showGauges(): void {
    for (const gauge of this.#gauges.values()) this.registry.registerMetric(gauge);
  }

  hideGauges(): void {
    for (const [name, gauge] of this.#gauges) {
      this.registry.removeSingleMetric(name);
      gauge.reset();
    }
  }

  recordScan({ workloads, problems, published }: AuditResult): void {
    this.#workloads.set(workloads.length);
    this.#notScanned.set(problems.length);
    this.#reportApi.set(published.api ? 1 : 0);

    this.#findings.reset();
    for (const { id, severities } of rules)
      for (const severity of severities) this.#findings.set({ rule: id, severity }, 0);
    const totals = new Map<string, number>();
    for (const { namespace, findings } of workloads) {
      for (const { rule, severity } of findings) this.#findings.inc({ rule, severity });
      if (findings.length > 0) totals.set(namespace, (totals.get(namespace) ?? 0) + findings.length);
    }

    this.#ignored.reset();
    for (const { finding } of ignoredIn(workloads))
      this.#ignored.inc({ rule: finding.rule, severity: finding.severity });

    const ranked = [...totals].sort(([, a], [, b]) => b - a).map(([namespace]) => namespace);
    const named = new Set(ranked.slice(0, MAX_NAMESPACES));
    this.#byNamespace.reset();
    for (const namespace of named) for (const severity of SEVERITIES) this.#byNamespace.set({ namespace, severity }, 0);
    for (const { namespace, findings } of workloads) {
      const label = named.has(namespace) ? namespace : OTHER_NAMESPACES;
      for (const { severity } of findings) this.#byNamespace.inc({ namespace: label, severity });
    }
  }

  recordPublication({ counts }: Publication): void {
    for (const [action, count] of Object.entries(counts)) this.#writes.inc({ action }, count);
  }

  recordCycle(outcome: CycleOutcome, seconds: number): void {
    this.#cycles.inc({ outcome });
    this.#duration.set(seconds);
    if (outcome === 'complete') this.#lastSuccess.setToCurrentTime();
  }

  #gauge(name: string, help: string, labelNames: string[] = []): Gauge {
    const gauge = new Gauge({ name: `gracekeeper_audit_${name}`, help, labelNames, registers: [] });
    this.#gauges.set(`gracekeeper_audit_${name}`, gauge);
    return gauge;
  }

  #counter(name: string, help: string, label: string, values: readonly string[]): Counter {
    const registers = [this.registry];
    const counter = new Counter({ name: `gracekeeper_audit_${name}`, help, labelNames: [label], registers });
    for (const value of values) counter.inc({ [label]: value }, 0);
    return counter;
  }
}
