import type { Session } from './session.js';
import { sql } from './sql.js';
import { RETIRED_KINDS } from './tables.js';

/**
 * Every statement that makes new work reads this table. So the lock comes only once each transaction that has
 * made some has ended, and no more is made until this transaction ends.
 */
export async function holdProducers(session: Session): Promise<void> {
  await session.query(sql`LOCK TABLE ${RETIRED_KINDS} IN ACCESS EXCLUSIVE MODE`);
}

export async function markRetired(session: Session, kind: string): Promise<boolean> {
  const added = await session.query(
    sql`INSERT INTO ${RETIRED_KINDS} (kind) VALUES (${kind}) ON CONFLICT DO NOTHING RETURNING 1`,
  );
  return added.length > 0;
}

export async function unmarkRetired(session: Session, kind: string): Promise<boolean> {
  const removed = await session.query(sql`DELETE FROM ${RETIRED_KINDS} WHERE kind = ${kind} RETURNING 1`);
  return removed.length > 0;
}
