// Finds the object that `why` is asked about, and its pods.
import * as z from 'zod';
import { GracekeeperError } from '../../base/errors.js';
import { labelSelectorSchema, toQuery } from '../../base/label-selector.js';
import { valueAt } from '../../base/path.js';
import { quote } from '../../base/text.js';
import { podStateSchema, workloadKindOf, type PodState } from '../../core/index.js';
import { hasStatus, type Client } from '../../kube/client.js';
import type { ObjectReference } from '../../kube/owner-references.js';
import { resolveType } from '../../kube/resource-types.js';
import { PODS, resourcePath, type Resource } from '../../kube/resources.js';
import { unlessRefused } from '../../sources/cluster/lister.js';
import { readObject, type ClusterObject } from '../../sources/cluster/objects.js';
import { Owners, type Ancestry } from '../../sources/cluster/owners.js';

const wholeSchema = z.looseObject({ metadata: z.unknown() });

const count = z.number().optional().catch(undefined);
const replicasSchema = z.object({
  spec: z.object({ replicas: count }).optional(),
  status: z.object({ updatedReplicas: count }).optional(),
});

type Whole = z.infer<typeof wholeSchema>;

/** A pod as the API server gave it, and what has been read from that. */
export interface FoundPod {
  readonly whole: object;
  readonly state: PodState;
}

/** What was asked about. */
export interface Subject {
  readonly object: ClusterObject;
  /** The workload that people edit, which is the object itself if it has no owner. */
  readonly top: ObjectReference;
  /** That workload whole, if it holds a pod template and may be read. */
  readonly workload: object | undefined;
  readonly pods: readonly FoundPod[];
  /** It is false if the object is seen to have all the pods that it wants. */
  readonly mayLackPods: boolean;
}

export async function findSubject(client: Client, namespace: string, type: string, name: string): Promise<Subject> {
  const resource = /^(?:po|pods?)$/i.test(type) ? PODS : await resolveType(client, type);
  if (!resource) throw new GracekeeperError('usage', `the cluster has no resource type ${quote(type)}`);
  // We should not be seen reading a Secret, and a Service or a Node owns no pods.
  if (resource.apiVersion === 'v1' && !workloadKindOf(resource))
    throw new GracekeeperError('usage', `a ${resource.kind} has no pods of its own: name a pod or a workload`);
  const whole = await client.get(resourcePath(resource, namespace, name), wholeSchema).catch((error: unknown) => {
    if (!hasStatus(error, 404)) throw error;
    const hint =
      resource === PODS
        ? `. For a workload, write its kind too, as in deploy/${name}. If the pod has gone, this shows how it stopped: gracekeeper stops pod/${name} -n ${namespace}`
        : '';
    throw new GracekeeperError('not-found', `there is no ${resource.kind} ${name} in namespace ${namespace}${hint}`);
  });
  const object = readObject(resource, whole);
  const owners = new Owners(client);
  const ancestry = await owners.ancestryOf(object);
  const [workload, pods] = await Promise.all([
    ancestry.top.uid === object.uid ? whole : getWorkload(client, ancestry.top),
    resource === PODS ? [found(whole, ancestry)] : podsOf(client, object, whole),
  ]);
  const { spec, status } = replicasSchema.parse(whole);
  const hasAll =
    spec?.replicas !== undefined &&
    (status?.updatedReplicas ?? (object.kind === 'Deployment' ? 0 : pods.length)) >= spec.replicas;
  return { object, top: ancestry.top, workload, pods, mayLackPods: resource !== PODS && !hasAll };
}

async function getWorkload(client: Client, top: ObjectReference): Promise<object | undefined> {
  const kind = workloadKindOf(top);
  const resource: Resource | undefined = kind && { ...kind, apiVersion: top.apiVersion };
  return resource && unlessRefused(client.get(resourcePath(resource, top.namespace, top.name), wholeSchema));
}

/** A selector narrows the list. Only ownerReferences can tell, since selectors overlap and a CronJob has none. */
async function podsOf(client: Client, object: ClusterObject, whole: Whole): Promise<FoundPod[]> {
  const selector = labelSelectorSchema.safeParse(valueAt(whole, ['spec', 'selector'])).data;
  const labelSelector = object.kind === 'CronJob' ? 'job-name' : selector && toQuery(selector);
  const owners = new Owners(client, {
    wholeLists: !selector?.length,
    known: (one) => (one.kind === object.kind && one.name === object.name ? object : undefined),
  });
  const pods: FoundPod[] = [];
  for await (const { items } of client.list(resourcePath(PODS, object.namespace), wholeSchema, {
    query: { labelSelector },
  })) {
    const ancestries = await Promise.all(items.map((item) => owners.ancestryOf(readObject(PODS, item))));
    for (const [index, item] of items.entries()) {
      const ancestry = ancestries[index];
      // Where the owners in between may not be read, the selector has to do.
      const isOwn =
        ancestry?.chain.some(({ uid }) => uid === object.uid) === true ||
        (Boolean(selector?.length) && ancestry?.chain.length === 0 && ancestry.top.kind !== 'Pod');
      if (ancestry && isOwn) pods.push(found(item, ancestry));
    }
  }
  return pods;
}

function found(item: Whole, { jobDeadline }: Ancestry): FoundPod {
  return { whole: { ...item, apiVersion: 'v1', kind: 'Pod' }, state: { ...podStateSchema.parse(item), jobDeadline } };
}
