// The live half of `budget-blocks-drain`: a budget that would allow an eviction, if its pods were ready.
import { groupBy } from '../../../base/group-by.js';
import { listSome } from '../../../base/text.js';
import { podSpecPath, type LiveRule, type PodCandidate } from '../../findings/live-rule.js';
import { manual } from '../../findings/remedy.js';
import type { PodState } from '../../pod/state.js';
import { isSpent, type DisruptionBudget } from '../../workload/disruption-budgets.js';
import { budgetBlocksDrain, nameOfBudget } from '../static/budget-blocks-drain.js';

/** Every rollout spends its budget for a while. */
const USUAL_START_SECONDS = 60;

/** Whether an unready pod may only need more time: it is young, and nothing has failed in it. */
export function isStarting({ startedAt, containers }: PodState, now: number, usualSeconds: number): boolean {
  const hasFailed = containers.some(
    ({ status }) => Boolean(status?.restartCount) || /Err|BackOff/.test(status?.state.waiting?.reason ?? ''),
  );
  return startedAt !== undefined && now - startedAt <= usualSeconds && !hasFailed;
}

export function spentBy(budget: DisruptionBudget, unready: readonly PodState[]): { message: string; fix: string } {
  const names = listSome(unready.map(({ name }) => name).sort());
  const [pods, are] = unready.length > 1 ? ['pods', 'are'] : ['pod', 'is'];
  const isOnlyUnready = budget.status?.currentHealthy === 0 && !budget.evictsUnready;
  return {
    message: `${nameOfBudget(budget)} allows no eviction while ${pods} ${names} ${are} not ready.`,
    fix: isOnlyUnready
      ? `Repair the ${pods}, or let a drain evict unready pods with unhealthyPodEvictionPolicy: AlwaysAllow.`
      : `Repair the ${pods}, or run more replicas.`,
  };
}

/** The budget that this pod has helped to spend, if that holds up the eviction of any pod. */
export function spentBudgetOf({ pod, now, analysis }: PodCandidate): DisruptionBudget | undefined {
  if (pod.ready || pod.finished || pod.deletion || isStarting(pod, now, USUAL_START_SECONDS)) return undefined;
  const [budget, other] = analysis()?.context.disruptionBudgets ?? [];
  if (!budget || other || !isSpent(budget)) return undefined;
  const isEvictable = pod.phase === 'Pending' || budget.evictsUnready;
  return isEvictable && budget.status?.currentHealthy === 0 ? undefined : budget;
}

export const budgetSpent: LiveRule = {
  ...budgetBlocksDrain,
  wants: (candidate) => spentBudgetOf(candidate) !== undefined,
  check(workload) {
    const spending = workload.pods.flatMap(({ spentBudget: budget, ...pod }) => (budget ? { budget, pod } : []));
    return [...groupBy(spending, ({ budget }) => budget.name).values()].map((group) => {
      const { message, fix } = spentBy(
        group[0].budget,
        group.map(({ pod }) => pod),
      );
      return { severity: 'warning', path: podSpecPath(workload), message, remedy: manual(fix) };
    });
  },
};
