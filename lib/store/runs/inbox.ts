import type { RunEvent } from '../../run/events.js';
import type { Session } from '../connection/session.js';
import { anyId, isSupported } from '../fragments.js';
import { arrayOf } from '../rows.js';
import { sql, type Sql } from '../sql.js';
import { INBOX, NOW, RUNS } from '../tables.js';

/** Removes and gives the waiting events of runs that the caller has locked, oldest first. */
export async function takeMessages(
  session: Session,
  runIds: readonly string[],
): Promise<Map<string, RunEvent[]>> {
  const taken = await session.query<{ runId: string; events: RunEvent[] }>(sql`
    WITH taken AS (DELETE FROM ${INBOX} WHERE run_id = ${anyId(runIds)} RETURNING *)
    SELECT run_id AS "runId", json_agg(event ORDER BY id) AS events FROM taken GROUP BY run_id`);
  return new Map(taken.map(({ runId, events }) => [runId, events]));
}

/** Runs with waiting events that this engine can handle. Events for a run that was purged are deleted on the way. */
export async function runsWithMessages(
  session: Session,
  features: readonly string[],
  { except, limit }: { readonly except: readonly string[]; readonly limit: number },
): Promise<string[]> {
  const found = await session.query<{ id: string }>(sql`
    WITH addressed AS MATERIALIZED (
      SELECT * FROM (
        SELECT run_id, (SELECT ${isSupported(features)} FROM ${RUNS} r WHERE r.id = i.run_id) AS supported
        FROM (SELECT DISTINCT ON (run_id) run_id FROM ${INBOX} ORDER BY run_id) i OFFSET 0
      ) a
      WHERE supported IS NOT false AND run_id <> ALL (${arrayOf(except)}::uuid[]) LIMIT ${limit}
    ), orphaned AS (
      DELETE FROM ${INBOX} WHERE run_id = ANY (ARRAY(SELECT run_id FROM addressed WHERE supported IS NULL))
    )
    SELECT run_id AS id FROM addressed WHERE supported`);
  return found.map(({ id }) => id);
}

export const INBOX_DUE: Sql = sql`(SELECT ${NOW} FROM ${INBOX} ORDER BY run_id LIMIT 1)`;
