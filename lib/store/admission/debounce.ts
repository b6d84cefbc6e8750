import type { NewRun, NewStep } from '../../run/changes.js';
import type { Progress } from '../../run/run.js';
import type { Session } from '../connection/session.js';
import { anyId, checkGates, GATES_OF_STEP, KEY_COLUMNS, located, waitingState } from '../fragments.js';
import { rows } from '../rows.js';
import { raw, sql } from '../sql.js';
import { inputColumns, storeLargeInputs } from '../step-inputs.js';
import { routeOf } from '../steps/streams.js';
import { LIVE_STEPS, RUNS } from '../tables.js';

/** Locks and gives those of the jobs and workflow runs that have not started, so that none of them can. */
export async function lockUnstarted(session: Session, runIds: readonly string[]): Promise<Set<string>> {
  const wanted = anyId(runIds);
  const locked = await session.query<{ id: string }>(sql`
    WITH jobs AS (
      SELECT run_id AS id FROM ${LIVE_STEPS}
      WHERE run_id = ${wanted} AND node = 0 AND item = -1 AND node_id IS NULL AND lease_generation = 0 FOR UPDATE
    ), runs AS (
      SELECT id FROM ${RUNS}
      WHERE id = ${wanted} AND progress -> 'startAt' IS NOT NULL AND progress -> 'ending' IS NULL FOR NO KEY UPDATE
    )
    SELECT id FROM jobs UNION ALL SELECT id FROM runs`);
  return new Set(locked.map(({ id }) => id));
}

/** Overwrites locked jobs with these. A pause stays in force. */
export async function replaceJobs(session: Session, steps: readonly NewStep[]): Promise<void> {
  await session.query(sql`
    WITH replaced AS (
      UPDATE ${LIVE_STEPS} s SET state = ${waitingState(raw(`s.halt = 'pause'`), raw('v.run_at'))},
        kind = v.kind, queue = v.queue, route = ${routeOf('v')}, priority = v.priority, run_at = v.run_at,
        deadline_at = v.deadline_at, context = v.context, input = v.input
      FROM ${located<NewStep>(steps, {
        ...KEY_COLUMNS,
        kind: ['text', (step) => step.kind],
        queue: ['text', (step) => step.queue],
        priority: ['int', (step) => step.priority],
        run_at: ['time', (step) => step.runAt],
        deadline_at: ['time', (step) => step.deadlineAt],
        context: ['jsonb', (step) => step.context],
        ...inputColumns((step) => step.input),
      })}
      WHERE s.ctid = v.tid RETURNING s.run_id, s.node, s.item, v.large_input, ${GATES_OF_STEP}
    ), ${checkGates(raw('replaced'))}, ${storeLargeInputs(raw('replaced'))}
    SELECT`);
}

export interface RunReplacement extends NewRun, Pick<Progress, 'routing' | 'startAt' | 'deadlineAt'> {
  readonly id: string;
}

/** Overwrites locked workflow runs with these. A pause and early signals stay. */
export async function replaceRuns(session: Session, runs: readonly RunReplacement[]): Promise<void> {
  await session.query(sql`
    UPDATE ${RUNS} r SET revision = r.revision + 1, definition = v.definition, marks = repeat('p', v.nodes),
      progress = ((r.progress::jsonb - 'routing' - 'deadlineAt') || v.progress)::json,
      wake_at = least(v.deadline_at, CASE WHEN r.state <> 'paused' THEN v.start_at END),
      context = v.context, input = v.input
    FROM (
      SELECT v.*, (SELECT ctid FROM ${RUNS} r WHERE r.id = v.id) AS tid FROM (${rows<RunReplacement>(runs, {
        id: ['uuid', ({ id }) => id],
        definition: ['text', ({ graph }) => graph.hash],
        nodes: ['int', ({ graph }) => graph.nodes.length],
        progress: [
          'jsonb',
          ({ routing, startAt, deadlineAt }) => JSON.stringify({ routing, startAt, deadlineAt }),
        ],
        start_at: ['time', ({ startAt }) => startAt],
        deadline_at: ['time', ({ deadlineAt }) => deadlineAt],
        context: ['jsonb', ({ run }) => run.context],
        input: ['payload', ({ input }) => input],
      })}) v OFFSET 0
    ) v
    WHERE r.ctid = v.tid`);
}
