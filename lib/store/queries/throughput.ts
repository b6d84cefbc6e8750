import type { Database } from '../connection/database.js';
import type { Session } from '../connection/session.js';
import { rows } from '../rows.js';
import { instant, millis, span, sql } from '../sql.js';
import { NOW, THROUGHPUT } from '../tables.js';

/** Milliseconds for which counts are kept. */
export const THROUGHPUT_KEPT = 8 * 86_400_000;

/** How many attempts ended in each way. */
export interface OutcomeCounts {
  completed: number;
  /** Failed, with another attempt to come. */
  retried: number;
  /** Failed for good. */
  discarded: number;
}

/** Adds to the current minute of each queue, and drops the minutes that are too old. */
export async function addThroughput(
  session: Session,
  byQueue: ReadonlyMap<string, OutcomeCounts>,
): Promise<void> {
  const added = rows([...byQueue], {
    queue: ['text', ([queue]) => queue],
    completed: ['bigint', ([, counts]) => counts.completed],
    retried: ['bigint', ([, counts]) => counts.retried],
    discarded: ['bigint', ([, counts]) => counts.discarded],
  });
  // All workers lock the queues in one order, and none waits for another's pruning.
  await session.query(sql`
    WITH pruned AS (
      DELETE FROM ${THROUGHPUT} WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM ${THROUGHPUT} WHERE minute < ${NOW} - ${span(THROUGHPUT_KEPT)}
        LIMIT 1000 FOR UPDATE SKIP LOCKED))
    )
    INSERT INTO ${THROUGHPUT} AS t (minute, queue, completed, retried, discarded)
    SELECT date_trunc('minute', ${NOW}), queue, completed, retried, discarded FROM (${added}) v ORDER BY queue
    ON CONFLICT (minute, queue) DO UPDATE SET completed = t.completed + excluded.completed,
      retried = t.retried + excluded.retried, discarded = t.discarded + excluded.discarded`);
}

/** The counts from `since` on, summed in intervals of `every` milliseconds. Empty intervals are left out. */
export function readThroughput(
  db: Database,
  { since, every, queue }: { since: number; every: number; queue?: string },
): Promise<(OutcomeCounts & { at: number })[]> {
  return db.report(sql`
    SELECT ${millis(sql`start`)} AS at, completed, retried, discarded FROM (
      SELECT date_bin(${span(every)}, minute, 'epoch') AS start,
        sum(completed) AS completed, sum(retried) AS retried, sum(discarded) AS discarded
      FROM ${THROUGHPUT} WHERE minute >= ${instant(since)} AND coalesce(queue = ${queue ?? null}::text, true)
      GROUP BY 1
    ) t`);
}
