import { listSome, quote } from '../../../base/text.js';
import { app } from '../../findings/examples.js';
import type { Fault } from '../../findings/finding.js';
import { manual } from '../../findings/remedy.js';
import type { StaticRule } from '../../findings/rule.js';
import { allowsNone, disruptionBudgetSchema, replicasOf } from '../../workload/disruption-budgets.js';
import type { Replicas, SelectingBudget } from '../../workload/disruption-budgets.js';

/** Stands for a number of pods that is not known. Only a budget that allows nothing at any size allows nothing at this one. */
const MANY_PODS = 1e9;

const LEAVE_OUT = 'Leave such pods out of its selector, or drain the node once they have finished.';

/** Why budgets let no drain evict a pod, and how to change that. */
type BudgetFault = Pick<Fault, 'severity' | 'message' | 'remedy'>;

export function nameOfBudget({ name }: Pick<SelectingBudget, 'name'>): string {
  return `PodDisruptionBudget ${quote(name)}`;
}

function warning(message: string, fix: string): BudgetFault {
  return { severity: 'warning', message, remedy: manual(fix) };
}

function note(message: string, fix: string): BudgetFault {
  return { severity: 'note', message, remedy: manual(fix) };
}

/**
 * Why the budgets that select a pod refuse its eviction however healthy all their pods are, if they do.
 * A Job's pod and a bare one do not `scale`: they have no replicas to add, or for `maxUnavailable` to count.
 */
export function lastingBudgetFault(
  budgets: readonly SelectingBudget[],
  scales: boolean,
  own?: Replicas,
): BudgetFault | undefined {
  const [budget, other] = budgets;
  if (!budget) return undefined;
  if (other) {
    const names = listSome(budgets.map(({ name }) => quote(name)).sort());
    const message = `The PodDisruptionBudgets ${names} select the same pods, so every eviction of one fails.`;
    return warning(message, 'Narrow the selectors until each pod has one budget.');
  }
  return cannotCount(budget, scales) ?? needsEveryPod(budget, scales, own);
}

function cannotCount(budget: SelectingBudget, scales: boolean): BudgetFault | undefined {
  const name = nameOfBudget(budget);
  if (budget.status?.cannotCount) {
    const message = `${name} allows no eviction, because it selects pods whose owner has no scale, such as a Job's.`;
    return warning(message, LEAVE_OUT);
  }
  if (scales || typeof budget.minAvailable === 'number' || budget.status?.expectedPods !== 0) return undefined;
  return warning(`${name} allows no eviction, because it cannot count pods that have no controller.`, LEAVE_OUT);
}

function needsEveryPod(budget: SelectingBudget, scales: boolean, own: Replicas | undefined): BudgetFault | undefined {
  const name = nameOfBudget(budget);
  const { least = MANY_PODS, greatest = MANY_PODS } = (budget.pods === 'own' ? own : budget.pods) ?? {};
  if (greatest === 0 || !allowsNone(budget, Math.max(least, 1))) return undefined;
  if (budget.isManaged)
    return note(
      `${name} allows no eviction until its operator has moved the pod's work.`,
      'See how that operator handles a drain.',
    );
  if (allowsNone(budget, MANY_PODS))
    return warning(
      `${name} never allows an eviction, so a drain retries for ever.`,
      scales ? 'Give it maxUnavailable: 1.' : LEAVE_OUT,
    );
  const fix = scales ? 'Run more replicas, or give the budget maxUnavailable: 1.' : LEAVE_OUT;
  if (allowsNone(budget, greatest))
    return warning(`${name} needs all of these pods, so a drain can evict none and retries for ever.`, fix);
  return note(`${name} allows no eviction while the autoscaler is at its minimum.`, fix);
}

const BUDGET = disruptionBudgetSchema.parse({ metadata: { name: 'web' }, spec: { minAvailable: 1 } });

export const budgetBlocksDrain: StaticRule = {
  id: 'budget-blocks-drain',
  since: '0.3',
  restsOn: 'disruptionBudgets',
  summary: 'A PodDisruptionBudget allows no eviction, so a drain of the node never finishes.',
  reason:
    'A drain evicts pods, and retries for as long as their budget refuses. It is a warning if the budget needs all the ' +
    'pods that it selects, or if two budgets select one pod, which makes every eviction fail. It is a note if that holds only ' +
    "at an autoscaler's minimum, or if an operator manages the budget. The audit also reports a budget that unready pods " +
    'have spent, and names those pods. The webhook does not read budgets.',
  fix: 'Run more replicas, or give the budget maxUnavailable: 1. Give each pod one budget, and repair the unready pods.',
  severities: ['warning', 'note'],
  check({ workload, context }) {
    const own = replicasOf(workload);
    // A drain leaves a DaemonSet's pods where they are, and a Job's go by themselves.
    if (workload.kind === 'DaemonSet' || own?.greatest === 0) return [];
    const fault = lastingBudgetFault(
      context.disruptionBudgets ?? [],
      workload.kind !== 'Pod' || workload.controlled,
      own,
    );
    return fault ? [{ ...fault, path: [...workload.templatePath, 'metadata', 'labels'] }] : [];
  },
  examples: {
    given: {
      text: 'a budget with minAvailable: 1 selects its pods',
      facts: { disruptionBudgets: [{ ...BUDGET, pods: 'own' }] },
    },
    failing: app('Deployment', 'replicas: 1'),
    passing: app('Deployment', 'replicas: 2'),
  },
};
