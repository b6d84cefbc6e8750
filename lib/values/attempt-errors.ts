import { brand, CycloneError } from './cyclone.error.js';

/** An attempt ran past its timeout. */
export class StepTimeoutError extends CycloneError {
  static {
    brand(this, 'StepTimeoutError');
  }

  constructor(readonly timeout: number) {
    super(
      'STEP_TIMEOUT',
      `The attempt timed out after ${timeout} ms. Raise the step's "timeout" if it needs longer.`,
    );
  }
}

/** The reason on `ctx.signal` when an attempt must stop early. */
export class StepAbortedError extends CycloneError {
  static {
    brand(this, 'StepAbortedError');
  }

  constructor(readonly reason: 'cancelled' | 'shutdown' | 'lease-lost') {
    super('STEP_ABORTED', `The attempt was aborted (${reason}). Stop its work and return.`);
  }
}

/**
 * Throw it from a handler to fail the step without further attempts.
 *
 * @example
 * if (card.expired) throw new NonRetryableError('The card has expired');
 */
export class NonRetryableError extends CycloneError {
  static {
    brand(this, 'NonRetryableError');
  }

  constructor(message: string = 'The step failed and must not be retried.', options?: ErrorOptions) {
    super('NON_RETRYABLE', message, options);
  }
}
