import type { Failure, RunState } from '../run/run.js';
import type { Json } from '../values/payload.js';
import { inline } from './fragments.js';
import { arrayOf } from './rows.js';
import type { Session } from './session.js';
import { raw, sql, type Sql } from './sql.js';
import { DEFINITIONS, FINISHED_STEPS, LIVE_STEPS, RUNS } from './tables.js';

export interface RunStatus {
  readonly id: string;
  readonly state: RunState;
  /** Null for a plain job. */
  readonly workflow: string | null;
  readonly failure: Failure | null;
  /** Why a completed run has no result. */
  readonly missing: 'no-result-node' | 'skipped' | null;
  /** Empty when it is large and was not asked for. */
  readonly output: Json | null;
}

/** The state of jobs and workflow runs alike, and how they ended. Unknown ids are left out. */
export function readStatus(
  session: Session,
  ids: readonly string[],
  wholeOutput = false,
): Promise<RunStatus[]> {
  const wanted = sql`ANY (${arrayOf(ids)}::uuid[])`;
  const output: Sql = wholeOutput ? raw('s.output') : inline(raw('s.output'));
  // `IS TRUE` keeps the planner off the index of all jobs.
  const isJob = raw('s.node = 0 AND s.item = -1 AND (s.node_id IS NULL) IS TRUE');
  return session.query(sql`
    SELECT run_id AS id, CASE WHEN halt = 'pause' THEN 'paused' ELSE 'running' END AS state, NULL::text AS workflow,
      NULL::json AS failure, NULL::text AS missing, NULL::text AS output
    FROM ${LIVE_STEPS} s WHERE s.run_id = ${wanted} AND ${isJob}
    UNION ALL
    SELECT run_id, CASE state WHEN 'discarded' THEN 'failed' ELSE state END, NULL,
      CASE state WHEN 'discarded' THEN to_json(errors -> -1)
        WHEN 'cancelled' THEN json_build_object('name', 'RunCancelledError', 'message', reason) END,
      NULL, ${output}
    FROM ${FINISHED_STEPS} s WHERE s.run_id = ${wanted} AND ${isJob}
    UNION ALL
    SELECT r.id, r.state, r.workflow, CASE WHEN r.finished_at IS NOT NULL THEN r.progress -> 'ending' -> 'failure' END,
      CASE WHEN s.state IS NULL THEN 'no-result-node' WHEN s.state <> 'completed' THEN 'skipped' END, ${output}
    FROM ${RUNS} r
    LEFT JOIN LATERAL (
      SELECT state, output FROM ${FINISHED_STEPS} s
      WHERE r.state = 'completed' AND s.run_id = r.id AND s.item = -1
        AND s.node = (SELECT result FROM ${DEFINITIONS} d WHERE d.hash = r.definition)
      LIMIT 1
    ) s ON true
    WHERE r.id = ${wanted}`);
}

export async function hasHistory(session: Session, runId: string): Promise<boolean> {
  const found = await session.query(sql`SELECT FROM ${FINISHED_STEPS} WHERE run_id = ${runId} LIMIT 1`);
  return found.length > 0;
}
