import type { Session } from '../connection/session.js';
import { looseScan } from '../loose-scan.js';
import { rows } from '../rows.js';
import { raw, sql, type Sql } from '../sql.js';
import { LIVE_STEPS, NEXT_POSITION } from '../tables.js';
import { usageOf, type Usage } from './budgets.js';
import { askToExamine } from './gate-checks.js';

/** The steps of one kind and queue that are parked at one gate. */
export interface Line {
  readonly gate: string;
  readonly kind: string;
  readonly queue: string;
}

export interface WaitingLine extends Line, Usage {
  /** Steps that were let through and have not been claimed yet. */
  readonly released: number;
}

/** The most steps of one line that are let through at a time. */
export const MAX_RELEASED = 1000;

export const PARKED = raw(`s.gate IS NOT NULL AND s.state = 'pending'`);
// Only `available` sorts this low. Equality would invite the claim index, where a count reads the whole kind.
const RELEASED = raw(`s.state <= 'available'`);
export const IN_LINE = raw('s.gate = v.gate AND s.kind = v.kind AND s.queue = v.queue');
export const LINE_ORDER = raw('s.priority, s.run_id, s.item');

/** The lines behind the gates. It costs a few probes a line, however long that is. */
export function readLines(session: Session, gates: readonly string[]): Promise<WaitingLine[]> {
  const next = (after: Sql): Sql => sql`
    SELECT s.gate, s.kind, s.queue FROM ${LIVE_STEPS} s WHERE ${PARKED} AND s.gate = v.gate AND ${after}
    ORDER BY s.gate, s.kind, s.queue LIMIT 1`;
  return session.query(sql`
    WITH RECURSIVE lines AS (
      SELECT line.* FROM unnest(${gates}::text[]) v (gate) CROSS JOIN LATERAL (${next(raw('true'))}) line
      UNION ALL
      SELECT line.* FROM lines v CROSS JOIN LATERAL (${next(raw('(s.kind, s.queue) > (v.kind, v.queue)'))}) line
    )
    SELECT v.*, u.*, (
      SELECT count(*) FROM (
        SELECT FROM ${LIVE_STEPS} s WHERE ${IN_LINE} AND ${RELEASED} LIMIT ${raw(String(MAX_RELEASED))}
      ) released
    ) AS released
    FROM lines v CROSS JOIN LATERAL (${usageOf(raw('v.gate'))}) u`);
}

export interface Released extends Line {
  readonly priority: number | null;
  /** Whether a step was passed over because another transaction has it locked. */
  readonly skipped: boolean;
}

/**
 * Makes the oldest steps of each line available. They join the back of their queue, so that keys take turns
 * however long each one's line is.
 */
export function releaseSteps(
  session: Session,
  lines: readonly (Line & { readonly count: number })[],
): Promise<Released[]> {
  return session.query(sql`
    WITH fronts AS MATERIALIZED (
      SELECT v.gate, v.kind, v.queue, s.priority, (
        SELECT ctid FROM ${LIVE_STEPS} WHERE ctid = s.tid FOR UPDATE SKIP LOCKED
      ) = s.tid AS locked, s.tid, ${NEXT_POSITION} AS position
      FROM (${rows(lines, {
        gate: ['text', ({ gate }) => gate],
        kind: ['text', ({ kind }) => kind],
        queue: ['text', ({ queue }) => queue],
        count: ['int', ({ count }) => count],
      })}) v
      CROSS JOIN LATERAL (
        SELECT ctid AS tid, priority FROM ${LIVE_STEPS} s WHERE ${IN_LINE} AND ${PARKED}
        ORDER BY ${LINE_ORDER} LIMIT v.count
      ) s
    ), released AS (
      UPDATE ${LIVE_STEPS} s SET state = 'available', position = f.position FROM fronts f
      WHERE s.ctid = f.tid AND f.locked
    )
    SELECT gate, kind, queue, min(priority) FILTER (WHERE locked) AS priority, bool_or(locked IS NOT TRUE) AS skipped
    FROM fronts GROUP BY gate, kind, queue`);
}

/** Asks for every limit at which steps wait to be examined, since a new build may have raised or removed it. */
export async function recheckLimits(session: Session): Promise<void> {
  const first = (after: Sql): Sql =>
    sql`SELECT s.gate FROM ${LIVE_STEPS} s WHERE ${PARKED} AND ${after} ORDER BY s.gate LIMIT 1`;
  await session.query(sql`
    WITH RECURSIVE ${looseScan('gates', ['gate'], first, sql`s.gate > ${''}::text`)}
    ${askToExamine(raw('SELECT gate FROM gates'))}`);
}
