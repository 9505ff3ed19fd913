import { GracekeeperError } from '../base/errors.js';

/** A request that gets an HTTP error in place of a review. Its message never quotes the body, so it is safe to log. */
export class BadRequest extends GracekeeperError {
  constructor(
    readonly statusCode: number,
    message: string,
  ) {
    super('refused', message);
  }
}
