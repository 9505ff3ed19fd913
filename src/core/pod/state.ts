// The model of a running pod: what the API server says of it. Every time is in seconds since the epoch.
import * as z from 'zod';
import { valueAt } from '../../base/path.js';
import { ignoreAnnotationsSchema, readIgnores } from '../workload/ignore.js';
import { DRAIN_DELAY_LABEL, INJECTED_NAME, MIRROR_POD_ANNOTATION, WRAPPER_IMAGE_PATH } from '../workload/keys.js';
import type { Role } from '../workload/workload.js';

/** Reads a Kubernetes timestamp as seconds since the epoch. */
export const timeSchema = z.string().transform((text) => Date.parse(text) / 1000);

const time = timeSchema.nullish().transform((seconds) => seconds ?? undefined);
const text = z.string().default('');
const present = z.object({}).optional();

/** The kubelet's reasons for a pod that it ended for the node's sake: pressure, a shutdown, or a critical pod. */
export const EVICTION_REASONS: ReadonlySet<string> = new Set(['Evicted', 'Terminated', 'Preempting']);

/** Anyone can write this annotation, and it ends up in the commands that we suggest. */
const mirrorSchema = z
  .string()
  .regex(/^[\w-]{1,64}$/)
  .optional()
  .catch(undefined);

const containerSpecSchema = z.object({
  name: z.string(),
  image: text,
  imagePullPolicy: text,
  /** Only the program is kept, since the rest may be a long script. */
  command: z
    .array(z.string())
    .default([])
    .transform((words) => words.slice(0, 1)),
  restartPolicy: text,
  lifecycle: z
    .object({ postStart: present, preStop: z.object({ exec: present }).optional(), stopSignal: z.string().optional() })
    .optional(),
  startupProbe: present,
});

const stateSchema = z.object({
  waiting: z.object({ reason: text, message: text }).optional(),
  running: z.object({ startedAt: time }).optional(),
  terminated: z
    .object({ exitCode: z.number(), reason: text, message: text, startedAt: time, finishedAt: time })
    .optional(),
});

const containerStatusSchema = z.object({
  name: z.string(),
  imageID: text,
  ready: z.boolean().default(false),
  started: z.boolean().default(false),
  restartCount: z.number().default(0),
  stopSignal: z.string().optional(),
  state: stateSchema.default({}),
  lastState: stateSchema.default({}),
});

const podSchema = z.object({
  metadata: z.object({
    name: z.string(),
    namespace: text,
    uid: text,
    creationTimestamp: time,
    deletionTimestamp: time,
    deletionGracePeriodSeconds: z.number().default(0),
    finalizers: z.array(z.string()).default([]),
    ownerReferences: z.array(z.object({ kind: text, name: text })).default([]),
    labels: z.object({ [DRAIN_DELAY_LABEL]: z.string().optional() }).optional(),
    annotations: ignoreAnnotationsSchema.extend({ [MIRROR_POD_ANNOTATION]: mirrorSchema }).optional(),
    managedFields: z.array(z.object({ time, fieldsV1: z.unknown().optional() })).default([]),
  }),
  spec: z.object({
    containers: z.array(containerSpecSchema).default([]),
    initContainers: z.array(containerSpecSchema).default([]),
    nodeName: text,
    restartPolicy: text,
    activeDeadlineSeconds: z.number().optional(),
    terminationGracePeriodSeconds: z.number().default(0),
  }),
  status: z.object({
    phase: text,
    reason: text,
    startTime: time,
    conditions: z.array(z.object({ type: text, status: text, reason: text, lastTransitionTime: time })).default([]),
    containerStatuses: z.array(containerStatusSchema).default([]),
    initContainerStatuses: z.array(containerStatusSchema).default([]),
  }),
});

type Pod = z.infer<typeof podSchema>;

/** A container as the kubelet last reported it. While a postStart hook blocks, the kubelet reports nothing. */
export interface ContainerState {
  readonly role: Role;
  readonly spec: z.infer<typeof containerSpecSchema>;
  readonly status: z.infer<typeof containerStatusSchema> | undefined;
}

/** An activeDeadlineSeconds that has begun to count, and the time at which it passes. */
export interface ActiveDeadline {
  readonly at: number;
  readonly seconds: number;
}

