// The JSON of `gracekeeper stops`. It is a public contract, so it names each field instead of passing a report on.
import { verdictOf, type RecordedStop } from '../core/index.js';
import { escapeUnprintable, toJson, workloadJson } from './json.js';
import type { WorkloadStops } from './result.js';

export function stopJson(stop: RecordedStop): object {
  const { pod, began, graceSeconds, containers } = stop;
  return {
    pod,
    began,
    graceSeconds,
    containers: containers.map((container) => ({
      name: container.name,
      seconds: container.seconds,
      exitCode: container.exitCode,
      outcome: container.outcome,
      verdict: verdictOf(container, stop),
      hooks: container.hooks.map((run) => ({ hook: run.hook, seconds: run.seconds, outcome: run.outcome })),
    })),
  };
}

export function renderStopsJson(recorded: readonly WorkloadStops[]): string {
  const workloads = recorded.map(({ workload, stops }) => ({
    workload: workloadJson(workload),
    stops: stops.map(stopJson),
  }));
  return toJson({ version: 1, workloads });
}

export function renderStopJsonLine(workload: WorkloadStops['workload'], stop: RecordedStop): string {
  return `${escapeUnprintable(JSON.stringify({ workload: workloadJson(workload), ...stopJson(stop) }))}\n`;
}
