// Decides whether an admission request passes. We refuse at deploy time, and never at recovery time.
import type { Context } from '../model/facts.js';
import { INJECT_LABEL } from '../model/keys.js';
import type { Mode, Policy, Severity } from '../model/policy.js';
import { isMirrorPod, type Workload } from '../model/workload.js';
import type { Finding } from '../rules/finding.js';
import { faultKey } from '../rules/resting-on-config.js';
import { isDeniable } from './deniable.js';
import { modeOf } from './mode.js';

/** An admission request for a workload. */
export interface Change {
  readonly operation: 'CREATE' | 'UPDATE';
  readonly workload: Workload;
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

const DENIED: Readonly<Record<Mode, readonly Severity[]>> = {
  audit: [],
  warn: [],
  enforce: ['error'],
  strict: ['error', 'warning'],
};

function isExempt({ user, workload }: Change, { exemptions }: Policy): boolean {
  return (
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

function alwaysPasses({ operation, workload, oldWorkload, user }: Change, { exemptions }: Policy): boolean {
  const { controllerUsers } = exemptions;
  if (workload.controlled && (controllerUsers.length === 0 || controllerUsers.includes(user.username ?? '')))
    return true;
  if (operation === 'CREATE') return false;
  return workload.kind === 'Pod' || !oldWorkload || steersJob(workload, oldWorkload);
}

function keyOf({ rule, container }: Finding): string {
  return `${rule} ${container ?? ''}`;
}

function withoutInjection(workload: Workload): Workload {
  const { metadata, spec } = workload.template;
  const labels = { ...metadata.labels, [INJECT_LABEL]: 'disabled' };
  return { ...workload, template: { metadata: { ...metadata, labels }, spec } };
}

/** The part of an analysis that a verdict needs. */
type Analyse = (workload: Workload) => {
  readonly findings: readonly Finding[];
  readonly alone: Record<'findings' | 'rawFindings', readonly Finding[]>;
};

/** The findings that an update may keep. One that an annotation hid was there all the same, so it counts too. */
function findingsBefore(old: Workload, { template }: Workload, analyse: Analyse): Set<string> {
  // This label is the way out for a workload that injection has broken.
  const forms = template.metadata.labels[INJECT_LABEL] === 'disabled' ? [old, withoutInjection(old)] : [old];
  return new Set(forms.flatMap((form) => analyse(form).alone.rawFindings).map(keyOf));
}

/** The findings for which a mode denies a new workload. */
export function denialsUnder(mode: Mode, workload: Workload, findings: readonly Finding[], policy: Policy): Finding[] {
  if (isMirrorPod(workload)) return [];
  return findings.filter((finding) => DENIED[mode].includes(finding.severity) && isDeniable(finding, policy));
}

export function decide(change: Change, context: Context, analyse: Analyse): Verdict {
  const { operation, workload, oldWorkload } = change;
  const { policy } = context;
  const mode = modeOf(context);
  const analysis = isExempt(change, policy) ? undefined : analyse(workload);
  // What a ConfigMap holds today neither causes a denial nor lifts one.
  const mayDeny = analysis && DENIED[mode].length > 0 && !alwaysPasses(change, policy);
  let denials = mayDeny ? denialsUnder(mode, workload, analysis.alone.findings, policy) : [];
  if (denials.length > 0 && operation === 'UPDATE' && oldWorkload) {
    const known = findingsBefore(oldWorkload, workload, analyse);
    denials = denials.filter((finding) => !known.has(keyOf(finding)));
  }
  const found = analysis?.findings ?? [];
  const denied = new Set(denials.map(faultKey));
  const findings = denials.every((denial) => found.includes(denial))
    ? found
    : [...denials, ...found.filter((finding) => !denied.has(faultKey(finding)))];
  const shown = mode === 'audit' ? [] : findings.filter(({ severity }) => severity !== 'note');
  const warnings = shown.filter((finding) => !denials.includes(finding));
  return { allowed: denials.length === 0, mode, findings, denials, warnings };
}
