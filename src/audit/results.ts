// Groups what was observed by top owner, and has the engine diagnose each group.
import { diagnose, type HookFailure, type Observed, type OwnerTemplates } from '../core/index.js';
import type { WorkloadResult } from '../report/result.js';
import { keyOf, type ObjectReference } from './objects.js';
import { isBuiltInController, type Ownership } from './owners.js';
import type { Observation } from './workloads.js';

/** The audit's result for one top owner. */
export interface OwnerResult extends WorkloadResult {
  readonly namespace: string;
  readonly uid: string;
  /** Why a template of the owner, or of something below it, could not be read. */
  readonly unreadable: string | undefined;
  /** Whether the owner's own kind could not be listed, so that the true top owner or template may be another. */
  readonly provisional: boolean;
}

/** What is known of the whole cluster once everything has been listed. */
export interface ClusterState extends Pick<Observed, 'now' | 'policy'> {
  readonly ownership: Ownership;
  readonly isBehindWebhook: (namespace: string) => boolean;
  readonly failuresOf: (top: ObjectReference) => { failures: readonly HookFailure[]; ignored: readonly string[] };
}

/** A top owner, with the observations and the `ignore` annotations of itself and of everything below it. */
interface OwnerGroup {
  readonly top: ObjectReference;
  readonly observations: Observation[];
  readonly ignored: string[];
}

export function resultsOf(observations: readonly Observation[], cluster: ClusterState): OwnerResult[] {
  const { ownership } = cluster;
  const groups = new Map<string, OwnerGroup>();
  for (const observation of observations) {
    const isOrphan = ownership.isGone(observation.owner);
    // A pod that outlives its owner is reported on only if a live rule wants it, and then as its own top owner.
    if (isOrphan && !observation.pod) continue;
    const top = isOrphan ? observation.object : ownership.topOf(observation.owner);
    const group = groups.get(keyOf(top)) ?? { top, observations: [], ignored: [] };
    groups.set(keyOf(top), group);
    group.observations.push(observation);
  }
  for (const owner of ownership.listed.values()) {
    groups.get(keyOf(ownership.topOf(owner)))?.ignored.push(...new Set(owner.ignored));
  }
  const title = ({ namespace, kind, name }: OwnerResult): string => `${namespace} ${kind} ${name}`;
  return [...groups.values()]
    .flatMap((group) => resultOf(group, cluster) ?? [])
    .sort((a, b) => (title(a) < title(b) ? -1 : 1));
}

function resultOf({ top, observations, ignored }: OwnerGroup, cluster: ClusterState): OwnerResult | undefined {
  const { now, policy, ownership } = cluster;
  const { apiVersion, kind, name, namespace, uid } = top;
  const listed = ownership.listed.get(keyOf(top));
  const templates = templatesOf(top, observations, ownership);
  const { inUse } = templates;
  const hooks = cluster.failuresOf(top);

  const findings = diagnose(templates, {
    ...{ apiVersion, kind, name, namespace, now, policy },
    pods: observations.flatMap(({ pod }) => pod ?? []),
    hookFailures: hooks.failures,
    ignored: listed?.ignored ?? [],
    ignoredBelow: [...ignored, ...hooks.ignored],
  });
  const unreadable = observations.find((observation) => observation.unreadable)?.unreadable;
  if (inUse.length === 0 && findings.length === 0 && !unreadable) return undefined;
  const shown = inUse.find((template) => template.findings.length > 0) ?? inUse[0];
  return {
    ...{ apiVersion, kind, name, namespace, uid, findings, unreadable },
    provisional: !listed && isBuiltInController(top),
    timeline: findings.length > 0 ? shown?.timeline : undefined,
    refused: cluster.isBehindWebhook(namespace) && inUse.some(({ refused }) => refused),
  };
}

function templatesOf(top: ObjectReference, observations: readonly Observation[], ownership: Ownership): OwnerTemplates {
  const itself = observations.find(({ object }) => object.uid === top.uid);
  // What a deleted owner leaves behind is about to be collected, and nobody will edit its template.
  const isLeftOver = ownership.isGone((itself?.object ?? ownership.listed.get(keyOf(top)))?.controller);
  const used = isLeftOver ? [] : observations.filter(({ inUse }) => inUse);
  const newestFirst = observations.toSorted((a, b) => b.object.createdAt - a.object.createdAt);
  return {
    inUse: [...new Set(used.flatMap(({ template }) => template ?? []))],
    own: itself?.inUse ? itself.template : undefined,
    last: itself?.template ?? newestFirst.find(({ template }) => template)?.template,
  };
}
