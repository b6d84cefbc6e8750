import type { Session } from '../connection/session.js';
import { serves } from '../fragments.js';
import { span, sql } from '../sql.js';
import { PAUSED_QUEUES, ROUTE_COUNTS, WORKERS } from '../tables.js';

/** Steps that are ready to run, of a kind that no worker serves in their queue. */
export interface UnservedWork {
  readonly kind: string;
  readonly queue: string;
  readonly steps: number;
}

/** A worker still counts for this many milliseconds after its lease has ended, since it may be restarting. */
const RESTART_GRACE = 45_000;

/** One index probe for each kind and queue that has available steps. `IS FALSE` picks the unserved before any is counted. */
export function readUnservedWork(session: Session, grace = RESTART_GRACE): Promise<UnservedWork[]> {
  return session.query(sql`
    SELECT kind, queue, steps FROM ${ROUTE_COUNTS} h
    WHERE (
      EXISTS (SELECT FROM ${PAUSED_QUEUES} p WHERE p.queue = h.queue)
      OR EXISTS (SELECT FROM ${WORKERS} w WHERE w.expires_at > statement_timestamp() - ${span(grace)} AND ${serves('h')})
    ) IS FALSE
    ORDER BY kind, queue`);
}
