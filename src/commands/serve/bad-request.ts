import { GracekeeperError } from '../../base/errors.js';
import type { GiveUpReason } from './decision.js';

/** A request that gets an HTTP error in place of a review. Its message never quotes the body, so it is safe to log. */
export class BadRequest extends GracekeeperError {
  constructor(
    readonly statusCode: number,
    message: string,
    /** This is set where the request may be a sound review, and we are the ones who cannot take it. */
    readonly gaveUp?: GiveUpReason,
  ) {
    super('refused', message);
  }
}
