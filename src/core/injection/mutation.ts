import { valueAt, type FieldPath } from '../../base/path.js';
import type { AnalysedPod } from '../container/pod.js';
import { insert, type Edit } from '../workload/edit.js';
import type { Context } from '../workload/facts.js';
import type { Injection } from '../workload/injection.js';
import type { Container, Workload } from '../workload/workload.js';
import type { Plan } from './plan.js';

/** The workload that a mutation works on, with what is known of it. */
export interface MutationInput {
  readonly workload: Workload;
  readonly pod: AnalysedPod;
  readonly context: Context;
}

/** An update of an injected Pod. Its spec cannot change, yet `kubectl apply` sends it as its author wrote it. */
export interface PodUpdate {
  readonly workload: Workload;
  readonly old: Workload;
  /** Each container that both versions have. */
  readonly containers: readonly { readonly container: Container; readonly old: Container }[];
  /** The pull secrets that the policy gives to injected pods. */
  readonly pullSecrets: readonly string[];
}

/** One of the changes that make up injection. `index.ts` lists them, in the order in which they run. */
export interface Mutation {
  /** Adds what the object already has of this mutation to what the earlier ones have found. */
  recognise?(found: Injection, input: MutationInput): Injection;
  /** Adds this mutation's decisions to those of the earlier ones. */
  plan?(plan: Plan, input: MutationInput): Plan;
  /** The edits that carry out its part of the final plan. There are none for a part that the object already has. */
  edits(plan: Plan, input: MutationInput): Edit[];
  /** The edits that put back what it gave the old Pod, and what the update would take away. */
  restore(update: PodUpdate): Edit[];
}

/** Puts a named item of the old Pod's list back at its old index, if the updated list lacks it. */
export function restoreItem(name: string, path: FieldPath, oldPath: FieldPath, { workload, old }: PodUpdate): Edit[] {
  const indexIn = (list: unknown): number =>
    Array.isArray(list) ? list.findIndex((item) => valueAt(item, ['name']) === name) : -1;
  const index = indexIn(valueAt(old.object, oldPath));
  if (index < 0 || indexIn(valueAt(workload.object, path)) >= 0) return [];
  return [insert([...path, index], valueAt(old.object, [...oldPath, index]))];
}
