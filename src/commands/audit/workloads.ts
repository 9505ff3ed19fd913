// Lists controllers and then pods, and puts each to the engine as it arrives. No object is kept whole, and nothing is
// kept of a healthy pod that is a copy of its controller's template.
import * as z from 'zod';
import { formatPath } from '../../base/path.js';
import { analyse, ignoresOf, observePod, podStateSchema, readWorkload, summarise } from '../../core/index.js';
import { WORKLOAD_KINDS, workloadKindOf } from '../../core/index.js';
import type { Analysis, Facts, ObservedPod, PodState, TemplateSummary, Workload } from '../../core/index.js';
import { sha256 } from '../../base/sha256.js';
import type { ObjectReference } from '../../kube/owner-references.js';
import type { Resource } from '../../kube/resources.js';
import type { GatheredFacts } from '../../sources/cluster/gather.js';
import { affects, type Gap } from '../../sources/cluster/lister.js';
import { keyOf, readObject, type ClusterObject } from '../../sources/cluster/objects.js';
import { Owners, type Found } from '../../sources/cluster/owners.js';
import type { ScannedConfigMaps } from '../../sources/cluster/scanned-config-maps.js';

/** What one owner's pods can cost is bounded by this. Templates with findings and those without are counted apart. */
const MAX_TEMPLATES_PER_OWNER = 50;

const itemSchema = z.looseObject({ metadata: z.unknown() });

const usageSchema = z.object({
  spec: z.object({ replicas: z.number().optional() }),
  status: z.object({ conditions: z.array(z.object({ type: z.string(), status: z.string() })).optional() }).optional(),
});

/** A controller or pod as it passes by. Its template is analysed only if someone asks, and then only once. */
export interface PassingObject {
  readonly object: ClusterObject;
  readonly state?: PodState | undefined;
  /** The controller of a pod that has one. For anything else this is the object itself. */
  readonly owner: ObjectReference;
  /** Whether a controller that has been listed made it from its own template. */
  readonly isCopy: boolean;
  readonly analysis: () => Analysis | undefined;
}

/** What one controller or pod adds to the result of its top owner. */
export interface Observation extends Pick<PassingObject, 'object' | 'owner'> {
  readonly template?: TemplateSummary | undefined;
  /** Whether pods still run from the template, or will. */
  readonly inUse?: boolean;
  readonly pod?: ObservedPod | undefined;
  /** Why the object's template could not be read. */
  readonly unreadable?: string;
}

/** What the listing of workloads needs from the rest of the scan. */
export interface WorkloadListing {
  readonly facts: GatheredFacts;
  readonly configMaps: ScannedConfigMaps | undefined;
  /** Adds the images that a template's pods run, or that one pod runs, to its facts. */
  readonly images: ((workload: Workload, facts: Facts, pod?: PodState) => Promise<Facts>) | undefined;
  readonly onObject: (passing: PassingObject) => void;
}

/** The outcome of listing the workloads. `gaps` grows by each custom kind that `owners` later fails to list. */
export interface ListedWorkloads {
  readonly owners: Owners;
  readonly observations: readonly Observation[];
  readonly gaps: readonly Gap[];
}

/** The table of kinds has each before those that it makes, so an object's controller is known when it is read. */
export async function listWorkloads(listing: WorkloadListing): Promise<ListedWorkloads> {
  const { lister } = listing.facts;
  const reader = new WorkloadReader(listing);
  const gaps: Gap[] = [];
  for (const resource of WORKLOAD_KINDS.filter(({ builtIn }) => builtIn)) {
    const [prepare, visit] = [reader.prepare.bind(reader, resource), reader.read.bind(reader, resource)];
    gaps.push(...(await lister.everywhere({ resource, schema: itemSchema, prepare, visit })));
  }
  const owners = new Owners(lister.client, {
    signal: lister.scope.signal,
    wholeLists: true,
    known(object): Found | undefined {
      const kind = workloadKindOf(object);
      if (!kind?.builtIn || !kind.makes) return undefined;
      const missed = gaps.filter(({ plural }) => plural === kind.plural);
      return reader.controllers.get(nameOf(object)) ?? (affects(missed, object.namespace) ? 'unreadable' : 'absent');
    },
    // A kind that we may not list is no gap: the pods were read, and are reported on the owner that they name.
    onRefusal: ({ status, message: reason }, { plural }, namespace) =>
      [403, 404].includes(status) || gaps.push({ plural, namespace, reason }),
  });
  return { owners, observations: reader.observations, gaps };
}

function nameOf({ namespace, kind, name }: Omit<ObjectReference, 'uid'>): string {
  return `${namespace}/${kind}/${name}`;
}

class WorkloadReader {
  readonly controllers = new Map<string, ClusterObject>();
  readonly observations: Observation[] = [];
  readonly #podTemplates = new Map<string, Map<string, TemplateSummary>>();
  readonly #overflowing = new Set<string>();
  /** The facts of the items that have been prepared, until each is read. */
  readonly #prepared = new Map<object, Facts>();

  constructor(private readonly listing: WorkloadListing) {}

  /** Gets the ConfigMaps of an original template that is in use, and the images of that and of every live pod. */
  async prepare({ apiVersion, kind }: Resource, item: z.infer<typeof itemSchema>): Promise<void> {
    const { configMaps, images } = this.listing;
    if (!configMaps && !images) return;
    const isCopy = this.#isCopy(readObject({ apiVersion, kind }, item));
    if (isCopy && !(images && kind === 'Pod')) return;
    const state = kind === 'Pod' ? podStateSchema.parse(item) : undefined;
    if (state ? state.finished : !isInUse(item, kind)) return;
    const read = readWorkload({ ...item, apiVersion, kind });
    if (read.type !== 'workload') return;
    const facts = { configMaps: isCopy ? undefined : await configMaps?.of(read.workload) };
    this.#prepared.set(item, images ? await images(read.workload, facts, state) : facts);
  }

