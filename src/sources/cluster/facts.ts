// The one place that turns the cluster's objects into facts. To add a kind of fact, add an entry to `factTable`.
import { EventEmitter, once } from 'node:events';
import * as z from 'zod';
import {
  type FactKey,
  type Facts,
  limitRangeSchema,
  parseKubernetesVersion,
  resourceQuotaSchema,
  stopReportName,
} from '../../core/index.js';
import { Cache, type CachedCollection } from '../../kube/cache.js';
import type { Client } from '../../kube/client.js';
import { ReviewConfigMaps } from './config-maps.js';
import type { FactRequest, OptionalFact } from './fact-request.js';
import { type Collection, identitySchema, Informer, type KubeObject, SYNC_BACKOFF } from '../../kube/informer.js';
import { LIMIT_RANGES, NAMESPACES, type Resource, RESOURCE_QUOTAS, STOP_REPORTS } from '../../kube/resources.js';
import { retry } from '../../kube/retry.js';
import { readRevisions } from './revisions.js';
import { ClusterServices } from './services.js';
import { packedStopReportSchema, unpackStops } from './stop-reports.js';

/** A watch lags by milliseconds. This is half of the shortest timeout that a webhook can have. */
const NEW_NAMESPACE_WAIT_MS = 500;

/** Where one kind of fact comes from: the collections to gather, and how to read it from them. */
interface FactSource<Fact> {
  collections: readonly CachedCollection<KubeObject>[];
  read: (request: FactRequest) => Fact | undefined;
}

type FactTable = { [Key in FactKey]: FactSource<Facts[Key]> };

const NOT_GATHERED: FactSource<never> = { collections: [], read: () => undefined };

const labelledSchema = z.object({
  metadata: identitySchema.extend({ labels: z.record(z.string(), z.string()).default({}) }),
});

function factTable(serverVersion: () => Facts['kubernetesVersion'], chosen: readonly OptionalFact[]): FactTable {
  return {
    kubernetesVersion: { collections: [], read: serverVersion },
    namespaceLabels: fromObjects(
      { resource: NAMESPACES, schema: labelledSchema, metadataOnly: true },
      (cache, { namespace }) => cache.get(namespace)?.metadata.labels,
    ),
    limitRanges: fromObjects(
      { resource: LIMIT_RANGES, schema: limitRangeSchema.extend({ metadata: identitySchema }) },
      (cache, { namespace }) => cache.inNamespace(namespace),
    ),
    resourceQuotas: fromObjects(
      { resource: RESOURCE_QUOTAS, schema: resourceQuotaSchema.extend({ metadata: identitySchema }) },
      (cache, { namespace }) => cache.inNamespace(namespace),
    ),
    services: chosen.includes('services') ? new ClusterServices() : NOT_GATHERED,
    // ConfigMaps and revisions are got for each review that needs them, and Secrets are never read.
    revisions: NOT_GATHERED,
    configMaps: NOT_GATHERED,
    secrets: NOT_GATHERED,
    images: NOT_GATHERED,
    stops: fromObjects(
      { resource: STOP_REPORTS, schema: packedStopReportSchema, optional: true },
      (cache, { kind = '', namespace, name = '', uid }) => {
        const report = cache.get(stopReportName({ kind, name }), namespace);
        return report ? unpackStops(report, uid) : [];
      },
    ),
  };
}

/** A fact that is read from a collection. It is absent until the collection has been listed. */
function fromObjects<T extends KubeObject, Fact>(
  collection: Collection<T>,
  read: (cache: Cache<T>, workload: FactRequest['workload'] & { namespace: string }) => Fact | undefined,
): FactSource<Fact> {
  const cache = new Cache<T>();
  return {
    collections: [{ ...collection, cache }],
    read: ({ workload: { namespace, ...rest } }) =>
      namespace && cache.synced ? read(cache, { namespace, ...rest }) : undefined,
  };
}

