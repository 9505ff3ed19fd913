// The package's public API, which docs/reference/cli.md describes.
import * as core from './core/index.js';
import type { Change, Context, Operation, Plan, Timeline, Workload } from './core/index.js';
import { pasteOf, type Paste } from './report/paste.js';

export { explain, oneLine, parsePolicy, readWorkload } from './core/index.js';
export type { FieldPath } from './base/path.js';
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
  Severity,
  Skip,
  SkipReason,
  Span,
  Start,
  Stop,
  Timeline,
  Workload,
} from './core/index.js';

/** A finding. `paste` is its remedy as YAML, where that can be pasted into the manifest. */
export type Finding = core.Finding & { readonly paste?: Paste | undefined };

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
