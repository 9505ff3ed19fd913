import * as z from 'zod';
import { valueAt } from '../../base/path.js';
import { type FactKey, type Labels, type Workload } from '../../core/index.js';

/** The facts that take rights of their own, and that `--facts` can therefore leave out. */
export const OPTIONAL_FACTS = ['services', 'configMaps'] as const;

/** A fact for which no call is made unless it is chosen. */
export type OptionalFact = (typeof OPTIONAL_FACTS)[number];

/** Asks for some of the facts around one workload. It is plain data, so it can come from another thread. */
export interface FactRequest {
  /** With a `uid`, nothing is taken from an earlier workload of the same name. */
  workload: { [Field in 'kind' | 'namespace' | 'name' | 'uid']?: string | undefined };
  keys: readonly FactKey[];
  /** For the fact `services`: the labels of the workload's pods, and those by which it finds them, if it does. */
  pods?: { labels: Labels; selector: Labels | undefined };
  /** For the fact `configMaps`: the names to get, the most useful first. */
  configMaps?: readonly string[];
  /** For the fact `revisions`: the workload's `spec.selector` as it was sent, which its revisions match too. */
  selector?: unknown;
}

const selectorSchema = z.object({
  matchLabels: z.record(z.string(), z.string()),
  matchExpressions: z.array(z.unknown()).max(0).nullish(),
});

/** Asks for these facts of a workload. It names no ConfigMap, since each costs a call. */
export function factRequestFor(workload: Workload, keys: readonly FactKey[]): FactRequest {
  const { kind, namespace, name, object, template } = workload;
  const uid = valueAt(object, ['metadata', 'uid']);
  const request = { workload: { kind, namespace, name, uid: typeof uid === 'string' ? uid : undefined }, keys };
  if (keys.includes('revisions')) return { ...request, selector: valueAt(object, ['spec', 'selector']) };
  if (!keys.includes('services')) return request;
  // A Pod has no selector, and the pods of a ReplicaSet have siblings in its Deployment's other revisions.
  const hasOwnPods = kind !== 'Pod' && !(kind === 'ReplicaSet' && workload.controlled);
  const selector = hasOwnPods ? selectorSchema.safeParse(valueAt(object, ['spec', 'selector'])).data : undefined;
  return { ...request, pods: { labels: template.metadata.labels, selector: selector?.matchLabels } };
}
