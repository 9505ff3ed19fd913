import type { Severity } from '../model/policy.js';
import type { AnalysedPod } from '../hooks/pod.js';
import type { Plan } from '../mutations/plan.js';
import type { LimitOf, Timeline } from '../timeline/timeline.js';
import type { Context } from '../model/facts.js';
import type { Workload } from '../model/workload.js';
import type { Finding } from './finding.js';

export type { Finding } from './finding.js';

/** What `gracekeeper rules`, docs/rules.md and the SARIF help say of a rule. */
export interface RuleDoc {
  readonly id: string;
  /** The fault, in a sentence. */
  readonly summary: string;
  /** What Kubernetes does that makes it one, and when the rule fires. */
  readonly reason: string;
  readonly fix: string;
  /** The severities that it can report, the most serious first. */
  readonly severities: readonly Severity[];
  /** Whole manifests. A test runs both. Rules on live state have none. */
  readonly examples?: { readonly failing: string; readonly passing: string };
}

/** All that a rule may look at. */
export interface Subject {
  readonly workload: Workload;
  readonly context: Context;
  readonly pod: AnalysedPod;
  readonly plan: Plan;
  readonly timeline: Timeline;
  /** The limit under which a hook will really run, if any. */
  readonly limitOf: LimitOf;
  readonly ruleIds: readonly string[];
}

/** A finding before it is given its rule's id. */
export type Fault = Omit<Finding, 'rule'>;

export interface Rule extends Required<RuleDoc> {
  check(subject: Subject): readonly Fault[];
}
