// Decides whether an admission request passes. We refuse at deploy time, and never at recovery time.
import type { Context } from '../workload/facts.js';
import type { Mode, Policy } from '../workload/policy.js';
import { changesRevision, returnsTo } from '../workload/revisions.js';
import { isMirrorPod, type Workload } from '../workload/workload.js';
import type { Finding } from '../findings/finding.js';
import { isExemptNamespace } from './exempt-namespaces.js';
import { breaksGraceLimit } from './grace-limit.js';
import { keptFrom, type OwnAnalysis } from './kept.js';
import { isDeniedIn, modeOf } from './mode.js';
import type { Ignored } from './overrides.js';

/** An admission request for a workload. */
export interface Change {
  readonly operation: 'CREATE' | 'UPDATE';
  readonly workload: Workload;
  /** This is absent for a creation, and for an old object that could not be read. */
  readonly oldWorkload?: Workload | undefined;
  readonly user: { readonly username?: string | undefined; readonly groups?: readonly string[] | undefined };
}

/** The answer to an admission request. */
export interface Verdict<Found = Finding> {
  readonly allowed: boolean;
  readonly mode: Mode;
  /** Every finding, notes included, whatever the mode. */
  readonly findings: readonly Found[];
  /** The findings for which the request is denied. */
  readonly denials: readonly Found[];
  /** The other findings that the user is to see. */
  readonly warnings: readonly Found[];
}

/**
 * What the revision history says of an update that would be denied: that it is a `rollback`, that its template is
 * `new`, or nothing, because the history is `unreadable`. It is `wanted` while nobody has looked.
 */
export type HistoryOutcome = 'wanted' | 'rollback' | 'new' | 'unreadable';

/** A verdict, with what only the webhook needs of it. */
export interface Review extends Verdict {
  readonly ignored: readonly Ignored[];
  /** Why each warning passes that the mode would otherwise deny. The text follows "because". */
  readonly excuses: ReadonlyMap<Finding, string>;
  /** This is absent where no history could change the verdict. */
  readonly history?: HistoryOutcome | undefined;
}

function isExempt({ user, workload }: Change, policy: Policy): boolean {
  const { exemptions } = policy;
  return (
    isExemptNamespace(workload.namespace, policy) ||
    exemptions.users.includes(user.username ?? '') ||
    exemptions.groups.some((group) => user.groups?.includes(group)) ||
    isMirrorPod(workload)
  );
}

/** Lowering its deadline is how a Job is stopped. A queue chooses nodes for a suspended one as it resumes it. */
function steersJob({ kind, job }: Workload, old: Workload): boolean {
  const deadlineOf = (of: Workload['job']): number => of?.spec.activeDeadlineSeconds ?? Infinity;
  return kind === 'Job' && (old.job?.spec.suspend === true || deadlineOf(job) < deadlineOf(old.job));
}

const CONTROLLED = 'a controller owns this object, and must be able to replace its pods';
const EXTERNAL = 'the finding depends on something outside this object, which can change';

/** Why a request passes whatever its findings, if it does. */
function excuseForChange(
  { operation, workload, oldWorkload, user }: Change,
  { exemptions }: Policy,
): string | undefined {
  const { controllerUsers } = exemptions;
  if (workload.controlled && (controllerUsers.length === 0 || controllerUsers.includes(user.username ?? '')))
    return CONTROLLED;
  if (operation === 'CREATE') return undefined;
  if (workload.kind === 'Pod') return 'the pod already exists';
  return oldWorkload && steersJob(workload, oldWorkload)
    ? 'this update stops a Job or changes a suspended one'
    : undefined;
}

/** A patch version adds no rule, so only `0.2` of `0.2.1` counts. */
function isAfter(version: string, other: string): boolean {
  const minorOf = (text: string): string => text.split('.', 2).join('.');
  return minorOf(version).localeCompare(minorOf(other), 'en', { numeric: true }) > 0;
}

/** Why a finding cannot deny any request, if it cannot. */
function excuseForFinding({ rule, since, restsOn, unsure }: Finding, policy: Policy): string | undefined {
  const { denyRulesUpTo = 'latest', rules } = policy;
  if (restsOn) return EXTERNAL;
  if (unsure) return 'a hook was too costly to analyse';
  const isPinnedOut = denyRulesUpTo !== 'latest' && isAfter(since, denyRulesUpTo) && !Object.hasOwn(rules, rule);
  return isPinnedOut ? `the policy's denyRulesUpTo is ${denyRulesUpTo} and the rule came later` : undefined;
}

/** The part of an analysis that a verdict needs. */
type Analyse = (workload: Workload) => {
  readonly findings: readonly Finding[];
  readonly ignored: readonly Ignored[];
  readonly withoutExternalConfig: OwnAnalysis & { readonly findings: readonly Finding[] };
};

