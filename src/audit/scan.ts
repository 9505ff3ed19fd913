import * as z from 'zod';
import type { Client } from '../kube/client.js';
import { PODS, type Resource } from '../kube/resources.js';
import { isRecord } from '../base/path.js';
import { parseKubernetesVersion, type Policy } from '../core/index.js';
import type { Result } from '../report/result.js';
import { readController } from './controllers.js';
import { resolveOwners } from './custom-owners.js';
import { gatherEvidence } from './evidence.js';
import { FailedPods } from './failed-pods.js';
import { Inventory } from './inventory.js';
import { CONTROLLERS } from './kinds.js';
import { describeGaps, Lister, type Gap, type OnProgress } from './lister.js';
import { readPod } from './pods.js';
import { readPublished, rememberedFailures, type Published } from './published.js';
import { recordFailures } from './revisions.js';
import { subjectsOf, type Subject } from './subjects.js';
import { readSurroundings } from './surroundings.js';

export interface ScanOptions {
  policy: Policy;
  /** Absent for all of them. */
  namespace: string | undefined;
  /** Namespaces that the webhook never sees, so that nothing there is injected or refused. */
  webhookExcludes: readonly string[];
  signal?: AbortSignal | undefined;
  onProgress?: OnProgress | undefined;
}

export interface Scan extends Result {
  readonly workloads: readonly Subject[];
  /** Whether everything in scope was listed. */
  readonly complete: boolean;
  readonly published: Published;
  readonly terminatingNamespaces: ReadonlySet<string>;
}

const anyObject = z.custom<object>(isRecord);

export async function scan(client: Client, options: ScanOptions): Promise<Scan> {
  const { policy, namespace, webhookExcludes, signal } = options;
  const lister = new Lister(client, namespace, signal, options.onProgress);
  // Everything is read after this moment, so nothing is thought to have lasted longer than it has.
  const { version, time } = await client.about(signal);
  const now = time.getTime() / 1000;
  const base = { policy, kubernetesVersion: parseKubernetesVersion(version), live: true };
  const isGuarded = (name: string): boolean => !webhookExcludes.includes(name);
  const { contextOf, gaps, unknown, terminating } = await readSurroundings(lister, base, isGuarded);

  const failedPods = new FailedPods();
  gaps.push(...(await failedPods.read(lister)));
  const inventory = new Inventory();
  const reading = { inventory, contextOf, troubled: failedPods.namespaces, now, failedPods, isGuarded };
  const list = (resource: Resource, visit: (item: object) => void): Promise<Gap[]> =>
    lister.everywhere({ resource, schema: anyObject, visit });
  for (const resource of CONTROLLERS) {
    gaps.push(
      ...(await list(resource, (item) => {
        readController(item, resource, reading);
      })),
    );
  }
  gaps.push(
    ...(await list(PODS, (item) => {
      readPod(item, reading);
    })),
  );

  gaps.push(...(await resolveOwners(lister, inventory, gaps)));
  const { owners } = inventory;
  gaps.push(...(await recordFailures(lister, failedPods.place(owners))), ...(await gatherEvidence(lister, owners)));
  const published = await readPublished(lister);
  const workloads = subjectsOf(owners, { now, contextOf, isGuarded, remembered: rememberedFailures(published) });

  const notListed = [...unknown, ...describeGaps(gaps)];
  const notRead = workloads.flatMap(({ kind, namespace: place, name, unreadable }) =>
    unreadable ? [`not scanned: ${kind} ${place}/${name}: ${unreadable}`] : [],
  );
  return {
    command: 'audit',
    subject: `${client.server}, ${namespace === undefined ? 'all namespaces' : `namespace ${namespace}`}`,
    time,
    workloads,
    skipped: 0,
    problems: [...notListed, ...notRead].map((message) => ({ message })),
    complete: notListed.length === 0,
    published,
    terminatingNamespaces: terminating,
  };
}
