// The engine's entry for running workloads. A cluster is too large to hold, so each template and each pod is reduced
// as it is listed, by `summarise` and `observePod`, and `diagnose` judges what is left for each top owner.
import { wouldBeRefused, type Analysis } from './engine.js';
import { excuseForErrors } from './policy/verdict.js';
import { isInForce, type Ignore } from './workload/ignore.js';
import { entryFor, longestTimeout } from './workload/injection.js';
import type { Policy } from './workload/policy.js';
import type { RecordedStop } from './workload/stop-report.js';
import { specPath } from './workload/workload.js';
import { applyOverrides, type Ignored, type Overridden } from './policy/overrides.js';
import { toFinding, type Finding } from './findings/finding.js';
import { hookDigests } from './pod/digests.js';
import { spentBudgetOf } from './rules/live/budget-spent.js';
import { liveRules } from './rules/live/index.js';
import { helpersOf } from './rules/live/job-held-by-helper.js';
import { missedInjection } from './rules/live/not-injected.js';
import type {
  LiveFault,
  LiveRule,
  LiveTemplate,
  LiveWorkload,
  ObservedPod,
  PodCandidate,
} from './findings/live-rule.js';
import { postStartHooks } from './findings/running-poststart.js';
import { manual } from './findings/remedy.js';
import { stopsThatCount } from './pod/counting.js';
import { endsWithApp } from './pod/prestop.js';
import { graceOf } from './timeline/grace.js';
import type { Timeline } from './timeline/timeline.js';

export { commandOn } from './findings/commands.js';
export { blockingPostStart } from './findings/running-poststart.js';
export { hookFailed, publishedFailure } from './rules/live/hook-failed.js';
export type { HookFailure, ObservedPod } from './findings/live-rule.js';

/** What is kept of the analysis of one pod template. */
export interface TemplateSummary extends LiveTemplate {
  /** The objects that hold the template, in words that outlast a rollout: `StatefulSet db`, or `Pods`. */
  readonly heldBy: string;
  readonly findings: readonly Kept<Finding>[];
  readonly ignored: readonly Kept<Ignored>[];
  /** The timeline is kept only where a report may draw it. */
  readonly timeline: Timeline | 'too-large' | undefined;
  readonly refused: boolean;
  /** Why `enforce` would admit the template although it has an error. */
  readonly admittedBecause: string | undefined;
  /** How many of its containers run a program that is in an image which was not read. */
  readonly unknownPrograms: number;
  /** The UIDs of the pods whose recorded stops count for it. The stops themselves would take too much memory. */
  readonly stoppedPods: readonly string[];
}

/** The pod templates below a top owner. A Deployment has one, and a custom resource any number. */
export interface OwnerTemplates {
  readonly inUse: readonly TemplateSummary[];
  /** The one among those that is in the owner's own spec. */
  readonly own?: TemplateSummary | undefined;
  /** The last template of an owner that has none in use, such as a finished Job. It raises no findings itself. */
  readonly last?: TemplateSummary | undefined;
}

/** A top owner as the cluster showed it at the time `now`, and the policy under which it is judged. */
export interface Observed extends Omit<LiveWorkload, 'templates'> {
  readonly now: number;
  readonly policy: Policy;
  /** What the top owner's annotations ignore. */
  readonly ignores: readonly Ignore[];
  /** What annotations below the top owner ignore. These reach only the live rules. */
  readonly ignoresBelow: readonly Ignore[];
}

/** A finding on a running workload. */
export type LiveFinding = Finding & Pick<LiveFault, 'properties' | 'pods'>;

/** A finding that was kept, and how many more of its rule were left out after it. */
type Kept<Found> = Found & { readonly leftOut?: number };

// These two bound what one workload can cost, in memory and in the size of its report.
const MAX_FINDINGS_PER_RULE = 25;
const MAX_CONTAINERS_IN_TIMELINE = 50;

/** The objects of these kinds get a new name with every rollout or run. */
const SHORT_LIVED_KINDS = new Set(['Pod', 'ReplicaSet', 'ReplicationController', 'Job']);

export function summarise(analysis: Analysis): TemplateSummary {
  const { workload, pod, findings, ignored, context } = analysis;
  const timeline = pod.containers.length > MAX_CONTAINERS_IN_TIMELINE ? 'too-large' : analysis.timeline;
  return {
    heldBy: SHORT_LIVED_KINDS.has(workload.kind) ? `${workload.kind}s` : `${workload.kind} ${workload.name}`,
    findings: limitPerRule(findings),
    ignored: limitPerRule(ignored),
    timeline: findings.length > 0 || pod.hooks.length > 0 || context.stops?.length ? timeline : undefined,
    refused: wouldBeRefused(analysis),
    admittedBecause: excuseForErrors(workload, findings, context.policy),
    unknownPrograms: pod.containers.filter(({ programIsUnread }) => programIsUnread).length,
    stoppedPods: stopsThatCount(context.stops ?? [], workload).map(({ uid }) => uid),
    specPath: specPath(workload),
    jobPath: workload.job?.path,
    digests: hookDigests(workload),
    skipsDelay: analysis.plan.delaySkip !== undefined,
    containers: pod.containers.map(({ name, path, postStart, preStop }) => {
      const wrapped = postStart && entryFor(analysis.injection.hooks, postStart);
      const longest = wrapped?.doubles ? longestTimeout(wrapped) : undefined;
      return { name, path, endsWithApp: endsWithApp(preStop, graceOf(workload)), longestTimeout: longest };
    }),
  };
}

