// Short digests of a template's hooks, by which a failure is matched to the hook as it was written then.
import type { HookName } from '../workload/settings.js';
import type { Handler, Workload } from '../workload/workload.js';

/** Gives the SHA-256 of a text in hexadecimal. The core imports nothing from Node, so its caller supplies this. */
export type Sha256 = (text: string, encoding: 'hex') => string;

/** Every container of a pod template, with the digest of each hook that it has. */
export type HookDigests = readonly ({ readonly name: string } & Partial<Record<HookName, string>>)[];

/** The digest of a hook that a template lacks, and that another webhook therefore added to the pod. */
export const NOT_IN_TEMPLATE = 'none';

/** This list fixes the order of keys, which differs between a template and its ControllerRevision. */
const HTTP_GET_FIELDS = ['scheme', 'host', 'port', 'path', 'httpHeaders', 'name', 'value'];

/**
 * Published reports carry these digests, so a change in how they are made would forget every failure. They are too
 * short to confirm a guess at a password in a hook.
 */
export function hookDigests({ containers }: Workload, sha256: Sha256): HookDigests {
  const digest = (handler: Handler): string => sha256(JSON.stringify(canonical(handler)), 'hex').slice(0, 6);
  return containers.map(({ name, hooks }) => ({
    name,
    ...Object.fromEntries(hooks.map((one) => [one.name, digest(one.handler)])),
  }));
}

export function digestOf(digests: HookDigests, { container, hook }: { container: string; hook: HookName }): string {
  return digests.find(({ name }) => name === container)?.[hook] ?? NOT_IN_TEMPLATE;
}

function canonical(handler: Handler): unknown {
  if (handler.type === 'exec') return handler.command;
  if (handler.type === 'httpGet') return JSON.stringify(handler.request, HTTP_GET_FIELDS);
  return handler.type === 'sleep' ? handler.seconds : handler.type;
}
