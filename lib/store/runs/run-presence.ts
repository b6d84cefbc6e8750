import { raw, sql, type Sql } from '../sql.js';
import { FINISHED_STEPS, LIVE_STEPS, RUNS } from '../tables.js';

// Scalar subqueries on the primary keys: the planner may turn EXISTS into a scan of the whole table.

function ofJob(table: Sql, id: Sql, condition: Sql): Sql {
  return sql`(SELECT nullif(s.node_id IS NULL AND ${condition}, false) FROM ${table} s
    WHERE s.run_id = ${id} AND s.node = 0 AND s.item = -1)`;
}

function ofWorkflowRun(id: Sql, condition: Sql): Sql {
  return sql`(SELECT ${condition} FROM ${RUNS} r WHERE r.id = ${id})`;
}

const ANY_STATE = raw('true');

/** Whether the job or the workflow run with this id exists and has not ended. */
export function isUnfinished(id: Sql): Sql {
  return sql`coalesce(${ofJob(LIVE_STEPS, id, ANY_STATE)}, ${ofWorkflowRun(id, raw('r.finished_at IS NULL'))}, false)`;
}

/** Whether there is a job or a workflow run with this id; with `failed`, one that has failed. */
export function runExists(id: Sql, state?: 'failed'): Sql {
  return state
    ? sql`coalesce(${ofJob(FINISHED_STEPS, id, raw(`s.state = 'discarded'`))},
        ${ofWorkflowRun(id, raw(`r.state = 'failed'`))}, false)`
    : sql`coalesce(${ofJob(FINISHED_STEPS, id, ANY_STATE)}, ${ofJob(LIVE_STEPS, id, ANY_STATE)},
        ${ofWorkflowRun(id, ANY_STATE)}, false)`;
}
