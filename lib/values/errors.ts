import type { StandardSchemaV1 } from '@standard-schema/spec';
import { brand, CycloneError } from './cyclone.error.js';
import type { StoredError } from './stored-error.js';

export { CycloneError };

/** The module's options, or the set of providers, cannot work. */
export class ConfigurationError extends CycloneError {
  static {
    brand(this, 'ConfigurationError');
  }

  constructor(message: string, options?: ErrorOptions) {
    super('CONFIGURATION', message, options);
  }
}

/** A step, workflow or schedule is declared wrongly. */
export class DefinitionError extends CycloneError {
  static {
    brand(this, 'DefinitionError');
  }

  constructor(message: string, options?: ErrorOptions) {
    super('DEFINITION', message, options);
  }
}

/** A call was given a value that it cannot use. */
export class InvalidArgumentError extends CycloneError {
  static {
    brand(this, 'InvalidArgumentError');
  }

  constructor(message: string, options?: ErrorOptions) {
    super('INVALID_ARGUMENT', message, options);
  }
}

/** A value cannot be stored as it is. `path` is like `items[0].price`, and empty for the whole value. */
export class PayloadError extends CycloneError {
  static {
    brand(this, 'PayloadError');
  }

  constructor(
    message: string,
    readonly path: string,
    options?: ErrorOptions,
  ) {
    super('PAYLOAD', message, options);
  }
}

/** A value failed its schema. `path` is that of the first issue. */
export class ValidationError extends PayloadError {
  static {
    brand(this, 'ValidationError');
  }

  override readonly code: string = 'VALIDATION';

  constructor(
    message: string,
    path: string,
    readonly issues: readonly StandardSchemaV1.Issue[] = [],
  ) {
    super(message, path);
  }
}

/** One of the stated limits was passed. A payload's size and nesting throw `PayloadError`. */
export class LimitExceededError extends CycloneError {
  static {
    brand(this, 'LimitExceededError');
  }

  constructor(message: string, options?: ErrorOptions) {
    super('LIMIT_EXCEEDED', message, options);
  }
}

/** No handler or declaration is known for a kind. */
export class UnknownKindError extends CycloneError {
  static {
    brand(this, 'UnknownKindError');
  }

  constructor(readonly kind: string) {
    super(
      'UNKNOWN_KIND',
      `No step of kind "${kind}" is known. Check the name and its version, start a worker that serves it, or list it under "declare".`,
    );
  }
}

/** No workflow is registered under a name. */
export class UnknownWorkflowError extends CycloneError {
  static {
    brand(this, 'UnknownWorkflowError');
  }

  constructor(readonly workflow: string) {
    super(
      'UNKNOWN_WORKFLOW',
      `No workflow named "${workflow}" is registered. Add its class to a module's providers, or pass it to CycloneModule.forFeature.`,
    );
  }
}

/** New work needs a kind that has been retired. */
export class KindRetiredError extends CycloneError {
  static {
    brand(this, 'KindRetiredError');
  }

  constructor(readonly kinds: readonly string[]) {
    super(
      'KIND_RETIRED',
      `Retired kinds take no new work: ${kinds.join(', ')}. Use a current version, or undo the retirement.`,
    );
  }
}

/** A kind cannot be retired yet. `runIds` is a sample of the runs that need it. */
export class KindInUseError extends CycloneError {
  static {
    brand(this, 'KindInUseError');
  }

  constructor(
    readonly kind: string,
    why: string,
    readonly runIds: readonly string[] = [],
  ) {
    super('KIND_IN_USE', `Kind "${kind}" cannot be retired: ${why}`);
  }
}

/** An app that has no handlers was asked to work. */
export class ProducerOnlyError extends CycloneError {
  static {
    brand(this, 'ProducerOnlyError');
  }

  constructor(message: string, options?: ErrorOptions) {
    super('PRODUCER_ONLY', message, options);
  }
}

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

export class ScheduleNotFoundError extends CycloneError {
  static {
    brand(this, 'ScheduleNotFoundError');
  }

  constructor(readonly schedule: string) {
    super(
      'SCHEDULE_NOT_FOUND',
      `There is no schedule named "${schedule}". List the schedules; a decorator's appears once a worker has started.`,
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

/** The given transaction cannot be used. */
export class TransactionError extends CycloneError {
  static {
    brand(this, 'TransactionError');
  }

  constructor(message: string, options?: ErrorOptions) {
    super('TRANSACTION', message, options);
  }
}

/** The database did not answer. With `outcome` 'unknown', the write may have committed. */
export class DatabaseUnavailableError extends CycloneError {
  static {
    brand(this, 'DatabaseUnavailableError');
  }

  constructor(
    message: string,
    readonly outcome: 'unknown' | 'not-committed',
    options?: ErrorOptions,
  ) {
    super('DATABASE_UNAVAILABLE', message, options);
  }
}

/** The database's schema does not fit this build. */
export class SchemaVersionError extends CycloneError {
  static {
    brand(this, 'SchemaVersionError');
  }

  constructor(message: string, options?: ErrorOptions) {
    super('SCHEMA_VERSION', message, options);
  }
}

/** The work needs an engine feature that this build or database lacks. */
export class FeatureUnsupportedError extends CycloneError {
  static {
    brand(this, 'FeatureUnsupportedError');
  }

  constructor(message: string, options?: ErrorOptions) {
    super('FEATURE_UNSUPPORTED', message, options);
  }
}

/** The client was used after its app shut down. */
export class ClientClosedError extends CycloneError {
  static {
    brand(this, 'ClientClosedError');
  }

  constructor() {
    super(
      'CLIENT_CLOSED',
      'The Cyclone client is closed because its app has shut down. Make this call before onApplicationShutdown.',
    );
  }
}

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
