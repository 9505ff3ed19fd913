// What the audit reads of the cluster's objects, beyond their pod templates. Times become seconds since the epoch.
import * as z from 'zod';
import { IGNORE_ANNOTATION, MIRROR_POD_ANNOTATION } from '../core/index.js';

export const time = z.string().transform((text) => Date.parse(text) / 1000);

const referenceSchema = z.object({ apiVersion: z.string(), kind: z.string(), name: z.string(), uid: z.string() });

export const metadataSchema = z.object({
  name: z.string(),
  generateName: z.string().optional(),
  namespace: z.string().default(''),
  uid: z.string(),
  creationTimestamp: time,
  deletionTimestamp: time.optional(),
  deletionGracePeriodSeconds: z.number().optional(),
  finalizers: z.array(z.string()).optional(),
  annotations: z
    .object({ [IGNORE_ANNOTATION]: z.string().optional(), [MIRROR_POD_ANNOTATION]: z.string().optional() })
    .optional(),
  ownerReferences: z.array(referenceSchema.extend({ controller: z.boolean().optional() })).optional(),
});

export const objectSchema = z.object({ metadata: metadataSchema });

export type Reference = z.infer<typeof referenceSchema>;
export type ObjectMetadata = z.infer<typeof metadataSchema>;

/** A static pod's events carry the kubelet's own UID for it, which its mirror has only as an annotation. */
export function uidInEvents({ annotations, uid }: ObjectMetadata): string {
  return annotations?.[MIRROR_POD_ANNOTATION] ?? uid;
}

export function controllerOf({ ownerReferences = [] }: ObjectMetadata): Reference | undefined {
  // Some operators, such as Strimzi and OLM, own what they make without marking themselves as its controller.
  const [sole] =
    ownerReferences.length === 1 ? ownerReferences.filter(({ apiVersion }) => apiVersion.includes('.')) : [];
  const owner = ownerReferences.find(({ controller }) => controller) ?? sole;
  // A static pod names its Node as owner, but is edited as a pod.
  if (!owner || (owner.apiVersion === 'v1' && owner.kind === 'Node')) return undefined;
  return { apiVersion: owner.apiVersion, kind: owner.kind, name: owner.name, uid: owner.uid };
}
