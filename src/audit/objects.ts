// What the audit reads of every object's metadata.
import * as z from 'zod';
import { truncate } from '../base/text.js';
import { IGNORE_ANNOTATION, MIRROR_POD_ANNOTATION, splitList, timeSchema } from '../core/index.js';

/** The fields of an ownerReference can be of any length, and are repeated in findings. No real one is cut by this. */
const field = z.string().transform((text) => truncate(text, 253));
const referenceSchema = z.object({ apiVersion: field, kind: field, name: field, uid: field });

export const objectMetadataSchema = z.object({
  name: z.string(),
  generateName: z.string().optional(),
  namespace: z.string().default(''),
  uid: z.string(),
  creationTimestamp: timeSchema,
  annotations: z
    .object({ [IGNORE_ANNOTATION]: z.string().optional(), [MIRROR_POD_ANNOTATION]: z.string().optional() })
    .optional(),
  ownerReferences: z.array(referenceSchema.extend({ controller: z.boolean().optional() })).default([]),
});

type ObjectMetadata = z.infer<typeof objectMetadataSchema>;

/** Names an object. A cluster-scoped owner has one of these for each namespace in which it owns something. */
export interface ObjectReference extends Readonly<z.infer<typeof referenceSchema>> {
  readonly namespace: string;
}

/** An object that was seen to exist. */
export interface ListedObject extends ObjectReference {
  readonly createdAt: number;
  readonly controller: ObjectReference | undefined;
  /** The rules that its `ignore` annotation turns off. */
  readonly ignored: readonly string[];
  readonly generateName: string | undefined;
  /** A static pod's events carry the kubelet's own UID for it, which its mirror pod has only as an annotation. */
  readonly uidInEvents: string;
}

export function keyOf({ namespace, uid }: Pick<ObjectReference, 'namespace' | 'uid'>): string {
  return `${namespace}/${uid}`;
}

/** The items of a list carry no kind, so it is given beside the metadata. */
export function toListedObject(
  { apiVersion, kind }: Pick<ObjectReference, 'apiVersion' | 'kind'>,
  metadata: ObjectMetadata,
): ListedObject {
  const { name, generateName, namespace, uid, annotations = {}, creationTimestamp: createdAt } = metadata;
  const ignored = splitList(annotations[IGNORE_ANNOTATION]);
  const uidInEvents = annotations[MIRROR_POD_ANNOTATION] ?? uid;
  const controller = controllerOf(metadata);
  return { apiVersion, kind, name, generateName, namespace, uid, uidInEvents, createdAt, controller, ignored };
}

export function controllerOf({ namespace, ownerReferences }: ObjectMetadata): ObjectReference | undefined {
  // Some operators, such as Strimzi and OLM, own what they make without marking themselves as its controller.
  const [sole] =
    ownerReferences.length === 1 ? ownerReferences.filter(({ apiVersion }) => apiVersion.includes('.')) : [];
  const owner = ownerReferences.find(({ controller }) => controller) ?? sole;
  // A static pod names its Node as owner, but is edited as a pod.
  if (!owner || (owner.apiVersion === 'v1' && owner.kind === 'Node')) return undefined;
  return { apiVersion: owner.apiVersion, kind: owner.kind, name: owner.name, uid: owner.uid, namespace };
}
