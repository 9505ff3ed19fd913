// The package's public surface. Programs are written against it, so every name and signature here has to last.
import * as core from './core/index.js';
import type { Change, Context, Operation, Plan, Timeline, Workload } from './core/index.js';
import { pasteOf, type Paste } from './report/paste.js';

export { GracekeeperError } from './base/errors.js';
export { formatPath, type FieldPath } from './base/path.js';
export {
  defaultPolicy,
  explain,
  limitRangeSchema,
  modeOf,
  parseKubernetesVersion,
  parsePolicy,
  readWorkload,
  rules,
  SKIP_REASONS,
  wantsInjection,
} from './core/index.js';
export type {
  Change,
  Context,
  Edit,
  Explanation,
  Facts,
  HookName,
  HookRun,
  KubernetesVersion,
  Limit,
  LimitRange,
  Mode,
  Operation,
  Plan,
  PlannedHook,
  Policy,
  Problem,
  Provider,
  ReadResult,
  Remedy,
  RuleDoc,
  Severity,
  Skip,
  SkipReason,
  Span,
  Start,
  Stop,
  Timeline,
  Workload,
} from './core/index.js';

type AddedFields = 'remedy' | 'since';

/** A finding. Ours always have `remedy` and `since`, which are optional so that a program can still write its own. */
export type Finding = Omit<core.Finding, AddedFields> &
  Partial<Pick<core.Finding, AddedFields>> & { readonly paste?: Paste | undefined };

/** The answer to an admission request. */
export type Verdict = core.Verdict<Finding>;

/** A workload's findings and timeline, and what injection would do to it. */
export interface Evaluation {
  readonly workload: Workload;
  readonly plan: Plan;
  readonly timeline: Timeline;
  /** The most serious comes first, and the policy has been applied. */
  readonly findings: Finding[];
}

function withPaste(finding: core.Finding): Finding {
  return { ...finding, paste: pasteOf(finding.remedy) };
}

/** A finding as an admission warning: one line of at most 256 characters. */
export const oneLine: (finding: Finding) => string = core.oneLine;

export function evaluate(workload: Workload, context: Context): Evaluation {
  const { plan, timeline, findings } = core.analyse(workload, context);
  return { workload, plan, timeline, findings: findings.map(withPaste) };
}

export function review(change: Change, context: Context): Verdict {
  const verdict = core.review(change, context);
  const findings = verdict.findings.map(withPaste);
  const among = (some: readonly core.Finding[]): Finding[] =>
    some.flatMap((finding) => findings[verdict.findings.indexOf(finding)] ?? []);
  return { ...verdict, findings, denials: among(verdict.denials), warnings: among(verdict.warnings) };
}

/** The JSON Patch that injects a workload, unless its label says `disabled`. It is empty if there is nothing to do. */
export function inject(workload: Workload, context: Context): { patch: Operation[]; plan: Plan } {
  const { edits, plan } = core.analyse(workload, context);
  return { patch: core.toJsonPatch(workload.object, edits), plan };
}

/** The JSON Patch for an update of a Pod. It puts back what injection gave the old one, and nothing else. */
export function restore(object: unknown, oldObject: unknown, pullSecrets: readonly string[] = []): Operation[] {
  const [updated, old] = [core.readWorkload(object), core.readWorkload(oldObject)];
  if (updated.type !== 'workload' || old.type !== 'workload') return [];
  return core.toJsonPatch(object, core.restoreEdits(updated.workload, old.workload, pullSecrets));
}

/** Applies exempt namespaces, `ignore` annotations and the policy's severities, and puts the most serious first. */
export function applyPolicy<Found extends Finding>(
  findings: readonly Found[],
  workload: Pick<Workload, 'namespace' | 'metadata'> & { readonly template: Pick<Workload, 'metadata'> },
  { policy, now }: Context,
): Found[] {
  const scope = { namespace: workload.namespace, ignores: core.ignoresOf(workload), now };
  return core.applyOverrides(findings, scope, policy).findings;
}
