// The status of a pod that the kubelet evicted does not say when the eviction began. The kubelet's Event does.
import * as z from 'zod';
import { isEvictionReason, timeSchema } from '../../core/index.js';
import type { Client } from '../../kube/client.js';
import type { ObjectReference } from '../../kube/owner-references.js';
import { EVENTS, resourcePath } from '../../kube/resources.js';

const listSchema = z.object({
  items: z.array(z.object({ reason: z.string().optional(), firstTimestamp: timeSchema.nullish() })).nullable(),
});

/** In seconds since the epoch. It is undefined if the pod has no such Event, as after a node's shutdown. */
export async function findEvictionTime(
  client: Client,
  { namespace, uid }: ObjectReference,
  signal: AbortSignal,
): Promise<number | undefined> {
  const query = { fieldSelector: `involvedObject.uid=${uid},source=kubelet,type=Warning` };
  const { items } = await client.get(resourcePath(EVENTS, namespace), listSchema, { query, signal });
  return items?.find(({ reason }) => isEvictionReason(reason))?.firstTimestamp ?? undefined;
}
