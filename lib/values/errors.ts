import type { StandardSchemaV1 } from '@standard-schema/spec';
import { brand, CycloneError } from './cyclone.error.js';

export * from './attempt-errors.js';
export * from './run-errors.js';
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

/** No schedule has this name. */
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
