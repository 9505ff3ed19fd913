import { valueAt } from '../../base/path.js';
import type { Handler } from './workload.js';

/**
 * A handler as a value that is the same wherever the hook is. The API server fills in a request's defaults, which a
 * hook that was wrapped offline lacks. StopReports hold digests of this, so a change makes their stops cease to count.
 */
export function identityOf(handler: Handler): unknown {
  if (handler.type === 'exec') return handler.command;
  if (handler.type !== 'httpGet') return handler.type === 'sleep' ? handler.seconds : handler.type;
  const { scheme, host, port, path, httpHeaders } = handler.request;
  const headers = Array.isArray(httpHeaders) ? httpHeaders : [];
  const pairs = headers.map((header) => [valueAt(header, ['name']), valueAt(header, ['value'])]);
  return { request: [scheme ?? 'HTTP', host ?? '', port, path || '/', pairs] };
}
