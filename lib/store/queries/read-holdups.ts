import { arrayOf } from '../arrays.js';
import type { Session } from '../connection/session.js';
import { IS_JOB } from '../job-rows.js';
import { millis, raw, sql } from '../sql.js';
import { LIVE_STATE } from '../steps/in-place.js';
import { LIVE_STEPS, NOW, RUNS } from '../tables.js';

/** Live steps of a run that are looked at. Items start in order, so those that keep failing are soon among the first. */
const PROBED_STEPS = 100;

export interface HoldupRow {
  readonly id: string;
  /** Its first step that has failed an attempt and has more left. */
  readonly retrying: {
    readonly nodeId: string | null;
    readonly item: number | null;
    readonly attempt: number;
    readonly error: { readonly name: string; readonly message: string; readonly code?: string };
    readonly until: number | null;
  } | null;
  readonly delayedUntil: number | null;
}

/** Goes by the clock too: while no worker is alive, work stays scheduled past its time. */
const SCHEDULED_FOR = sql`CASE WHEN ${LIVE_STATE} = 'scheduled' AND s.run_at > ${NOW} THEN ${millis(raw('s.run_at'))} END`;

/** A row for each id, by primary keys alone. */
export function readHoldups(session: Session, ids: readonly string[]): Promise<HoldupRow[]> {
  return session.query(sql`
    SELECT wanted.id,
      (
        SELECT json_build_object('nodeId', s.node_id, 'item', nullif(s.item, -1), 'attempt', s.attempts,
          'error', (s.errors -> -1) - '{attempt,at,stack,cause}'::text[], 'until', ${SCHEDULED_FOR})
        FROM (
          SELECT * FROM ${LIVE_STEPS} WHERE run_id = wanted.id ORDER BY node, item LIMIT ${raw(String(PROBED_STEPS))}
        ) s
        WHERE s.attempts > 0 AND s.errors IS NOT NULL ORDER BY s.node, s.item LIMIT 1
      ) AS retrying,
      coalesce(
        (SELECT ${SCHEDULED_FOR} FROM ${LIVE_STEPS} s WHERE s.run_id = wanted.id AND ${IS_JOB}),
        (
          SELECT (r.progress ->> 'startAt')::float8 FROM ${RUNS} r
          WHERE r.id = wanted.id AND (r.state = 'running') IS TRUE AND (r.progress ->> 'startAt')::float8 > ${millis(NOW)}
        )
      ) AS "delayedUntil"
    FROM unnest(${arrayOf(ids)}::uuid[]) wanted (id)`);
}
