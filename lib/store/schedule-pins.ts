import type { Session } from './session.js';
import { millis, raw, sql, type Sql } from './sql.js';
import { LIVE_WORKERS, NOW, SCHEDULES } from './tables.js';

// These take an alias `s` that has a `subject` and a `pin`.
export const IS_MATCHED = sql`EXISTS (SELECT FROM ${LIVE_WORKERS} w WHERE w.pins ->> s.subject = s.pin)`;
export const IS_KNOWN = sql`EXISTS (SELECT FROM ${LIVE_WORKERS} w WHERE w.pins ? s.subject)`;

function firstOfPin(after: Sql): Sql {
  return sql`SELECT subject, pin, due_at FROM ${SCHEDULES} n WHERE ${after} ORDER BY subject, pin, due_at LIMIT 1`;
}

/**
 * A CTE `duties`: each pin that a worker can fire, or has to heal because no live worker matches it, and when.
 * It costs one index probe a pin, however many schedules share that. A worker without a lease has no duties.
 */
function duties(tag: string): Sql {
  return sql`WITH RECURSIVE heads AS (
    (${firstOfPin(raw('true'))})
    UNION ALL
    SELECT next.* FROM heads h CROSS JOIN LATERAL (${firstOfPin(raw('(n.subject, n.pin) > (h.subject, h.pin)'))}) next
  ), me AS MATERIALIZED (
    SELECT pins, started_at FROM ${LIVE_WORKERS} WHERE tag = ${tag} ORDER BY id DESC LIMIT 1
  ), duties AS (
    SELECT subject, pin, own <> pin AS stale, CASE WHEN own = pin THEN due_at ELSE ${NOW} END AS due_at
    FROM (SELECT heads.*, (SELECT pins ->> subject FROM me) AS own FROM heads OFFSET 0) s
    WHERE CASE WHEN own IS NULL THEN false WHEN own = pin THEN true ELSE NOT ${IS_MATCHED} END
  )`;
}

export function scheduleDue(tag: string): Sql {
  return sql`(${duties(tag)} SELECT min(due_at) FROM duties)`;
}

export interface Duty {
  readonly subject: string;
  readonly pin: string;
  readonly stale: boolean;
  /** Since when a worker has been there for these schedules. Earlier slots were missed. */
  readonly attendedSince: number;
}

/**
 * What is due now. A worker that takes over from another answers for a moment before its own start too.
 * It answers for no more, since the other may be dead with its lease still running.
 */
export function dueDuties(session: Session, tag: string): Promise<Duty[]> {
  const since = sql`greatest(
    (SELECT started_at - interval '1 second' FROM me),
    (SELECT min(started_at) FROM ${LIVE_WORKERS} w WHERE w.pins ? d.subject))`;
  return session.query(sql`${duties(tag)}
    SELECT subject, pin, stale, ${millis(sql`${since} + (${NOW} - statement_timestamp())`)} AS "attendedSince"
    FROM duties d WHERE due_at <= ${NOW} ORDER BY due_at`);
}
