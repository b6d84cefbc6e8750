import type { Address } from '../addresses.js';
import type { Session } from '../connection/session.js';
import { FENCE, LEASE_COLUMNS, located } from '../fragments.js';
import { raw, sql } from '../sql.js';
import { LEASES_AT_HEADS, LIVE_STEPS, WORKERS } from '../tables.js';
import type { LeasedStep } from './leases.js';

// A quick step is leased in place: its row gets a worker, but keeps the state `available` and its entry in the
// claim index. An update that touches no indexed column costs half as much. Any other lease is listed: its state is
// `running`, and an index finds it by its worker.

/** The state of a live step `s`, as users see it. */
export const LIVE_STATE = raw(`CASE WHEN s.worker_id IS NULL THEN s.state ELSE 'running' END`);

/** Assignments that list the lease of a step `s`, if it has one. */
export const LIST_LEASE = sql`state = ${LIVE_STATE}, listed_worker_id = s.worker_id`;

/** Lists the leases in place of dead workers, so that the sweep finds them. `everywhere` reads every available step. */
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

/** For steps that have turned out slow. It keeps their addresses true. */
export async function listLeases(session: Session, steps: readonly LeasedStep[]): Promise<void> {
  const moved = await session.query<{ ordinal: number; address: Address }>(sql`
    UPDATE ${LIVE_STEPS} s SET ${LIST_LEASE} FROM ${located(steps, LEASE_COLUMNS)}
    WHERE ${FENCE} RETURNING v.ordinal, s.ctid AS address`);
  for (const { ordinal, address } of moved) steps[ordinal - 1]!.address = address;
}
