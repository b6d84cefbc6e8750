import { EXAMINING, lockGates } from './gate-checks.js';
import { arrayOf, rows } from './rows.js';
import { isUnfinished } from './run-presence.js';
import type { Session } from './session.js';
import { millis, raw, sql } from './sql.js';
import { GATE_CHECKS, INBOX, LIVE_STEPS, NEXT_POSITION, NOW, RUNS, SEQUENCE_ENTRIES } from './tables.js';

/** One pass steps over at most this many finished runs of a sequence. */
const MAX_PASSED = raw('1000');

export interface Admitted {
  /** Admitted jobs, by where and in what state they now wait. */
  readonly jobs: readonly {
    readonly kind: string;
    readonly queue: string;
    readonly state: string;
    readonly priority: number;
    readonly runAt: number;
  }[];
  /** How many workflow runs were sent `admit`. */
  readonly runs: number;
}

/**
 * For each locked sequence: drops the finished runs at its front, and admits the first unfinished one if it is
 * still waiting. It goes by what is there, not by what happened, so a check too many does no harm.
 */
export async function admitNext(session: Session, gates: readonly string[]): Promise<Admitted> {
  const [admitted] = await session.query<Admitted>(sql`
    WITH heads AS MATERIALIZED (
      SELECT g.gate, h.* FROM unnest(${gates}::text[]) g (gate)
      LEFT JOIN LATERAL (
        SELECT * FROM (
          SELECT e.*, ${isUnfinished(raw('e.run_id'))} AS alive FROM (
            SELECT ctid AS tid, run_id, waiting, row_number() OVER front AS place, array_agg(ctid) OVER front AS seen,
              lead(false, 1, true) OVER front AS is_last
            FROM ${SEQUENCE_ENTRIES} e WHERE e.gate = g.gate
            WINDOW front AS (ORDER BY waiting, position ROWS UNBOUNDED PRECEDING)
          ) e OFFSET 0
        ) e WHERE alive OR is_last OR place = ${MAX_PASSED} LIMIT 1
      ) h ON true
    ), dropped AS (
      DELETE FROM ${SEQUENCE_ENTRIES}
      WHERE ctid = ANY (ARRAY(SELECT unnest(seen[1 : place::int - alive::int]) FROM heads))
    ), unfinished AS (
      INSERT INTO ${GATE_CHECKS} (due_at, gate) SELECT ${NOW}, gate FROM heads WHERE NOT alive AND NOT is_last
    ), admitted AS (
      UPDATE ${SEQUENCE_ENTRIES} SET waiting = false
      WHERE ctid = ANY (ARRAY(SELECT tid FROM heads WHERE alive AND waiting)) RETURNING run_id
    ), jobs AS (
      UPDATE ${LIVE_STEPS} s SET blocked = false, position = ${NEXT_POSITION},
        state = CASE WHEN s.halt = 'pause' THEN 'paused' WHEN s.run_at > ${NOW} THEN 'scheduled' ELSE 'available' END
      WHERE s.run_id = ANY (ARRAY(SELECT run_id FROM admitted)) AND s.node = 0 AND s.item = -1 AND s.blocked
      RETURNING s.run_id, s.kind, s.queue, s.state, s.priority, s.run_at
    ), runs AS (
      INSERT INTO ${INBOX} (run_id, event)
      SELECT run_id, '{"type":"admit"}' FROM (SELECT run_id FROM admitted EXCEPT SELECT run_id FROM jobs) others
      RETURNING 1
    )
    SELECT (SELECT count(*) FROM runs) AS runs, (
      SELECT coalesce(json_agg(j), '[]') FROM (
        SELECT kind, queue, state, min(priority) AS priority, ${millis(raw('min(run_at)'))} AS "runAt"
        FROM jobs GROUP BY kind, queue, state
      ) j
    ) AS jobs`);
  return admitted!;
}

/** Puts runs that are being retried at the tails of their sequences. Says whether any is in one. */
export async function rejoinSequences(session: Session, runIds: readonly string[]): Promise<boolean> {
  const wanted = sql`ANY (${arrayOf(runIds)}::uuid[])`;
  const entries = await session.query<{ runId: string; gate: string }>(sql`
    SELECT run_id AS "runId", sequence_gate AS gate FROM ${LIVE_STEPS}
    WHERE run_id = ${wanted} AND sequence_gate IS NOT NULL
    UNION ALL
    SELECT id, sequence_gate FROM ${RUNS} WHERE id = ${wanted} AND sequence_gate IS NOT NULL
    ORDER BY 1`);
  if (entries.length === 0) return false;
  const given = rows(entries, { run_id: ['uuid', ({ runId }) => runId], gate: ['text', ({ gate }) => gate] });
  await session.query(lockGates(EXAMINING, given));
  // The entry or the `admit` of a run's former turn may still be there.
  await session.query(sql`
    WITH stale AS (
      DELETE FROM ${INBOX} WHERE run_id = ${wanted} AND event::text = '{"type":"admit"}'
    ), joined AS (
      INSERT INTO ${SEQUENCE_ENTRIES} (run_id, position, gate) SELECT run_id, ${NEXT_POSITION}, gate FROM (${given}) v
      ON CONFLICT (run_id) DO UPDATE SET position = excluded.position, waiting = true RETURNING gate
    )
    INSERT INTO ${GATE_CHECKS} (due_at, gate) SELECT DISTINCT ${NOW}, gate FROM joined`);
  return true;
}
