import type { Run, StepKey } from '../../run/run.js';
import { LOWEST_ID } from '../../values/ids.js';
import { NOTHING, type Json } from '../../values/payload.js';
import type { Session } from '../connection/session.js';
import { RUN_COLUMNS } from '../runs/read-runs.js';
import { sql, toPayload } from '../sql.js';
import { INLINE_STEP_INPUT, STEP_INPUT } from '../step-inputs.js';
import { DEFINITION_NODES, DEFINITIONS, LIVE_STEPS, RUNS } from '../tables.js';

const STEP_PAGE = 2000;
const RUN_PAGE = 250;

export interface StoredInput extends StepKey {
  readonly kind: string;
  readonly input: Json;
}

// Each page is a statement of its own, since a snapshot that lasted for the whole walk would slow the workers down.

/** The inputs of all live steps of these kinds, a page at a time. A large input is a page by itself. */
export async function* storedInputs(
  session: Session,
  kinds: readonly string[],
): AsyncGenerator<StoredInput[]> {
  let last: StepKey | undefined = { runId: LOWEST_ID, node: 0, item: 0 };
  while (last) {
    const page: StoredInput[] = await session.query<StoredInput>(sql`
      SELECT run_id AS "runId", node, item, kind,
        coalesce(${INLINE_STEP_INPUT}, ${NOTHING}) AS input
      FROM ${LIVE_STEPS} s
      WHERE (run_id, node, item) > (${last.runId}::uuid, ${last.node}::int, ${last.item}::int) AND kind = ANY (${kinds}::text[])
      ORDER BY run_id, node, item LIMIT ${STEP_PAGE}`);
    yield page.filter(({ input }) => input !== '');
    for (const step of page.filter(({ input }) => input === '')) {
      const found = await session.query<{ input: Json }>(sql`
        SELECT ${STEP_INPUT} AS input FROM ${LIVE_STEPS} s WHERE run_id = ${step.runId} AND node = ${step.node} AND item = ${step.item}`);
      yield found.map(({ input }) => ({ ...step, input: toPayload(input) }));
    }
    last = page[STEP_PAGE - 1];
  }
}

/** The unfinished runs whose graphs name one of these kinds and need only these features, a page at a time. */
export async function* unfinishedRuns(
  session: Session,
  kinds: readonly string[],
  features: readonly string[],
): AsyncGenerator<Run[]> {
  const workflows = await session.query<{ workflow: string; hashes: string[] }>(sql`
    SELECT workflow, json_agg(hash) AS hashes FROM ${DEFINITIONS} d
    WHERE features <@ ${features}::text[]
      AND EXISTS (SELECT FROM ${DEFINITION_NODES} n WHERE n.definition = d.hash AND n.kind = ANY (${kinds}::text[]))
    GROUP BY workflow ORDER BY workflow`);
  for (const { workflow, hashes } of workflows) {
    for (const state of ['paused', 'running', 'compensating']) {
      let last: string | undefined = LOWEST_ID;
      while (last) {
        const page: Run[] = await session.query<Run>(sql`
          SELECT ${RUN_COLUMNS} FROM ${RUNS} r
          WHERE state = ${state} AND workflow = ${workflow} AND id > ${last} AND definition = ANY (${hashes}::text[])
          ORDER BY state, workflow, id LIMIT ${RUN_PAGE}`);
        yield page;
        last = page[RUN_PAGE - 1]?.id;
      }
    }
  }
}

/** How many live steps of these kinds wait outside these queues. */
export function stepsOutsideQueues(
  session: Session,
  kinds: readonly string[],
  queues: readonly string[],
): Promise<{ kind: string; queue: string; steps: number; runId: string }[]> {
  return session.query(sql`
    SELECT kind, queue, count(*) AS steps, min(run_id::text) AS "runId" FROM ${LIVE_STEPS}
    WHERE kind = ANY (${kinds}::text[]) AND queue <> ALL (${queues}::text[]) GROUP BY 1, 2 ORDER BY 1, 2`);
}