  read({ apiVersion, kind }: Resource, item: z.infer<typeof itemSchema>): void {
    const object = readObject({ apiVersion, kind }, item);
    const owner = kind === 'Pod' ? (object.controller ?? object) : object;
    const isCopy = this.#isCopy(object);
    const prepared = this.#prepared.get(item);
    this.#prepared.delete(item);
    let first: { analysis: Analysis | undefined } | undefined;
    const analysis = (): Analysis | undefined =>
      (first ??= { analysis: this.#analyse({ ...item, apiVersion, kind }, { object, owner }, { isCopy, prepared }) })
        .analysis;
    const state = kind === 'Pod' ? podStateSchema.parse(item) : undefined;
    const passing = { object, state, owner, isCopy, analysis };
    this.listing.onObject(passing);
    if (state) this.#readPod({ ...state, jobDeadline: this.#controllerOf(object)?.deadline }, passing);
    else this.#readController(item, passing);
  }

  #controllerOf({ controller }: ClusterObject): ClusterObject | undefined {
    const listed = controller && this.controllers.get(nameOf(controller));
    return listed?.uid === controller?.uid ? listed : undefined;
  }

  #isCopy(object: ClusterObject): boolean {
    const controller = this.#controllerOf(object);
    return controller !== undefined && workloadKindOf(controller)?.makes === object.kind;
  }

  #analyse(
    item: object,
    source: Observation,
    { isCopy, prepared }: { isCopy: boolean; prepared: Facts | undefined },
  ): Analysis | undefined {
    const read = readWorkload(item);
    // The watcher records the stops of an operator's workloads and pods for the custom resource that owns them.
    const stopsOf = isCopy ? undefined : (source.object.controller ?? source.object);
    if (read.type === 'workload')
      return analyse(read.workload, { ...this.listing.facts.contextOf(read.workload, stopsOf), ...prepared });
    const [problem] = read.type === 'invalid' ? read.problems : [];
    const unreadable = problem ? `${formatPath(problem.path)}: ${problem.message}` : 'it has no pod template';
    this.observations.push({ ...source, unreadable });
    return undefined;
  }

  #readController(item: object, { object, owner, isCopy, analysis }: PassingObject): void {
    const original = isCopy ? undefined : analysis();
    const inUse = !isCopy && isInUse(item, object.kind);
    // A template's annotation counts while it is in use, and in a finished Job, whose failed hooks are still reported.
    const ignores = original && (inUse || object.kind === 'Job') ? ignoresOf(original.workload) : object.ignores;
    // A Deployment copies its annotations to its ReplicaSets and never takes one back, so those of a copy are stale.
    const listed = { ...object, ignores: isCopy ? [] : ignores };
    this.controllers.set(nameOf(object), listed);
    if (original) this.observations.push({ object: listed, owner, inUse, template: summarise(original) });
  }

  #readPod(state: PodState, { object, owner, isCopy, analysis }: PassingObject): void {
    const { now, labelsOf, isBehindWebhook } = this.listing.facts;
    const place = { behindWebhook: isBehindWebhook(object.namespace), namespaceLabels: labelsOf(object.namespace) };
    // A pod made since the scan began may have an owner that was made too late to be listed.
    const pod = object.createdAt > now ? undefined : observePod({ ...place, pod: state, now, analysis });
    // A finished pod's spec matters only if it has a hook, which may have failed.
    const original = isCopy || (state.finished && !state.hasHooks) ? undefined : analysis();
    const kept = original && this.#keep(summarise(original), { object, owner }, state.finished);
    if (pod ?? kept?.isNew)
      this.observations.push({ object, owner, pod, inUse: !state.finished, template: kept?.template });
  }

  /** An owner's pods share one template if they are alike. Its finished pods all count as alike. */
  #keep(
    template: TemplateSummary,
    source: Observation,
    finished: boolean,
  ): { template: TemplateSummary; isNew: boolean } | undefined {
    const { object, owner } = source;
    const hasFindings = !finished && template.findings.length > 0;
    const key = [keyOf(owner), owner === object, hasFindings].join();
    const templates = this.#podTemplates.get(key) ?? new Map<string, TemplateSummary>();
    const likeness = finished
      ? ''
      : sha256(JSON.stringify([template.digests, template.findings, template.ignored]), 'base64');
    const known = templates.get(likeness);
    if (known) return { template: known, isNew: false };
    if (templates.size < MAX_TEMPLATES_PER_OWNER) {
      this.#podTemplates.set(key, templates.set(likeness, template));
      return { template, isNew: true };
    }
    if (hasFindings && !this.#overflowing.has(key)) {
      this.#overflowing.add(key);
      const unreadable = `only the first ${MAX_TEMPLATES_PER_OWNER} of its different pods with findings were kept`;
      this.observations.push({ ...source, unreadable });
    }
    return undefined;
  }
}

/** A Deployment at zero will be scaled up as it is, but a ReplicaSet at zero is a past revision. */
function isInUse(item: object, kind: string): boolean {
  const { spec, status } = usageSchema.parse(item);
  if (kind === 'ReplicaSet' || kind === 'ReplicationController') return spec.replicas !== 0;
  const outcomes = status?.conditions?.filter(({ type }) => type === 'Complete' || type === 'Failed');
  return kind !== 'Job' || !outcomes?.some((condition) => condition.status === 'True');
}
