// What the API server says of a pod that is stopping. Every time is in seconds since the epoch.
import * as z from 'zod';
import { valueAt } from '../../base/path.js';

const time = z
  .string()
  .transform((text) => Date.parse(text) / 1000)
  .pipe(z.number())
  .nullish();

const stateSchema = z.object({
  running: z.object({}).optional(),
  terminated: z
    .object({ exitCode: z.number(), reason: z.string().optional(), message: z.string().optional(), finishedAt: time })
    .optional(),
});

const statusesSchema = z
  .array(z.object({ name: z.string(), state: stateSchema.default({}), lastState: stateSchema.default({}) }))
  .default([]);

const podSchema = z.object({
  metadata: z.object({
    name: z.string(),
    uid: z.string(),
    deletionTimestamp: time,
    deletionGracePeriodSeconds: z.number().default(0),
    managedFields: z.array(z.object({ time, fieldsV1: z.unknown().optional() })).default([]),
  }),
  spec: z.object({ activeDeadlineSeconds: z.number().optional() }),
  status: z.object({
    phase: z.string().optional(),
    reason: z.string().optional(),
    startTime: time,
    conditions: z.array(z.object({ type: z.string(), status: z.string(), lastTransitionTime: time })).default([]),
    initContainerStatuses: statusesSchema,
    containerStatuses: statusesSchema,
  }),
});

/** The kubelet's reasons for a pod that it ended for the node's sake: pressure, a shutdown, or a critical pod. */
const EVICTION_REASONS = new Set(['Evicted', 'Terminated', 'Preempting']);

/** The present and the previous state of one container. */
export type ContainerStatus = z.infer<typeof statusesSchema>[number];

/** One version of a pod, reduced to what tells of its stop. */
export interface PodStatus {
  readonly name: string;
  readonly uid: string;
  /** Whether its phase is Succeeded or Failed. */
  readonly isFinished: boolean;
  /** When it was deleted and with what grace period. Each later delete, the kubelet's own too, rewrites this. */
  readonly deletion: { readonly at: number; readonly graceSeconds: number } | undefined;
  /** Why the kubelet ended it unasked. The kubelet says so only once the containers have stopped. */
  readonly endedByKubelet: 'evicted' | 'deadline' | undefined;
  /** When its `activeDeadlineSeconds` ran out, or will. */
  readonly deadlineAt: number | undefined;
  /** Whether it has the condition DisruptionTarget, as after a drain or a preemption. */
  readonly isDisrupted: boolean;
  readonly containers: readonly ContainerStatus[];
}

export function kubeletCauseOf(reason: string | undefined): PodStatus['endedByKubelet'] {
  if (reason === 'DeadlineExceeded') return 'deadline';
  return EVICTION_REASONS.has(reason ?? '') ? 'evicted' : undefined;
}

export function readPodStatus(pod: unknown): PodStatus | undefined {
  const { data } = podSchema.safeParse(pod);
  if (!data) return undefined;
  const { name, uid, deletionTimestamp, deletionGracePeriodSeconds: graceSeconds } = data.metadata;
  const { phase, reason, conditions, initContainerStatuses, containerStatuses } = data.status;
  return {
    name,
    uid,
    isFinished: phase === 'Succeeded' || phase === 'Failed',
    deletion: deletionTimestamp ? { at: deletionTimestamp - graceSeconds, graceSeconds } : undefined,
    endedByKubelet: kubeletCauseOf(reason),
    deadlineAt: deadlineOf(data),
    isDisrupted: conditions.some(({ type, status }) => type === 'DisruptionTarget' && status === 'True'),
    containers: [...initContainerStatuses, ...containerStatuses],
  };
}

/** A running pod can be given a deadline that has passed already. It then runs out when it is set. */
function deadlineOf({ metadata, spec, status }: z.infer<typeof podSchema>): number | undefined {
  if (!status.startTime || spec.activeDeadlineSeconds === undefined) return undefined;
  const setter = metadata.managedFields.find(({ fieldsV1 }) =>
    valueAt(fieldsV1, ['f:spec', 'f:activeDeadlineSeconds']),
  );
  return Math.max(status.startTime + spec.activeDeadlineSeconds, setter?.time ?? 0);
}
