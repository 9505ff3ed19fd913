// How disruption budgets hold a drain up. The eviction API decides by the counts in a budget's status.
import { isStarting, spentBy } from '../rules/live/budget-spent.js';
import { budgetBlocksDrain, lastingBudgetFault, nameOfBudget } from '../rules/static/budget-blocks-drain.js';
import { budgetSelects, isSpent, type SelectingBudget } from '../workload/disruption-budgets.js';
import type { Drain, DrainedPod, Obstacle, Resident } from './drain.js';
import { describeRefusals, Placement, VOLUME_ELSEWHERE } from './placement.js';
import { startOf } from './pod-times.js';

function obstacle(severity: Obstacle['severity'], message: string, fix: string): Obstacle {
  return { rule: budgetBlocksDrain.id, severity, message, fix };
}

/** The budgets whose leave the eviction of this pod needs. There is at most one, or the eviction fails. */
export function budgetsOver(pod: Resident, budgets: readonly SelectingBudget[] = []): readonly SelectingBudget[] {
  const [budget, other] = budgets;
  if (pod.finished || pod.deletion || pod.phase === 'Pending') return [];
  if (!budget || other || pod.ready) return budgets;
  const { currentHealthy = 0, desiredHealthy = 0 } = budget.status ?? {};
  return budget.evictsUnready || (desiredHealthy > 0 && currentHealthy >= desiredHealthy) ? [] : budgets;
}

/** Why a budget allows no eviction now. */
function whyNone(budget: SelectingBudget, pod: DrainedPod, { residents, targets, now }: Drain): Obstacle {
  const unready = [...residents.values()].filter(
    (one) =>
      one.namespace === pod.namespace &&
      !one.ready &&
      !one.finished &&
      !one.deletion &&
      budgetSelects(budget, one.labels),
  );
  if (!isSpent(budget) || unready.length === 0) {
    const { currentHealthy = 0, expectedPods = 0 } = budget.status ?? {};
    const message = `${nameOfBudget(budget)} allows no eviction: it counts ${currentHealthy} of ${expectedPods} pods as ready.`;
    return obstacle('error', message, `See why: kubectl describe pdb ${budget.name} -n ${pod.namespace}`);
  }
  const { message, fix } = spentBy(budget, unready);
  const isEvicted = (one: Resident): boolean =>
    targets.includes(one.nodeName) && budgetsOver(one, [budget]).length === 0;
  if (unready.some((one) => isStarting(one, now, startOf(pod).usual)))
    return obstacle('warning', `${message} The drain goes on once they have started.`, 'Wait, and check again.');
  if (unready.some(isEvicted))
    return obstacle('warning', `${message} The drain goes on only if their replacements become ready.`, fix);
  return obstacle('error', message, fix);
}

/**
 * Each eviction beyond those that are allowed now waits until one replacement is ready. Gives why the nodes refuse the
 * one for which the drain would wait for ever. The map is empty where nothing would make that pod.
 */
function strandedAmong(
  pods: readonly DrainedPod[],
  allowed: number,
  placement: Placement,
): Map<string, string> | undefined {
  const pending: DrainedPod[] = [];
  for (const [index, pod] of pods.entries()) {
    let refusals = new Map<string, string>();
    const placed =
      index < allowed
        ? pending.length
        : pending.findIndex((one) => {
            const refused = placement.replace(one);
            if (refused) refusals = refused;
            return !refused;
          });
    if (placed < 0) return refusals;
    pending.splice(placed, 1);
    placement.evict(pod);
    if (pod.controller) pending.push(pod);
  }
  return undefined;
}

/** The pods that a drain has evicted up to and with those of one node. */
export interface Evicted {
  /** Those that need the leave of the budget in question. */
  readonly governed: readonly DrainedPod[];
  readonly all: readonly DrainedPod[];
  readonly onUnread: (nodes: readonly string[]) => void;
}

function withoutReplacement(
  budget: SelectingBudget,
  { governed, all, onUnread }: Evicted,
  drain: Drain,
): Obstacle | undefined {
  const allowed = budget.status?.disruptionsAllowed ?? 0;
  const waits = `${nameOfBudget(budget)} waits for a replacement that`;
  const fix = 'Make room on another node or add one, or let the budget allow more evictions.';
  const refusals = strandedAmong(governed, allowed, new Placement(drain, onUnread));
  if (refusals?.size === 0)
    return obstacle(
      'error',
      `${waits} nothing will make: its pods have no controller.`,
      'Start such pods on another node first.',
    );
  if (refusals) {
    const message = `${waits} no node can take: ${describeRefusals(refusals)}.`;
    const isTiedDown = [...refusals].every(
      ([node, reason]) => reason === VOLUME_ELSEWHERE || drain.targets.includes(node),
    );
    const mayGetNode = drain.mayAddNodes && !(isTiedDown && governed.some(({ volumeNodes }) => volumeNodes.length > 0));
    return mayGetNode
      ? obstacle('warning', `${message} An autoscaler may add one.`, fix)
      : obstacle('error', message, fix);
  }
  // The other evicted pods are replaced at the same time, and may be the first to get the room.
  const crowded = new Placement(drain, onUnread);
  for (const pod of all.filter((one) => !governed.includes(one) && one.controller && !one.finished && !one.deletion)) {
    crowded.evict(pod);
    crowded.replace(pod);
  }
  const lost = strandedAmong(governed, allowed, crowded);
  return (
    lost &&
    obstacle('warning', `${waits} must compete with the other evicted pods for room: ${describeRefusals(lost)}.`, fix)
  );
}

/** What keeps the drain from evicting the last of the pods that these budgets govern, if anything does. */
export function budgetObstacle(
  budgets: readonly SelectingBudget[],
  evicted: Evicted,
  drain: Drain,
): Obstacle | undefined {
  const [[budget], pod] = [budgets, evicted.governed.at(-1)];
  if (!budget || !pod) return undefined;
  const allowed = budgets.length > 1 ? 0 : (budget.status?.disruptionsAllowed ?? 0);
  if (allowed > 0) return evicted.governed.length > allowed ? withoutReplacement(budget, evicted, drain) : undefined;
  const lasting = lastingBudgetFault(budgets, pod.controller !== undefined && pod.controller !== 'Job');
  if (!lasting) return whyNone(budget, pod, drain);
  return obstacle(lasting.severity === 'note' ? 'warning' : 'error', lasting.message, lasting.remedy.advice);
}