/** Reads a pod as far as that can be done without analysing its hooks. */
export const podStateSchema = podSchema.transform((pod) => {
  const { metadata, spec, status } = pod;
  const containers = containersOf(pod);
  const condition = (type: string): Pod['status']['conditions'][number] | undefined =>
    status.conditions.find((one) => one.type === type);
  const { deletionTimestamp: dueAt, deletionGracePeriodSeconds: graceSeconds } = metadata;
  return {
    name: metadata.name,
    namespace: metadata.namespace,
    uid: metadata.uid,
    /** A static pod's events carry the kubelet's own UID for it, which its mirror pod has only as an annotation. */
    uidInEvents: metadata.annotations?.[MIRROR_POD_ANNOTATION] ?? metadata.uid,
    /** What the pod's own annotations ignore. */
    ignores: readIgnores(metadata.annotations),
    phase: status.phase,
    finished: isFinalPhase(status.phase),
    ready: condition('Ready')?.status === 'True',
    createdAt: metadata.creationTimestamp,
    startedAt: status.startTime,
    jobName: metadata.ownerReferences.find(({ kind }) => kind === 'Job')?.name,
    restartPolicy: spec.restartPolicy,
    graceSeconds: spec.terminationGracePeriodSeconds,
    deadline: deadlineOf(pod),
    /** Each later delete rewrites this. The kubelet's own sets `graceSeconds` to 0, once it is done with the pod. */
    deletion: dueAt === undefined ? undefined : { at: dueAt - graceSeconds, dueAt, graceSeconds },
    /** Whether a drain, a preemption or a taint is the reason for its stop. */
    isDisrupted: condition('DisruptionTarget')?.status === 'True',
    /** Why the kubelet ended the pod unasked, which it says only once the containers have stopped. */
    endedByKubelet: kubeletsReason(status),
    finalizers: metadata.finalizers,
    nodeName: spec.nodeName,
    /** The containers in the order in which they start, with the injected one, since the others wait for it too. */
    containers,
    /** The container that brings the wrapper, if the pod was given one. */
    injected: containers.find((one) => one.spec.name === INJECTED_NAME && one.spec.command[0] === WRAPPER_IMAGE_PATH),
    /** When the pod's containers last became all ready, or ceased to be. */
    readinessChangedAt: condition('ContainersReady')?.lastTransitionTime,
    hasDelayLabel: metadata.labels?.[DRAIN_DELAY_LABEL] !== undefined,
    hasHooks: containers.some(({ spec: { lifecycle } }) => lifecycle?.postStart ?? lifecycle?.preStop),
  };
});

/** How far a pod has come in its life, and the deadline of its Job if it has one. */
export type PodState = z.infer<typeof podStateSchema> & { readonly jobDeadline?: ActiveDeadline | undefined };

function containersOf({ spec, status }: Pod): ContainerState[] {
  const statuses = new Map(
    [...status.initContainerStatuses, ...status.containerStatuses].map((one) => [one.name, one]),
  );
  return [...spec.initContainers, ...spec.containers].map((container, index) => {
    const initRole = container.restartPolicy === 'Always' ? 'sidecar' : 'init';
    const role = index < spec.initContainers.length ? initRole : 'app';
    return { role, spec: container, status: statuses.get(container.name) };
  });
}

/** A running pod can be given a deadline that has passed already. It then runs out when it is set. */
function deadlineOf({ metadata, spec: { activeDeadlineSeconds: seconds }, status }: Pod): ActiveDeadline | undefined {
  if (status.startTime === undefined || seconds === undefined) return undefined;
  const setter = metadata.managedFields.find(({ fieldsV1 }) =>
    valueAt(fieldsV1, ['f:spec', 'f:activeDeadlineSeconds']),
  );
  return { at: Math.max(status.startTime + seconds, setter?.time ?? 0), seconds };
}

function kubeletsReason({ reason, conditions }: Pod['status']): 'evicted' | 'deadline' | undefined {
  if (reason === 'DeadlineExceeded') return 'deadline';
  const isTerminated = conditions.some((one) => one.status === 'True' && one.reason === 'TerminationByKubelet');
  return isTerminated || EVICTION_REASONS.has(reason) ? 'evicted' : undefined;
}

/** The last run of a container that has ended. */
export function lastRun({ status }: ContainerState): z.infer<typeof stateSchema>['terminated'] {
  return status?.state.terminated ?? status?.lastState.terminated;
}

/** Whether the kubelet keeps a container waiting for its `image`, or because it has failed to `start` it. */
export function obstacleOf({ status }: ContainerState): 'image' | 'start' | undefined {
  const reason = status?.state.waiting?.reason ?? '';
  if (/Image|RegistryUnavailable|SignatureValidationFailed/.test(reason)) return 'image';
  return /^CrashLoopBackOff$|Error$/.test(reason) ? 'start' : undefined;
}

export function isFinalPhase(phase: string | undefined): boolean {
  return phase === 'Succeeded' || phase === 'Failed';
}

/** When the pod was told to stop, by a delete, an eviction or a deadline, or when it will be. */
export function stopBeginsAt({ deletion, deadline, jobDeadline }: PodState): number {
  return Math.min(...[deletion, deadline, jobDeadline].map((cause) => cause?.at ?? Infinity));
}

export function isStopping(pod: PodState, now: number): boolean {
  return pod.deletion !== undefined || stopBeginsAt(pod) <= now;
}

/** Reads the deadline of a Job that has started and is not suspended. */
export const jobDeadlineSchema = z
  .object({
    spec: z.object({ activeDeadlineSeconds: z.number().optional(), suspend: z.boolean().optional() }),
    status: z.object({ startTime: time }).optional(),
  })
  .transform(({ spec: { activeDeadlineSeconds: seconds, suspend }, status }): ActiveDeadline | undefined =>
    suspend || seconds === undefined || !status?.startTime ? undefined : { at: status.startTime + seconds, seconds },
  );
