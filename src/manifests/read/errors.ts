import { GracekeeperError, messageOf } from '../../base/errors.js';

/** Input that cannot be read. The message gives the cause; whoever catches it knows the file. */
export class InputError extends GracekeeperError {
  constructor(
    message: string,
    /** Where in the document's text the cause is. */
    readonly offset?: number,
  ) {
    super('unreadable-input', message);
  }
}

/** Input past one of the limits. Its message is the whole cause, where a parser's may be a symptom. */
export class LimitError extends InputError {}

const SYSTEM_CAUSES = new Map([
  ['ENOENT', 'no such file or folder'],
  ['ENOTDIR', 'no such file or folder'],
  ['EACCES', 'permission denied'],
  ['EISDIR', 'is a folder, not a file'],
  ['ELOOP', 'is a symbolic link that leads back to itself'],
]);

export function codeOf(error: unknown): string {
  return error instanceof Error && 'code' in error ? String(error.code) : '';
}

/** The cause of a file error in plain words. Node's own messages repeat the path and name a system call. */
export function causeOf(error: unknown): string {
  return SYSTEM_CAUSES.get(codeOf(error)) ?? messageOf(error);
}
