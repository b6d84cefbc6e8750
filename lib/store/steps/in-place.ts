import type { Session } from '../connection/session.js';
import { FENCE, LEASE_COLUMNS, located } from '../fragments.js';
import { raw, sql } from '../sql.js';
import { LEASES_AT_HEADS, LIVE_STEPS, WORKERS } from '../tables.js';
import { updateLeased, type LeasedStep } from './leases.js';

// A quick step is leased in place: its row gets a worker, but keeps the state `available` and its entry in the
// claim index. An update that touches no indexed column costs half as much. Any other lease is listed: its state is
// `running`, and an index finds it by its worker.

/** The state of a live step `s`, as users see it. */
export const LIVE_STATE = raw(`CASE WHEN s.worker_id IS NULL THEN s.state ELSE 'running' END`);

/** Assignments that list the lease of a step `s`, if it has one. */
export const LIST_LEASE = sql`state = ${LIVE_STATE}, listed_worker_id = s.worker_id`;

/**
 * Lists what dead workers have leased in place, so that the sweep finds it. `everywhere` reads every available step;
 * without it, a lease behind waiting steps is found once those have been claimed.
 */
export async function listOrphans(session: Session, everywhere: boolean): Promise<void> {
  const leases = everywhere
    ? sql`(SELECT ctid AS tid, worker_id FROM ${LIVE_STEPS} WHERE state = 'available' AND worker_id IS NOT NULL)`
    : LEASES_AT_HEADS;
  await session.query(sql`
    UPDATE ${LIVE_STEPS} s SET ${LIST_LEASE} WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM ${LIVE_STEPS} WHERE ctid = ANY (ARRAY(
        SELECT tid FROM ${leases} l WHERE worker_id NOT IN (SELECT id FROM ${WORKERS} WHERE NOT expired)
      )) FOR UPDATE SKIP LOCKED
    ))`);
}

/** For steps that have turned out slow. One that is locked is left for the next time. */
export function listLeases(session: Session, steps: readonly LeasedStep[]): Promise<void> {
  return updateLeased(
    session,
    steps,
    sql`
    UPDATE ${LIVE_STEPS} s SET ${LIST_LEASE} FROM ${located(steps, LEASE_COLUMNS)}
    WHERE ${FENCE} AND (SELECT true FROM ${LIVE_STEPS} WHERE ctid = v.tid FOR UPDATE SKIP LOCKED)`,
  );
}
