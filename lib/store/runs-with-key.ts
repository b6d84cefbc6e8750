import type { Session } from './session.js';
import { sql } from './sql.js';
import { KEYS } from './tables.js';

/** The runs that hold a key, whatever its type and whatever their name. */
export async function readRunsWithKey(session: Session, key: string): Promise<string[]> {
  const rows = await session.query<{ id: string }>(
    sql`SELECT DISTINCT run_id AS id FROM ${KEYS} WHERE key = ${key}`,
  );
  return rows.map(({ id }) => id);
}
