// Stored reports carry these digests, so a change in how they are made would make every recorded stop cease to count.
import { identityOf } from '../workload/handler-identity.js';
import type { Container } from '../workload/workload.js';

/**
 * A digest of what decides how a container stops: its hooks as their author wrote them, its command and its arguments.
 * It has 16 bits, so that countless passwords in a command give the same one.
 */
export function containerDigest({ hooks, spec }: Container): string {
  const handlers = hooks.map(({ name, handler }) => [name, identityOf(handler)]);
  const hash = fnv1a(JSON.stringify([handlers, spec.command ?? [], spec.args ?? []]));
  return ((hash >>> 16) ^ (hash & 0xffff)).toString(16).padStart(4, '0');
}

/** The 32-bit FNV-1a hash of a text's UTF-16 code units. The core cannot import Node's hashes. */
export function fnv1a(text: string): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  return hash >>> 0;
}
