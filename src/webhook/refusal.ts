import { GracekeeperError } from '../base/errors.js';

/** An HTTP error in place of a review. Its message never quotes the body, so it is safe to log. */
export class Refusal extends GracekeeperError {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super('refused', message);
  }
}
