import { brand, CycloneError } from './cyclone.error.js';
import type { StoredError } from './stored-error.js';

/** No run has this id. */
export class RunNotFoundError extends CycloneError {
  static {
    brand(this, 'RunNotFoundError');
  }

  constructor(readonly runId: string) {
    super(
      'RUN_NOT_FOUND',
      `Run ${runId} was not found. Check the id; the run may have been purged, or its transaction may not have committed.`,
    );
  }
}

/** The awaited run failed. `failure` is what its step threw. */
export class RunFailedError extends CycloneError {
  static {
    brand(this, 'RunFailedError');
  }

  constructor(
    readonly runId: string,
    readonly failure: StoredError & { readonly nodeId?: string },
  ) {
    super(
      'RUN_FAILED',
      `Run ${runId} failed${failure.nodeId ? ` at node "${failure.nodeId}"` : ''}: ${failure.message}`,
    );
  }
}

/** The awaited run was cancelled. */
export class RunCancelledError extends CycloneError {
  static {
    brand(this, 'RunCancelledError');
  }

  constructor(
    readonly runId: string,
    readonly reason?: string,
  ) {
    super('RUN_CANCELLED', `Run ${runId} was cancelled${reason ? `: ${reason}` : '.'}`);
  }
}

/** The run completed, but its result node is absent or was skipped. */
export class NoOutputError extends CycloneError {
  static {
    brand(this, 'NoOutputError');
  }

  constructor(
    readonly runId: string,
    why: string,
  ) {
    super(
      'NO_OUTPUT',
      `Run ${runId} has no result: ${why}. Use finished() to wait for a run without reading a result.`,
    );
  }
}

/** The wait for a run ended before the run did. The run goes on. */
export class ResultTimeoutError extends CycloneError {
  static {
    brand(this, 'ResultTimeoutError');
  }

  constructor(
    readonly runId: string,
    readonly timeout: number,
  ) {
    super(
      'RESULT_TIMEOUT',
      `Run ${runId} did not finish within ${timeout} ms. It goes on: wait again, or cancel it.`,
    );
  }
}

/** The run has finished, or waits for no signal of that name. */
export class SignalRefusedError extends CycloneError {
  static {
    brand(this, 'SignalRefusedError');
  }

  constructor(message: string, options?: ErrorOptions) {
    super('SIGNAL_REFUSED', message, options);
  }
}

/** The run is in no state to be retried. */
export class RetryRefusedError extends CycloneError {
  static {
    brand(this, 'RetryRefusedError');
  }

  constructor(message: string, options?: ErrorOptions) {
    super('RETRY_REFUSED', message, options);
  }
}

/** Another run holds a key that this one needs. */
export class KeyConflictError extends CycloneError {
  static {
    brand(this, 'KeyConflictError');
  }

  constructor(message: string, options?: ErrorOptions) {
    super('KEY_CONFLICT', message, options);
  }
}
