// Fetches what only a pod that looks stuck is worth fetching: its events and its node.
import * as z from 'zod';
import { resourcePath } from '../kube/resources.js';
import type { LiveNode, PodEvent } from '../core/index.js';
import { forEachAtOnce } from './concurrency.js';
import { podEvents } from './events.js';
import type { Owner } from './inventory.js';
import { NODES } from './kinds.js';
import { isRefusal, type Gap, type Lister } from './lister.js';

const nodeSchema = z.object({
  status: z.object({
    conditions: z.array(z.object({ type: z.string(), status: z.string() })).default([]),
    images: z.array(z.object({ names: z.array(z.string()).nullish() })).default([]),
  }),
});

export async function gatherEvidence(lister: Lister, owners: readonly Owner[]): Promise<Gap[]> {
  const stuck = owners.flatMap(({ namespace, suspects }) =>
    suspects.filter(({ containers }) => containers.length > 0).map((pod) => ({ namespace, pod })),
  );

  const events = new Map(stuck.map(({ pod }): [string, PodEvent[]] => [pod.uidInEvents, []]));
  const gaps = await lister.eachOf(
    new Set(stuck.map(({ namespace }) => namespace)),
    podEvents(({ uid, reason, warning, container, lastAt }) => {
      events.get(uid)?.push({ reason, warning, container, lastAt });
    }),
  );

  const nodes = new Map<string | undefined, LiveNode | undefined>();
  await forEachAtOnce(new Set(stuck.flatMap(({ pod }) => pod.nodeName ?? [])), async (name) => {
    nodes.set(name, await readNode(lister, name));
  });

  const unread = new Set(gaps.map(({ namespace }) => namespace));
  for (const { namespace, pod } of stuck) {
    pod.events = unread.has(namespace) ? undefined : events.get(pod.uidInEvents);
    pod.node = nodes.get(pod.nodeName);
  }
  return gaps;
}

/** Few users of one namespace may read nodes. The rules then say less, but miss no pod. */
async function readNode({ client, signal }: Lister, name: string): Promise<LiveNode | undefined> {
  try {
    const { status } = await client.get(resourcePath(NODES, undefined, name), nodeSchema, { signal });
    const ready = status.conditions.some((condition) => condition.type === 'Ready' && condition.status === 'True');
    const images = status.images.flatMap(({ names }) => names ?? []);
    return { state: ready ? 'ready' : 'down', images };
  } catch (error) {
    if (!isRefusal(error)) throw error;
    return error.status === 404 ? { state: 'gone', images: [] } : undefined;
  }
}
