import type { Failure, RunState } from '../../run/run.js';
import type { Json } from '../../values/payload.js';
import type { Session } from '../connection/session.js';
import { anyId, inline } from '../fragments.js';
import { FINISHED_JOB_STATE, IS_JOB, LIVE_JOB_STATE } from '../job-rows.js';
import { raw, sql, type Sql } from '../sql.js';
import { DEFINITIONS, FINISHED_STEPS, LIVE_STEPS, RUNS } from '../tables.js';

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
  const wanted = anyId(ids);
  const output: Sql = wholeOutput ? raw('s.output') : inline(raw('s.output'));
  return session.query(sql`
    SELECT run_id AS id, ${LIVE_JOB_STATE} AS state, NULL::text AS workflow,
      NULL::json AS failure, NULL::text AS missing, NULL::text AS output
    FROM ${LIVE_STEPS} s WHERE s.run_id = ${wanted} AND ${IS_JOB}
    UNION ALL
    SELECT run_id, ${FINISHED_JOB_STATE}, NULL,
      CASE state WHEN 'discarded' THEN to_json(errors -> -1)
        WHEN 'cancelled' THEN json_build_object('name', 'RunCancelledError', 'message', reason) END,
      NULL, ${output}
    FROM ${FINISHED_STEPS} s WHERE s.run_id = ${wanted} AND ${IS_JOB}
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
