// Which objects of the input belong to a workload, where overlays may hold several of one name.
import { dirname } from 'node:path';
import { isDeepStrictEqual } from 'node:util';

/** Where an object was found, and the namespace that it gives itself. */
export interface Place {
  readonly file: string;
  readonly namespace: string | undefined;
}

/** A workload that looks for objects. Its copies in other overlays have the same `identity`. */
export interface Seeker extends Place {
  readonly identity: string;
}

/** The most different objects that are kept under one name in one scope. */
const MAX_CANDIDATES = 16;
const UNSET = '';
const ANY = '*';

interface Candidate<Value> {
  readonly value: Value;
  /** The scopes that the object lies in. */
  readonly scopes: readonly Scope<Value>[];
}

interface Scope<Value> {
  readonly candidates: Candidate<Value>[];
  /** By identity, how near this scope is to each workload that looks in it. The nearest has rank 0. */
  readonly ranks: Map<string, number>;
}

/**
 * The scopes in which a workload looks, the nearest first. A namespace that is unset is chosen when the object is
 * applied, so it may equal one that is set. We assume that only of objects that are kept together.
 */
function scopesOfSeeker({ file, namespace }: Place): string[] {
  const [same, maybe] = namespace ? [namespace, UNSET] : [UNSET, ANY];
  const folder = `${dirname(file)}/`;
  return [`${same}\0${file}`, `${maybe}\0${file}`, `${same}\0${folder}`, `${maybe}\0${folder}`, same];
}

function scopesOfObject({ file, namespace = UNSET }: Place): string[] {
  const folder = `${dirname(file)}/`;
  return [`${namespace}\0${file}`, `${ANY}\0${file}`, `${namespace}\0${folder}`, `${ANY}\0${folder}`, namespace];
}

/** Objects by name. Every `want` comes before the first `offer`, so that an object that nobody wants is never kept. */
export class Nearest<Value> {
  readonly #names = new Map<string, Map<string, Scope<Value>>>();

  get isWanted(): boolean {
    return this.#names.size > 0;
  }

  want(seeker: Seeker, name: string): void {
    const scopes = this.#names.get(name) ?? new Map<string, Scope<Value>>();
    this.#names.set(name, scopes);
    scopesOfSeeker(seeker).forEach((key, rank) => {
      const scope = scopes.get(key) ?? { candidates: [], ranks: new Map<string, number>() };
      scopes.set(key, scope);
      scope.ranks.set(seeker.identity, rank);
    });
  }

  offer(place: Place, name: string, read: () => Value): void {
    const wanted = this.#names.get(name);
    const scopes = wanted ? scopesOfObject(place).flatMap((key) => wanted.get(key) ?? []) : [];
    if (scopes.length === 0) return;
    // A string that is sliced from a file's text keeps all of that text in memory.
    const candidate = { value: structuredClone(read()), scopes };
    for (const { candidates } of scopes) {
      const isKnown = candidates.some(({ value }) => isDeepStrictEqual(value, candidate.value));
      if (!isKnown && candidates.length < MAX_CANDIDATES) candidates.push(candidate);
    }
  }

  /** The object in the nearest scope that has any. Where those differ, or it is a copy's, we cannot tell. */
  one(seeker: Seeker, name: string): Value | undefined {
    const scopes = this.#scopesOf(seeker, name);
    const rank = scopes.findIndex((candidates) => candidates.length > 0);
    const [only, ...others] = scopes[rank] ?? [];
    return only && others.length === 0 && !isNearerToCopy(only, seeker, rank) ? only.value : undefined;
  }

  /** The objects in all of the workload's scopes, but for those of its copies. */
  all(seeker: Seeker, name: string): Value[] {
    const found = this.#scopesOf(seeker, name).flatMap((candidates, rank) =>
      candidates.filter((candidate) => !isNearerToCopy(candidate, seeker, rank)),
    );
    return [...new Set(found)].map(({ value }) => value);
  }

  #scopesOf(seeker: Seeker, name: string): Candidate<Value>[][] {
    return scopesOfSeeker(seeker).map((key) => this.#names.get(name)?.get(key)?.candidates ?? []);
  }
}

/** An object that lies nearer to the same workload in another overlay belongs to that overlay. */
function isNearerToCopy({ scopes }: Candidate<unknown>, { identity }: Seeker, rank: number): boolean {
  return scopes.some(({ ranks }) => (ranks.get(identity) ?? rank) < rank);
}
