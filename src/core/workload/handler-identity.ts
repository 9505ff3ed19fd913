import { valueAt } from '../../base/path.js';
import type { Handler } from './workload.js';

type RequestIdentity = [scheme: unknown, host: unknown, port: unknown, path: unknown, headers: unknown[][]];
type HandlerIdentity = readonly unknown[] | number | string | { request: RequestIdentity };

/**
 * A handler as a value that is the same wherever the hook is. The API server fills in a request's defaults, which a
 * hook that was wrapped offline lacks. Stored reports hold digests of this, so it must not change.
 */
export function identityOf(handler: Handler): HandlerIdentity {
  if (handler.type === 'exec') return handler.command;
  if (handler.type !== 'httpGet') return handler.type === 'sleep' ? handler.seconds : handler.type;
  const { scheme, host, port, path, httpHeaders } = handler.request;
  const headers = Array.isArray(httpHeaders) ? httpHeaders : [];
  const pairs = headers.map((header) => [valueAt(header, ['name']), valueAt(header, ['value'])]);
  return { request: [scheme ?? 'HTTP', host ?? '', port, path || '/', pairs] };
}
