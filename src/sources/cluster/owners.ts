// Follows ownerReferences to the top, through kinds that the audit does not otherwise list: StrimziPodSet to Kafka.
import * as z from 'zod';
import { groupBy } from '../../base/group-by.js';
import { workloadKindOf } from '../../core/index.js';
import { ApiError } from '../../kube/errors.js';
import type { ObjectReference } from '../../kube/owner-references.js';
import { discover, METADATA_ONLY } from '../../kube/resources.js';
import { affects, FORBIDDEN, orRefusal, type Gap, type Lister } from './lister.js';
import { keyOf, objectMetadataSchema, toListedObject, type ListedObject } from './objects.js';
import type { ListedWorkloads } from '../../commands/audit/workloads.js';

const MAX_DEPTH = 5;

const objectSchema = z.object({ metadata: objectMetadataSchema });

/** Who owns what. An owner that is neither listed nor gone is one whose kind could not be listed. */
export class Ownership {
  constructor(
    readonly listed: ReadonlyMap<string, ListedObject>,
    private readonly gone: ReadonlySet<string>,
    readonly gaps: readonly Gap[],
  ) {}

  isGone(reference: ObjectReference | undefined): boolean {
    return reference !== undefined && this.gone.has(keyOf(reference));
  }

  /** The highest owner that still exists. ownerReferences can form a ring, which ends the climb too. */
  topOf(reference: ObjectReference): ObjectReference {
    const below = new Set<string>();
    for (let top = reference; ;) {
      const listed = this.listed.get(keyOf(top));
      // An ownerReference may have the right UID and any name, so the listed object is preferred to it.
      if (!listed?.controller || this.isGone(listed.controller) || below.has(listed.uid)) return listed ?? top;
      below.add(listed.uid);
      top = listed.controller;
    }
  }
}

/** Whether this is one of the built-in controllers, all of which the audit lists. */
export function isBuiltInController(reference: ObjectReference): boolean {
  const known = workloadKindOf(reference);
  return known?.builtIn === true && known.makes !== undefined;
}

/**
 * Finds out whether each owner that is only named exists, and what owns it. A kind that may not be listed is no gap in
 * the scan: the pods were read, and their findings are reported on the owner that they name.
 */
export async function resolveOwners(lister: Lister, workloads: ListedWorkloads): Promise<Ownership> {
  const listed = new Map(workloads.owners);
  const tried = new Set<string>();
  const gone = new Set<string>();
  const gaps: Gap[] = [];
  for (let depth = 0; depth < MAX_DEPTH; depth++) {
    const objects = [...listed.values(), ...workloads.observations.map(({ object }) => object)];
    const named = objects.flatMap(({ controller }) => controller ?? []);
    const untried = named.filter((owner) => !listed.has(keyOf(owner)) && !tried.has(keyOf(owner)));
    for (const owners of groupBy(untried, ({ apiVersion, kind }) => `${apiVersion} ${kind}`).values()) {
      for (const owner of owners) tried.add(keyOf(owner));
      const isBuiltIn = isBuiltInController(owners[0]);
      const missed = isBuiltIn
        ? workloads.gaps.filter(({ plural }) => plural === workloadKindOf(owners[0])?.plural)
        : await listOwners(lister, owners, (object) => listed.set(keyOf(object), object));
      if (!missed) continue;
      const absent = owners.filter((owner) => !listed.has(keyOf(owner)) && !affects(missed, owner.namespace));
      for (const owner of absent) gone.add(keyOf(owner));
      gaps.push(...missed.filter(({ reason }) => !isBuiltIn && reason !== FORBIDDEN));
    }
  }
  return new Ownership(listed, gone, gaps);
}

/** Resolves with where the owners could not be listed, or with nothing if their kind cannot be had at all. */
async function listOwners(
  lister: Lister,
  owners: [ObjectReference, ...ObjectReference[]],
  onFound: (object: ListedObject) => void,
): Promise<Gap[] | undefined> {
  const [kind] = owners;
  // Secrets can own things too, and no auditor should be seen asking for those.
  if (kind.apiVersion === 'v1' && kind.kind !== 'Pod') return undefined;
  const resource = await orRefusal(discover(lister.client, kind, lister.scope.signal));
  if (!resource || resource instanceof ApiError) return undefined;

  const wanted = new Set(owners.map(keyOf));
  const namespaces = [...new Set(owners.map(({ namespace }) => namespace))];
  const visit = ({ metadata }: z.infer<typeof objectSchema>): void => {
    for (const namespace of resource.namespaced ? [metadata.namespace] : namespaces) {
      if (wanted.has(keyOf({ ...metadata, namespace }))) onFound(toListedObject(resource, { ...metadata, namespace }));
    }
  };
  const listing = { resource, schema: objectSchema, accept: METADATA_ONLY, visit };
  const gaps = await (resource.namespaced
    ? lister.everywhere(listing, namespaces)
    : lister.eachOf([undefined], listing));
  // A kind that cannot be listed anywhere is a gap only in the namespaces where it owns something.
  return gaps.flatMap((gap) =>
    gap.namespace === undefined ? namespaces.map((namespace) => ({ ...gap, namespace })) : gap,
  );
}
