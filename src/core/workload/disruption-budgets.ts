// The fact `disruptionBudgets`: the PodDisruptionBudgets that select a workload's pods.
import * as z from 'zod';
import { labelSelectorSchema, matchesLabels, toQuery } from '../../base/label-selector.js';
import { valueAt } from '../../base/path.js';
import { metadataSchema, namespaceOf } from './schema.js';
import type { Labels, Workload } from './workload.js';

const amount = z.union([z.number(), z.string().regex(/^\d+%$/)]).nullish();

const statusSchema = z
  .object({
    disruptionsAllowed: z.number(),
    currentHealthy: z.number(),
    desiredHealthy: z.number(),
    expectedPods: z.number(),
    conditions: z.array(z.object({ reason: z.string() })).nullish(),
  })
  .transform(({ conditions, ...counts }) => ({
    ...counts,
    /** The controller gives up, and allows nothing, when it needs the scale of a pod's owner that has none. */
    cannotCount: conditions?.some(({ reason }) => reason === 'SyncFailed') ?? false,
  }));

export const disruptionBudgetSchema = z
  .object({
    metadata: metadataSchema,
    spec: z.object({
      selector: labelSelectorSchema.nullish(),
      minAvailable: amount,
      maxUnavailable: amount,
      unhealthyPodEvictionPolicy: z.string().nullish(),
    }),
    status: statusSchema.optional().catch(undefined),
  })
  .transform(({ metadata, spec, status }) => ({
    name: metadata?.name ?? '',
    namespace: namespaceOf(metadata),
    /** An empty selector selects every pod of the namespace, and a missing one none. */
    selector: spec.selector ?? undefined,
    minAvailable: spec.minAvailable ?? undefined,
    maxUnavailable: spec.maxUnavailable ?? undefined,
    evictsUnready: spec.unhealthyPodEvictionPolicy === 'AlwaysAllow',
    /** An operator, as of a database, may keep its budget closed on purpose until it sees the node cordoned. */
    isManaged: Boolean(metadata?.ownerReferences?.length),
    /** What the cluster's controller last counted. */
    status,
  }));

/** A PodDisruptionBudget, reduced to what decides an eviction. */
export type DisruptionBudget = z.infer<typeof disruptionBudgetSchema>;

/** The fewest and the most pods that there are meant to be. They differ under an autoscaler. */
export interface Replicas {
  readonly least: number;
  readonly greatest: number;
}

/** A budget that selects a workload's pods. */
export interface SelectingBudget extends DisruptionBudget {
  /** All the pods that it selects, those of other workloads included. `own` means this workload's and no others. */
  readonly pods: Replicas | 'own' | undefined;
}

export function budgetSelects({ selector }: DisruptionBudget, labels: Labels): boolean {
  return selector !== undefined && matchesLabels(selector, labels);
}

/** The number of pods that a workload's own spec asks for. */
export function replicasOf({ kind, object, job }: Workload): Replicas | undefined {
  const replicas = job ? 0 : (valueAt(object, ['spec', 'replicas']) ?? 1);
  return kind === 'DaemonSet' || typeof replicas !== 'number' ? undefined : { least: replicas, greatest: replicas };
}

/** Whether the budget allows no eviction even while all of this many pods are ready. Percentages are rounded up. */
export function allowsNone({ minAvailable, maxUnavailable }: DisruptionBudget, pods: number): boolean {
  const scaled = (value: number | string): number =>
    typeof value === 'number' ? value : Math.ceil((parseInt(value) * pods) / 100);
  return maxUnavailable === undefined ? scaled(minAvailable ?? 0) >= pods : scaled(maxUnavailable) === 0;
}

/** Whether the budget would allow an eviction if more of its pods were ready. */
export function isSpent({ status }: DisruptionBudget): boolean {
  return status?.disruptionsAllowed === 0 && !status.cannotCount && status.desiredHealthy < status.expectedPods;
}

/** Workloads' selectors must not overlap, so a budget that asks for all of this one's selector has no other pods. */
function selectsOnly({ selector = [] }: DisruptionBudget, { controlled, object }: Workload): boolean {
  const own = controlled ? undefined : labelSelectorSchema.safeParse(valueAt(object, ['spec', 'selector'])).data;
  const asked = new Set(selector.map((requirement) => toQuery([requirement])));
  return Boolean(own?.length && own.every((requirement) => asked.has(toQuery([requirement]))));
}

/** The budgets of a cluster's namespace that select the workload's pods. */
export function selectingBudgets(budgets: readonly DisruptionBudget[], workload: Workload): SelectingBudget[] {
  return budgets
    .filter((budget) => budgetSelects(budget, workload.template.metadata.labels))
    .map((budget) => {
      const expected = budget.status?.expectedPods;
      const counted = expected ? { least: expected, greatest: expected } : undefined;
      return { ...budget, pods: selectsOnly(budget, workload) ? 'own' : counted };
    });
}
