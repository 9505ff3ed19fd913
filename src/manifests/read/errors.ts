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
