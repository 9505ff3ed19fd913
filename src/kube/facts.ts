// The one place that turns the cluster's objects into facts. To add a kind of fact, add an entry to `factTable`.
import { EventEmitter, once } from 'node:events';
import * as z from 'zod';
import { valueAt } from '../base/path.js';
import type { Workload } from '../core/index.js';
import { type FactKey, type Facts, limitRangeSchema, parseKubernetesVersion, stopReportName } from '../core/index.js';
import { Cache } from './cache.js';
import type { Client } from './client.js';
import { type Collection, identitySchema, Informer, type KubeObject, SYNC_BACKOFF } from './informer.js';
import { LIMIT_RANGES, NAMESPACES, type Resource, STOP_REPORTS } from './resources.js';
import { retry } from './retry.js';
import { packedStopReportSchema, unpackStops } from './stop-reports.js';

/** A watch lags by milliseconds. This is half of the shortest timeout that a webhook can have. */
const NEW_NAMESPACE_WAIT_MS = 500;

/** Asks for some of the facts around one workload. It is plain data, so it can come from another thread. */
export interface FactRequest {
  /** With a `uid`, nothing is taken from an earlier workload of the same name. */
  workload: { [Field in 'kind' | 'namespace' | 'name' | 'uid']?: string | undefined };
  keys: readonly FactKey[];
}

export function factRequestFor({ kind, namespace, name, object }: Workload, keys: readonly FactKey[]): FactRequest {
  const uid = valueAt(object, ['metadata', 'uid']);
  return { workload: { kind, namespace, name, uid: typeof uid === 'string' ? uid : undefined }, keys };
}

/** Where one kind of fact comes from: the objects to gather, if it needs any, and how to read it from them. */
interface FactSource<Fact> {
  objects?: Collection<KubeObject> & { cache: Cache<KubeObject> };
  read: (workload: FactRequest['workload']) => Fact | undefined;
}

type FactTable = { [Key in FactKey]: FactSource<Facts[Key]> };

const labelledSchema = z.object({
  metadata: identitySchema.extend({ labels: z.record(z.string(), z.string()).default({}) }),
});

function factTable(serverVersion: () => Facts['kubernetesVersion']): FactTable {
  return {
    kubernetesVersion: { read: serverVersion },
    namespaceLabels: fromObjects(
      { resource: NAMESPACES, schema: labelledSchema, metadataOnly: true },
      (cache, { namespace }) => cache.get(namespace)?.metadata.labels,
    ),
    limitRanges: fromObjects(
      { resource: LIMIT_RANGES, schema: limitRangeSchema.extend({ metadata: identitySchema }) },
      (cache, { namespace }) => cache.inNamespace(namespace),
    ),
    configMaps: { read: () => undefined },
    secrets: { read: () => undefined },
    services: { read: () => undefined },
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
    objects: { ...collection, cache },
    read: ({ namespace, ...rest }) => (namespace && cache.synced ? read(cache, { namespace, ...rest }) : undefined),
  };
}

function readFacts(table: FactTable, { workload, keys }: FactRequest): Facts {
  const facts: { -readonly [Key in FactKey]?: Facts[Key] } = {};
  const read = <Key extends FactKey>(key: Key): Facts[Key] => (facts[key] = table[key].read(workload));
  keys.forEach(read);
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
export async function listFacts(gitVersion: string, list: ListObjects): Promise<(request: FactRequest) => Facts> {
  const version = parseKubernetesVersion(gitVersion);
  const table = factTable(() => version);
  for (const source of Object.values<FactSource<unknown>>(table)) {
    const { objects, read } = source;
    if (!objects) continue;
    const visit = (object: unknown): void => {
      objects.cache.apply({ type: 'listed', object: objects.schema.parse(object) });
    };
    const gaps = await list(objects.resource, visit, objects.optional ?? false);
    const unlisted = new Set(gaps.map(({ namespace }) => namespace));
    if (!unlisted.has(undefined)) objects.cache.apply({ type: 'list-ended' });
    source.read = (workload) => (unlisted.has(workload.namespace) ? undefined : read(workload));
  }
  return (request) => readFacts(table, request);
}

/** Keeps the facts current through informers, so that the webhook makes no API call while it answers a review. */
export class WatchedFacts {
  #server: Pick<Facts, 'kubernetesVersion'> | undefined;
  readonly #table = factTable(() => this.#server?.kubernetesVersion);
  readonly #changes = new EventEmitter().setMaxListeners(0);
  readonly #informers: Informer<KubeObject>[];

  /** `onError` is told what failed: a resource's plural name, or `version`. */
  constructor(
    private readonly client: Client,
    private readonly onError: (source: string, error: unknown) => void,
  ) {
    const onEvent = (): boolean => this.#changes.emit('change');
    this.#informers = Object.values(this.#table)
      .flatMap(({ objects }) => objects ?? [])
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

  /** Answers at once, unless the namespace is so new that the watch has yet to bring it. */
  factsFor(request: FactRequest): Facts | Promise<Facts> {
    return this.#knowsNamespace(request) ? readFacts(this.#table, request) : this.#awaitNamespace(request);
  }

  #knowsNamespace({ workload }: FactRequest): boolean {
    return !workload.namespace || this.#table.namespaceLabels.read(workload) !== undefined;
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
