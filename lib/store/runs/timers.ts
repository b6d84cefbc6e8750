import type { Session } from '../connection/session.js';
import { isSupported } from '../fragments.js';
import { arrayOf } from '../arrays.js';
import { sql, type Sql } from '../sql.js';
import type { Stream } from '../steps/streams.js';
import { LIVE_STEPS, NEXT_POSITION, NOW, RUNS } from '../tables.js';

// Planned for an empty table, `min(run_at)` would read every delayed step at each poll.
export const WAIT_DUE = sql`least(
  (SELECT run_at FROM ${LIVE_STEPS} WHERE state = 'scheduled' ORDER BY run_at LIMIT 1), (SELECT min(wake_at) FROM ${RUNS}))`;

export const DEADLINE_DUE = sql`(SELECT min(deadline_at) FROM ${LIVE_STEPS})`;

/** Makes delayed steps available, in the order that they came due. */
export function promoteDueSteps(
  session: Session,
  limit: number,
): Promise<Pick<Stream, 'kind' | 'queue' | 'priority'>[]> {
  return session.query(sql`
    WITH due AS MATERIALIZED (
      SELECT tid, ${NEXT_POSITION} AS position FROM (
        SELECT * FROM (
          SELECT ctid AS tid, run_at, position FROM ${LIVE_STEPS} WHERE state = 'scheduled' AND run_at <= ${NOW}
          ORDER BY run_at LIMIT ${limit} FOR UPDATE SKIP LOCKED
        ) locked ORDER BY run_at, position
      ) ordered
    ), promoted AS (
      UPDATE ${LIVE_STEPS} s SET state = 'available', position = due.position FROM due WHERE s.ctid = due.tid
      RETURNING s.kind, s.queue, s.priority
    )
    SELECT kind, queue, min(priority) AS priority FROM promoted GROUP BY kind, queue`);
}

/** Runs whose delay, sleep, timeout or deadline has come. */
export async function dueRuns(
  session: Session,
  features: readonly string[],
  { except, limit }: { readonly except: readonly string[]; readonly limit: number },
): Promise<string[]> {
  const found = await session.query<{ id: string }>(sql`
    SELECT id FROM ${RUNS} r
    WHERE wake_at <= ${NOW} AND ${isSupported(features)} AND id <> ALL (${arrayOf(except)}::uuid[])
    ORDER BY wake_at LIMIT ${limit}`);
  return found.map(({ id }) => id);
}

/** A condition on live steps `s`: plain jobs past their deadline. */
export function overdueJobs(limit: number): Sql {
  return sql`s.ctid = ANY (ARRAY(
    SELECT ctid FROM ${LIVE_STEPS} WHERE deadline_at <= ${NOW} ORDER BY deadline_at LIMIT ${limit} FOR UPDATE SKIP LOCKED))`;
}
