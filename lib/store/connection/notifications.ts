import { arrayOf } from '../arrays.js';
import { sql } from '../sql.js';
import type { Session } from './session.js';

export async function notify(session: Session, channel: string, payload: string): Promise<void> {
  await session.query(sql`SELECT pg_notify(${channel}, ${payload})`);
}

export async function currentTransaction(session: Session): Promise<string> {
  const [row] = await session.query<{ id: string }>(sql`SELECT pg_current_xact_id()::text AS id`);
  return row!.id;
}

/**
 * Those of the transactions that have ended. A commit is logged a moment before other sessions can see its
 * rows, so this goes by the snapshot.
 */
export function endedTransactions(
  session: Session,
  ids: readonly string[],
): Promise<{ id: string; committed: boolean }[]> {
  return session.query(sql`
    SELECT id::text, pg_xact_status(id) IS DISTINCT FROM 'aborted' AS committed
    FROM unnest(${arrayOf(ids)}::xid8[]) id WHERE pg_visible_in_snapshot(id, pg_current_snapshot())`);
}
