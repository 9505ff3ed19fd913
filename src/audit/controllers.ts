import * as z from 'zod';
import type { Resource } from '../kube/resources.js';
import { IGNORE_ANNOTATION, splitList, type Context } from '../core/index.js';
import type { Inventory, Owner } from './inventory.js';
import { kindMadeBy } from './kinds.js';
import { metadataSchema, time } from './objects.js';
import { outlineOf } from './outline.js';
import { judgeTemplate, readTemplate } from './templates.js';

const controllerSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({
    replicas: z.number().optional(),
    activeDeadlineSeconds: z.number().optional(),
    suspend: z.boolean().optional(),
  }),
  status: z
    .object({
      startTime: time.optional(),
      conditions: z.array(z.object({ type: z.string(), status: z.string() })).optional(),
    })
    .optional(),
});

type Controller = z.infer<typeof controllerSchema>;

export interface Reading {
  inventory: Inventory;
  contextOf: (namespace: string) => Context;
  /** Where hooks have failed. Only there does an old ReplicaSet's template matter. */
  troubled: ReadonlySet<string>;
}

/** Whether the owner's template is the original of an object of this kind, and has been read. */
export function isCopyOf(owner: Owner | undefined, kind: string): owner is Owner {
  return owner?.presence === 'listed' && kindMadeBy(owner.reference) === kind;
}

export function readController(item: object, resource: Resource, { inventory, contextOf, troubled }: Reading): void {
  const controller = controllerSchema.parse(item);
  const { namespace } = controller.metadata;
  const owner = inventory.add(resource, controller.metadata);
  owner.deadline = deadlineOf(controller);

  const isCopy = isCopyOf(owner.controller, resource.kind);
  // A Deployment copies its annotations to its ReplicaSets, and never takes one back.
  if (isCopy) owner.ignored.clear();
  if (isCopy && !troubled.has(namespace)) return;
  const workload = readTemplate(item, resource, owner);
  if (!workload) return;
  owner.outline = outlineOf(workload);
  if (isCopy) return;
  const inUse = isInUse(controller, resource.kind);
  if (inUse) judgeTemplate(workload, owner.outline, contextOf(namespace), owner);
  // The hooks that failed in a finished Job are still reported.
  if (inUse || resource.kind === 'Job') {
    for (const rule of splitList(workload.template.metadata.annotations[IGNORE_ANNOTATION])) owner.ignored.add(rule);
  }
}

/** A Deployment at zero will be scaled up as it is. A ReplicaSet at zero is a past revision. */
function isInUse({ spec, status }: Controller, kind: string): boolean {
  if (kind === 'ReplicaSet' || kind === 'ReplicationController') return spec.replicas !== 0;
  const outcomes = status?.conditions?.filter(({ type }) => type === 'Complete' || type === 'Failed');
  return kind !== 'Job' || !outcomes?.some((condition) => condition.status === 'True');
}

function deadlineOf({ spec: { activeDeadlineSeconds: seconds, suspend }, status }: Controller): Owner['deadline'] {
  if (seconds === undefined || status?.startTime === undefined || suspend) return undefined;
  return { at: status.startTime + seconds, seconds, source: 'job' };
}
