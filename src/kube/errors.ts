import { GracekeeperError } from '../base/errors.js';

/** The API server answered, and refused. */
export class ApiError extends GracekeeperError {
  constructor(
    readonly status: number,
    message: string,
    /** The `metadata.continue` that comes with a 410: it resumes a list whose own token has expired. */
    readonly resumeToken?: string,
    /** The answer's `Retry-After` header. */
    readonly retryAfterSeconds?: number,
  ) {
    super('cluster-refused', message);
  }
}

/** No whole answer came: the connection was refused, broke, timed out or failed TLS. */
export class UnreachableError extends GracekeeperError {
  constructor(server: string, cause: unknown) {
    super('cluster-unreachable', `cannot reach the cluster at ${server}: ${describe(cause)}`, { cause });
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** Whether the other end closed or reset a connection that had been made. */
export function isDropped(error: unknown): boolean {
  const cause = error instanceof UnreachableError ? error.cause : undefined;
  return cause instanceof Error && 'code' in cause && (cause.code === 'ECONNRESET' || cause.code === 'EPIPE');
}

function describe(cause: unknown): string {
  // A name with several addresses fails with one error for each, under an empty message.
  if (cause instanceof AggregateError) return describe(cause.errors[0]);
  return (cause instanceof Error ? cause.message : String(cause)).trim().replace(/\s+/g, ' ');
}
