// A forecast of `kubectl drain`. It drains nodes in turn: it evicts all of a node's pods at once, tries again every
// five seconds where a budget refuses, and waits until each has gone.
import { groupBy } from '../../base/group-by.js';
import { hull, INSTANT, later, sum, type Span } from '../shell/span.js';
import type { SelectingBudget } from '../workload/disruption-budgets.js';
import { isMirrorPod } from '../workload/workload.js';
import { budgetObstacle, budgetsOver } from './budgets.js';
import { costsOf, emptyDirsOf } from './costs.js';
import type { Drain, DrainedPod, Effect, Obstacle } from './drain.js';
import { Placement } from './placement.js';
import { startOf, stopOf, type PodStop } from './pod-times.js';

const RETRY_SECONDS = 5;
/** kubectl sends this many requests at once, and then this many a second. */
const REQUESTS = { burst: 10, perSecond: 5 };
/** What the kubelet needs to clean up after a pod, and kubectl to notice. */
const CLEAN_UP: Span = { least: 0, greatest: 10 };

const CORDONING: Span = { least: 0, greatest: 2 };

/** How one pod leaves its node. Times count from the beginning of that node's drain. */
export interface PodForecast {
  readonly pod: DrainedPod;
  /** The name of the budget that may make it wait for its turn. */
  readonly waitsFor: string | undefined;
  readonly evicted: Span;
  readonly stop: PodStop;
  readonly gone: Span;
  readonly obstacles: readonly Obstacle[];
  readonly costs: readonly Effect[];
}

/** Whether a drain finishes, or null if we cannot tell, and how long it takes. */
export interface Outcome {
  readonly finishes: boolean | null;
  readonly seconds: Span;
}

/** The drain of one node, once those before it have finished. The pod that decides its time comes first. */
export interface NodeForecast extends Outcome {
  readonly name: string;
  readonly pods: readonly PodForecast[];
}

/** The drain of all the nodes. */
export interface Forecast extends Outcome {
  /** The flags without which kubectl would refuse to start. */
  readonly flags: readonly string[];
  readonly nodes: readonly NodeForecast[];
  /** Nodes that might take a replacement. Unless this is empty, read the pods of some of them and forecast again. */
  readonly unreadNodes: readonly string[];
}

function budgetsOf(pod: DrainedPod): readonly SelectingBudget[] {
  return budgetsOver(pod, pod.analysis.context.disruptionBudgets);
}

function budgetKeyOf(pod: DrainedPod): string {
  return [pod.namespace, ...budgetsOf(pod).map(({ name }) => name)].join('/');
}

/** The time from a pod's eviction until its replacement is ready, and so lets the next pod go. */
function turnOf(pod: DrainedPod, stop: Span, allowed: number): Span {
  const start = startOf(pod);
  if (pod.controller === 'ReplicaSet' && pod.claims.length === 0) return start;
  // A StatefulSet makes a replacement only when the pod has gone, and one at a time. Others may wait for its volume.
  const least = start.least + (pod.controller === 'StatefulSet' ? stop.least : 0);
  return { least, greatest: stop.greatest + CLEAN_UP.greatest + start.greatest * allowed };
}

/** When each of the pods under one budget is evicted. Any of them may be the last, so they share their latest time. */
function evictionTimes(
  turns: readonly Span[],
  allowed: number,
  state: { isSpent: boolean; isThrottled: boolean },
): Span[] {
  const { least, greatest } = turns.reduce(hull);
  const rounds = Math.ceil(turns.length / allowed) - (state.isSpent ? 0 : 1);
  // Unless kubectl has to spread its requests, all the refused pods try again in step.
  const soonest = state.isThrottled ? least : Math.max(Math.ceil(least / RETRY_SECONDS), 1) * RETRY_SECONDS;
  return turns.map((_, index) => ({
    least: Math.floor(index / allowed) * soonest,
    greatest: rounds * (greatest + RETRY_SECONDS),
  }));
}

function downNode(name: string): Obstacle {
  const message = `Node ${name} is not ready, so its kubelet cannot confirm that the pod has stopped.`;
  const fix = `Bring the node back. If it is surely off for good: kubectl delete node ${name}`;
  return { rule: 'stuck-terminating', severity: 'error', message, fix };
}

function outcomeOf(verdicts: readonly (boolean | null)[], seconds: Span): Outcome {
  return { finishes: verdicts.includes(false) ? false : verdicts.includes(null) ? null : true, seconds };
}

