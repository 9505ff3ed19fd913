// How long one evicted pod takes to go, what may hold it for ever, and how long its replacement takes to start.
import { formatDuration } from '../../base/duration.js';
import { valueAt } from '../../base/path.js';
import { listSome, quote } from '../../base/text.js';
import { targetOf } from '../findings/live-rule.js';
import { blockingPostStart } from '../findings/running-poststart.js';
import { stopsThatCount } from '../pod/counting.js';
import { verdictOfStop, secondsOfStop } from '../pod/outcome.js';
import { ANY_TIME, INSTANT, sum, type Span } from '../shell/span.js';
import { longestWaitOfDelete } from '../timeline/delete-wait.js';
import type { DrainedPod, Obstacle } from './drain.js';

/** One stop says little about the next. */
const LEAST_MEASURED_STOPS = 2;
/** By this factor a stop may be faster or slower than all that were measured. */
const MEASURED_MARGIN = 1.5;
/** A pod that last turned ready later than this has been unready in between, so that does not time its start. */
const LONGEST_START_SECONDS = 600;
const UNMEASURED_START_SECONDS = 60;
/** What a replacement may need to be made and scheduled, and for a pull that its predecessor was spared. */
const SCHEDULING_SECONDS = 15;
const OVERDUE_SECONDS = 60;
/** Kubernetes removes these itself once the pod has stopped. */
const BUILT_IN_FINALIZERS = new Set(['batch.kubernetes.io/job-tracking', 'foregroundDeletion', 'orphan']);

/** The time from a pod's eviction until it has gone. */
export interface PodStop {
  readonly seconds: Span;
  /** The part of that time for which a running postStart puts the stop off. */
  readonly held?: Span;
  /** The number of recorded stops that narrowed it, if any did. */
  readonly measured?: number;
  readonly obstacle?: Obstacle | undefined;
}

/** The timeline's bounds, narrowed by the stops that were recorded under the same hooks and grace period. */
function usualStop({ analysis: { timeline, workload, context } }: DrainedPod): PodStop {
  const { least, greatest } = timeline.stopped;
  const stops = stopsThatCount(context.stops ?? [], workload);
  const times = stops.flatMap((stop) => secondsOfStop(stop) ?? []);
  if (times.length < LEAST_MEASURED_STOPS) return { seconds: timeline.stopped };
  const within = (seconds: number): number => Math.min(Math.max(seconds, least), greatest);
  const margin = stops.every((stop) => verdictOfStop(stop) === 'killed') ? 1 : MEASURED_MARGIN;
  // Recorded times are cut to whole seconds.
  const fastest = Math.min(Math.floor((Math.min(...times) - 1) / margin), timeline.grace);
  const slowest = Math.ceil((Math.max(...times) + 1) * MEASURED_MARGIN);
  return { seconds: { least: within(fastest), greatest: within(slowest) }, measured: times.length };
}

/** The kubelet acts on no eviction while a postStart blocks it. */
function heldByPostStart(pod: DrainedPod, now: number): Pick<PodStop, 'held' | 'obstacle'> {
  const { timeline } = pod.analysis;
  const running = blockingPostStart(pod);
  const run = timeline.starts.find(({ container }) => container === running?.container)?.postStart;
  if (!running || !run) return {};
  const { container, since, hook, proven } = running;
  const isFreed = run.endsAtDelete && pod.hearsWatcher;
  const starts = timeline.starts.map((start) =>
    isFreed || !start.postStart ? start : { ...start, postStart: { ...start.postStart, endsAtDelete: undefined } },
  );
  const longest = longestWaitOfDelete({ ...timeline, starts }, container);
  const ran = isFreed ? 0 : Math.floor(now - since);
  const least = isFreed || !proven ? 0 : Math.max(run.duration.least - ran - 1, 0);
  if (longest < Infinity) return { held: { least, greatest: Math.max(longest - (proven ? ran : 0), 0) } };
  const isHung = proven && (least === Infinity || ran > hook.allowedSeconds);
  const message = `The postStart of ${quote(container)} has run for ${formatDuration(ran)}, and no timeout will end it. The pod cannot stop until it returns.`;
  const fix = `See how to end it: gracekeeper why ${targetOf(pod)}`;
  return {
    held: ANY_TIME,
    obstacle: { rule: 'stuck-in-poststart', severity: isHung ? 'error' : 'warning', container, message, fix },
  };
}

function heldOtherwise(pod: DrainedPod, isOverdue: boolean): Obstacle | undefined {
  const rule = 'stuck-terminating';
  const target = targetOf(pod);
  const finalizers = pod.finalizers.filter((name) => isOverdue || !BUILT_IN_FINALIZERS.has(name));
  if (finalizers.length > 0 && (!isOverdue || pod.finished || pod.deletion?.graceSeconds === 0)) {
    const names = `${finalizers.length > 1 ? 'finalizers' : 'finalizer'} ${listSome(finalizers.map(quote))}`;
    const message = isOverdue
      ? `The pod has stopped, and is held by the ${names}.`
      : `The pod goes only once a controller has removed the ${names}.`;
    const fix = `See that its controller runs. If that is gone for good: kubectl patch pod ${target} -p '{"metadata":{"finalizers":null}}'`;
    return { rule, severity: isOverdue ? 'error' : 'warning', message, fix };
  }
  if (!isOverdue) return undefined;
  const message = `The pod is still there more than ${OVERDUE_SECONDS}s after its grace period ended.`;
  return { rule, severity: 'warning', message, fix: `See why: gracekeeper why ${target}` };
}

export function stopOf(pod: DrainedPod, now: number): PodStop {
  const { held = INSTANT, obstacle: hung } = heldByPostStart(pod, now);
  const isOverdue = held === INSTANT && now - (pod.deletion?.dueAt ?? now) > OVERDUE_SECONDS;
  const obstacle = hung ?? heldOtherwise(pod, isOverdue);
  if (pod.finished) return { seconds: INSTANT, obstacle };
  const usual = usualStop(pod);
  // A container that does not run has no hook to wait for, and a stop that has begun has only its rest to go.
  const isUnderWay = pod.containers.some(({ role, status }) => role !== 'init' && !status?.state.running);
  const gone = pod.deletion && held === INSTANT ? now - pod.deletion.at : 0;
  const least = isUnderWay || pod.deletion ? 0 : usual.seconds.least;
  const greatest = Math.max((isUnderWay ? pod.analysis.timeline.stopped : usual.seconds).greatest - gone, 0);
  return { ...usual, held, obstacle, seconds: sum(held, { least, greatest }) };
}

/** The time from when a replacement is made until it is ready. `usual` is what this pod itself took. */
export function startOf({ analysis, ready, startedAt, readinessChangedAt }: DrainedPod): Span & { usual: number } {
  const { workload, timeline } = analysis;
  const delays = workload.containers.flatMap(({ path }) =>
    ['readinessProbe', 'startupProbe'].map((probe) =>
      Number(valueAt(workload.object, [...path, probe, 'initialDelaySeconds']) ?? 0),
    ),
  );
  const hooks = timeline.starts.map(({ startsAt, postStart }) => startsAt.least + (postStart?.duration.least ?? 0));
  const least = Math.max(0, ...delays, ...hooks.filter(Number.isFinite));
  const took = ready ? (readinessChangedAt ?? Infinity) - (startedAt ?? 0) : Infinity;
  const usual = Math.max(least, took <= LONGEST_START_SECONDS ? took : least + UNMEASURED_START_SECONDS);
  return { least, usual, greatest: 2 * usual + SCHEDULING_SECONDS };
}
