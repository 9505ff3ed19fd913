// What a pod's status leaves out, and its events and its node tell. Every time is in seconds since the epoch.
import * as z from 'zod';
import { truncate } from '../../base/text.js';
import type { HookName } from '../workload/settings.js';
import { lastRun, stopBeginsAt, timeSchema, type PodState } from './state.js';

const text = z.string().default('');

const HOOK_OF_EVENT = new Map<string, HookName>([
  ['FailedPostStartHook', 'postStart'],
  ['FailedPreStopHook', 'preStop'],
]);
/** What the startup probe of a handed-over postStart says of a failure. A delete leaves other words, or none. */
const PROBE_FAILURE = /^Startup probe failed: gracekeeper-hook: postStart (?:failed with|timed out)/;

/** The reasons of the events whose message says what keeps a pod from starting, and never quotes a hook or a probe. */
export const START_FAILURES = new Set([
  'FailedCreate',
  'FailedScheduling',
  'FailedAttachVolume',
  'FailedMount',
  'FailedMapVolume',
  'FailedCreatePodSandBox',
  'NetworkNotReady',
]);
export const MAX_DETAIL_LENGTH = 400;

/** The reasons of the events that can tell of a failed hook. */
export const FAILURE_REASONS = [...HOOK_OF_EVENT.keys(), 'Unhealthy'];

/** Reads an Event about a pod. Most messages are not kept, because before Kubernetes 1.26 they quote the hook. */
export const podEventSchema = z
  .object({
    metadata: z.object({ namespace: z.string(), creationTimestamp: timeSchema }),
    involvedObject: z.object({ name: text, uid: text, fieldPath: text }),
    reason: text,
    message: text,
    type: text,
    firstTimestamp: timeSchema.nullish(),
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
    timedOut: event.message.includes('gracekeeper-hook: postStart timed out'),
    detail: START_FAILURES.has(event.reason) ? truncate(event.message, MAX_DETAIL_LENGTH) : '',
    warning: event.type === 'Warning',
    firstAt: event.firstTimestamp ?? event.eventTime ?? metadata.creationTimestamp,
    lastAt: series?.lastObservedTime ?? event.lastTimestamp ?? event.eventTime ?? metadata.creationTimestamp,
  }));

/** An Event about a pod or one of its containers, such as `Started` or `FailedMount`. */
export type PodEvent = z.infer<typeof podEventSchema>;

/** A hook that has failed. `how` says that it reached its timeout, or that the app exited under it. */
export interface FailedHook {
  readonly container: string;
  readonly hook: HookName;
  readonly lastAt: number;
  readonly how?: 'timed-out' | 'app-exited' | undefined;
}

/** The exit codes of a container that the kubelet has stopped, as it does after a failed postStart. */
const STOPPED_EXIT_CODES = new Set([0, 130, 137, 143]);

/**
 * The failure that an event tells of. A postStart is also ended as a failure when its pod stops, so of a pod that has
 * gone we believe only a failure that was repeated.
 */
export function failureIn(event: PodEvent, pod: PodState | undefined): FailedHook | undefined {
  const { container, failedHook: hook, firstAt, lastAt } = event;
  if (!container || !hook) return undefined;
  if (hook === 'preStop') return { container, hook, lastAt };
  if (pod ? firstAt >= stopBeginsAt(pod) : event.reason === 'Unhealthy' || firstAt >= lastAt) return undefined;
  if (event.timedOut) return { container, hook, lastAt, how: 'timed-out' };
  const run = pod?.containers.filter(({ spec }) => spec.name === container).map(lastRun)[0];
  const hasCrashed = run && !STOPPED_EXIT_CODES.has(run.exitCode) && (run.finishedAt ?? Infinity) <= lastAt;
  return { container, hook, lastAt, how: hasCrashed && event.reason !== 'Unhealthy' ? 'app-exited' : undefined };
}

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

/** Whether the pod's status can be believed. On a dead node it dates from the node's last report. */
export function isReported(node: NodeState | undefined): boolean {
  return (node?.state ?? 'ready') === 'ready';
}