function forecastNode(
  name: string,
  evicted: readonly DrainedPod[],
  drain: Drain,
  onUnread: (nodes: readonly string[]) => void,
): NodeForecast {
  const sofar = evicted.filter(({ nodeName }) => drain.targets.indexOf(nodeName) <= drain.targets.indexOf(name));
  const here = sofar.filter(({ nodeName }) => nodeName === name);
  const isDown = drain.nodes.some((node) => node.name === name && !node.isReady);
  const throttled = Math.max(here.length - REQUESTS.burst, 0) / REQUESTS.perSecond;
  const underBudget = groupBy(sofar, budgetKeyOf);
  const placement = new Placement(drain, onUnread);

  const pods = [...groupBy(here, budgetKeyOf)].flatMap(([key, group]) => {
    const budgets = budgetsOf(group[0]);
    const governed = underBudget.get(key) ?? group;
    const refusal = budgetObstacle(budgets, { governed, all: sofar, onUnread }, drain);
    const allowed = Math.max(budgets[0] ? (budgets[0].status?.disruptionsAllowed ?? 0) : governed.length, 1);
    // The drain is soonest over if the slowest pod goes first.
    const stopping = group
      .map((pod) => ({ pod, stop: stopOf(pod, drain.now) }))
      .sort((a, b) => b.stop.seconds.least - a.stop.seconds.least);
    const turns = stopping.map(({ pod, stop }) =>
      sum(turnOf(pod, stop.seconds, allowed), { least: 0, greatest: throttled }),
    );
    // The replacements of an earlier node's pods may still be starting.
    const isSpent = governed.length > group.length && governed.length > allowed;
    const times = evictionTimes(turns, allowed, { isSpent, isThrottled: throttled > 0 });
    return stopping.map(({ pod, stop }, index): PodForecast => {
      const obstacles = [refusal, isDown && !pod.finished ? downNode(name) : stop.obstacle].flatMap((one) => one ?? []);
      const evictedAt = times[index] ?? INSTANT;
      const { least, greatest } = sum(sum(evictedAt, stop.seconds), CLEAN_UP);
      // Any pod may be last in kubectl's queue, once to be evicted and once more to be seen gone.
      const gone = {
        least: Math.floor(least),
        greatest: obstacles.length > 0 ? Infinity : Math.ceil(greatest + 2 * throttled),
      };
      const waitsFor = evictedAt.greatest > 0 ? budgets[0]?.name : undefined;
      // A budget's obstacle already says where a replacement cannot go.
      const costs = costsOf(
        pod,
        { evicted, refusals: refusal ? undefined : placement.refusalsAnywhereElse(pod) },
        drain,
      );
      return { pod, waitsFor, evicted: evictedAt, stop, gone, obstacles, costs };
    });
  });

  const seconds = pods.reduce((latest, { gone }) => later(latest, gone), CORDONING);
  const verdicts = pods.flatMap(({ obstacles }) =>
    obstacles.map(({ severity }) => (severity === 'error' ? false : null)),
  );
  pods.sort((a, b) => b.gone.greatest - a.gone.greatest || b.gone.least - a.gone.least);
  return { name, pods, ...outcomeOf(verdicts, seconds) };
}

export function forecastDrain(drain: Drain): Forecast {
  const stays = ({ controller, finished, analysis }: DrainedPod): boolean =>
    (controller === 'DaemonSet' && !finished) || isMirrorPod(analysis.workload);
  const evicted = drain.pods.filter((pod) => !stays(pod));
  const flags = [
    '--ignore-daemonsets',
    ...(evicted.some((pod) => emptyDirsOf(pod).length > 0) ? ['--delete-emptydir-data'] : []),
    ...(evicted.some(({ controller, finished }) => !controller && !finished) ? ['--force'] : []),
  ];
  const unread = new Set<string>();
  const onUnread = (names: readonly string[]): void => {
    for (const name of names) unread.add(name);
  };
  const nodes = drain.targets.map((name) => forecastNode(name, evicted, drain, onUnread));
  const total = nodes.reduce((sofar, { seconds }) => sum(sofar, seconds), INSTANT);
  return {
    flags,
    nodes,
    unreadNodes: [...unread],
    ...outcomeOf(
      nodes.map(({ finishes }) => finishes),
      total,
    ),
  };
}
