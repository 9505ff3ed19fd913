import { STANDARD_INPUT } from '../base/text.js';
import type { Problem, SkippedItem } from '../base/unread.js';
import {
  SEVERITIES,
  type Finding,
  type Ignored,
  type RecordedStop,
  type Severity,
  type Timeline,
} from '../core/index.js';

export type { Problem, SkippedItem };

/** A finding, and where it was seen. */
export interface ReportedFinding extends Finding {
  readonly line?: number | undefined;
  /** The remedy as changes to the file's lines. Only SARIF needs them. */
  readonly changes?: readonly { startLine: number; endLine: number; text: string }[] | undefined;
  /** The pods that a live finding was seen on. They come and go, so policy reports leave them out. */
  readonly pods?: readonly string[] | undefined;
  /** Copied into a policy report's result. */
  readonly properties?: Readonly<Record<string, string>> | undefined;
}

/** What `check` or `audit` found on one workload. */
export interface WorkloadResult {
  readonly kind: string;
  readonly name: string;
  readonly namespace?: string | undefined;
  readonly apiVersion?: string | undefined;
  readonly uid?: string | undefined;
  readonly file?: string | undefined;
  /** The chart's template that a file's document was rendered from. */
  readonly template?: string | undefined;
  /** An audit does not keep the timeline of a pod with very many containers. */
  readonly timeline?: Timeline | 'too-large' | undefined;
  /** The recorded stops that count for the workload as it is, the oldest first. Only an audit has any. */
  readonly stops?: readonly RecordedStop[] | undefined;
  /** Whether `--render` made the workload. Its `file` is then the source that it came from, and cannot be edited. */
  readonly rendered?: boolean | undefined;
  readonly findings: readonly ReportedFinding[];
  /** How many more findings an `ignore` annotation or the policy has silenced. An audit counts only the former. */
  readonly ignored?: number | undefined;
  /** The findings that an `ignore` annotation hides. Only an audit lists them. */
  readonly ignoredFindings?: readonly Ignored<ReportedFinding>[] | undefined;
  /** Whether `enforce` would refuse the workload if it were created now. */
  readonly refused: boolean;
  /** How many of its containers run a program that is in an image which was not read. */
  readonly unknownPrograms?: number | undefined;
  /** Why `enforce` would admit the workload although it has an error. The text follows "because". */
  readonly admittedBecause?: string | undefined;
  /** How many more findings the baseline has. */
  readonly inBaseline?: number | undefined;
  /** Whether the policy exempts its namespace, so that it has no findings whatever is wrong with it. */
  readonly exempt?: boolean | undefined;
}

/** The recorded stops of one workload, the oldest first, as `stops` shows them. */
export interface WorkloadStops {
  readonly workload: Pick<WorkloadResult, 'kind' | 'namespace' | 'name'>;
  readonly stops: readonly RecordedStop[];
}

/** How a result compares with its baseline. */
export interface BaselineCounts {
  /** The findings that were left out of the result because the baseline has them. */
  readonly matched: number;
  /** The entries for a checked file that match no finding. */
  readonly stale: number;
}

/** Which policy an audit used, and a sentence that says which and why. */
export interface PolicyOrigin {
  readonly source: 'installed' | 'file' | 'default';
  readonly description: string;
}

/** What `check` or `audit` found. Every output format is a function of this. */
export interface Result {
  readonly command: 'check' | 'audit';
  /** What was looked at: paths, or a cluster and its namespaces. */
  readonly subject: string;
  readonly time: Date;
  readonly policy?: PolicyOrigin | undefined;
  /** Whether `--images` was given. */
  readonly askedRegistries?: boolean | undefined;
  /** Clean ones too. */
  readonly workloads: readonly WorkloadResult[];
  /** Objects of other kinds, and documents that are not Kubernetes objects. */
  readonly skipped: number;
  readonly skippedItems?: readonly SkippedItem[] | undefined;
  readonly baseline?: BaselineCounts | undefined;
  readonly problems: readonly Problem[];
}

/** How many workloads a result has, and how many findings of each severity. */
export interface Totals {
  workloads: number;
  errors: number;
  warnings: number;
  notes: number;
}

export function totalsOf(workloads: readonly WorkloadResult[]): Totals {
  const totals = { workloads: workloads.length, errors: 0, warnings: 0, notes: 0 };
  for (const { findings } of workloads) for (const { severity } of findings) totals[`${severity}s`]++;
  return totals;
}

/** Whether a result's `file` is one on disk. An audit has none, and a pipe is gone once it has been read. */
export function isFile(file: string | undefined): file is string {
  return file !== undefined && file !== STANDARD_INPUT && !/^\/(dev|proc\/self)\/(fd\/|stdin$)/.test(file);
}

export function countIgnored(workloads: readonly WorkloadResult[]): number {
  return workloads.reduce((sum, { ignored = 0 }) => sum + ignored, 0);
}

export function countUnknownPrograms(workloads: readonly WorkloadResult[]): number {
  return workloads.reduce((sum, { unknownPrograms = 0 }) => sum + unknownPrograms, 0);
}

/** Every finding that an annotation hides, with the workload that it is on. */
export function ignoredIn(
  workloads: readonly WorkloadResult[],
): { workload: WorkloadResult; finding: Ignored<ReportedFinding> }[] {
  return workloads.flatMap((workload) => (workload.ignoredFindings ?? []).map((finding) => ({ workload, finding })));
}

export function hasFindingAtOrAbove({ workloads }: Result, least: Severity): boolean {
  const failing = SEVERITIES.slice(0, SEVERITIES.indexOf(least) + 1);
  return workloads.some(({ findings }) => findings.some(({ severity }) => failing.includes(severity)));
}
