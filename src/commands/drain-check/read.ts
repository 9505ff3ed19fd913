// Reads what a forecast needs of a cluster. That is all its nodes, but only the pods that bear on those to be drained.
import * as z from 'zod';
import { GracekeeperError } from '../../base/errors.js';
import { toQuery } from '../../base/label-selector.js';
import type { AddImages } from '../../cli/images.js';
import { blockingPostStart, observe } from '../../core/index.js';
import { analyse, podSchedulingSchema, podStateSchema, readWithoutContainers, readWorkload } from '../../core/index.js';
import { schedulableNodeSchema, workloadKindOf } from '../../core/index.js';
import type { Drain, DrainedPod, Resident, SchedulableNode, Workload } from '../../core/index.js';
import type { Client, RequestOptions } from '../../kube/client.js';
import { hasStatus } from '../../kube/errors.js';
import { LIMIT_RANGES, NODES, PODS, RESOURCE_QUOTAS, resourcePath, STOP_REPORTS } from '../../kube/resources.js';
import { readEvidence } from '../../sources/cluster/evidence.js';
import { gatherFacts, type GatheredFacts } from '../../sources/cluster/gather.js';
import { lookInside } from '../../sources/cluster/hook-runs.js';
import type { GivenSettings } from '../../sources/cluster/install.js';
import { forEachAtOnce } from '../../sources/cluster/lister.js';
import { readObject } from '../../sources/cluster/objects.js';
import { Owners } from '../../sources/cluster/owners.js';
import { imageIDsOf } from '../../sources/cluster/running-images.js';
import { ScannedConfigMaps } from '../../sources/cluster/scanned-config-maps.js';
import { hasAutoscaler, jobOf, readyReplicasOf, stopsOf, volumeNodesOf } from './details.js';

const itemSchema = z.looseObject({ metadata: z.unknown() });

type Item = z.infer<typeof itemSchema>;

/** The nodes to drain, by name or by a label selector. */
export type NodeChoice = { readonly names: readonly string[] } | { readonly selector: string };

/** Reads a cluster for one forecast, and remembers the pods that it has seen. */
export class DrainReader {
  readonly #residents = new Map<string, Resident>();
  readonly #readNodes = new Set<string>();
  readonly #owners: Owners;

  constructor(
    private readonly client: Client,
    private readonly addImages: AddImages,
  ) {
    this.#owners = new Owners(client);
  }

