import type { FinalRunState } from '../../run/run.js';
import type { Session } from '../connection/session.js';
import { anyId, isSupported } from '../fragments.js';
import {
  inStream,
  JOB_INDEX,
  streamOrder,
  streamsOf,
  WORKFLOW_INDEX,
  type IdRange,
} from '../queries/run-indexes.js';
import { EMPTY, instant, raw, sql, type Sql } from '../sql.js';
import { STEP_BYTES } from '../step-inputs.js';
import { CHUNKS, FINISHED_STEPS, INBOX, LARGE_INPUTS, PURGED_RUNS, RUNS } from '../tables.js';

/** What one statement deletes at most, unless a single row is larger. */
export const PURGE_ROWS = 2000;
const PURGE_BYTES = 64 * 2 ** 20;
const TOMBSTONES = 500;

const RUN_BYTES = raw('coalesce(octet_length(s.input), 0)');

/** The finished jobs or workflow runs of one state and name. */
export interface FinishedStream {
  readonly jobs: boolean;
  readonly state: FinalRunState;
  readonly name: string;
  readonly oldest: string;
}

export function finishedStreams(
  session: Session,
  states: readonly FinalRunState[],
): Promise<FinishedStream[]> {
  return session.query(sql`
    SELECT true AS jobs, * FROM (${streamsOf(JOB_INDEX, states)}) jobs
    UNION ALL
    SELECT false, * FROM (${streamsOf(WORKFLOW_INDEX, states)}) workflows`);
}

export interface PurgeStep extends IdRange {
  readonly finishedBy: number;
  /** A run whose graph needs more than these is left to a newer build. */
  readonly features: readonly string[];
  readonly dryRun: boolean;
}

/**
 * Deletes the expired roots among a stream's next rows. A workflow run's row goes first, and leaves a tombstone for
 * `clearRemains`: from then on it can be neither seen nor retried. A retry that holds the lock, or has had it, wins.
 * `next` is where to go on, or null at the stream's end.
 */
export async function purgeRoots(
  session: Session,
  { jobs, state, name }: FinishedStream,
  step: PurgeStep,
): Promise<{ readonly purged: number; readonly next: string | null }> {
  const index = jobs ? JOB_INDEX : WORKFLOW_INDEX;
  const expired = sql`s.state = ${index.stored(sql`${state}::text`)} AND s.finished_at <= ${instant(step.finishedBy)}
    ${jobs ? EMPTY : sql`AND s.parent_run_id IS NULL AND ${isSupported(step.features, raw('s'))}`}`;
  const doomed = sql`${index.table} s WHERE s.ctid = ANY (ARRAY(SELECT tid FROM examined)) AND (${expired}) IS TRUE`;
  const purged = step.dryRun
    ? sql`SELECT FROM ${doomed}`
    : sql`DELETE FROM ${index.table} s WHERE s.ctid = ANY (ARRAY(SELECT s.ctid FROM ${doomed} FOR UPDATE SKIP LOCKED))
        RETURNING ${index.id} AS id`;
  const [row] = await session.query<{ purged: number; next: string | null }>(sql`
    WITH examined AS MATERIALIZED (${smallBatch(sql`
      SELECT s.ctid AS tid, ${index.id} AS id, ${jobs ? STEP_BYTES : RUN_BYTES} AS bytes FROM ${index.table} s
      WHERE ${inStream(index, sql`${state}::text`, sql`${name}::text`, step)} ORDER BY ${streamOrder(index, 'ASC')}`)}
    ), purged AS (${purged}) ${step.dryRun ? EMPTY : sql`, ${jobs ? DROP_LARGE_INPUTS : BURY}`}
    SELECT (SELECT count(*) FROM purged) AS purged,
      CASE WHEN count(*) = ${PURGE_ROWS} OR sum(bytes) >= ${PURGE_BYTES} THEN max(id::text COLLATE "C") END AS next
    FROM examined`);
  return row!;
}

const DROP_LARGE_INPUTS = sql`inputs AS (
  DELETE FROM ${LARGE_INPUTS} WHERE run_id = ANY (ARRAY(SELECT id FROM purged))
)`;
const BURY = sql`buried AS (INSERT INTO ${PURGED_RUNS} (run_id) SELECT id FROM purged)`;

/**
 * Deletes one batch of what purged runs have left, and says whether there was any. Their children get tombstones in
 * turn. It needs a transaction, and waits for no lock, so sweepers share the work and cannot deadlock.
 */
export async function clearRemains(session: Session): Promise<boolean> {
  const taken = await session.query<{ id: string }>(sql`
    SELECT run_id AS id FROM ${PURGED_RUNS} ORDER BY run_id LIMIT ${TOMBSTONES} FOR UPDATE SKIP LOCKED`);
  if (taken.length === 0) return false;
  const ids = anyId(taken.map(({ id }) => id));
  const deleteSome = (table: Sql, owner: string, bytes: Sql): Sql => sql`
    DELETE FROM ${table} WHERE ctid = ANY (ARRAY(SELECT tid FROM (${smallBatch(
      sql`SELECT s.ctid AS tid, ${bytes} AS bytes FROM ${table} s WHERE ${raw(owner)} = ${ids}`,
      raw('FOR UPDATE SKIP LOCKED'),
    )}) batch))`;
  const [cleared] = await session.query<{ rows: number }>(sql`
    WITH steps AS (${deleteSome(FINISHED_STEPS, 'run_id', STEP_BYTES)} RETURNING 1),
      chunks AS (${deleteSome(CHUNKS, 'run_id', raw('pg_column_size(s.content)'))} RETURNING 1),
      inputs AS (${deleteSome(LARGE_INPUTS, 'run_id', raw('octet_length(s.input)'))} RETURNING 1),
      messages AS (${deleteSome(INBOX, 'run_id', raw('pg_column_size(s.event)'))}),
      purged AS (${deleteSome(RUNS, 'parent_run_id', RUN_BYTES)} RETURNING id), ${BURY}
    SELECT (SELECT count(*) FROM steps) + (SELECT count(*) FROM chunks) + (SELECT count(*) FROM inputs)
      + (SELECT count(*) FROM purged) AS rows`);
  // A message that is left, or comes later, is dropped by the inbox scanner.
  const done = await session.query(sql`
    DELETE FROM ${PURGED_RUNS} p WHERE p.run_id = ${ids} AND coalesce(
      (SELECT true FROM ${FINISHED_STEPS} WHERE run_id = p.run_id LIMIT 1),
      (SELECT true FROM ${LARGE_INPUTS} WHERE run_id = p.run_id LIMIT 1),
      (SELECT true FROM ${CHUNKS} WHERE run_id = p.run_id LIMIT 1),
      (SELECT true FROM ${RUNS} WHERE parent_run_id = p.run_id LIMIT 1)
    ) IS NULL RETURNING 1`);
  return cleared!.rows + done.length > 0;
}

/** The first rows of a SELECT that has a column `bytes`. */
function smallBatch(select: Sql, lock = EMPTY): Sql {
  return sql`SELECT * FROM (
      SELECT *, sum(bytes) OVER (ROWS UNBOUNDED PRECEDING) - bytes AS bytes_before
      FROM (${select} LIMIT ${raw(String(PURGE_ROWS))} ${lock}) counted
    ) measured WHERE bytes_before < ${raw(String(PURGE_BYTES))}`;
}
