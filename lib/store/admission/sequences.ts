import type { Session } from '../connection/session.js';
import { anyId } from '../fragments.js';
import { rows } from '../rows.js';
import { millis, raw, sql } from '../sql.js';
import { INBOX, LIVE_STEPS, NEXT_POSITION, NOW, RUNS, SEQUENCE_ENTRIES } from '../tables.js';
import { askToExamine, EXAMINING, lockGates } from './gate-checks.js';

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
 * Admits the first run of each locked sequence in which none is under way. A job's place is its own row, and a
 * workflow run's is an entry, which is dropped here once it has finished. This goes by what is there, not by
 * what happened, so a check too many does no harm.
 */
export async function admitNext(session: Session, gates: readonly string[]): Promise<Admitted> {
  const [admitted] = await session.query<Admitted>(sql`
    WITH heads AS MATERIALIZED (
      SELECT g.gate, job.tid AS job, run.tid AS entry, run.finished, NOT run.alive AND NOT run.is_last AS undecided,
        CASE WHEN NOT job.blocked OR (run.alive AND NOT run.waiting) OR NOT (run.alive OR run.is_last) THEN NULL
          WHEN run.alive AND (job.position IS NULL OR run.position < job.position) THEN 'run' ELSE 'job' END AS next
      FROM unnest(${gates}::text[]) g (gate)
      LEFT JOIN LATERAL (
        SELECT ctid AS tid, blocked, position FROM ${LIVE_STEPS} s WHERE s.sequence_gate = g.gate
        ORDER BY blocked, position LIMIT 1
      ) job ON true
      LEFT JOIN LATERAL (
        SELECT *, seen[1 : place::int - alive::int] AS finished FROM (
          SELECT e.*, (SELECT finished_at IS NULL FROM ${RUNS} r WHERE r.id = e.run_id) IS TRUE AS alive FROM (
            SELECT ctid AS tid, run_id, waiting, position, row_number() OVER front AS place,
              array_agg(ctid) OVER front AS seen, lead(false, 1, true) OVER front AS is_last
            FROM ${SEQUENCE_ENTRIES} e WHERE e.gate = g.gate
            WINDOW front AS (ORDER BY waiting, position ROWS UNBOUNDED PRECEDING)
          ) e OFFSET 0
        ) e WHERE alive OR is_last OR place = ${MAX_PASSED} LIMIT 1
      ) run ON true
    ), dropped AS (
      DELETE FROM ${SEQUENCE_ENTRIES} WHERE ctid = ANY (ARRAY(SELECT unnest(finished) FROM heads))
    ), put_off AS (
      ${askToExamine(raw('SELECT gate FROM heads WHERE undecided'))}
    ), jobs AS (
      UPDATE ${LIVE_STEPS} s SET blocked = false, position = ${NEXT_POSITION},
        state = CASE WHEN s.halt = 'pause' THEN 'paused' WHEN s.run_at > ${NOW} THEN 'scheduled' ELSE 'available' END
      WHERE s.ctid = ANY (ARRAY(SELECT job FROM heads WHERE next = 'job'))
      RETURNING s.kind, s.queue, s.state, s.priority, s.run_at
    ), admitted AS (
      UPDATE ${SEQUENCE_ENTRIES} SET waiting = false
      WHERE ctid = ANY (ARRAY(SELECT entry FROM heads WHERE next = 'run')) RETURNING run_id
    ), runs AS (
      INSERT INTO ${INBOX} (run_id, event) SELECT run_id, '{"type":"admit"}' FROM admitted RETURNING 1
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
  const wanted = anyId(runIds);
  const entries = await session.query<{ runId: string; gate: string; isJob: boolean }>(sql`
    SELECT run_id AS "runId", sequence_gate AS gate, true AS "isJob" FROM ${LIVE_STEPS}
    WHERE run_id = ${wanted} AND (sequence_gate IS NOT NULL) IS TRUE
    UNION ALL
    SELECT id, sequence_gate, false FROM ${RUNS} WHERE id = ${wanted} AND sequence_gate IS NOT NULL
    ORDER BY 1`);
  if (entries.length === 0) return false;
  const given = rows(entries, {
    run_id: ['uuid', ({ runId }) => runId],
    gate: ['text', ({ gate }) => gate],
    is_job: ['boolean', ({ isJob }) => isJob],
  });
  await session.query(lockGates(EXAMINING, given));
  // A job's new row is its new place. The entry or the `admit` of a run's former turn may still be there.
  await session.query(sql`
    WITH stale AS (
      DELETE FROM ${INBOX} WHERE run_id = ${wanted} AND event::text = '{"type":"admit"}'
    ), joined AS (
      INSERT INTO ${SEQUENCE_ENTRIES} (run_id, position, gate) SELECT run_id, ${NEXT_POSITION}, gate FROM (${given}) v
      WHERE NOT is_job ON CONFLICT (run_id) DO UPDATE SET position = excluded.position, waiting = true
    )
    ${askToExamine(given)}`);
  return true;
}
