// Gets the single objects that make a forecast sharper. If one is refused or missing, the forecast only knows less.
import * as z from 'zod';
import { stopReportName, volumeNodesSchema, workloadKindOf } from '../../core/index.js';
import type { DrainedPod, RecordedStop, Resident, SchedulableNode } from '../../core/index.js';
import type { Client } from '../../kube/client.js';
import { ApiError } from '../../kube/errors.js';
import type { ObjectReference } from '../../kube/owner-references.js';
import { CONFIG_MAPS, resourcePath, STOP_REPORTS } from '../../kube/resources.js';
import { orRefusal } from '../../sources/cluster/lister.js';
import { packedStopReportSchema, unpackStops } from '../../sources/cluster/stop-reports.js';

const CLAIMS = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', plural: 'persistentvolumeclaims' };
const VOLUMES = { apiVersion: 'v1', kind: 'PersistentVolume', plural: 'persistentvolumes' };

const claimSchema = z.object({ spec: z.object({ volumeName: z.string().optional() }) });
const replicatedSchema = z.object({ status: z.object({ readyReplicas: z.number().optional() }).optional() });
const retriesLeftSchema = z
  .object({
    spec: z.object({ backoffLimit: z.number(), podFailurePolicy: z.unknown().optional() }),
    status: z.object({ failed: z.number().default(0) }),
  })
  // A policy may keep an eviction from counting as a failure.
  .transform(({ spec, status }) => (spec.podFailurePolicy ? undefined : spec.backoffLimit - status.failed));

async function tryGet<Value>(client: Client, path: string, schema: z.ZodType<Value>): Promise<Value | undefined> {
  const answer = await orRefusal(client.get(path, schema));
  return answer instanceof ApiError ? undefined : answer;
}

export async function stopsOf(client: Client, owner: ObjectReference): Promise<RecordedStop[] | undefined> {
  const path = resourcePath(STOP_REPORTS, owner.namespace, stopReportName(owner));
  const report = await tryGet(client, path, packedStopReportSchema);
  return report && unpackStops(report, owner.uid);
}

export async function readyReplicasOf(client: Client, chain: readonly ObjectReference[]): Promise<number | undefined> {
  const workload = chain.findLast((owner) => workloadKindOf(owner));
  const kind = workload && workloadKindOf(workload);
  if (!kind) return undefined;
  const found = await tryGet(client, resourcePath(kind, workload.namespace, workload.name), replicatedSchema);
  return found?.status?.readyReplicas;
}

export async function jobOf(client: Client, [controller]: readonly ObjectReference[]): Promise<DrainedPod['job']> {
  const kind = controller && workloadKindOf(controller);
  if (kind?.kind !== 'Job' || !controller) return undefined;
  const retriesLeft = await tryGet(
    client,
    resourcePath(kind, controller.namespace, controller.name),
    retriesLeftSchema,
  );
  return retriesLeft === undefined ? undefined : { uid: controller.uid, retriesLeft };
}

export async function volumeNodesOf(
  client: Client,
  { namespace, claims }: Resident,
): Promise<DrainedPod['volumeNodes']> {
  const volumes = claims.map(async (name) => {
    const volume = (await tryGet(client, resourcePath(CLAIMS, namespace, name), claimSchema))?.spec.volumeName;
    return volume ? tryGet(client, resourcePath(VOLUMES, undefined, volume), volumeNodesSchema) : undefined;
  });
  return (await Promise.all(volumes)).filter((nodes) => nodes !== undefined);
}

export async function hasAutoscaler(client: Client, nodes: readonly SchedulableNode[]): Promise<boolean> {
  if (nodes.some(({ labels }) => 'karpenter.sh/nodepool' in labels)) return true;
  return Boolean(
    await tryGet(client, resourcePath(CONFIG_MAPS, 'kube-system', 'cluster-autoscaler-status'), z.object({})),
  );
}
