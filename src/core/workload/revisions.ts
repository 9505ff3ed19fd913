// The earlier pod templates of a workload, and how a return to one of them is recognised.
import { isRecord, valueAt } from '../../base/path.js';
import type { Workload } from './workload.js';

/** The pod templates in a workload's revision history as the API server has them, or why they could not be read. */
export type Revisions = { readonly templates: readonly unknown[] } | { readonly failure: string };

const KINDS_WITH_HISTORY = ['Deployment', 'StatefulSet', 'DaemonSet'];

/** The Deployment controller adds this label to the template of each ReplicaSet. */
const HASH_LABEL = 'pod-template-hash';

function templateOf({ object, templatePath }: Workload): unknown {
  return valueAt(object, templatePath);
}

/** Whether Kubernetes keeps the earlier templates of this workload, and the update gives it another. */
export function changesRevision(workload: Workload, old: Workload | undefined): boolean {
  return KINDS_WITH_HISTORY.includes(workload.kind) && !(old && isSame(templateOf(workload), templateOf(old)));
}

/**
 * Whether an update goes back to the template of a revision. Helm keeps the labels and annotations that others have
 * added since, such as that of `kubectl rollout restart`, so one that the update leaves as it is need not match.
 */
export function returnsTo(revision: unknown, workload: Workload, old: Workload | undefined): boolean {
  const restores = (field: 'labels' | 'annotations'): boolean => {
    const [wanted, current] = [workload.template.metadata[field], old?.template.metadata[field]];
    const past = valueAt(revision, ['metadata', field]);
    const isKept = (key: string): boolean => current !== undefined && wanted[key] === current[key];
    return keysOf(wanted, past).every(
      (key) => key === HASH_LABEL || wanted[key] === valueAt(past, [key]) || isKept(key),
    );
  };
  const specs = [templateOf(workload), revision].map((template) => valueAt(template, ['spec']));
  return isSame(specs[0], specs[1]) && restores('labels') && restores('annotations');
}

function keysOf(...objects: unknown[]): string[] {
  return [...new Set(objects.flatMap((object) => (isRecord(object) ? Object.keys(object) : [])))];
}

/** A null counts as absent, since a ControllerRevision keeps the nulls that an older API server wrote. */
function isSame(a: unknown, b: unknown): boolean {
  if (Array.isArray(a) && Array.isArray(b)) return a.length === b.length && a.every((item, at) => isSame(item, b[at]));
  if (isRecord(a) && isRecord(b)) return keysOf(a, b).every((key) => isSame(a[key], b[key]));
  return (a ?? null) === (b ?? null);
}
