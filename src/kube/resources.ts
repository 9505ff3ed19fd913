import * as z from 'zod';
import type { Client } from './client.js';
import { hasStatus } from './errors.js';

/** A kind of object as the API server serves it, such as `apps/v1`, `Deployment` and `deployments`. */
export interface Resource {
  apiVersion: string;
  kind: string;
  plural: string;
}

export const PODS: Resource = { apiVersion: 'v1', kind: 'Pod', plural: 'pods' };
export const NODES: Resource = { apiVersion: 'v1', kind: 'Node', plural: 'nodes' };
export const NAMESPACES: Resource = { apiVersion: 'v1', kind: 'Namespace', plural: 'namespaces' };
export const LIMIT_RANGES: Resource = { apiVersion: 'v1', kind: 'LimitRange', plural: 'limitranges' };
export const RESOURCE_QUOTAS: Resource = { apiVersion: 'v1', kind: 'ResourceQuota', plural: 'resourcequotas' };
export const SERVICES: Resource = { apiVersion: 'v1', kind: 'Service', plural: 'services' };
export const CONFIG_MAPS: Resource = { apiVersion: 'v1', kind: 'ConfigMap', plural: 'configmaps' };
export const SECRETS: Resource = { apiVersion: 'v1', kind: 'Secret', plural: 'secrets' };
export const EVENTS: Resource = { apiVersion: 'v1', kind: 'Event', plural: 'events' };
export const REPLICA_SETS: Resource = { apiVersion: 'apps/v1', kind: 'ReplicaSet', plural: 'replicasets' };
export const CONTROLLER_REVISIONS: Resource = {
  apiVersion: 'apps/v1',
  kind: 'ControllerRevision',
  plural: 'controllerrevisions',
};
export const DISRUPTION_BUDGETS: Resource = {
  apiVersion: 'policy/v1',
  kind: 'PodDisruptionBudget',
  plural: 'poddisruptionbudgets',
};
export const STOP_REPORTS: Resource = {
  apiVersion: 'gracekeeper.dev/v1alpha1',
  kind: 'StopReport',
  plural: 'stopreports',
};
export const WEBHOOK_CONFIGURATIONS: Resource[] = ['Validating', 'Mutating'].map((type) => ({
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: `${type}WebhookConfiguration`,
  plural: `${type.toLowerCase()}webhookconfigurations`,
}));

/** Asks the API server to leave out everything but each object's metadata. */
export const METADATA_ONLY = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json';

const discoverySchema = z.object({
  resources: z.array(z.object({ name: z.string(), kind: z.string(), namespaced: z.boolean() })).nullish(),
});

/** The URL path of a resource: in all namespaces, in one, or of one object. */
export function resourcePath({ apiVersion, plural }: Resource, namespace?: string, name?: string): string {
  const scope = namespace === undefined ? '' : `/namespaces/${encodeURIComponent(namespace)}`;
  return `${groupPath(apiVersion)}${scope}/${plural}${name === undefined ? '' : `/${encodeURIComponent(name)}`}`;
}

/** Looks a kind up in the cluster's discovery. Resolves with undefined if the cluster does not serve it. */
export async function discover(
  client: Client,
  { apiVersion, kind }: Omit<Resource, 'plural'>,
  signal?: AbortSignal,
): Promise<(Resource & { namespaced: boolean }) | undefined> {
  try {
    const { resources } = await client.get(groupPath(apiVersion), discoverySchema, { signal });
    const found = resources?.find((resource) => resource.kind === kind && !resource.name.includes('/'));
    return found && { apiVersion, kind, plural: found.name, namespaced: found.namespaced };
  } catch (error) {
    if (hasStatus(error, 404)) return undefined;
    throw error;
  }
}

/** An ownerReference's apiVersion is free text from whoever made the object, so it must not shape the URL. */
function groupPath(apiVersion: string): string {
  const segments = apiVersion.split('/', 2).map((segment) => segment.replace(/[^a-z0-9.-]|^\./g, '-'));
  return `/${segments.length > 1 ? 'apis' : 'api'}/${segments.join('/')}`;
}
