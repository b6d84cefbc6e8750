import type { Halt } from '../../run/changes.js';
import type { RunEvent } from '../../run/events.js';
import type { Verdict } from '../../run/outcome.js';
import type { Session } from '../connection/session.js';
import {
  anyId,
  ARCHIVE,
  ARCHIVED_COLUMNS,
  checkGates,
  GATES_OF_STEP,
  reportEnded,
  waitingState,
} from '../fragments.js';
import { arrayOf } from '../arrays.js';
import { jsonOrNull, raw, sql, type Sql } from '../sql.js';
import { INBOX, LIVE_STEPS, NOW, RUNS } from '../tables.js';
import { LIST_LEASE } from './in-place.js';

/** A run that had live steps, with the kind of one of them. */
export interface HaltedRun {
  readonly runId: string;
  readonly kind: string;
}

export function stepsOfRuns(runIds: readonly string[]): Sql {
  return sql`s.run_id = ${anyId(runIds)}`;
}

export function jobsAmong(runIds: readonly string[]): Sql {
  return sql`${stepsOfRuns(runIds)} AND s.node = 0 AND s.item = -1 AND s.node_id IS NULL`;
}

/** Waits for the outcomes of these runs' steps that are being written, and holds back any other. */
export async function lockSteps(session: Session, runIds: readonly string[]): Promise<void> {
  await session.query(sql`
    SELECT count(*) FROM (SELECT FROM ${LIVE_STEPS} s WHERE ${stepsOfRuns(runIds)} FOR UPDATE) locked`);
}

/** Applies a halt to the live steps `s` that match. A `stop` that awaits steps needs a transaction. */
export async function haltSteps(session: Session, steps: Sql, halt: Halt): Promise<HaltedRun[]> {
  if (halt.type !== 'stop') return setPaused(session, steps, halt.type === 'pause');
  const awaited = sql`s.node = ANY (${arrayOf(halt.awaited)}::int[])`;
  if (halt.awaited.length > 0) {
    // This also locks them, so none can start or come back between the two statements.
    await session.query(
      sql`UPDATE ${LIVE_STEPS} s SET halt = 'cancel', ${LIST_LEASE} WHERE ${steps} AND ${awaited}`,
    );
  }
  // The advance that stopped the run may have started its compensations already.
  const undoes = sql`s.node < 0 AND ${halt.compensate}::boolean`;
  const doomed = sql`${steps} AND NOT (s.worker_id IS NOT NULL AND ${awaited}) AND NOT (${undoes})`;
  return endSteps(session, doomed, { state: 'cancelled', reason: halt.reason });
}

/** Moves live steps to history whoever holds them. A running step's own outcome is then refused by the fence. */
export function endSteps(
  session: Session,
  steps: Sql,
  { state, reason, error }: Pick<Verdict, 'state' | 'reason' | 'error'>,
): Promise<HaltedRun[]> {
  return session.query(sql`
    WITH moved AS (
      DELETE FROM ${LIVE_STEPS} s WHERE ${steps}
      RETURNING ${ARCHIVED_COLUMNS}, ${state}::text AS state, s.worker_id IS NOT NULL AS attempted, NULL::text AS output,
        ${jsonOrNull(error)}::jsonb AS error, ${reason ?? null}::text AS reason
    ), ${ARCHIVE}, ${checkGates(raw('moved'))}, ${reportEnded(raw('true'))}
    SELECT run_id AS "runId", min(kind) AS kind FROM moved GROUP BY run_id`);
}

function setPaused(session: Session, steps: Sql, paused: boolean): Promise<HaltedRun[]> {
  return session.query(sql`
    WITH halted AS (
      UPDATE ${LIVE_STEPS} s SET
        halt = CASE WHEN ${paused}::boolean THEN 'pause' END,
        paused_at = CASE WHEN ${paused}::boolean THEN ${NOW} END,
        listed_worker_id = s.worker_id,
        state = CASE WHEN s.worker_id IS NOT NULL THEN 'running'
          ELSE ${waitingState(sql`${paused}::boolean`, raw('s.run_at'))} END
      WHERE ${steps} AND s.halt IS NOT DISTINCT FROM ${paused ? null : 'pause'}::text
      RETURNING s.run_id, s.kind, ${GATES_OF_STEP}
    ), ${checkGates(raw('halted'))}
    SELECT run_id AS "runId", min(kind) AS kind FROM halted GROUP BY run_id`);
}

/** Sends an event to each unfinished child, and to each finished one that a waiting message may revive. */
export async function tellChildren(
  session: Session,
  parentIds: readonly string[],
  event: RunEvent,
): Promise<string[]> {
  const parents = anyId(parentIds);
  // For a plain UNION, PostgreSQL 17 and later may walk all runs in order of id.
  const told = await session.query<{ id: string }>(sql`
    INSERT INTO ${INBOX} (run_id, event)
    SELECT id, ${JSON.stringify(event)}::json FROM (
      SELECT id FROM ${RUNS} WHERE parent_run_id = ${parents} AND finished_at IS NULL
      UNION ALL
      SELECT run_id FROM (SELECT DISTINCT run_id FROM ${INBOX}) i
      WHERE (SELECT parent_run_id FROM ${RUNS} r WHERE r.id = i.run_id AND finished_at IS NOT NULL) = ${parents}
    ) children
    RETURNING run_id AS id`);
  return told.map(({ id }) => id);
}
