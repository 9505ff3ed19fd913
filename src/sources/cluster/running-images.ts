// Which build of an image the pods run. A tag may have moved since they pulled it.
import * as z from 'zod';
import { podStateSchema, readWorkload, type Labels, type PodState, type Workload } from '../../core/index.js';
import { PODS } from '../../kube/resources.js';
import type { Lister } from './lister.js';
import { readObject } from './objects.js';

/** The `imageID` in a pod's status, by the `image` of its container. */
export type ImageIDs = ReadonlyMap<string, string>;

interface RunningPod {
  readonly createdAt: number;
  readonly labels: Labels;
  readonly imageIDs: ImageIDs;
}

/** `workload` is the pod itself, or the template from which it was made. */
export function imageIDsOf(workload: Workload, pod: PodState): ImageIDs {
  const byName = new Map(pod.containers.map(({ spec, status }) => [spec.name, status?.imageID]));
  return new Map(
    workload.containers.flatMap(({ name, spec }) => {
      const imageID = byName.get(name);
      return imageID && spec.image ? [[spec.image, imageID] as const] : [];
    }),
  );
}

/** Lists the pods, and gives for a template the images of the newest pods that have its labels. */
export async function listRunningImages(lister: Lister): Promise<(workload: Workload) => ImageIDs> {
  /** The newest pod of each controller, by namespace. */
  const newest = new Map<string | undefined, Map<string, RunningPod>>();
  const visit = (item: { metadata: unknown }): void => {
    const { namespace, uid, controller, createdAt } = readObject(PODS, item);
    const [read, state] = [readWorkload({ ...item, apiVersion: 'v1', kind: 'Pod' }), podStateSchema.parse(item)];
    if (read.type !== 'workload' || state.finished) return;
    const pods = newest.get(namespace) ?? new Map<string, RunningPod>();
    const [owner, imageIDs] = [controller?.uid ?? uid, imageIDsOf(read.workload, state)];
    if (imageIDs.size === 0 || createdAt < (pods.get(owner)?.createdAt ?? 0)) return;
    newest.set(namespace, pods.set(owner, { createdAt, labels: read.workload.template.metadata.labels, imageIDs }));
  };
  // Pods that cannot be listed are reported by the scan, which lists them again.
  await lister.everywhere({ resource: PODS, schema: z.looseObject({ metadata: z.unknown() }), visit });
  return ({ namespace, template }) => {
    const wanted = Object.entries(template.metadata.labels);
    const own = [...(newest.get(namespace)?.values() ?? [])].filter(({ labels }) =>
      wanted.every(([key, value]) => labels[key] === value),
    );
    return new Map(own.sort((a, b) => a.createdAt - b.createdAt).flatMap(({ imageIDs }) => [...imageIDs]));
  };
}
