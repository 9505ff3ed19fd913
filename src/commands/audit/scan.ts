// One scan of a cluster. Each step lists something, and takes the results of the steps before it.
import { INJECT_LABEL, needs, type Context, type Facts, type RecordedStop, type Workload } from '../../core/index.js';
import type { Client } from '../../kube/client.js';
import { factRequestFor } from '../../sources/cluster/fact-request.js';
import type { ObjectReference } from '../../kube/owner-references.js';
import type { Result } from '../../report/result.js';
import { AuditConfigMaps } from '../../sources/cluster/scanned-config-maps.js';
import { withEvidence } from '../../sources/cluster/evidence.js';
import { gatherFacts, type FactScope } from '../../sources/cluster/gather.js';
import { readHistory } from './history.js';
import { HookFailureSearch } from './hook-failures.js';
import { readSettings, type GivenSettings } from '../../sources/cluster/install.js';
import { affects, describeGaps } from '../../sources/cluster/lister.js';
import { resolveOwners } from '../../sources/cluster/owners.js';
import { readPublished, type Published } from './published.js';
import { resultsOf, type OwnerResult } from './results.js';
import { listWorkloads } from './workloads.js';

/** What to scan, and under which policy. */
export type ScanOptions = FactScope & GivenSettings;

/** What a scan found, and what must be known besides to publish it. */
export interface AuditResult extends Result {
  readonly workloads: readonly OwnerResult[];
  /** Whether everything in scope was listed. */
  readonly complete: boolean;
  readonly isCompleteIn: (namespace: string) => boolean;
  readonly published: Published;
  /** The namespaces that are being deleted, in which nothing can be created. */
  readonly terminatingNamespaces: ReadonlySet<string>;
}

export async function scan(client: Client, options: ScanOptions): Promise<AuditResult> {
  const { namespace, signal } = options;
  // Everything is read after this moment, so nothing is thought to have lasted longer than it has.
  const { version, time } = await client.about(signal);
  const now = time.getTime() / 1000;
  const { policy, origin, webhookSees } = await readSettings(client, options, signal);
  const facts = await gatherFacts(client, options, version);
  const labelsOf = (name: string): Facts['namespaceLabels'] =>
    facts.factsFor({ workload: { namespace: name }, keys: ['namespaceLabels'] }).namespaceLabels;
  const isBehindWebhook = (name: string): boolean => webhookSees(name, labelsOf(name));
  const stopsOf = (owner: ObjectReference): readonly RecordedStop[] =>
    facts.factsFor({ workload: owner, keys: ['stops'] }).stops ?? [];
  const contextOf = (workload: Workload, owner: ObjectReference | undefined): Context => {
    const keys = needs(workload).filter((key) => key !== 'stops');
    const stops = owner && stopsOf(owner);
    const context = { ...facts.factsFor(factRequestFor(workload, keys)), stops, policy, now, live: true };
    if (isBehindWebhook(workload.namespace ?? '')) return context;
    return { ...context, namespaceLabels: { ...context.namespaceLabels, [INJECT_LABEL]: 'disabled' } };
  };

  const { lister } = facts;
  const search = await HookFailureSearch.start(lister);
  const configMaps = options.facts?.includes('configMaps') ? new AuditConfigMaps(lister) : undefined;
  const listing = { now, contextOf, configMaps, labelsOf, isBehindWebhook, onObject: search.see };
  const listed = await listWorkloads(lister, listing);
  const ownership = await resolveOwners(lister, listed);
  const evidence = await withEvidence(lister, listed.observations);
  const published = await readPublished(lister);
  const hooks = await search.finish();
  const historyOf = readHistory({ ...hooks, reports: published.reports, stopsOf }, ownership);
  const workloads = resultsOf(evidence.observations, { now, policy, ownership, isBehindWebhook, historyOf });

  const gaps = [facts, hooks, listed, ownership, evidence].flatMap((step) => step.gaps);
  const notListed = [...facts.unknown, ...describeGaps(gaps)];
  const notRead = workloads.flatMap(({ kind, namespace: place, name, unreadable }) =>
    unreadable ? [`${kind} ${place}/${name}: ${unreadable}`] : [],
  );
  return {
    command: 'audit',
    subject: `${client.server}, ${namespace === undefined ? 'all namespaces' : `namespace ${namespace}`}`,
    time,
    policy: origin,
    workloads,
    skipped: 0,
    problems: [...notListed, ...notRead].map((what) => ({ message: `not scanned: ${what}` })),
    complete: notListed.length === 0,
    isCompleteIn: (name) => facts.unknown.length === 0 && !affects(gaps, name),
    published,
    terminatingNamespaces: facts.terminatingNamespaces,
  };
}
