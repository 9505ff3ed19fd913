// Finds the workload that a pod belongs to, by following ownerReferences to the top.
import * as z from 'zod';
import { timeSchema, workloadKindOf } from '../../core/index.js';
import type { Client } from '../../kube/client.js';
import { ApiError, hasStatus } from '../../kube/errors.js';
import { controllerOf, type ObjectReference, ownerReferencesSchema } from '../../kube/owner-references.js';
import { discover, METADATA_ONLY, type Resource, resourcePath } from '../../kube/resources.js';

const MAX_DEPTH = 5;

const metadataSchema = z.object({
  uid: z.string(),
  creationTimestamp: timeSchema,
  ownerReferences: ownerReferencesSchema,
});
/** Only a Job is read whole. Of any other owner we ask for the metadata. */
const jobSchema = z.object({
  spec: z.object({ activeDeadlineSeconds: z.number() }),
  status: z.object({ startTime: timeSchema }),
});
const ownerSchema = z.looseObject({ metadata: metadataSchema }).transform((owner) => {
  const job = jobSchema.safeParse(owner).data;
  return { ...owner.metadata, deadlineAt: job && job.status.startTime + job.spec.activeDeadlineSeconds };
});
const listSchema = z.object({ items: z.array(ownerSchema).nullable() });

type NamedObject = Omit<ObjectReference, 'uid'>;
type Found = z.infer<typeof ownerSchema> | 'absent' | 'unreadable';

/** What a pod says of where it comes from. */
export interface Lineage {
  readonly controller: ObjectReference;
  readonly podCreatedAt: number;
  readonly labels: Readonly<Record<string, string>>;
}

/** What a pod's owners say of it. */
export interface Ancestry {
  /**
   * The highest owner that still exists, or that may not be read and so is taken to exist. It is the pod's controller
   * itself if that is gone and has left no trace of its own owner.
   */
  readonly top: ObjectReference;
  /** When the deadline of the pod's Job runs out, in seconds since the epoch. */
  readonly jobDeadlineAt?: number | undefined;
}

export async function findAncestry(client: Client, lineage: Lineage, signal: AbortSignal): Promise<Ancestry> {
  let ancestry: Ancestry = { top: lineage.controller };
  let next: ObjectReference | undefined = lineage.controller;
  for (let depth = 0; next && depth < MAX_DEPTH; depth++) {
    const found = await lookUp(client, next, signal);
    if (found === 'unreadable') return { ...ancestry, top: next };
    if (found !== 'absent' && found.uid === next.uid) {
      ancestry = { top: next, jobDeadlineAt: ancestry.jobDeadlineAt ?? found.deadlineAt };
      next = controllerOf({ ...found, namespace: next.namespace });
    } else next = depth === 0 ? await findMaker(client, lineage, signal) : undefined;
  }
  return ancestry;
}

/** Whether this very object exists, and not just one of its name. It is undefined if the object may not be read. */
export async function exists(client: Client, one: ObjectReference, signal: AbortSignal): Promise<boolean | undefined> {
  const found = await lookUp(client, one, signal);
  return found === 'unreadable' ? undefined : found !== 'absent' && found.uid === one.uid;
}

/** The owner of a ReplicaSet or Job that is gone. A workload that is younger than the pod cannot have made it. */
async function findMaker(client: Client, lineage: Lineage, signal: AbortSignal): Promise<ObjectReference | undefined> {
  const maker = makerByName(lineage);
  const found = maker ? await lookUp(client, maker, signal) : 'absent';
  if (!maker || typeof found === 'string' || found.creationTimestamp > lineage.podCreatedAt) return undefined;
  return { ...maker, uid: found.uid };
}

/** A Deployment names a ReplicaSet after itself and its template's hash, and a CronJob a Job after itself and the minute. */
function makerByName({ controller, labels }: Lineage): NamedObject | undefined {
  const { namespace } = controller;
  const [, name, suffix] = /^(.+)-([^-]+)$/.exec(controller.name) ?? [];
  const kind = workloadKindOf(controller)?.kind;
  if (!name || !suffix) return undefined;
  if (kind === 'Job' && /^\d{8,}$/.test(suffix)) return { apiVersion: 'batch/v1', kind: 'CronJob', namespace, name };
  if (kind !== 'ReplicaSet') return undefined;
  if (suffix === labels['pod-template-hash']) return { apiVersion: 'apps/v1', kind: 'Deployment', namespace, name };
  if (suffix !== labels['rollouts-pod-template-hash']) return undefined;
  return { apiVersion: 'argoproj.io/v1alpha1', kind: 'Rollout', namespace, name };
}

async function lookUp(client: Client, object: NamedObject, signal: AbortSignal): Promise<Found> {
  const known = workloadKindOf(object);
  // Secrets can own things too, and no watcher should be seen asking for those.
  if (!known && object.apiVersion === 'v1') return 'unreadable';
  try {
    const resource = known?.builtIn ? { ...known, namespaced: true } : await discover(client, object, signal);
    return resource ? await listByName(client, resource, object, signal) : 'absent';
  } catch (error) {
    if (hasStatus(error, 400, 404)) return 'absent';
    // A custom kind may be forbidden, or broken, for good. A built-in one is refused by an API server that is starting.
    if (error instanceof ApiError && !known?.builtIn) return 'unreadable';
    throw error;
  }
}

/** To list by name costs as little as to get, and needs no right that the audit lacks. */
async function listByName(
  client: Client,
  resource: Resource & { namespaced: boolean },
  { namespace, name }: NamedObject,
  signal: AbortSignal,
): Promise<Found> {
  const path = resourcePath(resource, resource.namespaced ? namespace : undefined);
  const query = { fieldSelector: `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}` };
  const accept = workloadKindOf(resource)?.kind === 'Job' ? 'application/json' : METADATA_ONLY;
  const { items } = await client.get(path, listSchema, { query, accept, signal });
  return items?.[0] ?? 'absent';
}
