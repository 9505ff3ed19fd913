// What the audit reads of every object's metadata.
import * as z from 'zod';
import {
  ignoreAnnotationsSchema,
  MIRROR_POD_ANNOTATION,
  readIgnores,
  timeSchema,
  type Ignore,
} from '../../core/index.js';
import { controllerOf, ownerReferencesSchema, type ObjectReference } from '../../kube/owner-references.js';

export const objectMetadataSchema = z.object({
  name: z.string(),
  namespace: z.string().default(''),
  uid: z.string(),
  creationTimestamp: timeSchema,
  deletionTimestamp: z.string().optional(),
  annotations: ignoreAnnotationsSchema.extend({ [MIRROR_POD_ANNOTATION]: z.string().optional() }).optional(),
  ownerReferences: ownerReferencesSchema,
});

type ObjectMetadata = z.infer<typeof objectMetadataSchema>;

/** An object that was seen to exist. */
export interface ListedObject extends ObjectReference {
  readonly createdAt: number;
  readonly controller: ObjectReference | undefined;
  /** What its annotations ignore. */
  readonly ignores: readonly Ignore[];
  /** Whether it has been deleted, and is on its way out. */
  readonly deleted: boolean;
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
  const { name, namespace, uid, annotations = {}, creationTimestamp: createdAt } = metadata;
  const ignores = readIgnores(annotations);
  const uidInEvents = annotations[MIRROR_POD_ANNOTATION] ?? uid;
  const controller = controllerOf(metadata);
  const deleted = metadata.deletionTimestamp !== undefined;
  return { apiVersion, kind, name, namespace, uid, uidInEvents, createdAt, deleted, controller, ignores };
}
