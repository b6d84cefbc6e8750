import type pg from 'pg';
import type { TestDatabase } from '../../support/database.js';
import { countOf } from '../../support/rows.js';
import { until } from '../../support/until.js';

export function untilCount(db: TestDatabase, from: string, count: number) {
  return until(async () => (await countOf(db, from)) === count, { message: `${count} rows in ${from}` });
}

/** Resolves once no gate is waiting to be examined. */
export function examined(db: TestDatabase) {
  return untilCount(db, 'cyclone_gate_checks WHERE due_at <= cyclone_now()', 0);
}

/** Resolves once some statement is waiting for a lock that the client holds. */
export async function untilBlocking(db: TestDatabase, client: pg.Client) {
  const { rows } = await client.query('SELECT pg_backend_pid() AS pid');
  await until(() => countOf(db, `pg_stat_activity WHERE ${rows[0].pid} = ANY (pg_blocking_pids(pid))`));
}
