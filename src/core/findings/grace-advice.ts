// Advice to change the grace period. Every rule gives it through here, so that none contradicts another.
import { formatDuration } from '../../base/duration.js';
import { memoize } from '../../base/memoize.js';
import { set, type Edit } from '../workload/edit.js';
import { GRACE_FIELD } from '../workload/keys.js';
import { metadataPath, specPath, type Workload } from '../workload/workload.js';
import { exceededCap } from '../timeline/grace-caps.js';
import { deadlinesOf, graceToFit, LEAST_SECONDS_AFTER_SIGTERM } from '../timeline/grace.js';
import { usesUp, type Timeline } from '../timeline/timeline.js';
import { choice, manual, safe, type Remedy } from './remedy.js';
import type { RuleInput } from './rule.js';
import { declaredDrainSeconds, meshDrainsOf } from '../container/declared-drains.js';
import { DO_NOT_EVICT } from '../catalog/platforms.js';

export function setGrace(workload: Workload, seconds: number): Edit {
  return set(specPath(workload, GRACE_FIELD), seconds);
}

/** Each of a pod's findings may ask for this figure, and working it out reads every container. */
const visibleStopOf = memoize(longestVisibleStop);

/** The most time that the pod's hooks and declared drains show a stop to take. A hook that never ends counts as none. */
export function visibleStopSeconds(input: RuleInput): number {
  return visibleStopOf(input.timeline, input);
}

function longestVisibleStop(timeline: Timeline, { workload, pod }: RuleInput): number {
  const signalled = new Map(timeline.stops.map(({ container, earliestSignal }) => [container, earliestSignal]));
  return pod.containers.reduce(
    (most, container) => {
      const held = signalled.get(container.name) ?? 0;
      const own = (held < Infinity ? held : 0) + declaredDrainSeconds(container);
      return Math.max(most, own, container.preStop?.behaviour.drainSeconds ?? 0);
    },
    meshDrainsOf(workload)[0]?.seconds ?? 0,
  );
}

/** Whether the pod could have so short a grace period, and no hook or declared drain would be cut off. */
function canStopWithin(grace: number, input: RuleInput): boolean {
  const needed = visibleStopSeconds(input);
  if (grace <= 0 || input.timeline.stops.some((stop) => usesUp(stop, grace))) return false;
  return needed === 0 || needed + LEAST_SECONDS_AFTER_SIGTERM < grace;
}

/** The grace period to advise in place of one above `limit`. It also keeps the pod's other limits, where it can. */
export function lessGrace(limit: number, input: RuleInput): number | undefined {
  const { workload, context, timeline } = input;
  if (!canStopWithin(limit, input)) return undefined;
  const cap = exceededCap(timeline.grace, workload, context);
  const others = [timeline.deadline?.seconds ?? limit, cap?.severity === 'error' ? cap.seconds : limit];
  return Math.min(limit, ...others.filter((other) => canStopWithin(other, input)));
}

/** The wording and the further edits of a remedy that raises the grace period. */
interface MoreGrace {
  /** The advice as a sentence without its full stop, given the new grace period. */
  readonly advise: (grace: number) => string;
  /** What to do where the pod cannot have so much, as a sentence without its full stop. */
  readonly otherwise: string;
  readonly edits?: readonly Edit[];
}

/**
 * Advises a grace period of at least `wanted`. Where that by itself would be a new fault, because it passes a deadline or
 * the time that an autoscaler waits, the remedy fixes that too, and is then a choice.
 */
export function moreGrace(wanted: number, { advise, otherwise, edits = [] }: MoreGrace, input: RuleInput): Remedy {
  const { workload, context, timeline, agreedGrace = 0 } = input;
  const grace = Math.max(wanted, agreedGrace);
  const cap = exceededCap(grace, workload, context);
  const isNewCap = cap && (cap.severity === 'error' || !exceededCap(timeline.grace, workload, context));
  if (isNewCap && !cap.byAutoscaler)
    return manual(`${otherwise}: ${cap.source} ${formatDuration(cap.seconds)} of grace.`);
  const deadlines = deadlinesOf(workload).filter(({ seconds }) => seconds < grace);
  const raised = [...edits, setGrace(workload, grace)];
  if (!isNewCap && deadlines.length === 0) return { ...safe(`${advise(grace)}.`, ...raised), grace };

  const [key, value] = DO_NOT_EVICT[0];
  const besides = [
    ...(deadlines.length > 0 ? ['Raise activeDeadlineSeconds as far.'] : []),
    ...(isNewCap ? ['Forbid the autoscaler to evict it.'] : []),
  ];
  const remedy = choice(
    [`${advise(grace)}.`, ...besides].join(' '),
    ...raised,
    ...deadlines.map(({ path }) => set(path, grace)),
    ...(isNewCap ? [set(metadataPath(workload, 'annotations', key), value)] : []),
  );
  return { ...remedy, grace };
}

/** Advises enough grace for a `task` that takes `seconds`, and for all else that the pod is seen to do as it stops. */
export function makeRoomFor(task: string, seconds: number, input: RuleInput, alternative = ''): Remedy {
  const enough = graceToFit(Math.max(seconds, visibleStopSeconds(input)));
  const advise = (grace: number): string => `Set ${GRACE_FIELD} to ${grace} or more${alternative}`;
  return moreGrace(enough, { advise, otherwise: `Shorten ${task}` }, input);
}
