import { analyse, defaultPostStartLimit, entryFor, type Context, type Workload } from '../core/index.js';

/**
 * For each container, how long its postStart may run before it is called stuck: the default limit, raised as injection
 * raises it, or the hook's own if that is shorter. A longer one does not hide it, since that is when `release` helps.
 */
export function postStartAllowances(workload: Workload, context: Context): Map<string, number> {
  const { pod, plan } = analyse(workload, context);
  const allowances = new Map<string, number>();
  for (const hook of pod.hooks.filter(({ name }) => name === 'postStart')) {
    const { declaredSeconds, untilOutputCloses } = hook.behaviour;
    const visible = untilOutputCloses.greatest < Infinity ? untilOutputCloses.greatest : declaredSeconds;
    const byDefault = defaultPostStartLimit(visible, context.policy);
    const planned = entryFor(plan.hooks, hook);
    const own = planned?.limit.seconds ?? Infinity;
    allowances.set(hook.container.name, planned?.annotated === false ? own : Math.min(own, byDefault));
  }
  return allowances;
}
