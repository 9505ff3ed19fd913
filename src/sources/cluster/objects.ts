// What is kept of any object that can own a pod, or be one.
import * as z from 'zod';
import { ignoreAnnotationsSchema, jobDeadlineSchema, readIgnores, timeSchema } from '../../core/index.js';
import type { ActiveDeadline, Ignore } from '../../core/index.js';
import { controllerOf, ownerReferencesSchema, type ObjectReference } from '../../kube/owner-references.js';

export const objectMetadataSchema = z.object({
  name: z.string(),
  namespace: z.string().default(''),
  uid: z.string(),
  creationTimestamp: timeSchema,
  labels: z.object({ 'pod-template-hash': z.string(), 'rollouts-pod-template-hash': z.string() }).partial().optional(),
  annotations: ignoreAnnotationsSchema.optional(),
  ownerReferences: ownerReferencesSchema,
});

type Kind = Pick<ObjectReference, 'apiVersion' | 'kind'>;

/** An object that was seen to exist. */
export interface ClusterObject extends ObjectReference {
  readonly createdAt: number;
  readonly controller: ObjectReference | undefined;
  /** The labels by which a Deployment or a Rollout tells its revisions apart. */
  readonly labels: z.infer<typeof objectMetadataSchema>['labels'];
  /** What its annotations ignore. */
  readonly ignores: readonly Ignore[];
  /** The deadline of a Job. */
  readonly deadline: ActiveDeadline | undefined;
}

export function keyOf({ namespace, uid }: Pick<ObjectReference, 'namespace' | 'uid'>): string {
  return `${namespace}/${uid}`;
}

export function referenceTo({ apiVersion, kind, namespace, name, uid }: ObjectReference): ObjectReference {
  return { apiVersion, kind, namespace, name, uid };
}

/** The items of a list carry no kind, so it is given beside the item. */
export function readObject({ apiVersion, kind }: Kind, item: { metadata: unknown }): ClusterObject {
  const metadata = objectMetadataSchema.parse(item.metadata);
  const { name, namespace, uid, labels, annotations, creationTimestamp: createdAt } = metadata;
  const deadline = kind === 'Job' ? jobDeadlineSchema.safeParse(item).data : undefined;
  const [controller, ignores] = [controllerOf(metadata), readIgnores(annotations)];
  return { apiVersion, kind, name, namespace, uid, createdAt, controller, labels, ignores, deadline };
}
