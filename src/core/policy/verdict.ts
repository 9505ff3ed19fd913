// Refuse at deploy time, never at recovery time.
import { IGNORE_ANNOTATION, INJECT_LABEL } from '../model/keys.js';
import type { Mode, Policy, Severity } from '../model/policy.js';
import type { Finding } from '../rules/finding.js';
import type { Context } from '../model/facts.js';
import { isMirrorPod, type Metadata, type Workload } from '../model/workload.js';
import { modeOf } from './mode.js';

export interface Change {
  readonly operation: 'CREATE' | 'UPDATE';
  readonly workload: Workload;
  readonly oldWorkload?: Workload | undefined;
  readonly user: { readonly username?: string | undefined; readonly groups?: readonly string[] | undefined };
}

export interface Verdict {
  readonly allowed: boolean;
  readonly mode: Mode;
  /** All of them, notes included, whatever the mode. */
  readonly findings: readonly Finding[];
  readonly denials: readonly Finding[];
  /** The others that the user is to see. */
  readonly warnings: readonly Finding[];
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

/** A fault that an annotation hid was there all the same, so a rollback to before the annotation adds nothing. */
function withNothingIgnored(workload: Workload): Workload {
  const cleared = ({ labels, annotations }: Metadata): Metadata => ({
    labels,
    annotations: Object.fromEntries(Object.entries(annotations).filter(([key]) => key !== IGNORE_ANNOTATION)),
  });
  const { metadata, template } = workload;
  return { ...workload, metadata: cleared(metadata), template: { ...template, metadata: cleared(template.metadata) } };
}

function withoutInjection(workload: Workload): Workload {
  const { metadata, spec } = workload.template;
  const labels = { ...metadata.labels, [INJECT_LABEL]: 'disabled' };
  return { ...workload, template: { metadata: { ...metadata, labels }, spec } };
}

/** The forms of the old object whose findings an update may keep. */
function baselines(old: Workload, { template }: Workload): Workload[] {
  // As it stands too, since the annotation can itself draw a finding.
  const forms = [old, withNothingIgnored(old)];
  // This label is the way out for a workload that injection has broken.
  return template.metadata.labels[INJECT_LABEL] === 'disabled' ? [...forms, ...forms.map(withoutInjection)] : forms;
}

export function judge(
  change: Change,
  context: Context,
  findingsOf: (workload: Workload) => readonly Finding[],
): Verdict {
  const mode = modeOf(context);
  const findings = isExempt(change, context.policy) ? [] : findingsOf(change.workload);
  let denials = alwaysPasses(change, context.policy)
    ? []
    : findings.filter(({ severity }) => DENIED[mode].includes(severity));
  if (denials.length > 0 && change.operation === 'UPDATE' && change.oldWorkload) {
    const known = new Set(baselines(change.oldWorkload, change.workload).flatMap(findingsOf).map(keyOf));
    denials = denials.filter((finding) => !known.has(keyOf(finding)));
  }
  const shown = mode === 'audit' ? [] : findings.filter(({ severity }) => severity !== 'note');
  const warnings = shown.filter((finding) => !denials.includes(finding));
  return { allowed: denials.length === 0, mode, findings, denials, warnings };
}
