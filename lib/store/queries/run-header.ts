import type { Failure, RunState } from '../../run/run.js';
import type { Json } from '../../values/payload.js';
import { FINISHED_JOB_STATE, IS_JOB, LIVE_JOB_STATE } from '../job-rows.js';
import { millis, raw, sql, type Sql } from '../sql.js';
import { DEFINITIONS, FINISHED_STEPS, LIVE_STEPS, RUNS } from '../tables.js';

/** What jobs and workflow runs have in common. */
export interface RunHeader {
  readonly id: string;
  readonly name: string;
  readonly state: RunState;
  /** The hash of its graph; null for a plain job. */
  readonly definition: string | null;
  readonly defVersion: string | null;
  readonly parent: { readonly runId: string; readonly nodeId: string; readonly item: number | null } | null;
  readonly context: Json | null;
  readonly failure: Failure | null;
  readonly pausedAt: number | null;
  readonly finishedAt: number | null;
}

/** A SELECT of the RunHeader of one id, or of no row. */
export function runHeader(id: Sql): Sql {
  const isJob = sql`s.run_id = ${id} AND ${IS_JOB}`;
  return sql`
    SELECT r.id, r.workflow AS name, r.state, r.definition,
      (SELECT def_version FROM ${DEFINITIONS} d WHERE d.hash = r.definition) AS "defVersion",
      CASE WHEN r.parent_run_id IS NOT NULL THEN json_build_object(
        'runId', r.parent_run_id, 'nodeId', r.parent_node_id, 'item', nullif(r.parent_item, -1)) END AS parent,
      r.context::text, r.progress -> 'ending' -> 'failure' AS failure,
      ${millis(raw('r.paused_at'))} AS "pausedAt", ${millis(raw('r.finished_at'))} AS "finishedAt"
    FROM ${RUNS} r WHERE r.id = ${id}
    UNION ALL
    SELECT s.run_id, s.kind, ${LIVE_JOB_STATE}, NULL, NULL, NULL, s.context::text, NULL,
      ${millis(raw('s.paused_at'))}, NULL
    FROM ${LIVE_STEPS} s WHERE ${isJob}
    UNION ALL
    SELECT s.run_id, s.kind, ${FINISHED_JOB_STATE}, NULL, NULL, NULL,
      s.context::text,
      CASE s.state WHEN 'discarded' THEN to_json((s.errors -> -1) - '{attempt,at,stack,cause}'::text[])
        WHEN 'cancelled' THEN json_build_object('name', 'RunCancelledError', 'code', 'RUN_CANCELLED', 'message', s.reason)
      END,
      NULL, ${millis(raw('s.finished_at'))}
    FROM ${FINISHED_STEPS} s WHERE ${isJob}`;
}
