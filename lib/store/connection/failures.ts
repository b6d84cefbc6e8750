import { LEASE_GONE, UNSAFE_UPGRADE } from '../../../migrations/001-guards.sql.js';
import { DatabaseUnavailableError, SchemaVersionError, TransactionError } from '../../values/errors.js';
import { messageOf } from '../../values/text.js';

/** Connection trouble, lack of resources, shutdown, cancellation, a read-only server, a lock that did not come. */
const PASSING = /^(08|53|57|40|25006|25P0[34]|55P03)/;

/** The SQLSTATE of an error that the server sent. */
export function sqlState(error: unknown): string | undefined {
  const { severity, code } = (error ?? {}) as { severity?: string; code?: string };
  return severity === undefined ? undefined : code;
}

export function isDeadlock(error: unknown): boolean {
  return sqlState(error) === '40P01' || sqlState(error) === '40001';
}

export function isLockTimeout(error: unknown): boolean {
  return sqlState(error instanceof DatabaseUnavailableError ? error.cause : error) === '55P03';
}

export function isLeaseGone(error: unknown): boolean {
  return sqlState(error) === LEASE_GONE;
}

/** Whether a connection failed with no word from the server, which may therefore still hold its transaction. */
export function isSilence(error: unknown): boolean {
  return error instanceof DatabaseUnavailableError && sqlState(error.cause) === undefined;
}

/** Whether the server is read-only, as a primary is once a failover has demoted it. */
export function isReadOnly(error: unknown): boolean {
  return sqlState(error) === '25006';
}

/** Rethrows, with a refusal by the schema's guards as a SchemaVersionError. */
export function explainUnsafeUpgrade(error: unknown): never {
  throw sqlState(error) === UNSAFE_UPGRADE
    ? new SchemaVersionError(messageOf(error), { cause: error })
    : error;
}

export function unreachable(cause: unknown): DatabaseUnavailableError {
  const message = `Cyclone cannot connect to PostgreSQL (${messageOf(cause)}). Nothing was written.`;
  return new DatabaseUnavailableError(message, 'not-committed', { cause });
}

/** The embedded database turns away a statement that has waited too long behind an idle transaction. */
export function embeddedRefusal(error: unknown): TransactionError | undefined {
  return sqlState(error) === '55006' ? new TransactionError(messageOf(error)) : undefined;
}

/** Turns a driver's error into DatabaseUnavailableError if trying again could help. */
export function classify(error: unknown, couldCommit: boolean): unknown {
  const state = sqlState(error);
  if (state !== undefined && !PASSING.test(state)) return error;
  // The server may close a connection after it has committed; any other error of its own means a rollback.
  const unknown = couldCommit && (state === undefined || /^(08|57P|40003)/.test(state));
  const consequence = unknown ? 'The write may or may not have been committed.' : 'Nothing was written.';
  return new DatabaseUnavailableError(
    `PostgreSQL did not complete a statement (${messageOf(error)}). ${consequence}`,
    unknown ? 'unknown' : 'not-committed',
    { cause: error },
  );
}
