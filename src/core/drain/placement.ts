// Where the scheduler could put the pods that replace evicted ones.
import { groupBy } from '../../base/group-by.js';
import { matchesLabels, type Requirement } from '../../base/label-selector.js';
import { listSome, quote } from '../../base/text.js';
import type { Drain, DrainedPod, Resident } from './drain.js';
import { CORDON, type SchedulableNode } from './scheduling.js';

/** Says why a node cannot take a pod, in words that follow its name. */
type Filter = (node: SchedulableNode) => string | undefined;

export const VOLUME_ELSEWHERE = "cannot reach the pod's volume";

function matchesAny(selectors: readonly (readonly Requirement[])[], { labels }: SchedulableNode): boolean {
  return selectors.some((selector) => matchesLabels(selector, labels));
}

function taintAgainst({ tolerations }: Resident, { taints }: SchedulableNode): string | undefined {
  const taint = taints.find(
    ({ key, value, effect }) =>
      !tolerations.some(
        (one) =>
          [key, ''].includes(one.key) &&
          [effect, ''].includes(one.effect) &&
          (one.operator === 'Exists' || one.value === value),
      ),
  );
  return taint && (taint.key === CORDON.key ? 'will be cordoned' : `has the taint ${quote(taint.key)}`);
}

/** Puts each node's reason to refuse a pod into one clause. */
export function describeRefusals(refusals: ReadonlyMap<string, string>): string {
  const byReason = groupBy([...refusals], ([, reason]) => reason);
  return [...byReason]
    .map(([reason, nodes]) => `${nodes.length > 1 ? 'each of ' : ''}${listSome(nodes.map(([name]) => name))} ${reason}`)
    .join('; ');
}

/** A cluster in which pods are evicted and replaced. kubectl cordons all of its nodes before it drains the first. */
export class Placement {
  readonly #nodes: ReadonlyMap<string, SchedulableNode>;
  #residents: Resident[];

  /** `onUnread` is told of the nodes that might take a pod, if none of those whose pods were read can. */
  constructor(
    private readonly drain: Drain,
    private readonly onUnread: (nodes: readonly string[]) => void,
  ) {
    const cordon = (node: SchedulableNode): SchedulableNode =>
      drain.targets.includes(node.name) ? { ...node, taints: [CORDON, ...node.taints] } : node;
    this.#nodes = new Map(drain.nodes.map((node) => [node.name, cordon(node)]));
    this.#residents = [...drain.residents.values()].filter(({ finished, deletion }) => !finished && !deletion);
  }

  evict({ uid }: Resident): void {
    this.#residents = this.#residents.filter((resident) => resident.uid !== uid);
  }

  /** Places the pod's replacement, or gives each node's reason to refuse it. */
  replace(pod: DrainedPod): Map<string, string> | undefined {
    const filters = [this.#fits(pod), ...this.#affinities(pod), ...this.#spreads(pod), this.#hasRoom(pod)];
    const refusals = new Map<string, string>();
    const unread: string[] = [];
    for (const [name, node] of this.#nodes) {
      const reason = filters.reduce<string | undefined>((found, filter) => found ?? filter(node), undefined);
      if (reason) refusals.set(name, reason);
      else if (!this.drain.readNodes.has(name)) unread.push(name);
      else {
        this.#residents.push({ ...pod, uid: '', nodeName: name });
        return undefined;
      }
    }
    this.onUnread(unread);
    return unread.length > 0 ? undefined : refusals;
  }

  /** Each node's reason to refuse the pod's replacement however empty it is, unless a node that stays in use has none. */
  refusalsAnywhereElse(pod: DrainedPod): Map<string, string> | undefined {
    const fits = this.#fits(pod);
    const refusals = new Map<string, string>();
    for (const [name, node] of this.#nodes) {
      const reason = fits(node);
      if (reason) refusals.set(name, reason);
      else if (!this.drain.targets.includes(name)) return undefined;
    }
    return refusals;
  }

  #fits(pod: DrainedPod): Filter {
    return (node) => {
      if (!pod.volumeNodes.every((selectors) => matchesAny(selectors, node))) return VOLUME_ELSEWHERE;
      if (!matchesAny(pod.nodes, node)) return "does not match the pod's node selector";
      return node.isReady ? taintAgainst(pod, node) : 'is not ready';
    };
  }

  /** How many of the pods that a term selects are in each domain, such as a zone. */
  #countsBy({ namespace }: Resident, term: Resident['beside'][number]): Map<string | undefined, number> {
    const selected = this.#residents.filter(
      (one) => one.namespace === namespace && matchesLabels(term.selector, one.labels),
    );
    const domains = groupBy(selected, ({ nodeName }) => this.#nodes.get(nodeName)?.labels[term.topologyKey] ?? '');
    domains.delete('');
    return new Map([...domains].map(([domain, pods]) => [domain, pods.length]));
  }

  #affinities(pod: Resident): Filter[] {
    return [...pod.apartFrom, ...pod.beside].map((term) => {
      const counts = this.#countsBy(pod, term);
      const isAnti = pod.apartFrom.includes(term);
      const reason = isAnti ? 'has a pod that it must not be beside' : 'lacks the pod that it must be beside';
      // Where we see no such pod, it may be in another namespace, or this pod may be the first of its group.
      return ({ labels }) => (counts.size > 0 && counts.has(labels[term.topologyKey]) === isAnti ? reason : undefined);
    });
  }

  /** A cordoned node still counts as a domain, and once it is empty no other may have more than `maxSkew` pods. */
  #spreads(pod: Resident): Filter[] {
    return pod.spreads.map((spread) => {
      const counts = this.#countsBy(pod, spread);
      const counted = [...this.#nodes.values()].filter(
        (node) => matchesAny(pod.nodes, node) && !(spread.nodeTaintsPolicy === 'Honor' && taintAgainst(pod, node)),
      );
      const domains = [...new Set(counted.flatMap(({ labels }) => labels[spread.topologyKey] ?? []))];
      const fewest =
        domains.length < spread.minDomains ? 0 : Math.min(...domains.map((domain) => counts.get(domain) ?? 0));
      const added = matchesLabels(spread.selector, pod.labels) ? 1 : 0;
      return ({ labels: { [spread.topologyKey]: domain } }) =>
        domain === undefined || (counts.get(domain) ?? 0) + added - fewest > spread.maxSkew
          ? "would break the pod's topology spread"
          : undefined;
    });
  }

  /** The scheduler makes room by preempting pods of a lower priority. */
  #hasRoom({ priority, requests, hostPorts }: Resident): Filter {
    const staying = groupBy(
      this.#residents.filter((one) => one.priority >= priority),
      ({ nodeName }) => nodeName,
    );
    return ({ name, allocatable }) => {
      const others: readonly Resident[] = staying.get(name) ?? [];
      if (others.some((one) => one.hostPorts.some((port) => hostPorts.includes(port))))
        return 'has its host port in use';
      for (const [resource, amount] of requests) {
        const used = others.reduce((total, one) => total + (one.requests.get(resource) ?? 0), 0);
        if (amount > 0 && used + amount > (allocatable.get(resource) ?? 0)) return `has no room left (${resource})`;
      }
      return undefined;
    };
  }
}
