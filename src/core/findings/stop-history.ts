// How each container of a workload has ended in the recorded stops that count for it.
import type { AnalysedContainer } from '../container/pod.js';
import type { RecordedStop, StoppedContainer } from '../workload/stop-report.js';
import { stopsThatCount } from '../pod/counting.js';
import { containerDigest } from '../pod/digests.js';
import { recordedPreStop } from '../pod/prestop.js';
import { graceOf } from '../timeline/grace.js';
import type { RuleInput } from './rule.js';

/** What takes more than this share of the grace period is close to using it up. */
export const MOST_OF_GRACE = 4 / 5;
/** Kills are a thing of the past once a container has since stopped cleanly this often, as after a fix in its image. */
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

/** Each container's history in the stops that count for the workload as it is now. */
export function historiesOf(input: RuleInput): ContainerHistory[] {
  return historiesIn(stopsThatCount(input.context.stops ?? [], input.workload), input);
}

/** The histories of the containers that are still being killed. A kill that has turned into a crash is not over. */
export function killHistoriesOf(input: RuleInput): ContainerHistory[] {
  const unshortened =
    input.context.stops?.filter(({ shortened, originalGraceSeconds }) => !shortened && originalGraceSeconds > 1) ?? [];
  if (!unshortened.some(({ containers }) => containers.some(isKill))) return [];
  return historiesIn(unshortened, input).flatMap(({ container, stops: all }) => {
    const stops = all.filter((ending) => bearsOnKills(ending, container, graceOf(input.workload)));
    const inTime = stops.slice(stops.findLastIndex(isKill)).filter(({ outcome }) => outcome === 'clean');
    return stops.some(isKill) && inTime.length < STOPS_TO_CLEAR ? { container, stops } : [];
  });
}

/**
 * Whether a stop still says if the container will be killed. It does unless the command has changed, a new preStop
 * signals the app, or the app has more time after its signal and can use it. So an added sleep clears no kill.
 */
function bearsOnKills(ending: ContainerStop, container: AnalysedContainer, grace: number): boolean {
  const { digest, commandDigest = digest, signalAfter = 0, sigterm, stop } = ending;
  const hasNoHandler = sigterm === 'unhandled';
  if (digest === containerDigest(container)) return hasNoHandler || grace <= stop.originalGraceSeconds;
  const { signalsApp, leastBeforeSignal = 0 } = container.preStop?.behaviour ?? {};
  if (signalsApp || commandDigest !== containerDigest({ spec: container.spec, hooks: [] })) return false;
  const heldBack = Math.max(signalAfter, Math.floor(recordedPreStop(ending)?.seconds ?? 0));
  return hasNoHandler || (!ending.preStopFailed && grace - leastBeforeSignal <= stop.originalGraceSeconds - heldBack);
}

/** A grace period of a second or none asks for a kill, so such a workload has no history to judge. */
function historiesIn(all: readonly RecordedStop[], { workload, pod }: RuleInput): ContainerHistory[] {
  if (all.length === 0 || graceOf(workload) <= 1) return [];
  const apps = new Set(pod.containers.filter(({ role }) => role === 'app').map(({ name }) => name));
  // A native sidecar is signalled only when the apps have gone, so it had no time of its own if one of them was killed.
  const afterApps = all.filter(({ containers }) => !containers.some((one) => apps.has(one.name) && isKill(one)));
  return pod.containers.map((container) => ({
    container,
    stops: (container.role === 'app' ? all : afterApps).flatMap((stop) => {
      const ending = stop.containers.find(({ name }) => name === container.name);
      return ending && ending.outcome !== 'unknown' ? { ...ending, stop } : [];
    }),
  }));
}

export function isKill({ outcome }: StoppedContainer): boolean {
  return outcome === 'killed';
}
