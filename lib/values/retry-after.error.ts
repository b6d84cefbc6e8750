import { brand, CycloneError } from './cyclone.error.js';
import { type Duration, toMilliseconds } from './duration.js';

/**
 * Throw it from a handler to fail the attempt and choose the delay before the next.
 *
 * @example
 * if (response.status === 429) throw new RetryAfterError('30s');
 */
export class RetryAfterError extends CycloneError {
  static {
    brand(this, 'RetryAfterError');
  }

  /** In milliseconds. */
  readonly delay: number;

  constructor(duration: Duration, message?: string, options?: ErrorOptions) {
    const delay = toMilliseconds(duration, "RetryAfterError's delay");
    super('RETRY_AFTER', message ?? `The step asked to be retried after ${delay} ms.`, options);
    this.delay = delay;
  }
}
