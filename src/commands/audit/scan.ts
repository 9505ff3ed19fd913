// One scan of a cluster. Each step lists something, and takes the results of the steps before it.
import type { Client } from '../../kube/client.js';
import type { Result } from '../../report/result.js';
import { readEvidence } from '../../sources/cluster/evidence.js';
import { gatherFacts, type FactScope } from '../../sources/cluster/gather.js';
import { affects, describeGaps } from '../../sources/cluster/lister.js';
import { ScannedConfigMaps } from '../../sources/cluster/scanned-config-maps.js';
import { HookFailureSearch } from './hook-failures.js';
import { readPublished, type Published } from './published.js';
import { groupByOwner, resultsOf, type OwnerResult } from './results.js';
import { listWorkloads } from './workloads.js';

/** What to scan, and under which policy. */
export type ScanOptions = FactScope;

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
  const { namespace } = options;
  const facts = await gatherFacts(client, options);
  const { lister } = facts;
  const search = await HookFailureSearch.start(lister);
  const configMaps = options.facts?.includes('configMaps') ? new ScannedConfigMaps(lister) : undefined;
  const listed = await listWorkloads({ facts, configMaps, onObject: search.see });
  const owned = await groupByOwner(listed.observations, listed.owners);
  const stuck = listed.observations.flatMap(({ pod }) => (pod?.needsEvidence ? pod : []));
  const evidence = await readEvidence(lister, stuck);
  const published = await readPublished(lister);
  const failures = await search.finish(listed.owners, published.reports);
  const workloads = resultsOf(owned, { facts, evidence, failures });

  const gaps = [facts, failures, listed, evidence].flatMap((step) => step.gaps);
  const notListed = [...facts.unknown, ...describeGaps(gaps)];
  const notRead = workloads.flatMap(({ kind, namespace: place, name, unreadable }) =>
    unreadable ? [`${kind} ${place}/${name}: ${unreadable}`] : [],
  );
  return {
    command: 'audit',
    subject: `${client.server}, ${namespace === undefined ? 'all namespaces' : `namespace ${namespace}`}`,
    time: new Date(facts.now * 1000),
    policy: facts.origin,
    workloads,
    skipped: 0,
    problems: [...notListed, ...notRead].map((what) => ({ message: `not scanned: ${what}` })),
    complete: notListed.length === 0,
    isCompleteIn: (name) => facts.unknown.length === 0 && !affects(gaps, name),
    published,
    terminatingNamespaces: facts.terminatingNamespaces,
  };
}
