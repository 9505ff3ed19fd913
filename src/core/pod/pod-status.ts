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
  spec: z.object({ activeDeadlineSeconds: z.number().optional(), restartPolicy: z.string().optional() }),
  status: z.object({
    phase: z.string().optional(),
    reason: z.string().optional(),
    startTime: time,
    conditions: z.array(z.object({ type: z.string(), status: z.string(), reason: z.string().optional() })).default([]),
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
  /** Whether its phase is Succeeded or Failed, and none of its containers runs. */
  readonly isFinished: boolean;
  /** When it was deleted and with what grace period. Each later delete, the kubelet's own too, rewrites this. */
  readonly deletion: { readonly at: number; readonly graceSeconds: number } | undefined;
  /**
   * Why the kubelet ended it unasked, which the kubelet says only once the containers have stopped. An evicted pod whose
   * containers exit 0 loses its reason. It is `unexplained` if it restarts always, and so cannot have ended by itself.
   */
  readonly endedByKubelet: 'evicted' | 'deadline' | 'unexplained' | undefined;
  /** When its `activeDeadlineSeconds` ran out, or will. */
  readonly deadlineAt: number | undefined;
  /** Whether it has the condition DisruptionTarget, as after a drain or a preemption. */
  readonly isDisrupted: boolean;
  readonly containers: readonly ContainerStatus[];
}

/** Whether this is the reason of an evicted pod, or of the Event with which its eviction began. */
export function isEvictionReason(reason: string | undefined): boolean {
  return EVICTION_REASONS.has(reason ?? '');
}

export function isFinalPhase(phase: string | undefined): boolean {
  return phase === 'Succeeded' || phase === 'Failed';
}

export function readPodStatus(pod: unknown): PodStatus | undefined {
  const { data } = podSchema.safeParse(pod);
  if (!data) return undefined;
  const { name, uid, deletionTimestamp, deletionGracePeriodSeconds: graceSeconds } = data.metadata;
  const { phase, conditions, initContainerStatuses, containerStatuses } = data.status;
  const containers = [...initContainerStatuses, ...containerStatuses];
  const isFinished = isFinalPhase(phase) && containers.every(({ state }) => !state.running);
  const disruption = conditions.find(({ type, status }) => type === 'DisruptionTarget' && status === 'True');
  const isUnexplained = isFinished && !deletionTimestamp && data.spec.restartPolicy === 'Always';
  return {
    name,
    uid,
    isFinished,
    deletion: deletionTimestamp ? { at: deletionTimestamp - graceSeconds, graceSeconds } : undefined,
    endedByKubelet: statedCause(data.status.reason, disruption?.reason) ?? (isUnexplained ? 'unexplained' : undefined),
    deadlineAt: deadlineOf(data),
    isDisrupted: disruption !== undefined,
    containers,
  };
}

function statedCause(reason: string | undefined, disruptionReason: string | undefined): PodStatus['endedByKubelet'] {
  if (reason === 'DeadlineExceeded') return 'deadline';
  return isEvictionReason(reason) || disruptionReason === 'TerminationByKubelet' ? 'evicted' : undefined;
}

/** A running pod can be given a deadline that has passed already. It then runs out when it is set. */
function deadlineOf({ metadata, spec, status }: z.infer<typeof podSchema>): number | undefined {
  if (!status.startTime || spec.activeDeadlineSeconds === undefined) return undefined;
  const setter = metadata.managedFields.find(({ fieldsV1 }) =>
    valueAt(fieldsV1, ['f:spec', 'f:activeDeadlineSeconds']),
  );
  return Math.max(status.startTime + spec.activeDeadlineSeconds, setter?.time ?? 0);
}
