// Stored reports carry these digests, so a change in how they are made would make every recorded stop cease to count.
import { valueAt } from '../../base/path.js';
import type { Container, Handler } from '../model/workload.js';

/**
 * A digest of what decides how a container stops: its hooks as their author wrote them, its command and its arguments.
 * It has 16 bits, so that countless passwords in a command give the same one.
 */
export function containerDigest({ hooks, spec }: Container): string {
  const handlers = hooks.map(({ name, handler }) => [name, canonical(handler)]);
  const hash = fnv1a(JSON.stringify([handlers, spec.command ?? [], spec.args ?? []]));
  return ((hash >>> 16) ^ (hash & 0xffff)).toString(16).padStart(4, '0');
}

/** The API server fills in a request's defaults, which a hook that was wrapped offline lacks. */
function canonical(handler: Handler): unknown {
  if (handler.type === 'exec') return handler.command;
  if (handler.type !== 'httpGet') return handler.type === 'sleep' ? handler.seconds : handler.type;
  const { scheme, host, port, path, httpHeaders } = handler.request;
  const headers = Array.isArray(httpHeaders) ? httpHeaders : [];
  const pairs = headers.map((header) => [valueAt(header, ['name']), valueAt(header, ['value'])]);
  return { request: [scheme ?? 'HTTP', host ?? '', port, path || '/', pairs] };
}

/** The 32-bit FNV-1a hash of a text's UTF-16 code units. The core cannot import Node's hashes. */
export function fnv1a(text: string): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  return hash >>> 0;
}
