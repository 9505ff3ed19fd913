import { GracekeeperError } from '../../base/errors.js';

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

/** These limits are far above real use: the API server stores no object over 3 MiB, and a CRD's schema nests about 40 deep. */
export const MAX_FILE_MIB = 64;
export const MAX_FILE_BYTES = MAX_FILE_MIB * 2 ** 20;
export const MAX_DEPTH = 200;

/** What a file's aliases may add to it when they are written out, each value counting as at least 16 bytes. */
export const MAX_ALIAS_MIB = 16;

/** How much more a file may grow, as aliases are written out and lines are indented. Its documents share one budget. */
export interface ExpansionBudget {
  aliasBytes: number;
  indentationBytes: number;
}
