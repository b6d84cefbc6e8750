import { DatabaseUnavailableError } from '../../values/errors.js';
import { raw } from '../sql.js';
import type { Session } from './session.js';

/** Runs part of a transaction so that its failure leaves the rest usable. */
export async function withSavepoint(session: Session, work: () => Promise<void>): Promise<void> {
  await session.query(raw('SAVEPOINT cyclone'));
  try {
    await work();
  } catch (error) {
    if (!(error instanceof DatabaseUnavailableError))
      await session.query(raw('ROLLBACK TO SAVEPOINT cyclone; RELEASE SAVEPOINT cyclone'));
    throw error;
  }
  await session.query(raw('RELEASE SAVEPOINT cyclone'));
}
