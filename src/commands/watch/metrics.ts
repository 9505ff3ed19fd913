// The Prometheus metrics of pods' stops. Every label but `namespace` takes its values from a closed set.
import { Counter, Gauge, Histogram, type Registry } from 'prom-client';
import {
  HOOK_NAMES,
  HOOK_OUTCOMES,
  secondsOfStop,
  STOP_CAUSES,
  STOP_VERDICTS,
  shareOfGrace,
  verdictOf,
  verdictOfStop,
} from '../../core/index.js';
import type { WorkloadStop } from '../../sources/cluster/stop-follower.js';

const MAX_NAMESPACES = 200;
const SECONDS_BUCKETS = [1, 2, 5, 10, 20, 30, 45, 60, 120, 300, 600, 1800, 3600];
const RATIO_BUCKETS = [0.1, 0.25, 0.5, 0.8, 0.9, 1];

/** Counts the stops that the watcher sees. A time that is unknown is in no histogram. */
export class StopMetrics {
  readonly #stops;
  readonly #graceRatio;
  readonly #containerSeconds;
  readonly #hookSeconds;
  readonly #lastKill;
  /** The namespaces that have a series of `#lastKill`, the one with the oldest kill first. */
  readonly #namespaces = new Set<string>();

  /** Every replica sees every stop, so only the one for which `isCounting` holds counts it. */
  constructor(
    registry: Registry,
    private readonly isCounting = (): boolean => true,
  ) {
    const registers = [registry];
    this.#stops = new Counter({
      name: 'gracekeeper_pod_stops_total',
      help: "Pods that stopped, by the worst of their containers' outcomes.",
      labelNames: ['cause', 'outcome', 'shortened'],
      registers,
    });
    this.#graceRatio = new Histogram({
      name: 'gracekeeper_pod_stop_grace_ratio',
      help: 'The share of its full grace period that a pod used, up to 1.',
      buckets: RATIO_BUCKETS,
      registers,
    });
    this.#containerSeconds = new Histogram({
      name: 'gracekeeper_container_stop_duration_seconds',
      help: "Time from the beginning of a pod's stop to the end of a container.",
      labelNames: ['outcome'],
      buckets: SECONDS_BUCKETS,
      registers,
    });
    this.#hookSeconds = new Histogram({
      name: 'gracekeeper_hook_duration_seconds',
      help: 'Time that a hook of an injected pod ran, counted when the pod stops.',
      labelNames: ['hook', 'outcome'],
      buckets: [0.1, 0.5, ...SECONDS_BUCKETS],
      registers,
    });
    // This is a time and not a count, because `increase()` would miss the first kill in each namespace.
    this.#lastKill = new Gauge({
      name: 'gracekeeper_last_kill_timestamp_seconds',
      help: "When a workload's pod was last killed at the end of its full grace period.",
      labelNames: ['namespace'],
      registers,
    });

    // `increase()` misses the first event of a series that did not start at zero.
    for (const outcome of STOP_VERDICTS) {
      if (outcome !== 'unknown') this.#containerSeconds.zero({ outcome });
      for (const cause of STOP_CAUSES) {
        for (const shortened of ['false', 'true']) this.#stops.inc({ cause, outcome, shortened }, 0);
      }
    }
    for (const hook of HOOK_NAMES) for (const outcome of HOOK_OUTCOMES) this.#hookSeconds.zero({ hook, outcome });
  }

  record({ workload, stop }: WorkloadStop): void {
    const { cause, shortened, containers } = stop;
    const [outcome, share] = [verdictOfStop(stop), shareOfGrace(secondsOfStop(stop), stop)];
    // A pod with no owner, such as a shell from `kubectl run`, leaves no report that an alert could point to.
    if (outcome === 'killed' && !shortened && workload.kind !== 'Pod') this.#recordKill(workload.namespace);
    if (!this.isCounting()) return;
    this.#stops.inc({ cause, outcome, shortened: String(shortened) });
    if (!shortened && share !== undefined) this.#graceRatio.observe(share);
    for (const container of containers) {
      if (container.seconds !== null)
        this.#containerSeconds.observe({ outcome: verdictOf(container, stop) }, container.seconds);
      for (const run of container.hooks)
        this.#hookSeconds.observe({ hook: run.hook, outcome: run.outcome }, run.seconds);
    }
  }

  #recordKill(namespace: string): void {
    this.#lastKill.setToCurrentTime({ namespace });
    this.#namespaces.delete(namespace);
    this.#namespaces.add(namespace);
    const [oldest] = this.#namespaces;
    if (oldest === undefined || this.#namespaces.size <= MAX_NAMESPACES) return;
    this.#namespaces.delete(oldest);
    this.#lastKill.remove({ namespace: oldest });
  }
}
