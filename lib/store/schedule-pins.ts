import type { Session } from './connection/session.js';
import { looseScan } from './loose-scan.js';
import { millis, sql, type Sql } from './sql.js';
import { LIVE_WORKERS, NOW, SCHEDULES } from './tables.js';

// These take an alias `s` that has a `subject` and a `pin`.
export const IS_MATCHED = sql`EXISTS (SELECT FROM ${LIVE_WORKERS} w WHERE w.pins ->> s.subject = s.pin)`;
export const IS_KNOWN = sql`EXISTS (SELECT FROM ${LIVE_WORKERS} w WHERE w.pins ? s.subject)`;

function firstOfPin(after: Sql): Sql {
  return sql`SELECT subject, pin, due_at FROM ${SCHEDULES} s WHERE ${after} ORDER BY subject, pin, due_at LIMIT 1`;
}

/**
 * A CTE `duties`: each pin that a worker can fire, or has to heal because no live worker matches it, and when.
 * It costs one index probe a pin, however many schedules share that. A worker without a lease has no duties.
 */
function duties(tag: string): Sql {
  return sql`WITH RECURSIVE ${looseScan('heads', ['subject', 'pin'], firstOfPin)}, me AS MATERIALIZED (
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
  /** For how many milliseconds before this worker started another live one had a version of these schedules. */
  readonly precededBy: number;
}

export function dueDuties(session: Session, tag: string): Promise<Duty[]> {
  const precededBy = sql`(SELECT started_at FROM me) - (SELECT min(started_at) FROM ${LIVE_WORKERS} w WHERE w.pins ? d.subject)`;
  return session.query(sql`${duties(tag)}
    SELECT subject, pin, stale, ${millis(precededBy)} AS "precededBy"
    FROM duties d WHERE due_at <= ${NOW} ORDER BY due_at`);
}
