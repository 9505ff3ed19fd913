// The grace period, and every figure that is worked out from it.
import type { FieldPath } from '../../base/path.js';
import { specPath, type Container, type Workload } from '../model/workload.js';

export const DEFAULT_GRACE_SECONDS = 30;
/** What the kubelet leaves between SIGTERM and SIGKILL when preStop has used up the grace period. */
export const LEAST_SECONDS_AFTER_SIGTERM = 2;

/** What a fix leaves the app to act on SIGTERM. */
const ADVISED_SECONDS_AFTER_SIGTERM = 10;
const SHORTEST_GRACE_WITH_A_LIMIT = 20;

export interface Deadline {
  readonly seconds: number;
  readonly source: 'pod' | 'job';
  readonly path: FieldPath;
}

export function graceOf({ template }: Workload): number {
  const grace = template.spec.terminationGracePeriodSeconds ?? DEFAULT_GRACE_SECONDS;
  // The API server turns a negative one into 1.
  return grace < 0 ? 1 : grace;
}

/** The longest that the kubelet may give this container: a failed probe brings a grace period of its own. */
export function longestGraceOf(workload: Workload, { spec }: Container): number {
  const probes = [spec.livenessProbe, spec.startupProbe].map((probe) => probe?.terminationGracePeriodSeconds ?? 0);
  return Math.max(graceOf(workload), ...probes);
}

/** Grace less a reserve for the app: a sixth of it, between 5 and 30 s. Too short a grace period leaves none to split. */
export function defaultPreStopLimit(grace: number): number | undefined {
  if (grace < SHORTEST_GRACE_WITH_A_LIMIT) return undefined;
  return grace - Math.min(Math.max(Math.round(grace / 6), 5), 30);
}

export function graceToFit(seconds: number): number {
  return Math.ceil(seconds) + ADVISED_SECONDS_AFTER_SIGTERM;
}

/** The nearer of the pod's deadline and its Job's. */
export function deadlineOf(workload: Workload): Deadline | undefined {
  const { job, template } = workload;
  const ofPod = template.spec.activeDeadlineSeconds ?? Infinity;
  const ofJob = job?.spec.activeDeadlineSeconds ?? Infinity;
  if (job && ofJob < ofPod) return { seconds: ofJob, source: 'job', path: [...job.path, 'activeDeadlineSeconds'] };
  if (ofPod === Infinity) return undefined;
  return { seconds: ofPod, source: 'pod', path: specPath(workload, 'activeDeadlineSeconds') };
}
