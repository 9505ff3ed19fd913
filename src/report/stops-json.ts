// The JSON of `gracekeeper stops`. It is a public contract, so it names each field instead of passing a report on.
import type { RecordedStop } from '../core/index.js';
import { escapeUnprintable, toJson, workloadJson } from './json.js';
import type { WorkloadStops } from './result.js';

function stopJson({ pod, began, graceSeconds, containers }: RecordedStop): object {
  return {
    pod,
    began,
    graceSeconds,
    containers: containers.map(({ name, seconds, exitCode, outcome, hooks }) => ({
      name,
      seconds,
      exitCode,
      outcome,
      hooks: hooks.map((run) => ({ hook: run.hook, seconds: run.seconds, outcome: run.outcome })),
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
