// Looks up the ConfigMaps and Secrets that a pod template refers to.
import type { ConfigData } from '../workload/config-data.js';
import type { Facts } from '../workload/facts.js';
import type { Origin } from './origin.js';

/** The facts from which a container gets files and variables. */
export type ConfigFacts = Pick<Facts, 'configMaps' | 'secrets'>;

/** One ConfigMap or Secret, and what it holds. */
export interface ConfigSource {
  readonly origin: Origin;
  readonly data: ConfigData;
}

/** We read no more sources than this for one volume or one `envFrom`. */
export const MAX_SOURCES = 64;

interface Reference {
  readonly name?: string | null | undefined;
  readonly optional?: boolean | null | undefined;
}

/** A missing object that is optional holds nothing. A required one may yet be created, so we cannot tell what it holds. */
export function findSource(
  facts: ConfigFacts,
  fact: keyof ConfigFacts,
  reference: Reference,
): ConfigSource | undefined {
  const name = reference.name ?? '';
  const data = facts[fact]?.get(name);
  if (data === 'missing') return reference.optional ? { origin: { fact, name }, data: new Map() } : undefined;
  return data && { origin: { fact, name }, data };
}
