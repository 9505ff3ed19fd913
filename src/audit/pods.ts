// Reads each pod once. Most are healthy copies of a template that has been judged, and nothing is kept of those.
import * as z from 'zod';
import { PODS } from '../kube/resources.js';
import {
  hookFailed,
  IGNORE_ANNOTATION,
  analyse,
  OVERDUE_SECONDS,
  REPORTING_SECONDS,
  splitList,
  wantsInjection,
  type Context,
  type Workload,
} from '../core/index.js';
import { isCopyOf, type Reading } from './controllers.js';
import type { FailedPods } from './failed-pods.js';
import type { Owner, Suspect } from './inventory.js';
import { metadataSchema, time, uidInEvents } from './objects.js';
import { outlineOf } from './outline.js';
import { liveContainers } from './pod-status.js';
import { judgeTemplate, readTemplate } from './templates.js';

const handler = z.object({}).optional();
const containers = z
  .array(z.object({ name: z.string(), lifecycle: z.object({ postStart: handler, preStop: handler }).optional() }))
  .default([]);
const statuses = z.array(z.object({ name: z.string(), ready: z.boolean().optional() })).default([]);

const podSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({
    containers,
    initContainers: containers,
    nodeName: z.string().optional(),
    activeDeadlineSeconds: z.number().optional(),
    terminationGracePeriodSeconds: z.number().default(0),
  }),
  status: z.object({
    phase: z.string().optional(),
    startTime: time.optional(),
    containerStatuses: statuses,
    initContainerStatuses: statuses,
  }),
});

type Pod = z.infer<typeof podSchema>;

export interface PodReading extends Reading {
  now: number;
  failedPods: FailedPods;
  isGuarded: (namespace: string) => boolean;
}

export function readPod(item: object, reading: PodReading): void {
  const pod = podSchema.parse(item);
  const { metadata } = pod;
  const { inventory, failedPods, now } = reading;
  const controller = inventory.ownerOf(metadata);
  const owner = controller ?? inventory.add(PODS, metadata);
  const context = reading.contextOf(metadata.namespace);
  let workload: Workload | undefined;
  const template = (): Workload | undefined => (workload ??= readTemplate(item, PODS, owner));

  const isCopy = isCopyOf(controller, PODS.kind);
  if (!isCopy) readOriginal(pod, template, context, owner);
  failedPods.meet(metadata, owner, () => {
    const own = isCopy ? undefined : template();
    return own && outlineOf(own);
  });

  // A pod made since the scan began may have an owner that was made too late to be listed.
  if (metadata.creationTimestamp > now) return;
  const stuck = mayBeStuck(pod, owner, now);
  const missedInjection = reading.isGuarded(metadata.namespace) && missesInjection(pod, template, context);
  if (!stuck && !missedInjection) return;
  const details = stuck ? template() : undefined;
  const live = details ? liveContainers(item, details, context) : [];
  owner.suspects.push({ ...toSuspect(pod, owner), missedInjection, containers: live });
}

/** A finished pod is past mending, but a hook of it that failed is still worth knowing of. */
function readOriginal(pod: Pod, template: () => Workload | undefined, context: Context, owner: Owner): void {
  // A failure is kept on the owner, where the pod's annotation would not reach it.
  if (ignoredBy(pod).includes(hookFailed.id)) owner.ignored.add(hookFailed.id);
  const workload = isFinished(pod) && !hasHooks(pod) ? undefined : template();
  if (!workload) return;
  if (isFinished(pod)) owner.outline ??= outlineOf(workload);
  else judgeTemplate(workload, outlineOf(workload), context, owner);
}

function ignoredBy({ metadata }: Pod): string[] {
  return splitList(metadata.annotations?.[IGNORE_ANNOTATION]);
}

function hasHooks({ spec }: Pod): boolean {
  return [...spec.initContainers, ...spec.containers].some(({ lifecycle }) => lifecycle);
}

function isFinished({ status }: Pod): boolean {
  return status.phase === 'Succeeded' || status.phase === 'Failed';
}

function deadlineOf({ spec: { activeDeadlineSeconds: seconds }, status }: Pod, owner: Owner): Suspect['deadline'] {
  if (status.startTime === undefined) return undefined;
  const own = seconds === undefined ? undefined : { at: status.startTime + seconds, seconds, source: 'pod' as const };
  return (own?.at ?? Infinity) <= (owner.deadline?.at ?? Infinity) ? own : owner.deadline;
}

/** A cheap and generous sieve. The rules decide. */
function mayBeStuck(pod: Pod, owner: Owner, now: number): boolean {
  const { metadata, spec, status } = pod;
  if (now - (metadata.deletionTimestamp ?? now) > OVERDUE_SECONDS) return true;
  if (isFinished(pod) || status.startTime === undefined) return false;
  if (now - (deadlineOf(pod, owner)?.at ?? now) > REPORTING_SECONDS) return true;
  const unready = [...status.initContainerStatuses, ...status.containerStatuses].filter(({ ready }) => !ready);
  return [...spec.initContainers, ...spec.containers].some(
    ({ name, lifecycle }) => lifecycle?.postStart !== undefined && unready.some((one) => one.name === name),
  );
}

function missesInjection(pod: Pod, template: () => Workload | undefined, context: Context): boolean {
  if (isFinished(pod) || pod.metadata.deletionTimestamp !== undefined || !hasHooks(pod)) return false;
  const workload = template();
  if (!workload || workload.injectedIndex !== undefined || !wantsInjection(workload, context)) return false;
  return analyse(workload, context).edits.length > 0;
}

function toSuspect(pod: Pod, owner: Owner): Omit<Suspect, 'containers' | 'missedInjection'> {
  const { metadata, spec, status } = pod;
  const { deletionTimestamp: dueAt, deletionGracePeriodSeconds: graceSeconds = 0 } = metadata;
  return {
    name: metadata.name,
    uid: metadata.uid,
    uidInEvents: uidInEvents(metadata),
    ignored: ignoredBy(pod),
    finished: isFinished(pod),
    startedAt: status.startTime,
    graceSeconds: spec.terminationGracePeriodSeconds,
    deadline: deadlineOf(pod, owner),
    deletion: dueAt === undefined ? undefined : { dueAt, graceSeconds },
    finalizers: metadata.finalizers ?? [],
    nodeName: spec.nodeName,
  };
}
