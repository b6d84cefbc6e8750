import type { Session } from '../connection/session.js';
import { serves } from '../fragments.js';
import { span, sql } from '../sql.js';
import { LIVE_STEPS, PAUSED_QUEUES, ROUTES, WORKERS } from '../tables.js';

/** Steps that are ready to run, of a kind that no worker serves in their queue. */
export interface UnservedWork {
  readonly kind: string;
  readonly queue: string;
  readonly steps: number;
}

/** A worker still counts for this many milliseconds after its lease has ended, since it may be restarting. */
const RESTART_GRACE = 45_000;

interface UnservedOptions {
  readonly grace?: number;
  /** Where each count stops. */
  readonly upTo?: number;
}

/** One index probe for each kind and queue that has available steps. Only the unserved ones are counted. */
export function readUnservedWork(
  session: Session,
  { grace = RESTART_GRACE, upTo }: UnservedOptions = {},
): Promise<UnservedWork[]> {
  return session.query(sql`
    SELECT kind, queue, (
      SELECT count(*) FROM (
        SELECT FROM ${LIVE_STEPS} s WHERE s.state = 'available' AND s.route = r.route LIMIT ${upTo ?? null}
      ) counted
    ) AS steps
    FROM ${ROUTES} r
    WHERE NOT EXISTS (SELECT FROM ${PAUSED_QUEUES} p WHERE p.queue = r.queue) AND NOT EXISTS (
      SELECT FROM ${WORKERS} w WHERE w.expires_at > statement_timestamp() - ${span(grace)} AND ${serves('r')})
    ORDER BY kind, queue`);
}
