// A preStop that needs no limit may still need the wrapper: to wait out a drain delay, or to end a postStart.
import type { AnalysedHook } from '../container/pod.js';
import { entryFor } from '../workload/injection.js';
import { hasLowMemory } from './hook-limit.js';
import type { MutationInput } from './mutation.js';
import type { LimitReason, Plan, SkipReason } from './plan.js';

/** The reasons that speak only against a limit, or that do not hold once the container has the wrapper in it anyway. */
const SOFT_REASONS: readonly SkipReason[] = [
  'bounded',
  'short-grace',
  'own-limit',
  'grace-capped',
  'injected-earlier',
  'low-memory',
];

/** Why this preStop cannot run under our wrapper, even with no limit. `allowed` is one more reason to pass over. */
export function obstacleToWrapping(
  hook: AnalysedHook,
  plan: Plan,
  { workload }: MutationInput,
  allowed?: SkipReason,
): SkipReason | undefined {
  const reason = entryFor(plan.skips, hook)?.reason;
  if (!reason) return hook.wrapping?.injected === false ? 'cannot-wrap' : undefined;
  if (reason !== allowed && !SOFT_REASONS.includes(reason)) return reason;
  const hasWrapper = plan.hooks.some(({ container }) => container === hook.container.name);
  return !hasWrapper && hasLowMemory(hook.container, workload) ? 'low-memory' : undefined;
}

/** The plan with this preStop wrapped. If the plan had skipped it, it gets no limit. */
export function withWrappedPreStop(plan: Plan, hook: AnalysedHook, reason: LimitReason): Plan {
  const skip = entryFor(plan.skips, hook);
  if (!skip) return plan;
  const limit = { seconds: Infinity, onTimeout: 'detach' } as const;
  return {
    ...plan,
    hooks: [...plan.hooks, { container: hook.container.name, hook: 'preStop', limit, annotated: false, reason }],
    skips: plan.skips.filter((other) => other !== skip),
  };
}
