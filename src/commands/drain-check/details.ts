// Gets the single objects that make a forecast sharper. If one is refused or missing, the forecast only knows less.
import * as z from 'zod';
import { stopReportName, volumeNodesSchema, workloadKindOf } from '../../core/index.js';
import type { DrainedPod, RecordedStop, Resident, SchedulableNode } from '../../core/index.js';
import type { Client } from '../../kube/client.js';
import type { ObjectReference } from '../../kube/owner-references.js';
import { CONFIG_MAPS, resourcePath, STOP_REPORTS } from '../../kube/resources.js';
import { unlessRefused } from '../../sources/cluster/lister.js';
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

export async function stopsOf(client: Client, owner: ObjectReference): Promise<RecordedStop[] | undefined> {
  const path = resourcePath(STOP_REPORTS, owner.namespace, stopReportName(owner));
  const report = await unlessRefused(client.get(path, packedStopReportSchema));
  return report && unpackStops(report, owner.uid);
}

export async function readyReplicasOf(client: Client, chain: readonly ObjectReference[]): Promise<number | undefined> {
  const workload = chain.findLast((owner) => workloadKindOf(owner));
  const kind = workload && workloadKindOf(workload);
  if (!kind) return undefined;
  const path = resourcePath(kind, workload.namespace, workload.name);
  const found = await unlessRefused(client.get(path, replicatedSchema));
  return found?.status?.readyReplicas;
}

export async function jobOf(client: Client, [controller]: readonly ObjectReference[]): Promise<DrainedPod['job']> {
  const kind = controller && workloadKindOf(controller);
  if (kind?.kind !== 'Job' || !controller) return undefined;
  const path = resourcePath(kind, controller.namespace, controller.name);
  const retriesLeft = await unlessRefused(client.get(path, retriesLeftSchema));
  return retriesLeft === undefined ? undefined : { uid: controller.uid, retriesLeft };
}

export async function volumeNodesOf(
  client: Client,
  { namespace, claims }: Resident,
): Promise<DrainedPod['volumeNodes']> {
  const volumes = claims.map(async (name) => {
    const claim = await unlessRefused(client.get(resourcePath(CLAIMS, namespace, name), claimSchema));
    const volume = claim?.spec.volumeName;
    return volume ? unlessRefused(client.get(resourcePath(VOLUMES, undefined, volume), volumeNodesSchema)) : undefined;
  });
  return (await Promise.all(volumes)).filter((nodes) => nodes !== undefined);
}

export async function hasAutoscaler(client: Client, nodes: readonly SchedulableNode[]): Promise<boolean> {
  if (nodes.some(({ labels }) => 'karpenter.sh/nodepool' in labels)) return true;
  const path = resourcePath(CONFIG_MAPS, 'kube-system', 'cluster-autoscaler-status');
  return Boolean(await unlessRefused(client.get(path, z.object({}))));
}
