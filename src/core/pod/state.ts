// What the API server says of a running pod, its events and its node. Every time is in seconds since the epoch.
import * as z from 'zod';
import { ignoreAnnotationsSchema, readIgnores } from '../workload/ignore.js';
import { DRAIN_DELAY_LABEL, INJECTED_NAME, WRAPPER_IMAGE_PATH } from '../workload/keys.js';
import type { HookName } from '../workload/settings.js';
import type { Role } from '../workload/workload.js';

/** Reads a Kubernetes timestamp as seconds since the epoch. */
export const timeSchema = z.string().transform((text) => Date.parse(text) / 1000);

const text = z.string().default('');
const present = z.object({}).optional();

const containerSpecSchema = z.object({
  name: z.string(),
  image: text,
  imagePullPolicy: text,
  command: z.array(z.string()).optional(),
  restartPolicy: text,
  lifecycle: z.object({ postStart: present, preStop: present }).optional(),
  startupProbe: present,
});

const stateSchema = z.object({
  waiting: z.object({ reason: text }).optional(),
  running: z.object({ startedAt: timeSchema.nullish() }).optional(),
  terminated: z
    .object({ exitCode: z.number(), startedAt: timeSchema.nullish(), finishedAt: timeSchema.nullish() })
    .optional(),
});

const containerStatusSchema = z.object({
  name: z.string(),
  ready: z.boolean().default(false),
  started: z.boolean().default(false),
  restartCount: z.number().default(0),
  state: stateSchema.default({}),
  lastState: stateSchema.default({}),
});

const podSchema = z.object({
  metadata: z.object({
    name: z.string(),
    deletionTimestamp: timeSchema.optional(),
    deletionGracePeriodSeconds: z.number().default(0),
    finalizers: z.array(z.string()).default([]),
    labels: z.object({ [DRAIN_DELAY_LABEL]: z.string().optional() }).optional(),
    annotations: ignoreAnnotationsSchema.optional(),
  }),
  spec: z.object({
    containers: z.array(containerSpecSchema).default([]),
    initContainers: z.array(containerSpecSchema).default([]),
    nodeName: text,
    activeDeadlineSeconds: z.number().optional(),
    terminationGracePeriodSeconds: z.number().default(0),
  }),
  status: z.object({
    phase: text,
    startTime: timeSchema.optional(),
    conditions: z.array(z.object({ type: text, lastTransitionTime: timeSchema.nullish() })).default([]),
    containerStatuses: z.array(containerStatusSchema).default([]),
    initContainerStatuses: z.array(containerStatusSchema).default([]),
  }),
});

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
export const podStateSchema = podSchema.transform(({ metadata, spec, status }) => {
  const statuses = [...status.initContainerStatuses, ...status.containerStatuses];
  const containers = [...spec.initContainers, ...spec.containers].map((container, index): ContainerState => {
    const initRole = container.restartPolicy === 'Always' ? 'sidecar' : 'init';
    const role = index < spec.initContainers.length ? initRole : 'app';
    return { role, spec: container, status: statuses.find(({ name }) => name === container.name) };
  });
  const { deletionTimestamp: dueAt, deletionGracePeriodSeconds: graceSeconds } = metadata;
  return {
    name: metadata.name,
    /** What the pod's own annotations ignore. */
    ignores: readIgnores(metadata.annotations),
    finished: status.phase === 'Succeeded' || status.phase === 'Failed',
    startedAt: status.startTime,
    graceSeconds: spec.terminationGracePeriodSeconds,
    deadline: activeDeadline(status.startTime, spec.activeDeadlineSeconds),
    /** `dueAt` includes the grace period. The kubelet sets `graceSeconds` to 0 once it is done with the pod. */
    deletion: dueAt === undefined ? undefined : { dueAt, graceSeconds },
    finalizers: metadata.finalizers,
    nodeName: spec.nodeName,
    /** The containers in the order in which they start, with the injected one, since the others wait for it too. */
    containers,
    /** The container that brings the wrapper, if the pod was given one. */
    injected: containers.find(
      ({ spec: { name, command } }) => name === INJECTED_NAME && command?.[0] === WRAPPER_IMAGE_PATH,
    ),
    /** When the pod's containers last became all ready, or ceased to be. */
    readinessChangedAt:
      status.conditions.find(({ type }) => type === 'ContainersReady')?.lastTransitionTime ?? undefined,
    hasDelayLabel: metadata.labels?.[DRAIN_DELAY_LABEL] !== undefined,
    hasHooks: containers.some(({ spec: { lifecycle } }) => lifecycle?.postStart ?? lifecycle?.preStop),
  };
});

