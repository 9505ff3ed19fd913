// Groups what was observed by top owner, and has the engine diagnose each group.
import { groupBy } from '../../base/group-by.js';
import { diagnose, isExemptNamespace, hookFailed, workloadKindOf, type OwnerTemplates } from '../../core/index.js';
import type { WorkloadResult } from '../../report/result.js';
import type { Evidence } from '../../sources/cluster/evidence.js';
import type { GatheredFacts } from '../../sources/cluster/gather.js';
import { forEachAtOnce } from '../../sources/cluster/lister.js';
import { keyOf } from '../../sources/cluster/objects.js';
import type { Ancestry, Owners } from '../../sources/cluster/owners.js';
import type { HookFailures } from './hook-failures.js';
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
interface ClusterState {
  readonly facts: GatheredFacts;
  readonly evidence: Evidence;
  readonly failures: HookFailures;
}

type Owned = Observation & Ancestry;
type Group = readonly [Owned, ...Owned[]];

export async function groupByOwner(observations: readonly Observation[], owners: Owners): Promise<Group[]> {
  const owned: Owned[] = [];
  await forEachAtOnce(observations.entries(), async ([index, observation]) => {
    owned[index] = { ...observation, ...(await owners.ancestryOf(observation.object)) };
  });
  // A pod that outlives its owner is reported on only if a live rule wants it.
  const reportable = owned.filter(({ object, pod, isLeftOver }) => pod ?? !(isLeftOver && object.kind === 'Pod'));
  return [...groupBy(reportable, ({ top }) => keyOf(top)).values()];
}

export function resultsOf(groups: readonly Group[], cluster: ClusterState): OwnerResult[] {
  const title = ({ namespace, kind, name }: OwnerResult): string => `${namespace} ${kind} ${name}`;
  return groups.flatMap((group) => resultOf(group, cluster) ?? []).sort((a, b) => (title(a) < title(b) ? -1 : 1));
}

function resultOf(group: Group, { facts, evidence, failures }: ClusterState): OwnerResult | undefined {
  const [{ top }] = group;
  const objects = [
    ...new Map(group.flatMap(({ object, chain }) => [object, ...chain]).map((one) => [one.uid, one])).values(),
  ];
  const listed = objects.filter(({ uid }) => uid === top.uid);
  const templates = templatesOf(group);
  const { inUse } = templates;
  const history = failures.historyOf(top, templates, facts.stopsOf(top));
  const { findings, ignored } = diagnose(templates, {
    ...{ ...top, ...history, now: facts.now, policy: facts.policy },
    pods: group.flatMap(({ pod }) => (pod ? { ...pod, ...evidence.of(pod) } : [])),
    ignores: listed.flatMap(({ ignores }) => ignores),
    // A failure outlasts its pod, so the annotation of any pod that an operator made turns that rule off for them all.
    ignoresBelow: objects.flatMap(({ kind, ignores }) =>
      ignores.filter(({ rule }) => kind !== 'Pod' || rule === hookFailed.id),
    ),
  });
  const unreadable = group.find((observation) => observation.unreadable)?.unreadable;
  if (inUse.length === 0 && findings.length + ignored.length === 0 && !unreadable) return undefined;
  const shown = inUse.find((template) => template.findings.length > 0) ?? inUse[0];
  return {
    ...{ ...top, findings, unreadable },
    ignored: ignored.length,
    ignoredFindings: ignored,
    provisional: listed.length === 0 && workloadKindOf(top)?.builtIn === true,
    ...(findings.length > 0 && { timeline: shown?.timeline, stops: history.stops }),
    refused: facts.isBehindWebhook(top.namespace) && inUse.some(({ refused }) => refused),
    admittedBecause: facts.isBehindWebhook(top.namespace)
      ? whyAdmitted(inUse)
      : 'the webhook does not see this namespace',
    exempt: isExemptNamespace(top.namespace, facts.policy),
    unknownPrograms: shown?.unknownPrograms,
  };
}

function whyAdmitted(templates: OwnerTemplates['inUse']): string {
  const ofTemplate = templates.find(({ admittedBecause }) => admittedBecause)?.admittedBecause;
  return ofTemplate ?? 'the error was seen on a running pod, and admission judges only what is written';
}

function templatesOf(group: Group): OwnerTemplates {
  const itself = group.find(({ object, top }) => object.uid === top.uid);
  // What a deleted owner leaves behind is about to be collected, and nobody will edit its template.
  const used = group.filter(({ inUse, isLeftOver }) => inUse && !isLeftOver);
  const newestFirst = group.toSorted((a, b) => b.object.createdAt - a.object.createdAt);
  return {
    inUse: [...new Set(used.flatMap(({ template }) => template ?? []))],
    own: itself?.inUse ? itself.template : undefined,
    last: itself?.template ?? newestFirst.find(({ template }) => template)?.template,
  };
}
