// The facts that files give. The workloads are read first, so that only the objects which they use are kept.
import { valueAt } from '../../base/path.js';
import {
  configNames,
  limitRangeSchema,
  needs,
  readConfigData,
  readRouter,
  readService,
  resourceQuotaSchema,
  ROUTER_KINDS,
} from '../../core/index.js';
import type { ConfigData, ConfigLookup, Facts, Workload } from '../../core/index.js';
import { readDocuments, type DocumentFilter } from '../../manifests/read/document.js';
import { rereader, type InputFile } from '../../manifests/read/files.js';
import { flatten, isKubernetesObject, readManifests } from '../../manifests/read/objects.js';
import { Nearest, type Place } from './nearest.js';
import { ServiceSearch, type Selectable } from './services.js';

/** What a workload asks of the rest of the input. */
export interface Demand extends Selectable {
  readonly configMaps: readonly string[];
  readonly secrets: readonly string[];
  /** Whether the pod may get the sidecar, which has to fit its namespace's LimitRanges and ResourceQuotas. */
  readonly needsLimits: boolean;
}

/** Gives the facts of a workload that was found in `file`. */
export type FactsOf = (workload: Workload, file: string) => Facts;

type KubernetesObject = Record<string, unknown> & { apiVersion: string; kind: string };

const SERVICE_KINDS = ['Service', ...ROUTER_KINDS.map(({ kind }) => kind)];
const CONFIG_KINDS = ['ConfigMap', 'Secret'];
const LIMIT_KINDS = ['LimitRange', 'ResourceQuota'];

/** Matches the text of a document that may hold one of these kinds, so that no other need be parsed. */
function mentionOf(kinds: readonly string[]): RegExp {
  return new RegExp(`kind["']?\\s*:\\s*["']?(?:${kinds.join('|')})(?:List)?\\b`);
}

const MAY_HOLD_SERVICE = mentionOf(['Service']);
const MAY_HOLD_SERVICE_OR_ROUTER = mentionOf(SERVICE_KINDS);
const MAY_HOLD_CONFIG = mentionOf(CONFIG_KINDS);
const MAY_HOLD_LIMITS = mentionOf(LIMIT_KINDS);
const MAY_GIVE_FACTS = mentionOf([...SERVICE_KINDS, ...CONFIG_KINDS, ...LIMIT_KINDS]);

/** What the workload asks for, if it needs any fact that files give. */
export function demandOf(workload: Workload, file: string): Demand | undefined {
  const needed = needs(workload);
  if (!needed.some((key) => ['services', 'configMaps', 'secrets', 'limitRanges'].includes(key))) return undefined;
  const { kind, name, namespace, controlled, template } = workload;
  // A chart's test or hook pod often carries the labels of the server that it calls, but it takes no requests.
  const mayServe = needed.includes('services') && !(kind === 'Pod' && 'helm.sh/hook' in template.metadata.annotations);
  return {
    file,
    namespace: namespace === '' ? undefined : namespace,
    identity: `${kind}/${name}`,
    controlled,
    labels: mayServe ? template.metadata.labels : {},
    configMaps: configNames(workload, 'ConfigMap'),
    secrets: configNames(workload, 'Secret'),
    needsLimits: needed.includes('limitRanges'),
  };
}

/** The files that may give facts. One that is on disk is read again when it is needed, and is not held till then. */
export class FactFiles {
  readonly #files: (() => InputFile)[] = [];

  get isEmpty(): boolean {
    return this.#files.length === 0;
  }

  add(source: InputFile): void {
    if ('text' in source && MAY_GIVE_FACTS.test(source.text)) this.#files.push(rereader(source));
  }

  /** Looks for what the workloads ask for. A workload for which nothing is found has no entry. */
  gather(demands: readonly Demand[]): Map<Demand, Facts> {
    const search = new ServiceSearch(demands);
    if (demands.some(({ labels }) => Object.keys(labels).length > 0)) {
      for (const { object } of this.#objects((text) => MAY_HOLD_SERVICE.test(text))) {
        const service = readService(object);
        if (service) search.match(service);
      }
    }
    const configs = new Nearest<ConfigData | undefined>();
    const limits = new Nearest<unknown>();
    for (const demand of demands) {
      for (const kind of demand.needsLimits ? LIMIT_KINDS : []) limits.want(demand, kind);
      for (const name of demand.configMaps) configs.want(demand, `ConfigMap/${name}`);
      for (const name of demand.secrets) configs.want(demand, `Secret/${name}`);
    }
    const names = new Set(demands.flatMap(({ configMaps, secrets }) => [...configMaps, ...secrets]));
    const isWanted = (text: string): boolean =>
      (search.isWanted && MAY_HOLD_SERVICE_OR_ROUTER.test(text)) ||
      (limits.isWanted && MAY_HOLD_LIMITS.test(text)) ||
      (MAY_HOLD_CONFIG.test(text) && hasName(text, names));
    for (const { file, object } of search.isWanted || configs.isWanted || limits.isWanted
      ? this.#objects(isWanted)
      : []) {
      if (CONFIG_KINDS.includes(object.kind)) offerConfig(configs, file, object);
      else if (LIMIT_KINDS.includes(object.kind))
        limits.offer(placeOf(file, object), object.kind, () => ({ spec: object.spec }));
      else offerToSearch(search, file, object);
    }
    return new Map(
      demands.flatMap((demand) => {
        const facts = { ...factsOf(demand, configs, search), ...limitsOf(demand, limits) };
        return Object.keys(facts).length > 0 ? [[demand, facts] as const] : [];
      }),
    );
  }

