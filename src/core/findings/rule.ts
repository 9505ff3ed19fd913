import type { FactKey, Facts } from '../workload/facts.js';
import type { Injection } from '../workload/injection.js';
import type { Severity, Version } from '../workload/policy.js';
import type { MutationInput } from '../injection/mutation.js';
import type { Plan } from '../injection/plan.js';
import type { Timeline } from '../timeline/timeline.js';
import type { Fault } from './finding.js';

/** What `gracekeeper rules`, docs/reference/rules.md and the SARIF help say of a rule. */
export interface RuleDoc {
  readonly id: string;
  /** The version of Gracekeeper that added the rule. */
  readonly since: Version;
  /** The fault, in a sentence. */
  readonly summary: string;
  /** What Kubernetes does that makes it a fault, and when the rule reports it. */
  readonly reason: string;
  readonly fix: string;
  /** The severities that it can report, the most serious first. */
  readonly severities: readonly Severity[];
  /** The fact without which the rule finds nothing. */
  readonly restsOn?: FactKey;
  /** Whether only `rehearse` can find the fault. */
  readonly onlyRehearsed?: true;
  /** A live rule has no examples. */
  readonly examples?: RuleExamples;
}

/** Two whole manifests, which a test runs. */
interface RuleExamples {
  readonly failing: string;
  readonly passing: string;
  /** The facts around both, where the rule needs any. `text` completes "Reported, when". */
  readonly given?: { readonly text: string; readonly facts: Facts };
}

/** All that a static rule may look at. The workload and its hooks are as their author wrote them. */
export interface RuleInput extends MutationInput {
  /** What injection would do, whether or not anything asks for it. Few findings need it, so it is made on request. */
  readonly plan: () => Plan;
  /** The injection with which the pod will really run. */
  readonly injection: Injection;
  /** The timeline with the hooks' timeouts, but within the author's grace period and with no drain delay. */
  readonly timeline: Timeline;
  /** The grace period that another rule has advised. No remedy advises less. */
  readonly agreedGrace?: number;
  /** The id of every rule, which an `ignore` annotation may name. */
  readonly ruleIds: readonly string[];
}

/** A rule that judges a workload by its object and the facts around it, without seeing its pods. */
export interface StaticRule extends RuleDoc {
  readonly examples: RuleExamples;
  check(input: RuleInput): readonly Fault[];
}
