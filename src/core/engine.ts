// What the webhook, the command line and the audit call. They share every step, so they cannot disagree.
import { readPolicy, type Policy } from './model/policy.js';
import { analysePod, type AnalysedPod } from './hooks/pod.js';
import { wantsInjection } from './mutations/eligibility.js';
import type { Operation } from './mutations/operations.js';
import { patchFor } from './mutations/patch.js';
import { entryFor, planInjection, type Plan } from './mutations/plan.js';
import { applyPolicy } from './policy/overrides.js';
import { judge, type Change, type Verdict } from './policy/verdict.js';
import type { Finding } from './rules/finding.js';
import { findFaults, ruleIds } from './rules/index.js';
import { buildTimeline, type LimitOf, type Timeline } from './timeline/timeline.js';
import type { Context } from './model/facts.js';
import type { Workload } from './model/workload.js';

export interface Evaluation {
  readonly workload: Workload;
  /** What injection would do, whether or not anything asks for it. */
  readonly plan: Plan;
  /** Of the pod as it will run. */
  readonly timeline: Timeline;
  /** The most serious first, with the policy applied. */
  readonly findings: Finding[];
}

export interface Explanation {
  /** With the hooks as their author wrote them. */
  readonly plain: Timeline;
  /** Absent if injection would limit no hook. */
  readonly injected?: Timeline | undefined;
  /** Whether `injected` is how the pod will run. */
  readonly injectionApplies: boolean;
  readonly plan: Plan;
}

/** Checks a policy that has been read from YAML or JSON, and fills in its defaults. */
export function parsePolicy(input: unknown): Policy {
  return readPolicy(input, ruleIds);
}

function willBeInjected(workload: Workload, context: Context): boolean {
  return !(context.live && workload.kind === 'Pod') && wantsInjection(workload, context);
}

const asWrapped: LimitOf = (hook) => hook.wrapping?.limit;

function asPlanned(plan: Plan): LimitOf {
  return (hook) => entryFor(plan.hooks, hook)?.limit ?? hook.wrapping?.limit;
}

function prepare(workload: Workload, context: Context): { pod: AnalysedPod; plan: Plan } {
  const pod = analysePod(workload);
  return { pod, plan: planInjection(workload, pod, context) };
}

export function evaluate(workload: Workload, context: Context): Evaluation {
  const { pod, plan } = prepare(workload, context);
  const limitOf = willBeInjected(workload, context) ? asPlanned(plan) : asWrapped;
  const timeline = buildTimeline(workload, pod, context.kubernetesVersion, limitOf);
  const found = findFaults({ workload, context, pod, plan, timeline, limitOf, ruleIds });
  return { workload, plan, timeline, findings: applyPolicy(found, workload, context) };
}

/** The verdict on an admission request. */
export function review(change: Change, context: Context): Verdict {
  const { policy, kubernetesVersion, namespaceLabels, limitRanges } = context;
  const live = { policy, kubernetesVersion, namespaceLabels, limitRanges, live: true };
  return judge(change, live, (workload) => evaluate(workload, live).findings);
}

/** The JSON Patch that injects a workload, unless its label says `disabled`. Empty if there is nothing to do. */
export function inject(workload: Workload, context: Context): { patch: Operation[]; plan: Plan } {
  const { pod, plan } = prepare(workload, context);
  return { patch: patchFor(workload, pod, plan, context), plan };
}

export function explain(workload: Workload, context: Context): Explanation {
  const { pod, plan } = prepare(workload, context);
  const timeline = (limitOf: LimitOf): Timeline => buildTimeline(workload, pod, context.kubernetesVersion, limitOf);
  const isWrapped = pod.hooks.some(({ wrapping }) => wrapping);
  const planApplies = willBeInjected(workload, context) && plan.hooks.length > 0;
  const limited = isWrapped && !planApplies ? asWrapped : asPlanned(plan);
  return {
    plain: timeline(() => undefined),
    injected: isWrapped || plan.hooks.length > 0 ? timeline(limited) : undefined,
    injectionApplies: isWrapped || planApplies,
    plan,
  };
}
