import type { Session } from '../connection/session.js';
import { raw, sql } from '../sql.js';
import { LIVE_STEPS, WORKERS } from '../tables.js';
import { inStreamOf, streamHeads } from './streams.js';

// A quick step is leased in place: its row gets a worker, but keeps the state `available` and its entry in the
// claim index. An update that touches no indexed column costs half as much. Any other lease is listed: its state is
// `running`, and an index finds it by its worker.

/** The state of a live step `s`, as users see it. */
export const LIVE_STATE = raw(`CASE WHEN s.worker_id IS NULL THEN s.state ELSE 'running' END`);

/** Assignments that list the lease of a step `s`, if it has one. */
export const LIST_LEASE = sql`state = ${LIVE_STATE}, listed_worker_id = s.worker_id`;

/**
 * Selects the `tid` and `worker_id` of the leases in place that are ahead of their streams' first claimable steps.
 * That is nearly all of them, and any other gets there before it could be claimed again.
 */
export const LEASES_AT_HEADS = sql`
  WITH RECURSIVE ${streamHeads(raw('true'))}
  SELECT lease.* FROM heads h
  LEFT JOIN LATERAL (
    SELECT priority, position FROM ${LIVE_STEPS} s WHERE ${inStreamOf('h')} AND s.worker_id IS NULL
    ORDER BY priority, position LIMIT 1
  ) next ON true
  CROSS JOIN LATERAL (
    SELECT ctid AS tid, worker_id FROM ${LIVE_STEPS} s
    WHERE ${inStreamOf('h')} AND s.worker_id IS NOT NULL
      AND (s.priority, s.position) < (coalesce(next.priority, 2147483647), coalesce(next.position, 9223372036854775807))
    OFFSET 0
  ) lease`;

/** Whether a column `worker_id` names a worker whose lease has ended. */
const IS_ORPHAN = sql`worker_id NOT IN (SELECT id FROM ${WORKERS} WHERE NOT expired)`;

/** Lists the leases in place of dead workers, so that the sweep finds them. `everywhere` reads every available step. */
export async function listOrphans(session: Session, everywhere: boolean): Promise<void> {
  const leases = everywhere
    ? sql`SELECT ctid AS tid, worker_id FROM ${LIVE_STEPS} WHERE state = 'available' AND worker_id IS NOT NULL`
    : LEASES_AT_HEADS;
  await session.query(sql`
    UPDATE ${LIVE_STEPS} s SET ${LIST_LEASE} WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM ${LIVE_STEPS} WHERE ctid = ANY (ARRAY(SELECT tid FROM (${leases}) leases WHERE ${IS_ORPHAN}))
      FOR UPDATE SKIP LOCKED
    ))`);
}
