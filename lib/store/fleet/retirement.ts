import type { Session } from '../connection/session.js';
import { sql } from '../sql.js';
import { RETIRED_KINDS, RETIREMENTS } from '../tables.js';
import { readWorkersLacking, refuseIfLacking } from './features.js';

/** Producers queue behind `holdProducers` while it waits, so it may wait only this many milliseconds at a time. */
export const PRODUCER_LOCK_TIMEOUT = 100;

/**
 * Every statement that makes new work reads this table. So the lock comes only once each transaction that has
 * made some has ended, and no more is made until this transaction ends.
 */
export async function holdProducers(session: Session): Promise<void> {
  await session.query(sql`LOCK TABLE ${RETIRED_KINDS} IN ACCESS EXCLUSIVE MODE`);
  await session.query(sql`UPDATE ${RETIREMENTS} SET count = count + 1`);
}

/** In a transaction that keeps one snapshot, fails with a serialization error if `holdProducers` has run since. */
export const SNAPSHOT_IS_CURRENT = sql`(
  SELECT true FROM ${RETIREMENTS} WHERE current_setting('transaction_isolation') <> 'read committed' FOR SHARE)`;

/** For a transaction that is about to do what every live worker must understand. */
export async function requireOfWorkers(session: Session, features: readonly string[]): Promise<void> {
  await session.query(sql`LOCK TABLE ${RETIRED_KINDS} IN ACCESS SHARE MODE`);
  refuseIfLacking(await readWorkersLacking(session, features));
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

export async function retiredAmong(session: Session, kinds: readonly string[]): Promise<string[]> {
  const found = await session.query<{ kind: string }>(
    sql`SELECT kind FROM ${RETIRED_KINDS} WHERE kind = ANY (${kinds}::text[])`,
  );
  return found.map(({ kind }) => kind);
}