/** Those of a top owner's recorded stops that count, each with the template for which it does. */
export function countingStops(
  { inUse, last }: OwnerTemplates,
  stops: readonly RecordedStop[],
): Map<RecordedStop, TemplateSummary> {
  const counting = new Map<RecordedStop, TemplateSummary>();
  for (const stop of stops) {
    const template = [...inUse, last].find((one) => one?.stoppedPods.includes(stop.uid));
    if (template) counting.set(stop, template);
  }
  return counting;
}

/** Gives what the live rules need of a pod, or nothing if none of them wants it, as with every healthy pod. */
export function observePod(candidate: PodCandidate): ObservedPod | undefined {
  return (candidate.asked ?? liveRules.some((rule) => rule.wants?.(candidate))) ? observe(candidate) : undefined;
}

export function observe(candidate: PodCandidate): ObservedPod {
  const analysis = candidate.analysis();
  return {
    ...candidate.pod,
    needsEvidence: liveRules.some((rule) => rule.needsEvidence && rule.wants?.(candidate)),
    postStarts: analysis ? postStartHooks(candidate.pod, analysis) : new Map(),
    missed: missedInjection(candidate),
    spentBudget: spentBudgetOf(candidate),
    helpers: analysis && candidate.pod.jobName ? helpersOf(analysis) : [],
  };
}

/** All the findings on a top owner, with the policy applied: first those in its templates, then the live ones. */
export function diagnose(templates: OwnerTemplates, observed: Observed): Overridden<LiveFinding> {
  const { namespace, policy, now, ignores } = observed;
  const written = fromTemplates(templates, observed, ({ findings }) => findings);
  const parts = [applyOverrides(written, { namespace, ignores, now }, policy), ...liveFindings(templates, observed)];
  const ignoredInTemplates = fromTemplates(templates, observed, ({ ignored }) => ignored);
  return {
    findings: limitAndCount(parts.flatMap(({ findings }) => findings)),
    ignored: limitAndCount([...ignoredInTemplates, ...parts.flatMap(({ ignored }) => ignored)]),
  };
}

function limitAndCount<Found extends Finding>(findings: readonly Kept<Found>[]): Found[] {
  return limitPerRule(findings).map((finding) =>
    finding.leftOut
      ? { ...finding, message: `${finding.message} Findings of this rule left out: ${finding.leftOut}.` }
      : finding,
  );
}

/** Keeps the first findings of each rule, which are its most serious, and counts the rest on the last of them. */
function limitPerRule<Found extends Finding>(findings: readonly Kept<Found>[]): Kept<Found>[] {
  const kept: Kept<Found>[] = [];
  const counts = new Map<string, number>();
  for (const finding of findings) {
    const count = (counts.get(finding.rule) ?? 0) + 1;
    counts.set(finding.rule, count);
    const index = count > MAX_FINDINGS_PER_RULE ? kept.findLastIndex(({ rule }) => rule === finding.rule) : -1;
    const last = kept[index];
    if (last) kept[index] = { ...last, leftOut: (last.leftOut ?? 0) + 1 + (finding.leftOut ?? 0) };
    else kept.push(finding);
  }
  return kept;
}

/** A finding outside the owner's own spec says which object is meant. Its edits would not fit the owner, and go. */
function fromTemplates<Found extends Finding>(
  { inUse, own }: OwnerTemplates,
  { kind, name }: Observed,
  findingsOf: (template: TemplateSummary) => readonly Found[],
): Found[] {
  const where = own ? ', not in its own spec' : `: edit the ${kind}`;
  const distinct = new Map<string, Found>();
  for (const template of inUse.toSorted((a, b) => a.heldBy.localeCompare(b.heldBy, 'en'))) {
    for (const finding of findingsOf(template)) {
      const key = JSON.stringify([template === own, template.heldBy, finding.rule, finding.container, finding.message]);
      const fix = `${finding.fix} This is in the ${template.heldBy} that ${kind} ${name} manages${where}.`;
      distinct.set(key, template === own ? finding : { ...finding, fix, remedy: manual(fix) });
    }
  }
  return [...distinct.values()];
}

/** A pod that ignores a rule is judged apart, so that its annotation hides no finding on the other pods. */
function liveFindings({ inUse, last }: OwnerTemplates, observed: Observed): Overridden<LiveFinding>[] {
  const { namespace, policy, now, pods } = observed;
  const workload = { ...observed, templates: inUse.length === 0 && last ? [last] : inUse };
  const check = (rule: LiveRule, seen: Partial<LiveWorkload>): LiveFinding[] =>
    rule.check({ ...workload, ...seen }, now).map(({ properties, ...fault }) => ({
      ...toFinding(rule, { ...fault, restsOn: 'observation' }),
      properties,
    }));
  const isIgnoring = (pod: ObservedPod, { id }: LiveRule): boolean =>
    policy.exemptions.allowIgnoreAnnotation &&
    pod.ignores.some((ignore) => ignore.rule === id && isInForce(ignore, now));

  const onOthers = liveRules.flatMap((rule) => check(rule, { pods: pods.filter((pod) => !isIgnoring(pod, rule)) }));
  const onIgnoring = liveRules.flatMap((rule) =>
    check(rule, { pods: pods.filter((pod) => isIgnoring(pod, rule)), hookFailures: [], stops: [], refusal: undefined }),
  );
  return [
    applyOverrides(onOthers, { namespace, now, ignores: [...observed.ignores, ...observed.ignoresBelow] }, policy),
    applyOverrides(onIgnoring, { namespace, now, ignores: pods.flatMap(({ ignores }) => ignores) }, policy),
  ];
}
