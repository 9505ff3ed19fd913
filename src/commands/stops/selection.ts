// Which stops the arguments of `gracekeeper stops` ask for.
import { GracekeeperError } from '../../base/errors.js';
import { printable, quote } from '../../base/text.js';
import type { NamedWorkload } from '../../cli/arguments.js';
import type { RecordedStop, StopReport } from '../../core/index.js';
import type { Client } from '../../kube/client.js';
import { resolveType } from '../../kube/resource-types.js';

/** The stops in one namespace or in all, of one workload or of all. */
export interface StopSelection {
  readonly namespace: string | undefined;
  /** The kind of the one workload, if one was named. */
  readonly kind: string | undefined;
  /** Completes "the stops", as in "of Deployment web in namespace shop". */
  readonly description: string;
  readonly includes: (workload: StopReport['workload'], stop: RecordedStop) => boolean;
}

export async function selectStops(
  client: Client,
  namespace: string | undefined,
  named: NamedWorkload | undefined,
): Promise<StopSelection> {
  const place = namespace === undefined ? 'in any namespace' : `in namespace ${printable(namespace)}`;
  if (!named) return { namespace, kind: undefined, description: place, includes: () => true };

  const resolved = await resolveType(client, named.type);
  if (!resolved) throw new GracekeeperError('usage', `the cluster has no resource type ${quote(named.type)}`);
  const { group, kind } = resolved;
  const includes: StopSelection['includes'] = (workload, stop) => {
    if (kind === 'Pod') return stop.pod === named.name;
    // OpenKruise has a StatefulSet too, so the group must match as well.
    const isOfGroup = group === '' ? !workload.apiVersion.includes('/') : workload.apiVersion.startsWith(`${group}/`);
    return isOfGroup && workload.kind === kind && workload.name === named.name;
  };
  return { namespace, kind, description: `of ${printable(kind)} ${named.name} ${place}`, includes };
}

/** Says where else to look, for the kinds that usually have an owner. */
export function ownerHint({ kind }: StopSelection): string[] {
  if (kind === 'ReplicaSet') return ["The stops of a Deployment's ReplicaSet go under that Deployment."];
  return kind === 'Job' ? ["The stops of a CronJob's Job go under that CronJob."] : [];
}
