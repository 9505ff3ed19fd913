// Fetches the events and the nodes of the pods for which a live rule asks for them.
import { nodeSchema, podEventSchema, type NodeState, type PodEvent } from '../../core/index.js';
import { ApiError } from '../../kube/errors.js';
import { EVENTS, resourcePath } from '../../kube/resources.js';
import { affects, forEachAtOnce, orRefusal, type Gap, type Lister, type Listing } from './lister.js';
import type { Observation } from '../../commands/audit/workloads.js';

const NODES = { apiVersion: 'v1', kind: 'Node', plural: 'nodes' };

/** The listing of all pods' events, or only of those with one reason. */
export function podEvents(visit: (event: PodEvent) => void, reason?: string): Listing<PodEvent> {
  const fieldSelector = `involvedObject.kind=Pod${reason ? `,reason=${reason}` : ''}`;
  return { resource: EVENTS, schema: podEventSchema, query: { fieldSelector }, visit };
}

/** Resolves with the same observations, whose pods have their events and their node where they need them. */
export async function withEvidence(
  lister: Lister,
  observations: readonly Observation[],
): Promise<{ observations: Observation[]; gaps: Gap[] }> {
  const needing = observations.filter(({ pod }) => pod?.needsEvidence);
  const events = new Map(needing.map(({ object }): [string, PodEvent[]] => [object.uidInEvents, []]));
  const namespaces = needing.map(({ object }) => object.namespace);
  const listing = podEvents((event) => events.get(event.podUid)?.push(event));
  const gaps = await lister.eachOf(namespaces, listing);

  const nodes = new Map<string, NodeState>();
  await forEachAtOnce(new Set(needing.flatMap(({ pod }) => (pod?.nodeName ? pod.nodeName : []))), async (name) => {
    const path = resourcePath(NODES, undefined, name);
    const node = await orRefusal(lister.client.get(path, nodeSchema, { signal: lister.scope.signal }));
    // Few users of one namespace may read nodes. The rules then say less but miss no pod, so that is no gap.
    if (!(node instanceof ApiError)) nodes.set(name, node);
    else if (node.status === 404) nodes.set(name, { state: 'gone', images: [] });
  });

  const complete = (observation: Observation): Observation => {
    const { object, pod } = observation;
    if (!pod?.needsEvidence) return observation;
    const known = affects(gaps, object.namespace) ? undefined : events.get(object.uidInEvents);
    return { ...observation, pod: { ...pod, events: known, node: nodes.get(pod.nodeName) } };
  };
  return { observations: observations.map(complete), gaps };
}
