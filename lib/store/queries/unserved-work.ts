import type { Session } from '../connection/session.js';
import { serves } from '../fragments.js';
import { raw, span, sql } from '../sql.js';
import { onRouteOf, streamHeads } from '../steps/streams.js';
import { LIVE_STEPS, PAUSED_QUEUES, WORKERS } from '../tables.js';

/** Steps that are ready to run, of a kind that no worker serves in their queue. */
export interface UnservedWork {
  readonly kind: string;
  readonly queue: string;
  readonly steps: number;
}

/** A worker still counts for this many milliseconds after its lease has ended, since it may be restarting. */
const RESTART_GRACE = 45_000;

/** One index probe for each kind and queue that has available steps. Only the unserved ones are counted. */
export function readUnservedWork(session: Session, grace = RESTART_GRACE): Promise<UnservedWork[]> {
  return session.query(sql`
    WITH RECURSIVE ${streamHeads(raw('true'))}
    SELECT kind, queue, (SELECT count(*) FROM ${LIVE_STEPS} s WHERE ${onRouteOf('h')}) AS steps
    FROM (SELECT DISTINCT kind, queue FROM heads) h
    WHERE NOT EXISTS (SELECT FROM ${PAUSED_QUEUES} p WHERE p.queue = h.queue) AND NOT EXISTS (
      SELECT FROM ${WORKERS} w WHERE w.expires_at > statement_timestamp() - ${span(grace)}
        AND ${serves('h')})
    ORDER BY kind, queue`);
}