function readFacts(table: FactTable, request: FactRequest): Facts {
  const facts: { -readonly [Key in FactKey]?: Facts[Key] } = {};
  const read = <Key extends FactKey>(key: Key): Facts[Key] => (facts[key] = table[key].read(request));
  request.keys.forEach(read);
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
): Promise<(request: FactRequest) => Facts> {
  const version = parseKubernetesVersion(gitVersion);
  const table = factTable(() => version, chosen);
  for (const source of Object.values<FactSource<unknown>>(table)) {
    const [main, ...others] = source.collections;
    if (!main) continue;
    const unlisted = await fill(main, list);
    // The other collections only add to the first.
    for (const collection of main.cache.synced ? others : []) await fill(collection, list);
    const read = source.read.bind(source);
    source.read = (request) => (unlisted.has(request.workload.namespace) ? undefined : read(request));
  }
  return (request) => readFacts(table, request);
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

/** Keeps the facts current through informers, so that a review costs no API call but for ConfigMaps or revisions. */
export class WatchedFacts {
  #server: Pick<Facts, 'kubernetesVersion'> | undefined;
  readonly #table: FactTable;
  readonly #configMaps: ReviewConfigMaps | undefined;
  readonly #changes = new EventEmitter().setMaxListeners(0);
  readonly #informers: Informer<KubeObject>[];

  /** `onError` is told what failed: a resource's plural name, or `version`. */
  constructor(
    private readonly client: Client,
    private readonly onError: (source: string, error: unknown) => void,
    chosen: readonly OptionalFact[] = [],
  ) {
    this.#table = factTable(() => this.#server?.kubernetesVersion, chosen);
    this.#configMaps = chosen.includes('configMaps') ? new ReviewConfigMaps(client) : undefined;
    const onEvent = (): boolean => this.#changes.emit('change');
    this.#informers = Object.values(this.#table)
      .flatMap(({ collections }) => collections)
      .map((one) => new Informer(client, { ...one, onEvent, onError: onError.bind(undefined, one.resource.plural) }));
  }

  waitingFor(): string[] {
    return [...this.#informers.flatMap((informer) => informer.waitingFor()), ...(this.#server ? [] : ['version'])];
  }

  async run(signal: AbortSignal): Promise<void> {
    const onFailure = this.onError.bind(undefined, 'version');
    const readVersion = async (): Promise<void> => {
      this.#server = { kubernetesVersion: parseKubernetesVersion((await this.client.about(signal)).version) };
    };
    const watches = this.#informers.map((informer) => informer.run(signal));
    await Promise.all([...watches, retry(readVersion, { ...SYNC_BACKOFF, signal, onFailure })]);
  }

  /**
   * Answers at once, unless it has objects to get, or the namespace is so new that the watch has yet to bring it.
   * Revisions are asked for after the other facts, in a request of their own.
   */
  factsFor(request: FactRequest): Facts | Promise<Facts> {
    if (request.keys.includes('revisions'))
      return readRevisions(this.client, request).then((revisions) => ({ revisions }));
    const watched = this.#knowsNamespace(request) ? readFacts(this.#table, request) : this.#awaitNamespace(request);
    const { workload, configMaps: names = [] } = request;
    if (!this.#configMaps || !workload.namespace || names.length === 0) return watched;
    const got = this.#configMaps.get(workload.namespace, names);
    return Promise.all([watched, got]).then(([facts, configMaps]) => ({ ...facts, configMaps }));
  }

  #knowsNamespace(request: FactRequest): boolean {
    return !request.workload.namespace || this.#table.namespaceLabels.read(request) !== undefined;
  }

  /** A namespace that does not arrive in time has no labels in the answer, and so gets the policy's mode. */
  async #awaitNamespace(request: FactRequest): Promise<Facts> {
    const signal = AbortSignal.timeout(NEW_NAMESPACE_WAIT_MS);
    while (!signal.aborted && !this.#knowsNamespace(request)) {
      await once(this.#changes, 'change', { signal }).catch(() => undefined);
    }
    return readFacts(this.#table, request);
  }
}
