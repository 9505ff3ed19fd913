import { PODS, type Resource } from '../kube/resources.js';

function resource(apiVersion: string, kind: string): Resource {
  return { apiVersion, kind, plural: `${kind.toLowerCase()}s` };
}

export const NAMESPACES = resource('v1', 'Namespace');
export const NODES = resource('v1', 'Node');
export const EVENTS = resource('v1', 'Event');
export const LIMIT_RANGES = resource('v1', 'LimitRange');
export const CONTROLLER_REVISIONS = resource('apps/v1', 'ControllerRevision');

/** Each kind comes before those that it makes, so an object's owner is known by the time it is read. */
export const CONTROLLERS = [
  resource('batch/v1', 'CronJob'),
  resource('apps/v1', 'Deployment'),
  resource('apps/v1', 'StatefulSet'),
  resource('apps/v1', 'DaemonSet'),
  resource('v1', 'ReplicationController'),
  resource('batch/v1', 'Job'),
  resource('apps/v1', 'ReplicaSet'),
];

type Kind = Omit<Resource, 'plural'>;

/** The group matters: OpenKruise has a StatefulSet too, and Volcano a Job. */
export function builtIn({ apiVersion, kind }: Kind): Resource | undefined {
  return CONTROLLERS.find((known) => known.kind === kind && known.apiVersion === apiVersion);
}

/** The kind into which an owner copies its own pod template, if it has one. */
export function kindMadeBy(owner: Kind): string | undefined {
  if (!builtIn(owner)) return undefined;
  if (owner.kind === 'Deployment') return 'ReplicaSet';
  return owner.kind === 'CronJob' ? 'Job' : PODS.kind;
}
