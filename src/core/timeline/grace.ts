// The grace period, and every figure that is worked out from it.
import type { FieldPath } from '../../base/path.js';
import { DEADLINE_FIELD } from '../workload/keys.js';
import { specPath, type Container, type Workload } from '../workload/workload.js';

export const DEFAULT_GRACE_SECONDS = 30;
/** What the kubelet leaves between SIGTERM and SIGKILL when preStop has used up the grace period. */
export const LEAST_SECONDS_AFTER_SIGTERM = 2;
/** The probes that can have a grace period of their own, for the restart that they cause. */
export const PROBES = ['livenessProbe', 'startupProbe'] as const;

/** What a remedy leaves the app to act on SIGTERM. */
const ADVISED_SECONDS_AFTER_SIGTERM = 10;

/** An `activeDeadlineSeconds`, of the pod or of its Job. */
export interface Deadline {
  readonly seconds: number;
  readonly source: 'pod' | 'job';
  readonly path: FieldPath;
}

/** The grace period as the object has it, which includes whatever injection has added. */
export function actualGraceOf({ template }: Workload): number {
  const grace = template.spec.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS;
  // The API server turns a negative one into 1.
  return grace < 0 ? 1 : grace;
}

/** The grace period as its author wrote it. One that was changed after injection counts as newly written. */
export function graceOf(workload: Workload): number {
  const actual = actualGraceOf(workload);
  const { original = actual, reserve = 0, delay = 0 } = workload.graceRecord ?? {};
  return actual === original + reserve + delay ? original : actual;
}

/** A probe's own grace period as its author wrote it, or undefined if it has none. */
export function probeGraceOf(
  { graceRecord }: Workload,
  { spec }: Container,
  probe: (typeof PROBES)[number],
): number | undefined {
  const actual = spec[probe]?.terminationGracePeriodSeconds ?? undefined;
  if (actual === undefined || !graceRecord || actual <= graceRecord.delay) return actual;
  const { original, reserve, delay } = graceRecord;
  // Only a probe whose grace was longer than the pod's has been given the reserve.
  return actual - delay > original + reserve ? actual - delay - reserve : actual - delay;
}

/** The longest that the kubelet may give this container to stop: the pod's grace period, or that of a failed probe. */
export function longestGraceOf(workload: Workload, container: Container): number {
  return Math.max(graceOf(workload), ...PROBES.map((probe) => probeGraceOf(workload, container, probe) ?? 0));
}

/** The time that injection adds for the app to act on SIGTERM: a sixth of the grace period, between 5 and 30 s. */
export function reserveFor(grace: number): number {
  return Math.min(Math.max(Math.round(grace / 6), 5), 30);
}

export function graceToFit(seconds: number): number {
  return Math.ceil(seconds) + ADVISED_SECONDS_AFTER_SIGTERM;
}

/** The pod's deadline and its Job's, the nearer first. */
export function deadlinesOf(workload: Workload): Deadline[] {
  const { job, template } = workload;
  const both: Deadline[] = [
    {
      seconds: template.spec.activeDeadlineSeconds ?? Infinity,
      source: 'pod',
      path: specPath(workload, DEADLINE_FIELD),
    },
    {
      seconds: job?.spec.activeDeadlineSeconds ?? Infinity,
      source: 'job',
      path: [...(job?.path ?? []), DEADLINE_FIELD],
    },
  ];
  return both.filter(({ seconds }) => seconds < Infinity).sort((a, b) => a.seconds - b.seconds);
}
