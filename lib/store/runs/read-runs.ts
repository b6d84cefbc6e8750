import { Facts } from '../../run/facts.js';
import type { Run } from '../../run/run.js';
import type { Session } from '../connection/session.js';
import { anyId, inline } from '../fragments.js';
import { EMPTY, raw, sql, toPayload, type Sql } from '../sql.js';
import { RUNS } from '../tables.js';

export interface LoadedRun {
  readonly run: Run;
  readonly facts: Facts;
}

export interface LockedRuns {
  readonly loaded: LoadedRun[];
  /** Runs that are locked too, but too large to be read with the others. */
  readonly large: string[];
}

/** What one read of runs, or of their messages, brings into memory. Each run has an equal share. */
export const READ_BYTES = 16 * 2 ** 20;

function runColumns(stored: (column: string) => string): Sql {
  return raw(`r.id, r.definition, r.revision, r.state, r.marks, r.undo_marks AS "undoMarks",
    coalesce(${stored('r.progress')}, '{}') AS progress, ${stored('r.context')}::text AS context,
    CASE WHEN r.parent_run_id IS NOT NULL THEN json_build_object('runId', r.parent_run_id, 'node', r.parent_node,
      'item', r.parent_item, 'nodeId', r.parent_node_id, 'needsResult', r.parent_needs_result) END AS parent`);
}

/** A Run, from a row `r`. */
export const RUN_COLUMNS = runColumns((column) => column);
const COLUMNS_UNLESS_LARGE = runColumns((column) => `CASE WHEN NOT r.large THEN ${column} END`);

/** Signals that no wait has taken yet are part of `progress`. */
const RUN_BYTES = raw(
  'coalesce(octet_length(r.progress::text), 0) + coalesce(octet_length(r.context::text), 0)',
);

const LOCKS = { wait: raw('FOR NO KEY UPDATE'), skip: raw('FOR NO KEY UPDATE SKIP LOCKED') };

/** Leaves out a run that is over its share of READ_BYTES. Asked for alone, any run is read. */
export async function readRuns(session: Session, ids: readonly string[]): Promise<LoadedRun[]> {
  return (await selectRuns(session, ids, EMPTY)).loaded;
}

/** Locks are taken in order of id, so that two callers who wait cannot deadlock. */
export function lockRuns(
  session: Session,
  ids: readonly string[],
  lock: keyof typeof LOCKS,
): Promise<LockedRuns> {
  return selectRuns(session, ids, LOCKS[lock]);
}

async function selectRuns(session: Session, ids: readonly string[], lock: Sql): Promise<LockedRuns> {
  const isLarge = ids.length > 1 ? sql`${RUN_BYTES} > ${Math.floor(READ_BYTES / ids.length)}` : raw('false');
  const found = await session.query<Run & { large: boolean; input: string | null }>(sql`
    SELECT ${COLUMNS_UNLESS_LARGE}, r.large, ${inline(raw('r.input'))} AS input FROM (
      SELECT r.*, ${isLarge} AS large FROM ${RUNS} r WHERE r.id = ${anyId(ids)} ORDER BY r.id OFFSET 0 ${lock}
    ) r`);
  const runs: LockedRuns = { loaded: [], large: [] };
  for (const { large, input, ...run } of found) {
    if (large) {
      runs.large.push(run.id);
    } else {
      const facts = input === '' ? new Facts() : new Facts().set({ type: 'input' }, toPayload(input));
      runs.loaded.push({ run, facts });
    }
  }
  return runs;
}
