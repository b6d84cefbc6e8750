import { Facts } from '../../run/facts.js';
import type { Run } from '../../run/run.js';
import type { Session } from '../connection/session.js';
import { anyId, inline } from '../fragments.js';
import { EMPTY, raw, sql, toPayload } from '../sql.js';
import { RUNS } from '../tables.js';

export interface LoadedRun {
  readonly run: Run;
  readonly facts: Facts;
}

/** A Run, from a row `r`. */
export const RUN_COLUMNS = raw(`r.id, r.definition, r.revision, r.state, r.marks, r.undo_marks AS "undoMarks",
  coalesce(r.progress, '{}') AS progress, r.context::text,
  CASE WHEN r.parent_run_id IS NOT NULL THEN json_build_object('runId', r.parent_run_id, 'node', r.parent_node,
    'item', r.parent_item, 'nodeId', r.parent_node_id, 'needsResult', r.parent_needs_result) END AS parent`);

const LOCKS = { none: EMPTY, wait: raw('FOR NO KEY UPDATE'), skip: raw('FOR NO KEY UPDATE SKIP LOCKED') };

/** Locks are taken in order of id, so that two callers who wait cannot deadlock. */
export async function readRuns(
  session: Session,
  ids: readonly string[],
  lock: keyof typeof LOCKS = 'none',
): Promise<LoadedRun[]> {
  const found = await session.query<Run & { input: string | null }>(sql`
    SELECT ${RUN_COLUMNS}, ${inline(raw('r.input'))} AS input
    FROM ${RUNS} r WHERE r.id = ${anyId(ids)} ORDER BY r.id ${LOCKS[lock]}`);
  return found.map(({ input, ...run }) => ({
    run,
    facts: input === '' ? new Facts() : new Facts().set({ type: 'input' }, toPayload(input)),
  }));
}
