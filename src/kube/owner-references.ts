import * as z from 'zod';
import { truncate } from '../base/text.js';

/** The fields of an ownerReference can be of any length, and are repeated in findings. No real one is cut by this. */
const field = z.string().transform((text) => truncate(text, 253));

export const ownerReferencesSchema = z
  .array(z.object({ apiVersion: field, kind: field, name: field, uid: field, controller: z.boolean().optional() }))
  .default([]);

/** Names an object. A cluster-scoped owner has one of these for each namespace in which it owns something. */
export interface ObjectReference {
  readonly apiVersion: string;
  readonly kind: string;
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
}

/** The owner that manages an object, if it has one. */
export function controllerOf(metadata: {
  namespace: string;
  ownerReferences: z.infer<typeof ownerReferencesSchema>;
}): ObjectReference | undefined {
  const { namespace, ownerReferences } = metadata;
  // Some operators, such as Strimzi and OLM, own what they make without marking themselves as its controller.
  const [sole] =
    ownerReferences.length === 1 ? ownerReferences.filter(({ apiVersion }) => apiVersion.includes('.')) : [];
  const owner = ownerReferences.find(({ controller }) => controller) ?? sole;
  // A static pod names its Node as owner, but is edited as a pod.
  if (!owner || (owner.apiVersion === 'v1' && owner.kind === 'Node')) return undefined;
  return { apiVersion: owner.apiVersion, kind: owner.kind, name: owner.name, uid: owner.uid, namespace };
}
