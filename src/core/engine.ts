// What the webhook, the command line and the audit call. They share every step, so they cannot disagree.
import { ReviewBudget } from './container/budget.js';
import { analysePod, withFailedHooks, type AnalysedPod } from './container/pod.js';
import type { Edit } from './workload/edit.js';
import type { Context } from './workload/facts.js';
import { ignoresOf } from './workload/ignore.js';
import { NO_INJECTION, withoutAddedTime, type Injection } from './workload/injection.js';
import type { Policy } from './workload/policy.js';
import type { Workload } from './workload/workload.js';
import { wantsInjection } from './injection/eligibility.js';
import { injectionEdits, planInjection, recogniseInjection } from './injection/index.js';
import { skipsWholePod, type Plan } from './injection/plan.js';
import { applyOverrides, type Ignored, type Overridden } from './policy/overrides.js';
import { readPolicy } from './policy/read.js';
import { decide, denialsUnder, type Change, type Review } from './policy/verdict.js';
import type { Finding } from './findings/finding.js';
import { ruleIds, runStaticRules } from './rules/index.js';
import { restingOnConfig } from './findings/resting-on-config.js';
import { restingOnUnread } from './findings/resting-on-unread.js';
import { buildTimeline, type Timeline } from './timeline/timeline.js';

/** A context in which all analyses share one budget of work. Without one, each call of the engine has its own. */
export interface BudgetedContext extends Context {
  readonly budget?: ReviewBudget;
}

/**
 * All that the engine makes of one workload. Each part is worked out at most once, and only when it is asked for: a
 * door that wants just the edits runs no rule.
 */
export class Analysis {
  #pod: AnalysedPod | undefined;
  #plan: Plan | undefined;
  #alone: Analysis | undefined;
  #injection: Injection | undefined;
  #timeline: Timeline | undefined;
  #rawFindings: Finding[] | undefined;
  #overridden: Overridden | undefined;
  #edits: Edit[] | undefined;

  constructor(
    readonly workload: Workload,
    readonly context: Context,
    private readonly budget: ReviewBudget,
  ) {}

  /** The analysis without ConfigMaps and Secrets. They can change while the workload does not, so it alone can deny. */
  get alone(): Analysis {
    const { configMaps, secrets, ...others } = this.context;
    return configMaps?.size || secrets?.size
      ? (this.#alone ??= new Analysis(this.workload, others, this.budget))
      : this;
  }

  /** The containers, with what their hooks and main processes do. */
  get pod(): AnalysedPod {
    return (this.#pod ??= analysePod(this.workload, this.context, this.budget));
  }

  /**
   * What injection would do, whether or not anything asks for it. It reads no script: one can change after the pod is
   * made, and the webhook has no ConfigMaps for a controller's pod.
   */
  get plan(): Plan {
    return (this.#plan ??= this.alone === this ? planInjection(this) : this.alone.plan);
  }

  /** The injection with which the pod will really run: the plan if it is still to be carried out, or else what is there. */
  get injection(): Injection {
    const { workload, context, plan } = this;
    const isPastAdmission = context.live === true && workload.kind === 'Pod';
    return (this.#injection ??=
      !skipsWholePod(plan) && !isPastAdmission && wantsInjection(workload, context) ? plan : recogniseInjection(this));
  }

  /** How the pod will really start and stop. */
  get timeline(): Timeline {
    return (this.#timeline ??= timelineWith(this.injection, this));
  }

  /** How the pod would start and stop if the plan were carried out, whether or not anything asks for that. */
  get plannedTimeline(): Timeline {
    return timelineWith(this.plan, this);
  }

  /** What the static rules find, before the policy and the `ignore` annotations have had their say. */
  get rawFindings(): readonly Finding[] {
    if (this.#rawFindings) return this.#rawFindings;
    // The plan comes first, so that the object alone is read before any ConfigMap can use up the budget.
    const { workload, context, plan, pod, injection } = this;
    const timeline = buildTimeline(workload, pod, context, withoutAddedTime(injection));
    const input = { workload, context, pod, plan, injection, timeline, ruleIds };
    const found = restingOnUnread(runStaticRules(input), pod);
    if (found.length === 0 || this.alone === this) return (this.#rawFindings = found);
    return (this.#rawFindings = restingOnConfig(found, this.alone.rawFindings, pod, context));
  }

  /** The findings to report, the most serious first. */
  get findings(): readonly Finding[] {
    return this.#withOverrides().findings;
  }

  /** The findings that an `ignore` annotation hides. */
  get ignored(): readonly Ignored[] {
    return this.#withOverrides().ignored;
  }

  #withOverrides(): Overridden {
    const { workload, context } = this;
    return (this.#overridden ??= applyOverrides(
      this.rawFindings,
      { namespace: workload.namespace, ignores: ignoresOf(workload), now: context.now },
      context.policy,
    ));
  }

  /** The edits that carry out the plan. There are none for a workload that needs nothing, or that has it all. */
  get edits(): readonly Edit[] {
    return (this.#edits ??= injectionEdits(this.plan, this.alone));
  }
}

/** How a pod starts and stops without injection and with it. */
export interface Explanation {
  /** The timeline with the hooks as their author wrote them. */
  readonly plain: Timeline;
  /** The timeline with injection. It is absent if injection would change nothing. */
  readonly injected?: Timeline | undefined;
  /** Whether `injected` is how the pod will run. */
  readonly injectionApplies: boolean;
  readonly plan: Plan;
}

function isInjection({ hooks, delaySeconds }: Injection): boolean {
  return hooks.length > 0 || delaySeconds > 0;
}

/** A timeline to show. It agrees with the findings on which hooks fail at once. */
function timelineWith(injection: Injection, { workload, pod, context, rawFindings }: Analysis): Timeline {
  const failed = rawFindings.filter(({ failsAtOnce }) => failsAtOnce).map(({ path }) => path);
  return buildTimeline(workload, withFailedHooks(pod, failed), context, injection);
}

/** Checks a policy that has been read from YAML or JSON, and fills in its defaults. */
export function parsePolicy(input: unknown): Policy {
  return readPolicy(input, ruleIds);
}

export function analyse(workload: Workload, context: BudgetedContext): Analysis {
  return new Analysis(workload, context, context.budget ?? new ReviewBudget());
}

/** The verdict on an admission request. */
export function review(change: Change, context: BudgetedContext): Review {
  const live = { budget: new ReviewBudget(), ...context, live: true };
  return decide(change, live, (workload) => analyse(workload, live));
}

/** Whether mode `enforce` would deny the workload's creation, whatever its namespace's mode is now. */
export function wouldBeRefused({ workload, alone, context }: Analysis): boolean {
  // Who made a controller's object is not known here, so the controller is taken to be one that the policy trusts.
  return !workload.controlled && denialsUnder('enforce', workload, alone.findings, context.policy).length > 0;
}

export function explain(workload: Workload, context: Context): Explanation {
  const analysis = analyse(workload, context);
  const { plan, injection } = analysis;
  const injectionApplies = isInjection(injection);
  const ifAsked = isInjection(plan) ? analysis.plannedTimeline : undefined;
  const injected = injectionApplies ? analysis.timeline : ifAsked;
  return { plain: timelineWith(NO_INJECTION, analysis), injected, injectionApplies, plan };
}
