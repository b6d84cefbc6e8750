import type { RunEvent } from '../../run/events.js';
import type { Session } from '../connection/session.js';
import { anyId, isSupported } from '../fragments.js';
import { arrayOf } from '../arrays.js';
import { EMPTY, sql, type Sql } from '../sql.js';
import { INBOX, NOW, RUNS } from '../tables.js';
import { READ_BYTES } from './read-runs.js';

export interface Messages {
  /** Each run's events, oldest first. They have left the inbox. */
  readonly taken: Map<string, RunEvent[]>;
  /** For each run whose events were left, their ids, oldest first, in pages for `takePage`. */
  readonly backlogs: Map<string, number[][]>;
}

/** Takes the waiting events of runs that the caller has locked: all of a run's, or none if they pass its share. */
export async function takeMessages(session: Session, runIds: readonly string[]): Promise<Messages> {
  const found = await session.query<{ runId: string; events: RunEvent[] | null; page: number[] }>(sql`
    WITH measured AS MATERIALIZED (
      SELECT tid, run_id, id, (sum(bytes) OVER run - bytes) / ${READ_BYTES}::bigint AS page,
        sum(bytes) OVER (run ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
          <= ${Math.floor(READ_BYTES / runIds.length)} AS fits
      FROM (
        SELECT ctid AS tid, run_id, id, octet_length(event::text) AS bytes FROM ${INBOX}
        WHERE run_id = ${anyId(runIds)} OFFSET 0
      ) i
      WINDOW run AS (PARTITION BY run_id ORDER BY id)
    ), taken AS (
      DELETE FROM ${INBOX} WHERE ctid = ANY (ARRAY(SELECT tid FROM measured WHERE fits)) RETURNING *
    )
    SELECT run_id AS "runId", json_agg(event ORDER BY id) AS events, NULL AS page, 0 AS place FROM taken GROUP BY run_id
    UNION ALL
    SELECT run_id, NULL, json_agg(id ORDER BY id), page FROM measured WHERE NOT fits GROUP BY run_id, page
    ORDER BY place`);
  const messages: Messages = { taken: new Map(), backlogs: new Map() };
  for (const { runId, events, page } of found) {
    if (events) messages.taken.set(runId, events);
    else messages.backlogs.getOrInsert(runId, []).push(page);
  }
  return messages;
}

/** Takes one page of a run's backlog, oldest first: all that is left of it, or its events of one type. */
export async function takePage(
  session: Session,
  runId: string,
  ids: readonly number[],
  only?: RunEvent['type'],
): Promise<RunEvent[]> {
  const taken = await session.query<{ event: RunEvent }>(sql`
    WITH taken AS (
      DELETE FROM ${INBOX} WHERE run_id = ${runId} AND id = ANY (${arrayOf(ids)}::bigint[])
        ${only ? sql`AND event ->> 'type' = ${only}` : EMPTY}
      RETURNING id, event
    )
    SELECT event FROM taken ORDER BY id`);
  return taken.map(({ event }) => event);
}

/** Runs with waiting events that this engine can handle. Events for a run that was purged are deleted on the way. */
export async function runsWithMessages(
  session: Session,
  features: readonly string[],
  { except, limit }: { readonly except: readonly string[]; readonly limit: number },
): Promise<string[]> {
  const found = await session.query<{ id: string }>(sql`
    WITH addressed AS MATERIALIZED (
      SELECT * FROM (
        SELECT run_id, (SELECT ${isSupported(features)} FROM ${RUNS} r WHERE r.id = i.run_id) AS supported
        FROM (SELECT DISTINCT ON (run_id) run_id FROM ${INBOX} ORDER BY run_id) i OFFSET 0
      ) a
      WHERE supported IS NOT false AND run_id <> ALL (${arrayOf(except)}::uuid[]) LIMIT ${limit}
    ), orphaned AS (
      DELETE FROM ${INBOX} WHERE run_id = ANY (ARRAY(SELECT run_id FROM addressed WHERE supported IS NULL))
    )
    SELECT run_id AS id FROM addressed WHERE supported`);
  return found.map(({ id }) => id);
}

export const INBOX_DUE: Sql = sql`(SELECT ${NOW} FROM ${INBOX} ORDER BY run_id LIMIT 1)`;
