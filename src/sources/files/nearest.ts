// Which objects of the input belong to a workload, where overlays may hold several of one name.
import { dirname } from 'node:path';
import { isDeepStrictEqual } from 'node:util';

/** The most different objects that are kept under one name in one scope. */
const MAX_CANDIDATES = 16;
const UNSET = '';
const ANY = '*';

/** Where a workload looks for objects. A scope is a namespace within a file, within a folder, or anywhere. */
export interface Seeker {
  /** The nearest comes first, so a scope's index is its distance. */
  readonly scopes: readonly string[];
  /** For each scope, its least distance from any workload of this kind and name, such as a copy in another overlay. */
  readonly distancesOfCopies: ReadonlyMap<string, number>;
}

/**
 * Adds the workload's distances to those of its copies. A namespace that is unset is chosen when the object is
 * applied, so it may equal one that is set. We assume that only of objects that are kept together.
 */
export function seekerAt(file: string, namespace: string | undefined, distancesOfCopies: Map<string, number>): Seeker {
  const scopes = namespace ? scopesAt(file, namespace, UNSET) : scopesAt(file, UNSET, ANY);
  scopes.forEach((scope, distance) => {
    distancesOfCopies.set(scope, Math.min(distance, distancesOfCopies.get(scope) ?? distance));
  });
  return { scopes, distancesOfCopies };
}

function scopesAt(file: string, namespace: string, alternative: string): string[] {
  const near = [file, `${dirname(file)}/`].flatMap((path) => [`${namespace}\0${path}`, `${alternative}\0${path}`]);
  return [...near, namespace];
}

interface Candidate<Value> {
  readonly value: Value;
  /** The scopes that the object lies in. */
  readonly scopes: readonly string[];
}

/** Objects of one kind, by name and scope. */
export class Nearest<Value> {
  readonly #names = new Map<string, Map<string, Candidate<Value>[]>>();

  get isEmpty(): boolean {
    return this.#names.size === 0;
  }

  add(file: string, namespace: string | undefined, name: string, value: Value): void {
    const byScope = this.#names.get(name) ?? new Map<string, Candidate<Value>[]>();
    this.#names.set(name, byScope);
    const candidate = { value, scopes: scopesAt(file, namespace ?? UNSET, ANY) };
    for (const scope of candidate.scopes) {
      const known = byScope.get(scope) ?? [];
      const isWanted = known.length < MAX_CANDIDATES && !known.some((other) => isDeepStrictEqual(other.value, value));
      if (isWanted) byScope.set(scope, [...known, candidate]);
    }
  }

  /** The object in the nearest scope that has any. There is none if that scope has several that differ. */
  one(seeker: Seeker, name: string): Value | undefined {
    const scopes = this.#candidates(seeker, name);
    const distance = scopes.findIndex((candidates) => candidates.length > 0);
    const [only, ...others] = scopes[distance] ?? [];
    return only && others.length === 0 && !belongsToCopy(only, seeker, distance) ? only.value : undefined;
  }

  /** The objects in all of the workload's scopes. */
  all(seeker: Seeker, name: string): Value[] {
    const found = this.#candidates(seeker, name).flatMap((candidates, distance) =>
      candidates.filter((candidate) => !belongsToCopy(candidate, seeker, distance)),
    );
    return [...new Set(found)].map(({ value }) => value);
  }

  #candidates({ scopes }: Seeker, name: string): Candidate<Value>[][] {
    const byScope = this.#names.get(name);
    return byScope ? scopes.map((scope) => byScope.get(scope) ?? []) : [];
  }
}

/** An object that lies nearer to the same workload in another overlay belongs to that overlay. */
function belongsToCopy({ scopes }: Candidate<unknown>, { distancesOfCopies }: Seeker, distance: number): boolean {
  return scopes.some((scope) => (distancesOfCopies.get(scope) ?? distance) < distance);
}
