// The fact `disruptionBudgets`, from the input's PodDisruptionBudgets and the autoscalers of the workloads that they select.
import * as z from 'zod';
import { groupBy } from '../../base/group-by.js';
import { budgetSelects, disruptionBudgetSchema, replicasOf } from '../../core/index.js';
import type { DisruptionBudget, Replicas, SelectingBudget, Workload } from '../../core/index.js';
import type { KubernetesObject } from '../../manifests/read/objects.js';
import { Nearest, type Seeker } from './nearest.js';

type Subject = Seeker & { readonly workload: Workload };

const count = z.number().nullish();
/** A HorizontalPodAutoscaler, or KEDA's ScaledObject with its defaults. */
const autoscalerSchema = z
  .object({
    scaleTargetRef: z.object({ kind: z.string().default('Deployment'), name: z.string() }),
    minReplicas: count,
    maxReplicas: count,
    minReplicaCount: count,
    maxReplicaCount: count,
  })
  .transform(({ scaleTargetRef: { kind, name }, ...counts }) => ({
    target: `${kind}/${name}`,
    least: Math.max(counts.minReplicas ?? counts.minReplicaCount ?? 1, 1),
    greatest: counts.maxReplicas ?? counts.maxReplicaCount ?? 100,
  }));

/** Keeps the budgets and autoscalers of the input. */
export class FileBudgets {
  readonly #budgets = new Nearest<DisruptionBudget>();
  /** The budgets' names by a label that they ask for, so that a workload tries only a few. */
  readonly #names = new Map<string, Set<string>>();
  readonly #autoscalers = new Nearest<Replicas>();

  add(file: string, namespace: string | undefined, object: KubernetesObject): void {
    const isAutoscaler = object.kind === 'HorizontalPodAutoscaler' || object.kind === 'ScaledObject';
    const autoscaler = isAutoscaler && autoscalerSchema.safeParse(object['spec']).data;
    if (autoscaler) this.#autoscalers.add(file, namespace, autoscaler.target, autoscaler);
    // A status in a file is that of some past moment.
    const budget =
      object.kind === 'PodDisruptionBudget' && disruptionBudgetSchema.safeParse({ ...object, status: undefined }).data;
    if (!budget) return;
    this.#budgets.add(file, namespace, budget.name, budget);
    const { key, values = [] } = budget.selector?.findLast(({ operator }) => operator === 'In') ?? {};
    for (const label of key ? values.map((value) => `${key}=${value}`) : [''])
      this.#names.set(label, (this.#names.get(label) ?? new Set<string>()).add(budget.name));
  }

  /** A budget counts the pods of all the workloads that it selects, so they all come together. */
  about(subjects: readonly Subject[]): Map<Subject, SelectingBudget[]> {
    const selected = (this.#budgets.isEmpty ? [] : subjects).flatMap((subject) =>
      this.#selecting(subject).map((budget) => ({ subject, budget })),
    );
    const found = new Map<Subject, SelectingBudget[]>();
    for (const [budget, group] of groupBy(selected, (one) => one.budget)) {
      const pods = this.#podsOf(group.map(({ subject }) => subject));
      for (const { subject } of group) found.set(subject, [...(found.get(subject) ?? []), { ...budget, pods }]);
    }
    return found;
  }

  #selecting(subject: Subject): DisruptionBudget[] {
    const { controlled, template } = subject.workload;
    // What a controller made is counted with that controller, and a chart's hook pod is soon gone.
    if (controlled || 'helm.sh/hook' in subject.workload.metadata.annotations) return [];
    const labels = ['', ...Object.entries(template.metadata.labels).map((label) => label.join('='))];
    const names = new Set(labels.flatMap((label) => [...(this.#names.get(label) ?? [])]));
    return [...names]
      .flatMap((name) => this.#budgets.one(subject, name) ?? [])
      .filter((budget) => budgetSelects(budget, template.metadata.labels));
  }

  #podsOf(subjects: readonly Subject[]): SelectingBudget['pods'] {
    const copies = groupBy(subjects, ({ workload: { kind, name } }) => `${kind}/${name}`);
    const scaled = [...copies].map(([identity, [first]]) => ({
      first,
      autoscalers: this.#autoscalers.all(first, identity),
    }));
    if (scaled.length === 1 && scaled[0]?.autoscalers.length === 0) return 'own';
    let [least, greatest] = [0, 0];
    for (const { first, autoscalers } of scaled) {
      const replicas = autoscalers[0] ?? replicasOf(first.workload);
      if (!replicas) return undefined;
      [least, greatest] = [least + replicas.least, greatest + replicas.greatest];
    }
    return { least, greatest };
  }
}