/** How far a pod has come in its life, and the deadline of its Job if it has one. */
export type PodState = z.infer<typeof podStateSchema> & { readonly jobDeadline?: ActiveDeadline | undefined };

function activeDeadline(start?: number, seconds?: number): ActiveDeadline | undefined {
  return start === undefined || seconds === undefined ? undefined : { at: start + seconds, seconds };
}

/** Whether the pod has been told to stop, by a delete, an eviction or a deadline. */
export function isStopping({ deletion, deadline, jobDeadline }: PodState, now: number): boolean {
  return deletion !== undefined || Math.min(deadline?.at ?? Infinity, jobDeadline?.at ?? Infinity) <= now;
}

/** Whether the pod's status can be believed. On a dead node it dates from the node's last report. */
export function isReported(node: NodeState | undefined): boolean {
  return (node?.state ?? 'ready') === 'ready';
}

/** Reads the deadline of a Job that has started and is not suspended. */
export const jobDeadlineSchema = z
  .object({
    spec: z.object({ activeDeadlineSeconds: z.number().optional(), suspend: z.boolean().optional() }),
    status: z.object({ startTime: timeSchema.optional() }).optional(),
  })
  .transform(({ spec, status }) =>
    spec.suspend ? undefined : activeDeadline(status?.startTime, spec.activeDeadlineSeconds),
  );

const HOOK_OF_EVENT = new Map<string, HookName>([
  ['FailedPostStartHook', 'postStart'],
  ['FailedPreStopHook', 'preStop'],
]);
/** What the startup probe of a handed-over postStart says of a failure. A delete leaves other words, or none. */
const PROBE_FAILURE = /^Startup probe failed: gracekeeper-hook: postStart (?:failed with|timed out)/;

/** The reasons of the events that can tell of a failed hook. */
export const FAILURE_REASONS = [...HOOK_OF_EVENT.keys(), 'Unhealthy'];

/** Reads an Event about a pod. Its message is not kept, because before Kubernetes 1.26 it quotes the hook. */
export const podEventSchema = z
  .object({
    metadata: z.object({ namespace: z.string(), creationTimestamp: timeSchema }),
    involvedObject: z.object({ name: text, uid: text, fieldPath: text }),
    reason: text,
    message: text,
    type: text,
    lastTimestamp: timeSchema.nullish(),
    eventTime: timeSchema.nullish(),
    series: z.object({ lastObservedTime: timeSchema.nullish() }).nullish(),
  })
  .transform(({ metadata, involvedObject, series, ...event }) => ({
    namespace: metadata.namespace,
    podName: involvedObject.name,
    podUid: involvedObject.uid,
    container: /^spec\.\w+\{([a-z0-9-]{1,63})\}$/.exec(involvedObject.fieldPath)?.[1],
    reason: event.reason,
    failedHook: PROBE_FAILURE.test(event.message) ? 'postStart' : HOOK_OF_EVENT.get(event.reason),
    warning: event.type === 'Warning',
    lastAt: series?.lastObservedTime ?? event.lastTimestamp ?? event.eventTime ?? metadata.creationTimestamp,
  }));

/** An Event about a pod or one of its containers, such as `Started` or `FailedMount`. */
export type PodEvent = z.infer<typeof podEventSchema>;

/** The node that a pod is bound to, and the images that it has already pulled. */
export interface NodeState {
  readonly state: 'ready' | 'down' | 'gone';
  readonly images: readonly string[];
}

export const nodeSchema = z
  .object({
    status: z.object({
      conditions: z.array(z.object({ type: z.string(), status: z.string() })).default([]),
      images: z.array(z.object({ names: z.array(z.string()).nullish() })).default([]),
    }),
  })
  .transform(({ status: { conditions, images } }): NodeState => {
    const ready = conditions.some(({ type, status }) => type === 'Ready' && status === 'True');
    return { state: ready ? 'ready' : 'down', images: images.flatMap(({ names }) => names ?? []) };
  });
