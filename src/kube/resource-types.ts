// Resolves a resource type as kubectl's users type it: `deploy`, `Deployment`, `deployments.apps` or `deployment.v1.apps`.
import * as z from 'zod';
import type { Client } from './client.js';
import { hasStatus } from './errors.js';
import type { Resource } from './resources.js';

/** A resource in its preferred version, and its API group, such as `apps`. The core group's name is empty. */
export interface GroupKind extends Resource {
  readonly group: string;
}

const versionSchema = z.object({ version: z.string() });
const groupsSchema = z.object({ groups: z.array(z.object({ name: z.string(), preferredVersion: versionSchema })) });
const resourcesSchema = z.object({
  resources: z
    .array(z.object({ name: z.string(), kind: z.string(), shortNames: z.array(z.string()).optional() }))
    .nullish(),
});

/** Asks the cluster's API groups in its own order of priority. Resolves with undefined if none has the type. */
export async function resolveType(client: Client, type: string, signal?: AbortSignal): Promise<GroupKind | undefined> {
  const [wanted = '', ...qualifiers] = type.toLowerCase().split('.');
  const groupPrefix = qualifiers.join('.').replace(/^v\d+((alpha|beta)\d+)?(\.|$)/, '');
  const { groups } = await client.get('/apis', groupsSchema, { signal });
  for (const { name: group, preferredVersion } of [{ name: '', preferredVersion: { version: 'v1' } }, ...groups]) {
    if (!group.startsWith(groupPrefix)) continue;
    const apiVersion = group === '' ? preferredVersion.version : `${group}/${preferredVersion.version}`;
    const path = `/${group === '' ? 'api' : 'apis'}/${apiVersion}`;
    const served = await client.get(path, resourcesSchema, { signal }).catch((error: unknown) => {
      // An aggregated API that is down, as metrics-server often is, must not hide the groups after it.
      if (hasStatus(error, 404, 503)) return undefined;
      throw error;
    });
    const found = served?.resources?.find(
      ({ name, kind, shortNames = [] }) =>
        !name.includes('/') && [name, kind.toLowerCase(), ...shortNames].includes(wanted),
    );
    if (found) return { group, apiVersion, kind: found.kind, plural: found.name };
  }
  return undefined;
}