  *#objects(isWanted: DocumentFilter): Generator<{ file: string; object: KubernetesObject }> {
    for (const read of this.#files) {
      const source = read();
      for (const object of objectsIn('text' in source ? source.text : '', isWanted))
        yield { file: source.file, object };
    }
  }
}

function* objectsIn(text: string, isWanted: DocumentFilter): Generator<KubernetesObject> {
  for (const document of readDocuments(text, undefined, isWanted)) {
    for (const { value } of document.type === 'document' ? flatten(document.value, []) : []) {
      if (isKubernetesObject(value)) yield value;
    }
  }
}

/** Whether a document may hold an object with one of these names. A name that is not written plainly may be any. */
function hasName(text: string, names: ReadonlySet<string>): boolean {
  for (const [, name] of text.matchAll(/\bname["']?\s*:\s*["']?([a-z][a-z0-9.-]*)?/g)) {
    if (name === undefined || names.has(name)) return true;
  }
  return false;
}

function metadataOf(object: KubernetesObject, field: 'name' | 'namespace'): string | undefined {
  const value = valueAt(object, ['metadata', field]);
  return (typeof value === 'string' && value !== '') || typeof value === 'number' ? String(value) : undefined;
}

function placeOf(file: string, object: KubernetesObject): Place {
  return { file, namespace: metadataOf(object, 'namespace') };
}

function limitsOf(demand: Demand, limits: Nearest<unknown>): Facts {
  const limitRanges = limits.all(demand, 'LimitRange').flatMap((each) => limitRangeSchema.safeParse(each).data ?? []);
  const resourceQuotas = limits
    .all(demand, 'ResourceQuota')
    .flatMap((each) => resourceQuotaSchema.safeParse(each).data ?? []);
  return { ...(limitRanges.length > 0 && { limitRanges }), ...(resourceQuotas.length > 0 && { resourceQuotas }) };
}

function offerConfig(configs: Nearest<ConfigData | undefined>, file: string, object: KubernetesObject): void {
  const name = metadataOf(object, 'name');
  if (name && object.apiVersion === 'v1')
    configs.offer(placeOf(file, object), `${object.kind}/${name}`, () => readConfigData(object));
}

function offerToSearch(search: ServiceSearch, file: string, object: KubernetesObject): void {
  const service = object.kind === 'Service' ? readService(object) : undefined;
  if (service) search.offerService(file, service);
  const router = object.kind === 'Service' ? undefined : readRouter(object);
  if (router) search.offerRouter(file, router);
}

function factsOf(demand: Demand, configs: Nearest<ConfigData | undefined>, search: ServiceSearch): Facts {
  const lookUp = (kind: string, names: readonly string[]): ConfigLookup =>
    new Map(
      names.flatMap((name) => {
        const data = configs.one(demand, `${kind}/${name}`);
        return data ? [[name, data] as const] : [];
      }),
    );
  const [configMaps, secrets] = [lookUp('ConfigMap', demand.configMaps), lookUp('Secret', demand.secrets)];
  const services = search.servicesOf(demand);
  return {
    ...(configMaps.size > 0 && { configMaps }),
    ...(secrets.size > 0 && { secrets }),
    ...(services.length > 0 && { services }),
  };
}

/** The facts of every workload in files that are held in memory. They are gathered when a workload first needs one. */
export function factsIn(sources: readonly InputFile[]): FactsOf {
  let found: ReadonlyMap<string, Facts> | undefined;
  return (workload, file) => {
    const demand = demandOf(workload, file);
    return (demand && (found ??= gatherAll(sources)).get(JSON.stringify(demand))) ?? {};
  };
}

function gatherAll(sources: readonly InputFile[]): Map<string, Facts> {
  const files = new FactFiles();
  for (const source of sources) files.add({ ...source, onDisk: false });
  const demands: Demand[] = [];
  for (const source of files.isEmpty ? [] : sources) {
    for (const { objects } of readManifests(source)) {
      const found = objects.flatMap(({ workload }) => (workload && demandOf(workload, source.file)) ?? []);
      for (const demand of found) demands.push(demand);
    }
  }
  return new Map([...files.gather(demands)].map(([demand, facts]) => [JSON.stringify(demand), facts]));
}
