// What the webhook, the command line and the audit call. They share every step, so they cannot disagree.
import { ReviewBudget } from './container/budget.js';
import { analysePod, withFailedHooks, type AnalysedPod } from './container/pod.js';
import type { Edit } from './workload/edit.js';
import type { Context, Facts } from './workload/facts.js';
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
import { sitesOf } from './findings/shared-causes.js';
import { graceOf } from './timeline/grace.js';
import { stoppedProcessesOf, type StoppedProcess } from './findings/stopped-processes.js';
import { ruleIds, runStaticRules } from './rules/index.js';
import { buildTimeline, type Timeline } from './timeline/timeline.js';

/** A context in which all analyses share one budget of work. Without one, each call of the engine has its own. */
export interface BudgetedContext extends Context {
  readonly budget?: ReviewBudget;
}

/**
 * All that the engine makes of one workload. Each part is worked out at most once, and only when it is asked for: a
 * caller that wants just the edits runs no rule.
 */
export class Analysis {
  #pod: AnalysedPod | undefined;
  #plan: Plan | undefined;
  #withoutExternalConfig: Analysis | undefined;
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

  /**
   * The analysis without ConfigMaps, Secrets and images, which decides denials and injection. Those can change while the
   * workload does not, and the webhook lacks most of them. Nothing else needs it, so `check` runs none of its rules.
   */
  get withoutExternalConfig(): Analysis {
    const { workload, context, budget } = this;
    if (!context.configMaps?.size && !context.secrets?.size && !context.images?.size) return this;
    const others = { ...context, configMaps: undefined, secrets: undefined, images: undefined };
    return (this.#withoutExternalConfig ??= new Analysis(workload, others, budget));
  }

  /** The containers, with what their hooks and main processes do. */
  get pod(): AnalysedPod {
    const { workload, context, budget, withoutExternalConfig: bare } = this;
    // The object itself is read first, so that no ConfigMap can use up the budget before that.
    bare.#pod ??= analysePod(workload, bare.context, budget);
    return (this.#pod ??= analysePod(workload, context, budget));
  }

  /**
   * What injection would do, whether or not anything asks for it. It reads no script: one can change after the pod is
   * made, and the webhook has no ConfigMaps for a controller's pod.
   */
  get plan(): Plan {
    return (this.#plan ??= planInjection(this.withoutExternalConfig));
  }

  /** The injection with which the pod will really run: the plan if it is still to be carried out, or else what is there. */
  get injection(): Injection {
    const { workload, context } = this;
    const isPastAdmission = context.live === true && workload.kind === 'Pod';
    return (this.#injection ??=
      !isPastAdmission && wantsInjection(workload, context) && !skipsWholePod(this.plan)
        ? this.plan
        : recogniseInjection(this));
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
    const { workload, context, pod, injection } = this;
    const plan = (): Plan => this.plan;
    const timeline = buildTimeline(workload, pod, context, withoutAddedTime(injection));
    return (this.#rawFindings = runStaticRules({ workload, context, pod, plan, injection, timeline, ruleIds }));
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
    return (this.#edits ??= injectionEdits(this.plan, this.withoutExternalConfig));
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
  /** What gets the stop signal, in each container that is stopped. */
  readonly processes: readonly StoppedProcess[];
}

function isInjection({ hooks, delaySeconds }: Injection): boolean {
  return hooks.length > 0 || delaySeconds > 0;
}

/** A timeline to show. It agrees with the findings on which hooks fail at once. */
function timelineWith(injection: Injection, { workload, pod, context, rawFindings }: Analysis): Timeline {
  const failed = rawFindings
    .filter(({ failsAtOnce }) => failsAtOnce)
    .flatMap(sitesOf)
    .map(({ path }) => path);
  return buildTimeline(workload, withFailedHooks(pod, failed), context, injection);
}

/** Checks a policy that has been read from YAML or JSON, and fills in its defaults. */
export function parsePolicy(input: unknown): Policy {
  return readPolicy(input, ruleIds);
}

export function analyse(workload: Workload, context: BudgetedContext): Analysis {
  return new Analysis(workload, context, context.budget ?? new ReviewBudget());
}

/** Looks up all that the rules and `explain` would in the workload's images, so that their source learns what to read. */
export function followImages(workload: Workload, facts: Facts): void {
  stoppedProcessesOf(analysePod(workload, facts), { workload, timeline: { grace: graceOf(workload) } });
}

/** The verdict on an admission request. */
export function review(change: Change, context: BudgetedContext): Review {
  const live = { budget: new ReviewBudget(), ...context, live: true };
  return decide(change, live, (workload) => analyse(workload, live));
}

/** Whether mode `enforce` would deny the workload's creation, whatever its namespace's mode is now. */
export function wouldBeRefused({ workload, withoutExternalConfig, context }: Analysis): boolean {
  // Who made a controller's object is not known here, so the controller is taken to be one that the policy trusts.
  return (
    !workload.controlled && denialsUnder('enforce', workload, withoutExternalConfig.findings, context.policy).length > 0
  );
}

export function explain(workload: Workload, context: Context): Explanation {
  const analysis = analyse(workload, context);
  const { plan, injection } = analysis;
  const injectionApplies = isInjection(injection);
  const ifAsked = isInjection(plan) ? analysis.plannedTimeline : undefined;
  const injected = injectionApplies ? analysis.timeline : ifAsked;
  const plain = timelineWith(NO_INJECTION, analysis);
  return {
    plain,
    injected,
    injectionApplies,
    plan,
    processes: stoppedProcessesOf(analysis.pod, { workload, timeline: plain }),
  };
}
