// Fetches the events and the nodes of pods that look stuck.
import { groupBy } from '../../base/group-by.js';
import { nodeSchema, podEventSchema } from '../../core/index.js';
import type { NodeState, ObservedPod, PodEvent, PodState } from '../../core/index.js';
import { ApiError } from '../../kube/errors.js';
import { EVENTS, NODES, resourcePath } from '../../kube/resources.js';
import { affects, forEachAtOnce, orRefusal, type Gap, type Lister, type Listing } from './lister.js';

/** What was read for some pods. What could not be read is absent. */
export interface Evidence {
  readonly of: (pod: PodState) => Pick<ObservedPod, 'events' | 'node'>;
  readonly gaps: readonly Gap[];
}

/** The listing of all pods' events, or of those that a field selector such as `reason=Killing` picks. */
export function podEvents(visit: (event: PodEvent) => void, selector?: string): Listing<PodEvent> {
  const fieldSelector = `involvedObject.kind=Pod${selector ? `,${selector}` : ''}`;
  return { resource: EVENTS, schema: podEventSchema, query: { fieldSelector }, visit };
}

export async function readEvidence(lister: Lister, pods: readonly PodState[]): Promise<Evidence> {
  const events = new Map(pods.map(({ uidInEvents }): [string, PodEvent[]] => [uidInEvents, []]));
  const gaps: Gap[] = [];
  const readEvents = forEachAtOnce(
    groupBy(pods, (pod) => pod.namespace),
    async ([namespace, [first, other]]) => {
      const selector = other ? undefined : `involvedObject.uid=${first.uidInEvents}`;
      gaps.push(
        ...(await lister.eachOf(
          [namespace],
          podEvents((event) => events.get(event.podUid)?.push(event), selector),
        )),
      );
    },
  );

  const nodes = new Map<string, NodeState>();
  const readNodes = forEachAtOnce(new Set(pods.flatMap(({ nodeName }) => nodeName || [])), async (name) => {
    const path = resourcePath(NODES, undefined, name);
    const node = await orRefusal(lister.client.get(path, nodeSchema, { signal: lister.scope.signal }));
    // Few users of one namespace may read nodes. The rules then say less but miss no pod, so that is no gap.
    if (!(node instanceof ApiError)) nodes.set(name, node);
    else if (node.status === 404) nodes.set(name, { state: 'gone', images: [] });
  });
  await Promise.all([readEvents, readNodes]);

  const of: Evidence['of'] = ({ namespace, uidInEvents, nodeName }) => ({
    events: affects(gaps, namespace) ? undefined : events.get(uidInEvents),
    node: nodes.get(nodeName),
  });
  return { of, gaps };
}
