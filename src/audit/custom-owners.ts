// Follows ownerReferences through kinds that the audit does not otherwise list, such as StrimziPodSet to Kafka.
import { discover, METADATA_ONLY } from '../kube/resources.js';
import type { Inventory, Owner } from './inventory.js';
import { builtIn } from './kinds.js';
import { FORBIDDEN, isRefusal, reasonOf, type Gap, type Lister } from './lister.js';
import { objectSchema, type ObjectMetadata, type Reference } from './objects.js';

const MAX_DEPTH = 5;

/**
 * Finds out whether each owner that is only named exists, and what owns it. One that may not be listed is no gap in
 * the scan: its pods were read, and their findings are laid to it.
 */
export async function resolveOwners(lister: Lister, inventory: Inventory, known: readonly Gap[]): Promise<Gap[]> {
  const tried = new Set<Owner>();
  const gaps: Gap[] = [];
  for (let depth = 0; depth < MAX_DEPTH; depth++) {
    const untried = inventory.owners.filter((owner) => owner.presence === 'named' && !tried.has(owner));
    for (const owner of untried) tried.add(owner);
    for (const { kind, owners } of byKind(untried)) {
      const resource = builtIn(kind);
      const missed = resource
        ? known.filter(({ plural }) => plural === resource.plural)
        : await listOwners(lister, inventory, kind, owners);
      if (!missed) continue;
      markGone(owners, missed);
      gaps.push(...missed.filter(({ reason }) => !resource && reason !== FORBIDDEN));
    }
  }
  return gaps;
}

function byKind(owners: readonly Owner[]): Iterable<{ kind: Reference; owners: Owner[] }> {
  const groups = new Map<string, { kind: Reference; owners: Owner[] }>();
  for (const owner of owners) {
    const key = `${owner.reference.apiVersion} ${owner.reference.kind}`;
    const group = groups.get(key) ?? { kind: owner.reference, owners: [] };
    group.owners.push(owner);
    groups.set(key, group);
  }
  return groups.values();
}

function markGone(owners: readonly Owner[], missed: readonly Gap[]): void {
  const unlisted = new Set(missed.map(({ namespace }) => namespace));
  for (const owner of owners) {
    if (owner.presence === 'named' && !unlisted.has(undefined) && !unlisted.has(owner.namespace))
      owner.presence = 'gone';
  }
}

/** Resolves with where they could not be listed, or with nothing for a kind that is not to be had at all. */
async function listOwners(
  lister: Lister,
  inventory: Inventory,
  kind: Reference,
  owners: Owner[],
): Promise<Gap[] | undefined> {
  // Secrets can own things too, and no auditor should be seen asking for those.
  if (kind.apiVersion === 'v1' && kind.kind !== 'Pod') return undefined;
  const resource = await discover(lister.client, kind, lister.signal).catch((error: unknown) => {
    if (isRefusal(error)) return undefined;
    throw error;
  });
  if (!resource) return undefined;

  const wanted = new Map<string, string[]>();
  for (const { reference, namespace } of owners)
    wanted.set(reference.uid, [...(wanted.get(reference.uid) ?? []), namespace]);
  const visit = ({ metadata }: { metadata: ObjectMetadata }): void => {
    for (const namespace of wanted.get(metadata.uid) ?? []) inventory.add(resource, { ...metadata, namespace });
  };
  const listing = { resource, schema: objectSchema, accept: METADATA_ONLY, visit };
  if (resource.namespaced) return lister.everywhere(listing, [...new Set(owners.map(({ namespace }) => namespace))]);
  const refusal = await lister.within(undefined, listing);
  return refusal ? [{ plural: resource.plural, namespace: undefined, reason: reasonOf(refusal) }] : [];
}
