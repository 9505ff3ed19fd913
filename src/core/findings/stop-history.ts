// How each container of a workload has ended in the recorded stops that count for it.
import type { AnalysedContainer } from '../container/pod.js';
import type { RecordedHook, RecordedStop, StoppedContainer } from '../workload/stop-report.js';
import { stopsThatCount } from '../pod/counting.js';
import { graceOf } from '../timeline/grace.js';
import type { RuleInput } from './rule.js';

/** What takes more than this share of the grace period is close to using it up. */
export const MOST_OF_GRACE = 4 / 5;
/** Kills are a thing of the past once a container has stopped in time this often in a row, as after a repaired image. */
export const STOPS_TO_CLEAR = 3;

/** How one container ended in one stop. */
export interface ContainerStop extends StoppedContainer {
  readonly stop: RecordedStop;
}

/** A container, and those of its stops whose outcome is known, the oldest first. */
export interface ContainerHistory {
  readonly container: AnalysedContainer;
  readonly stops: readonly ContainerStop[];
}

/** A grace period of a second or none asks for a kill, so such a workload has no history to judge. */
export function historiesOf({ workload, pod, context }: RuleInput): ContainerHistory[] {
  const counting = stopsThatCount(context.stops ?? [], workload);
  if (counting.length === 0 || graceOf(workload) <= 1) return [];
  const apps = new Set(pod.containers.filter(({ role }) => role === 'app').map(({ name }) => name));
  // A native sidecar is signalled only when the apps have gone, so it had no time of its own if one of them was killed.
  const afterApps = counting.filter(({ containers }) => !containers.some((one) => apps.has(one.name) && isKill(one)));
  return pod.containers.map((container) => ({
    container,
    stops: (container.role === 'app' ? counting : afterApps).flatMap((stop) => {
      const ending = stop.containers.find(({ name }) => name === container.name);
      return ending && ending.outcome !== 'unknown' ? { ...ending, stop } : [];
    }),
  }));
}

export function isKill({ outcome }: StoppedContainer): boolean {
  return outcome === 'killed';
}

export function isStillKilled({ stops }: ContainerHistory): boolean {
  return stops.slice(-STOPS_TO_CLEAR).some(isKill);
}

export function recordedPreStop({ hooks }: StoppedContainer): RecordedHook | undefined {
  return hooks.find(({ hook }) => hook === 'preStop');
}
