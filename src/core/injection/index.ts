// Injection as a whole: each step is that step of every mutation in turn.
import type { Edit } from '../workload/edit.js';
import { NO_INJECTION, type Injection } from '../workload/injection.js';
import type { Workload } from '../workload/workload.js';
import { addedGrace } from './added-grace.js';
import { delivery } from './delivery.js';
import { drainDelay } from './drain-delay.js';
import { podSkip, skipPod, wantedDelay } from './eligibility.js';
import { handOver } from './hand-over.js';
import { hookTimeout } from './hook-timeout.js';
import type { Mutation, MutationInput } from './mutation.js';
import { NO_CHANGE, skipsWholePod, type Plan } from './plan.js';

/** Each plans on top of those before it. Delivery is last: it serves what the others need, and its sidecar moves the init containers that they refer to. */
const MUTATIONS: readonly Mutation[] = [hookTimeout, drainDelay, handOver, addedGrace, delivery];

/** What an earlier injection has left in the object. */
export function recogniseInjection(input: MutationInput): Injection {
  if (input.pod.hooks.every(({ wrapping }) => !wrapping) && !input.workload.graceRecord) return NO_INJECTION;
  return MUTATIONS.reduce((found, mutation) => mutation.recognise?.(found, input) ?? found, NO_INJECTION);
}

export function planInjection(input: MutationInput): Plan {
  const { workload, context } = input;
  if (workload.containers.every(({ hooks }) => hooks.length === 0) && wantedDelay(workload, context) === 0)
    return NO_CHANGE;
  const reason = podSkip(workload);
  if (reason) return skipPod(reason, input);
  return MUTATIONS.reduce((plan, mutation) => mutation.plan?.(plan, input) ?? plan, NO_CHANGE);
}

/** Only what is missing is added, so these edits also repair a pod, and there are none for one that is complete. */
export function injectionEdits(plan: Plan, input: MutationInput): Edit[] {
  return skipsWholePod(plan) ? [] : MUTATIONS.flatMap((mutation) => mutation.edits(plan, input));
}

/** The edits for an update of a Pod. They put back what injection gave the old one, and nothing else. */
export function restoreEdits(workload: Workload, old: Workload, pullSecrets: readonly string[]): Edit[] {
  if (workload.kind !== 'Pod' || old.kind !== 'Pod' || (old.injectedIndex === undefined && !old.graceRecord)) return [];
  const oldContainers = new Map(old.containers.map((container) => [container.name, container]));
  const containers = workload.containers.flatMap((container) => {
    const before = oldContainers.get(container.name);
    return before ? [{ container, old: before }] : [];
  });
  return MUTATIONS.flatMap((mutation) => mutation.restore({ workload, old, containers, pullSecrets }));
}
