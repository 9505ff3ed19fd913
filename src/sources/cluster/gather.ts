// Lists the objects that facts come from. The namespaces come first, and so also say where the rest can be listed.
import * as z from 'zod';
import { GracekeeperError } from '../../base/errors.js';
import type { Facts } from '../../core/index.js';
import type { Client } from '../../kube/client.js';
import { ApiError } from '../../kube/errors.js';
import type { FactRequest, OptionalFact } from './fact-request.js';
import { listFacts, type ListObjects } from './facts.js';
import { NAMESPACES, resourcePath } from '../../kube/resources.js';
import { Lister, orRefusal, type Gap, type ListerScope } from './lister.js';

const namespaceSchema = z.looseObject({
  metadata: z.looseObject({ name: z.string(), deletionTimestamp: z.string().optional() }),
});

type Namespace = z.infer<typeof namespaceSchema>;

/** Where facts are gathered, and which of the optional ones. */
export interface FactScope extends ListerScope {
  facts?: readonly OptionalFact[] | undefined;
}

/** The facts of a cluster, and a lister that knows its namespaces. */
export interface GatheredFacts {
  readonly factsFor: (request: FactRequest) => Facts;
  readonly lister: Lister;
  readonly terminatingNamespaces: ReadonlySet<string>;
  /** Why the namespaces could not be read, if they could not. */
  readonly unknown: readonly string[];
  readonly gaps: readonly Gap[];
}

export async function gatherFacts(client: Client, scope: FactScope, gitVersion: string): Promise<GatheredFacts> {
  const { found: namespaces, unknown } = await readNamespaces(client, scope);
  const names = namespaces.map(({ metadata }) => metadata.name);
  const lister = new Lister(client, scope, names.length > 0 ? names : [client.namespace]);

  const gaps: Gap[] = [];
  const list: ListObjects = async (resource, visit, optional) => {
    if (resource === NAMESPACES) namespaces.forEach(visit);
    const missed = resource === NAMESPACES ? [] : await lister.everywhere({ resource, schema: z.unknown(), visit });
    if (!optional) gaps.push(...missed);
    return missed;
  };
  const factsFor = await listFacts(gitVersion, list, scope.facts);
  const terminating = namespaces.flatMap(({ metadata }) => (metadata.deletionTimestamp ? metadata.name : []));
  return { factsFor, lister, terminatingNamespaces: new Set(terminating), unknown, gaps };
}

/** Resolves with the namespaces in scope, and with a phrase on what stays unknown if they cannot be read. */
async function readNamespaces(client: Client, scope: ListerScope): Promise<{ found: Namespace[]; unknown: string[] }> {
  const { namespace: name, signal } = scope;
  if (name === undefined) {
    const found: Namespace[] = [];
    const listing = { resource: NAMESPACES, schema: namespaceSchema, visit: (one: Namespace) => found.push(one) };
    const gaps = await new Lister(client, scope).everywhere(listing);
    const effect = `Their labels are unknown, and a kind that is refused cluster-wide is tried only in ${client.namespace}`;
    return { found, unknown: gaps.map(({ reason }) => `namespaces: ${reason}. ${effect}`) };
  }
  const answer = await orRefusal(client.get(resourcePath(NAMESPACES, undefined, name), namespaceSchema, { signal }));
  if (!(answer instanceof ApiError)) return { found: [answer], unknown: [] };
  if (answer.status === 404) throw new GracekeeperError('no-namespace', `${client.server} has no namespace ${name}`);
  return { found: [], unknown: [`the labels of namespace ${name}: ${answer.message}`] };
}
