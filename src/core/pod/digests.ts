// Short digests of hooks and commands, by which a stored stop or failure is matched to the workload as it is now.
// StopReports and published reports hold them, so a change in how they are made would forget what those say. They are
// too short to confirm a guess at a password.
import { sha256 } from '../../base/sha256.js';
import { identityOf } from '../workload/handler-identity.js';
import type { HookName } from '../workload/settings.js';
import type { Container, Handler, Workload } from '../workload/workload.js';

/** Every container of a pod template, with the digest of each hook that it has. */
export type HookDigests = readonly ({ readonly name: string } & Partial<Record<HookName, string>>)[];

/** The digest of a hook that a template lacks, and that another webhook therefore added to the pod. */
export const NOT_IN_TEMPLATE = 'none';

/** A digest of what decides how a container stops: its hooks as their author wrote them, its command and its arguments. */
export function containerDigest({ hooks, spec }: Pick<Container, 'hooks' | 'spec'>): string {
  const handlers = hooks.map(({ name, handler }) => [name, identityOf(handler)]);
  const hash = fnv1a(JSON.stringify([handlers, spec.command ?? [], spec.args ?? []]));
  return ((hash >>> 16) ^ (hash & 0xffff)).toString(16).padStart(4, '0');
}

export function hookDigests({ containers }: Workload): HookDigests {
  return containers.map(({ name, hooks }) => ({
    name,
    ...Object.fromEntries(hooks.map((one) => [one.name, hookDigest(one.handler)])),
  }));
}

export function digestOf(digests: HookDigests, { container, hook }: { container: string; hook: HookName }): string {
  return digests.find(({ name }) => name === container)?.[hook] ?? NOT_IN_TEMPLATE;
}

function hookDigest(handler: Handler): string {
  const identity = identityOf(handler);
  if (typeof identity !== 'object' || !('request' in identity))
    return sha256(JSON.stringify(identity), 'hex').slice(0, 6);
  // Published reports digest a request as the text that the API server gives for it, which has no empty field.
  const [scheme, host, port, path, pairs] = identity.request;
  const httpHeaders = pairs.length > 0 ? pairs.map(([name, value]) => ({ name, value })) : undefined;
  const text = JSON.stringify({ scheme, host: host === '' ? undefined : host, port, path, httpHeaders });
  return sha256(JSON.stringify(text), 'hex').slice(0, 6);
}

/** The 32-bit FNV-1a hash of a text's UTF-16 code units. */
export function fnv1a(text: string): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  return hash >>> 0;
}
