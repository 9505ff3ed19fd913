// Groups what was observed by top owner, and has the engine diagnose each group.
import { groupBy } from '../../base/group-by.js';
import { diagnose, hookFailed, type Observed, type OwnerTemplates } from '../../core/index.js';
import type { ObjectReference } from '../../kube/owner-references.js';
import type { WorkloadResult } from '../../report/result.js';
import type { HistoryOf } from './history.js';
import { keyOf, type ListedObject } from '../../sources/cluster/objects.js';
import { isBuiltInController, type Ownership } from '../../sources/cluster/owners.js';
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
  readonly historyOf: HistoryOf;
}

export function resultsOf(observations: readonly Observation[], cluster: ClusterState): OwnerResult[] {
  const { ownership } = cluster;
  // A pod that outlives its owner is reported on only if a live rule wants it, and then as its own top owner.
  const reportable = observations.filter(({ owner, pod }) => pod ?? !ownership.isGone(owner));
  const topOf = ({ owner, object }: Observation): ObjectReference =>
    ownership.isGone(owner) ? object : ownership.topOf(owner);
  const annotated = [...ownership.listed.values()].filter(({ ignores }) => ignores.length > 0);
  const annotatedBelow = groupBy(annotated, (owner) => keyOf(ownership.topOf(owner)));
  const title = ({ namespace, kind, name }: OwnerResult): string => `${namespace} ${kind} ${name}`;
  return [...groupBy(reportable, (observation) => keyOf(topOf(observation)))]
    .flatMap(([key, group]) => resultOf(topOf(group[0]), group, annotatedBelow.get(key) ?? [], cluster) ?? [])
    .sort((a, b) => (title(a) < title(b) ? -1 : 1));
}

function resultOf(
  top: ObjectReference,
  observations: readonly Observation[],
  annotated: readonly ListedObject[],
  cluster: ClusterState,
): OwnerResult | undefined {
  const { now, policy, ownership } = cluster;
  const { apiVersion, kind, name, namespace, uid } = top;
  const listed = ownership.listed.get(keyOf(top));
  const templates = templatesOf(top, observations, ownership);
  const { inUse } = templates;
  const history = cluster.historyOf(top, templates);
  // A failure outlasts its pod, so the annotation of any pod that an operator made turns the rule off for them all.
  const ignoredByPods = observations.flatMap(({ object }) =>
    object.ignores.filter(({ rule }) => object.kind === 'Pod' && rule === hookFailed.id),
  );

  const { findings, ignored } = diagnose(templates, {
    ...{ apiVersion, kind, name, namespace, now, policy },
    pods: observations.flatMap(({ pod }) => pod ?? []),
    ...history,
    ignores: listed?.ignores ?? [],
    ignoresBelow: [...annotated.flatMap(({ ignores }) => ignores), ...ignoredByPods],
  });
  const unreadable = observations.find((observation) => observation.unreadable)?.unreadable;
  if (inUse.length === 0 && findings.length + ignored.length === 0 && !unreadable) return undefined;
  const shown = inUse.find((template) => template.findings.length > 0) ?? inUse[0];
  return {
    ...{ apiVersion, kind, name, namespace, uid, findings, unreadable },
    ignored: ignored.length,
    ignoredFindings: ignored,
    provisional: !listed && isBuiltInController(top),
    timeline: findings.length > 0 ? shown?.timeline : undefined,
    stops: findings.length > 0 && history.stops.length > 0 ? history.stops : undefined,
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
