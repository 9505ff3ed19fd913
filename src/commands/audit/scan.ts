// One scan of a cluster. Each step lists something, and takes the results of the steps before it.
import type { AddImages } from '../../cli/images.js';
import type { Client } from '../../kube/client.js';
import type { Result } from '../../report/result.js';
import { readEvidence } from '../../sources/cluster/evidence.js';
import { gatherFacts, type FactScope } from '../../sources/cluster/gather.js';
import { affects, describeGaps, type Lister } from '../../sources/cluster/lister.js';
import { imageIDsOf, listRunningImages } from '../../sources/cluster/running-images.js';
import { ScannedConfigMaps } from '../../sources/cluster/scanned-config-maps.js';
import { HookFailureSearch } from './hook-failures.js';
import { readPublished, type Published } from './published.js';
import { groupByOwner, resultsOf, type OwnerResult } from './results.js';
import { listWorkloads, type WorkloadListing } from './workloads.js';

/** What to scan, and under which policy. */
export interface ScanOptions extends FactScope {
  /** Only a single scan on the command line reads images. */
  readonly addImages?: AddImages | undefined;
}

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
  const { namespace, addImages } = options;
  const facts = await gatherFacts(client, options);
  const { lister } = facts;
  const search = await HookFailureSearch.start(lister);
  const configMaps = options.facts?.includes('configMaps') ? new ScannedConfigMaps(lister) : undefined;
  const images = addImages && (await runningImages(lister, addImages));
  const listed = await listWorkloads({ facts, configMaps, images, onObject: search.see });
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

/** Controllers are listed before their pods, so the pods are listed once more, beforehand, for their images. */
async function runningImages(lister: Lister, addImages: AddImages): Promise<WorkloadListing['images']> {
  const runningFor = await listRunningImages(lister);
  return async (workload, facts, pod) => {
    const imageIDs = new Map([...runningFor(workload), ...(pod ? imageIDsOf(workload, pod) : [])]);
    const [withImages] = await addImages([{ workload, facts, imageIDs }]);
    return withImages?.facts ?? facts;
  };
}
