// Turns the cluster's objects into facts. To add a kind of fact, add an entry to `factSources`.
import * as z from 'zod';
import { limitRangeSchema, parseKubernetesVersion, resourceQuotaSchema, stopReportName } from '../../core/index.js';
import { disruptionBudgetSchema, selectingBudgets } from '../../core/index.js';
import type { Facts, Workload } from '../../core/index.js';
import { Cache, type CachedCollection } from '../../kube/cache.js';
import { type Collection, identitySchema, type KubeObject } from '../../kube/informer.js';
import {
  DISRUPTION_BUDGETS,
  LIMIT_RANGES,
  NAMESPACES,
  type Resource,
  RESOURCE_QUOTAS,
  STOP_REPORTS,
} from '../../kube/resources.js';
import { ClusterServices } from './services.js';
import { packedStopReportSchema, unpackStops } from './stop-reports.js';

/** The facts that take rights of their own, and that `--facts` can therefore leave out. */
export const OPTIONAL_FACTS = ['services', 'configMaps'] as const;

/** A fact for which no call is made unless it is chosen. */
export type OptionalFact = (typeof OPTIONAL_FACTS)[number];

/** What facts are asked for: a workload, or as much as is known of one. */
export type Subject = Workload | Partial<Pick<Workload, 'namespace' | 'kind' | 'name' | 'uid'>>;

/** Where one kind of fact comes from. */
export interface FactSource {
  /** The webhook gathers the facts for injection and for its warnings. Any pod can call it, so it gets no others. */
  readonly neededFor: 'injection' | 'warnings' | 'audit';
  /** The fact is absent until the first of these has been listed. The others only add to it. */
  readonly collections: readonly CachedCollection<KubeObject>[];
  readonly read: (namespace: string, subject: Subject) => Facts;
}

const labelledSchema = z.object({
  metadata: identitySchema.extend({ labels: z.record(z.string(), z.string()).default({}) }),
});

const budgetSchema = z.looseObject({ metadata: identitySchema.loose() }).transform((object) => ({
  metadata: identitySchema.parse(object.metadata),
  budget: disruptionBudgetSchema.safeParse(object).data,
}));

export function factSources(chosen: readonly OptionalFact[]): FactSource[] {
  return [
    fromObjects('injection', { resource: NAMESPACES, schema: labelledSchema, metadataOnly: true }, (cache, name) => ({
      namespaceLabels: cache.get(name)?.metadata.labels,
    })),
    fromObjects(
      'injection',
      { resource: LIMIT_RANGES, schema: limitRangeSchema.extend({ metadata: identitySchema }) },
      (cache, namespace) => ({ limitRanges: cache.inNamespace(namespace) }),
    ),
    fromObjects(
      'injection',
      { resource: RESOURCE_QUOTAS, schema: resourceQuotaSchema.extend({ metadata: identitySchema }) },
      (cache, namespace) => ({ resourceQuotas: cache.inNamespace(namespace) }),
    ),
    fromObjects(
      'audit',
      { resource: DISRUPTION_BUDGETS, schema: budgetSchema, optional: true },
      (cache, namespace, subject) => {
        if (!('template' in subject)) return {};
        const budgets = cache.inNamespace(namespace).flatMap(({ budget }) => budget ?? []);
        return { disruptionBudgets: selectingBudgets(budgets, subject) };
      },
    ),
    ...(chosen.includes('services') ? [fromServices()] : []),
    fromObjects(
      'warnings',
      { resource: STOP_REPORTS, schema: packedStopReportSchema, optional: true },
      (cache, namespace, { kind = '', name = '', uid }) => {
        // A caller of the webhook can guess a workload's name, but knows its UID only if it may read the workload.
        const report = cache.get(stopReportName({ kind, name }), namespace);
        return { stops: report && uid ? unpackStops(report, uid) : [] };
      },
    ),
  ];
}

function fromObjects<T extends KubeObject>(
  neededFor: FactSource['neededFor'],
  collection: Collection<T>,
  read: (cache: Cache<T>, namespace: string, subject: Subject) => Facts,
): FactSource {
  const cache = new Cache<T>();
  return { neededFor, collections: [{ ...collection, cache }], read: read.bind(undefined, cache) };
}

function fromServices(): FactSource {
  const services = new ClusterServices();
  return {
    neededFor: 'warnings',
    collections: services.collections,
    read: (namespace, subject) => ('template' in subject ? { services: services.selecting(subject, namespace) } : {}),
  };
}

export function readFacts(sources: readonly FactSource[], subject: Subject): Facts {
  const facts: Facts = {};
  for (const { collections, read } of sources)
    if (subject.namespace && collections[0]?.cache.synced) Object.assign(facts, read(subject.namespace, subject));
  return facts;
}

/**
 * Hands each object of a resource to `visit`. Resolves with the namespaces that it could not list; none means all. An
 * `optional` resource that cannot be listed leaves no gap in a scan.
 */
export type ListObjects = (
  resource: Resource,
  visit: (object: unknown) => void,
  optional: boolean,
) => Promise<readonly { namespace?: string | undefined }[]>;

/** Gathers the facts once, for an audit. Namespaces are listed first. What could not be listed gives no fact. */
export async function listFacts(
  gitVersion: string,
  list: ListObjects,
  chosen: readonly OptionalFact[] = [],
): Promise<(subject: Subject) => Facts> {
  const kubernetesVersion = parseKubernetesVersion(gitVersion);
  const sources: FactSource[] = [];
  for (const source of factSources(chosen)) {
    const [main, ...others] = source.collections;
    const unlisted = main && (await fill(main, list));
    for (const collection of main?.cache.synced ? others : []) await fill(collection, list);
    sources.push({
      ...source,
      read: (namespace, subject) => (unlisted?.has(namespace) ? {} : source.read(namespace, subject)),
    });
  }
  return (subject) => ({ kubernetesVersion, ...readFacts(sources, subject) });
}

/** Lists a collection into its cache, and resolves with the namespaces that could not be listed. */
async function fill(collection: CachedCollection<KubeObject>, list: ListObjects): Promise<Set<string | undefined>> {
  const { resource, schema, cache, optional = false } = collection;
  const visit = (object: unknown): void => {
    cache.apply({ type: 'listed', object: schema.parse(object) });
  };
  const unlisted = new Set((await list(resource, visit, optional)).map(({ namespace }) => namespace));
  if (!unlisted.has(undefined)) cache.apply({ type: 'list-ended' });
  return unlisted;
}
