// Injection as a whole: each step is that step of every mutation in turn.
import type { Edit } from '../model/edit.js';
import { NO_INJECTION, type Injection } from '../model/injection.js';
import type { Workload } from '../model/workload.js';
import { delivery } from './delivery.js';
import { podSkip } from './eligibility.js';
import { hookTimeout } from './hook-timeout.js';
import type { Mutation, MutationInput } from './mutation.js';
import type { Plan } from './plan.js';

/** Delivery is last: it serves what the others need, and its sidecar moves the init containers that they refer to. */
const MUTATIONS: readonly Mutation[] = [hookTimeout, delivery];

const NO_CHANGE: Plan = { ...NO_INJECTION, skips: [] };

/** What an earlier injection has left in the object. */
export function recogniseInjection(input: MutationInput): Injection {
  return MUTATIONS.reduce((found, mutation) => mutation.recognise?.(found, input) ?? found, NO_INJECTION);
}

export function planInjection(input: MutationInput): Plan {
  if (input.pod.hooks.length === 0) return NO_CHANGE;
  const reason = podSkip(input.workload);
  if (reason) return { ...NO_CHANGE, skips: [{ reason }] };
  return MUTATIONS.reduce((plan, mutation) => mutation.plan(plan, input), NO_CHANGE);
}

/** Only what is missing is added, so these edits also repair a pod, and there are none for one that is complete. */
export function injectionEdits(plan: Plan, input: MutationInput): Edit[] {
  return MUTATIONS.flatMap((mutation) => mutation.edits(plan, input));
}

/** The edits for an update of a Pod. They put back what injection gave the old one, and nothing else. */
export function restoreEdits(workload: Workload, old: Workload, pullSecrets: readonly string[]): Edit[] {
  if (workload.kind !== 'Pod' || old.kind !== 'Pod' || old.injectedIndex === undefined) return [];
  const oldContainers = new Map(old.containers.map((container) => [container.name, container]));
  const containers = workload.containers.flatMap((container) => {
    const before = oldContainers.get(container.name);
    return before ? [{ container, old: before }] : [];
  });
  return MUTATIONS.flatMap((mutation) => mutation.restore({ workload, old, containers, pullSecrets }));
}