/** The findings for which a mode denies a new workload. */
export function denialsUnder(mode: Mode, workload: Workload, findings: readonly Finding[], policy: Policy): Finding[] {
  if (isMirrorPod(workload)) return [];
  return findings.filter((finding) => isDeniedIn(mode, finding.severity) && !excuseForFinding(finding, policy));
}

/** Why mode `enforce` would admit a new workload with these findings, if one of them is an error that it would not deny. */
export function excuseForErrors(workload: Workload, findings: readonly Finding[], policy: Policy): string | undefined {
  if (workload.controlled) return CONTROLLED;
  if (isMirrorPod(workload)) return 'the kubelet runs a static pod whatever admission says';
  const excuses = findings.flatMap((one) => (one.severity === 'error' ? (excuseForFinding(one, policy) ?? []) : []));
  return excuses.length > 0 ? [...new Set(excuses)].join(', and ') : undefined;
}

/** Says why a finding cannot deny this request, if it cannot. An unreadable old object was never checked, and excuses none. */
function excuser(change: Change, policy: Policy, analyse: Analyse): (finding: Finding) => string | undefined {
  const { operation, workload, oldWorkload } = change;
  let kept: ReturnType<typeof keptFrom> | undefined;
  return (finding) => {
    const excuse = excuseForChange(change, policy) ?? excuseForFinding(finding, policy);
    if (excuse || operation === 'CREATE' || !oldWorkload) return excuse;
    kept ??= keptFrom(oldWorkload, workload, policy, (form) => analyse(form).withoutExternalConfig);
    return kept(finding);
  };
}

/** A history can be forged, so it does not lift the policy's limit on grace. */
function mayBeRollback({ operation, workload, oldWorkload }: Change, denials: Finding[], policy: Policy): boolean {
  if (operation === 'CREATE' || denials.length === 0) return false;
  return (
    !denials.some((denial) => breaksGraceLimit(denial, workload, policy)) && changesRevision(workload, oldWorkload)
  );
}

/** Identifies a fault by its rule, place and severity, since its message may differ with what has been read. */
function faultKey({ rule, container, path, severity }: Finding): string {
  return JSON.stringify([rule, container, path, severity]);
}

export function decide(change: Change, context: Context, analyse: Analyse): Review {
  const { policy } = context;
  const mode = modeOf(context);
  if (isExempt(change, policy))
    return { allowed: true, mode, findings: [], denials: [], warnings: [], ignored: [], excuses: new Map() };
  const { findings: found, ignored, withoutExternalConfig: own } = analyse(change.workload);
  const excuseOf = excuser(change, policy, analyse);
  const isDenied = (finding: Finding): boolean => isDeniedIn(mode, finding.severity) && !excuseOf(finding);
  // What a ConfigMap holds today neither causes a denial nor lifts one.
  const denials = isDeniedIn(mode, 'error') ? own.findings.filter(isDenied) : [];
  const denied = new Set(denials.map(faultKey));
  const findings = denials.every((denial) => found.includes(denial))
    ? found
    : [...denials, ...found.filter((finding) => !denied.has(faultKey(finding)))];
  const shown = mode === 'audit' ? [] : findings.filter(({ severity }) => severity !== 'note');
  const warnings = shown.filter((finding) => !denials.includes(finding));
  const excused = warnings.filter(({ severity }) => isDeniedIn(mode, severity));
  const excuses = new Map(excused.map((finding) => [finding, excuseOf(finding) ?? EXTERNAL]));
  const verdict = { allowed: denials.length === 0, mode, findings, denials, warnings, ignored, excuses };
  if (!mayBeRollback(change, denials, policy)) return verdict;
  return withHistory({ ...verdict, history: 'wanted' }, change, context.revisions);
}

/** Takes a denial back if the update is a rollback, or may be one. Call it once the history is `wanted`. */
export function withHistory(
  review: Review,
  { workload, oldWorkload }: Change,
  revisions: Context['revisions'],
): Review {
  if (review.history !== 'wanted' || !revisions) return review;
  const { denials, warnings } = review;
  const pass = (history: HistoryOutcome, why: string): Review => {
    const excuses = new Map([...denials.map((denial) => [denial, why] as const), ...review.excuses]);
    return { ...review, allowed: true, denials: [], warnings: [...denials, ...warnings], excuses, history };
  };
  if ('failure' in revisions)
    return pass('unreadable', 'this may be a rollback and the revision history could not be read');
  const isRollback = revisions.templates.some((revision) => returnsTo(revision, workload, oldWorkload));
  return isRollback ? pass('rollback', 'this is a rollback to an earlier revision') : { ...review, history: 'new' };
}
