// A preStop that needs no timeout may still need the wrapper: to wait out a drain delay, or to end a postStart.
import type { AnalysedHook } from '../container/pod.js';
import { entryFor } from '../workload/injection.js';
import { hasLowMemory } from './choose-timeout.js';
import type { MutationInput } from './mutation.js';
import type { TimeoutReason, Plan, SkipReason } from './plan.js';

/** A hook that is skipped for one of these gets no timeout, but can still be wrapped. Low memory is checked apart. */
const SKIPS_OF_THE_TIMEOUT_ONLY: readonly SkipReason[] = [
  'bounded',
  'short-grace',
  'own-limit',
  'grace-capped',
  'injected-earlier',
  'low-memory',
];

/** Why this preStop cannot run under our wrapper, even with no timeout. `allowed` is one more reason to pass over. */
export function obstacleToWrapping(
  hook: AnalysedHook,
  plan: Plan,
  { workload }: MutationInput,
  allowed?: SkipReason,
): SkipReason | undefined {
  const reason = entryFor(plan.skips, hook)?.reason;
  if (!reason) return hook.wrapping?.injected === false ? 'cannot-wrap' : undefined;
  if (reason !== allowed && !SKIPS_OF_THE_TIMEOUT_ONLY.includes(reason)) return reason;
  const hasWrapper = plan.hooks.some(({ container }) => container === hook.container.name);
  return !hasWrapper && hasLowMemory(hook.container, workload) ? 'low-memory' : undefined;
}

/** The plan with this preStop wrapped. If the plan had skipped it, it gets no timeout. */
export function withWrappedPreStop(plan: Plan, hook: AnalysedHook, reason: TimeoutReason): Plan {
  const skip = entryFor(plan.skips, hook);
  if (!skip) return plan;
  const limit = { seconds: Infinity, onTimeout: 'detach' } as const;
  return {
    ...plan,
    hooks: [...plan.hooks, { container: hook.container.name, hook: 'preStop', limit, annotated: false, reason }],
    skips: plan.skips.filter((other) => other !== skip),
  };
}
