/** A fault that the user can put right. Its message names the cause, and is all that the command line prints. */
export class GracekeeperError extends Error {
  constructor(
    readonly code: string,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
    this.name = new.target.name;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a system error, such as ENOENT. It is empty for any other error. */
export function codeOf(error: unknown): string {
  return error instanceof Error && 'code' in error ? String(error.code) : '';
}

const SYSTEM_CAUSES = new Map([
  ['ENOENT', 'no such file or folder'],
  ['ENOTDIR', 'no such file or folder'],
  ['EACCES', 'permission denied'],
  ['EISDIR', 'is a folder, not a file'],
  ['ELOOP', 'is a symbolic link that leads back to itself'],
]);

/** The cause of a file error in plain words. Node's own messages repeat the path and name a system call. */
export function causeOf(error: unknown): string {
  return SYSTEM_CAUSES.get(codeOf(error)) ?? messageOf(error);
}
