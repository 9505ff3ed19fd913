// Reads what a command needs to judge a cluster's workloads: its clock, the policy, and the facts.
import * as z from 'zod';
import { GracekeeperError } from '../../base/errors.js';
import {
  INJECT_LABEL,
  stopReportName,
  type Context,
  type Facts,
  type RecordedStop,
  type Workload,
} from '../../core/index.js';
import type { Client } from '../../kube/client.js';
import { ApiError } from '../../kube/errors.js';
import type { ObjectReference } from '../../kube/owner-references.js';
import { readSettings, type AuditSettings, type GivenSettings } from './install.js';
import { listFacts, type ListObjects, type OptionalFact } from './facts.js';
import { NAMESPACES, resourcePath, STOP_REPORTS, type Resource } from '../../kube/resources.js';
import { Lister, orRefusal, type Gap, type ListerScope } from './lister.js';

const namespaceSchema = z.looseObject({
  metadata: z.looseObject({ name: z.string(), deletionTimestamp: z.string().optional() }),
});

type Namespace = z.infer<typeof namespaceSchema>;

/** Where facts are gathered, which of the optional ones, and under which policy. */
export interface FactScope extends ListerScope, GivenSettings {
  facts?: readonly OptionalFact[] | undefined;
  /** The one workload whose StopReport is wanted. */
  stopsOnlyOf?: ObjectReference;
  /** The resources that the caller has no use for, or gets by name. */
  without?: readonly Resource[];
}

/** What is known of a cluster before its workloads are listed. */
export interface GatheredFacts extends Pick<AuditSettings, 'policy' | 'origin'> {
  /** The API server's time, in seconds since the epoch. Everything is read after it, so nothing seems older than it is. */
  readonly now: number;
  /** The context of a workload's analysis. `owner` is the object whose StopReport bears on it, if there can be one. */
  readonly contextOf: (workload: Workload, owner?: ObjectReference) => Context;
  readonly stopsOf: (owner: ObjectReference) => readonly RecordedStop[];
  readonly labelsOf: (namespace: string) => Facts['namespaceLabels'];
  readonly isBehindWebhook: (namespace: string) => boolean;
  /** A lister that knows the namespaces. */
  readonly lister: Lister;
  readonly terminatingNamespaces: ReadonlySet<string>;
  /** Why the namespaces could not be read, if they could not. */
  readonly unknown: readonly string[];
  readonly gaps: readonly Gap[];
}

export async function gatherFacts(client: Client, scope: FactScope): Promise<GatheredFacts> {
  const { version, time } = await client.about(scope.signal);
  const [{ policy, origin, webhookSees }, { found: namespaces, unknown }] = await Promise.all([
    readSettings(client, scope, scope.signal),
    readNamespaces(client, scope),
  ]);
  const names = namespaces.map(({ metadata }) => metadata.name);
  const lister = new Lister(client, scope, names.length > 0 ? names : [client.namespace]);

  const gaps: Gap[] = [];
  const list: ListObjects = async (resource, visit, optional) => {
    if (scope.without?.includes(resource)) return [{}];
    if (resource === NAMESPACES) namespaces.forEach(visit);
    const only = resource === STOP_REPORTS && scope.stopsOnlyOf;
    const query = only ? { fieldSelector: `metadata.name=${stopReportName(only)}` } : {};
    const missed =
      resource === NAMESPACES ? [] : await lister.everywhere({ resource, schema: z.unknown(), query, visit });
    if (!optional) gaps.push(...missed);
    return missed;
  };
  const factsFor = await listFacts(version, list, scope.facts);
  const terminating = namespaces.flatMap(({ metadata }) => (metadata.deletionTimestamp ? metadata.name : []));
  const now = time.getTime() / 1000;
  const labelsOf: GatheredFacts['labelsOf'] = (namespace) => factsFor({ namespace }).namespaceLabels;
  const isBehindWebhook = (name: string): boolean => webhookSees(name, labelsOf(name));
  const stopsOf: GatheredFacts['stopsOf'] = (owner) => factsFor(owner).stops ?? [];
  const contextOf: GatheredFacts['contextOf'] = (workload, owner) => {
    const context = {
      ...factsFor(workload),
      stops: owner && stopsOf(owner),
      policy,
      now,
      live: true,
    };
    if (isBehindWebhook(workload.namespace ?? '')) return context;
    return { ...context, namespaceLabels: { ...context.namespaceLabels, [INJECT_LABEL]: 'disabled' } };
  };
  const lookUps = { contextOf, stopsOf, labelsOf, isBehindWebhook };
  return { now, policy, origin, ...lookUps, lister, terminatingNamespaces: new Set(terminating), unknown, gaps };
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