  async read(choice: NodeChoice, podSelector: string | undefined, settings: GivenSettings): Promise<Drain> {
    // All the reports of a large cluster would take longer to read than the rest, so a workload's is got by name.
    const without = [STOP_REPORTS, LIMIT_RANGES, RESOURCE_QUOTAS];
    const [facts, nodes] = await Promise.all([
      gatherFacts(this.client, { ...settings, namespace: undefined, facts: ['services'], without }),
      this.#list(resourcePath(NODES), schedulableNodeSchema),
    ]);
    const targets = await this.#targetsOf(choice, nodes);
    const configMaps = new ScannedConfigMaps(facts.lister);
    const described: DrainedPod[] = [];
    await forEachAtOnce(await this.readNodes(targets, podSelector), async (item) =>
      described.push(await this.#describe(item, facts, configMaps)),
    );
    const hooked = described.filter(({ containers }) => containers.some(({ spec }) => spec.lifecycle?.postStart));
    const [evidence, mayAddNodes] = await Promise.all([
      readEvidence(facts.lister, hooked),
      hasAutoscaler(this.client, nodes),
      this.#readPeers(described),
    ]);
    const pods = await Promise.all(
      described.map((pod) => this.#askSidecar({ ...pod, ...evidence.of(pod) }, facts.now)),
    );
    pods.sort((a, b) => (a.name < b.name ? -1 : 1));
    return {
      now: facts.now,
      targets,
      nodes,
      pods,
      mayAddNodes,
      residents: this.#residents,
      readNodes: this.#readNodes,
    };
  }

  /** Adds the pods of these nodes to those that the forecast knows, and resolves with them. */
  async readNodes(names: readonly string[], labelSelector?: string): Promise<Item[]> {
    const items: Item[] = [];
    await forEachAtOnce(names, async (name) => {
      items.push(...(await this.#readPods(undefined, { fieldSelector: `spec.nodeName=${name}`, labelSelector })));
      if (!labelSelector) this.#readNodes.add(name);
    });
    return items;
  }

  /** Version 0 is served from the API server's cache, which has an index by node. A current list may read every pod from etcd. */
  async #list<Value>(path: string, schema: z.ZodType<Value>, query?: RequestOptions['query']): Promise<Value[]> {
    const all: Value[] = [];
    try {
      const fromCache = { query: { ...query, limit: undefined, resourceVersion: 0 } };
      for await (const { items } of this.client.list(path, schema, fromCache)) all.push(...items);
    } catch (error) {
      if (!hasStatus(error, 400)) throw error;
      throw new GracekeeperError('usage', `bad selector ${String(query?.['labelSelector'])}: ${error.message}`);
    }
    return all;
  }

  async #readPods(namespace: string | undefined, query: RequestOptions['query']): Promise<Item[]> {
    const items = await this.#list(resourcePath(PODS, namespace), itemSchema, query);
    for (const resident of items.map(toResident)) this.#residents.set(resident.uid, resident);
    return items;
  }

  async #targetsOf(choice: NodeChoice, nodes: readonly SchedulableNode[]): Promise<string[]> {
    if ('selector' in choice) {
      const chosen = await this.#list(resourcePath(NODES), schedulableNodeSchema, { labelSelector: choice.selector });
      if (chosen.length > 0) return chosen.map(({ name }) => name);
      throw new GracekeeperError('no-node', `${this.client.server} has no node that matches ${choice.selector}`);
    }
    const absent = choice.names.find((name) => !nodes.some((node) => node.name === name));
    if (absent) throw new GracekeeperError('no-node', `${this.client.server} has no node ${absent}`);
    return [...choice.names];
  }

  async #describe(item: Item, facts: GatheredFacts, configMaps: ScannedConfigMaps): Promise<DrainedPod> {
    const [resident, object] = [toResident(item), readObject(PODS, item)];
    const workload = toWorkload(item, resident);
    const known = facts.contextOf(workload);
    // Without its budgets, a forecast would call a blocked drain safe.
    if (!known.disruptionBudgets)
      throw new GracekeeperError('forbidden', `cannot list poddisruptionbudgets in namespace ${object.namespace}`);
    const { top, chain, isLeftOver } = await this.#owners.ancestryOf(object);
    const kind = object.controller && (workloadKindOf(object.controller)?.kind ?? 'custom');
    const [stops, scripts, readyReplicas, job, volumeNodes] = await Promise.all([
      stopsOf(this.client, top),
      configMaps.of(workload),
      known.disruptionBudgets.some(({ status }) => status?.desiredHealthy)
        ? undefined
        : readyReplicasOf(this.client, chain),
      jobOf(this.client, chain),
      volumeNodesOf(this.client, resident),
    ]);
    const user = {
      workload,
      facts: { ...known, stops, configMaps: scripts },
      imageIDs: imageIDsOf(workload, resident),
    };
    const [{ facts: context } = user] = kind === 'DaemonSet' || resident.finished ? [] : await this.addImages([user]);
    const analysis = analyse(workload, context);
    return {
      ...resident,
      ...observe({ pod: resident, now: facts.now, behindWebhook: false, analysis: () => analysis }),
      analysis,
      controller: isLeftOver && chain.length === 0 ? undefined : kind,
      owner: top,
      ignoredByOwners: chain.at(-1)?.ignores ?? [],
      readyReplicas,
      job,
      volumeNodes,
    };
  }

  /** A NetworkPolicy may keep a sidecar from the watcher, which only the sidecar can tell. */
  async #askSidecar(pod: DrainedPod, now: number): Promise<DrainedPod> {
    if (!blockingPostStart(pod)?.hook.endsAtDelete) return pod;
    const { hookRuns, watcherError } = await lookInside(this.client, pod, now);
    return { ...pod, hearsWatcher: hookRuns.length > 0 && !watcherError };
  }

  /** Reads the pods that may have spent a budget, and those that decide where a replacement under a budget can go. */
  async #readPeers(pods: readonly DrainedPod[]): Promise<void> {
    const lists = pods.flatMap(({ namespace, analysis, beside, apartFrom, spreads }) => {
      const budgets = analysis.context.disruptionBudgets ?? [];
      const closed = budgets.filter(({ status }) => status?.disruptionsAllowed === 0);
      const selecting = budgets.length > 0 ? [...closed, ...beside, ...apartFrom, ...spreads] : [];
      return selecting.map(({ selector = [] }) => ({ namespace, labelSelector: toQuery(selector) }));
    });
    const distinct = new Map(lists.map((list) => [JSON.stringify(list), list]));
    await forEachAtOnce(distinct.values(), ({ namespace, labelSelector }) =>
      this.#readPods(namespace, { labelSelector }),
    );
  }
}

function toResident(item: Item): Resident {
  return { ...podStateSchema.parse(item), ...podSchedulingSchema.parse(item) };
}

function toWorkload(item: Item, { namespace, name }: Resident): Workload {
  const pod = { ...item, apiVersion: PODS.apiVersion, kind: PODS.kind };
  const whole = readWorkload(pod);
  const read = whole.type === 'workload' ? whole : readWithoutContainers(pod);
  if (read.type !== 'workload') throw new GracekeeperError('unreadable', `cannot read pod ${namespace}/${name}`);
  return read.workload;
}
