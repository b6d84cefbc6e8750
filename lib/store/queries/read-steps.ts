import type { StepState } from '../../run/run.js';
import type { Session } from '../connection/session.js';
import { rows } from '../rows.js';
import { raw, sql, type Sql } from '../sql.js';
import { LIVE_STATE } from '../steps/in-place.js';
import { FINISHED_STEPS, LIVE_STEPS, RUNS } from '../tables.js';
import { childRow, finishedRow, liveRow, type StepRow } from './step-rows.js';

/** The steps or children of one node, from an item on. */
export interface StepRange {
  readonly node: number;
  readonly from: number;
  readonly hasChildren: boolean;
}

export interface StepPage {
  readonly ranges: readonly StepRange[];
  readonly states: readonly StepState[];
  readonly limit: number;
  readonly payloads: boolean;
}

/** Steps and children in the order of the ranges, then of their items. Only the page's own rows are rendered. */
export async function readSteps(
  session: Session,
  runId: string,
  { ranges, states, limit, payloads }: StepPage,
): Promise<StepRow[]> {
  const wantsHistory = states.some((state) => ['completed', 'discarded', 'cancelled'].includes(state));
  const inRange = (table: Sql, state: Sql): Sql => sql`${table} s
    WHERE s.run_id = ${runId} AND s.node = v.node AND s.item >= v.first AND (${state} = ANY (${states}::text[])) IS TRUE`;
  const found = await session.query<{ row: StepRow }>(sql`
    SELECT CASE source
      WHEN 'live' THEN (SELECT ${liveRow(payloads)} FROM ${LIVE_STEPS} s WHERE s.ctid = page.tid)
      WHEN 'finished' THEN (SELECT ${finishedRow(payloads)} FROM ${FINISHED_STEPS} s WHERE s.ctid = page.tid)
      ELSE (SELECT ${childRow(payloads)} FROM ${RUNS} c WHERE c.ctid = page.tid)
    END AS row
    FROM (
      SELECT v.ordinal, found.* FROM (${rows(ranges, {
        node: ['int', ({ node }) => node],
        first: ['int', ({ from }) => from],
        wants_children: ['boolean', ({ hasChildren }) => hasChildren && states.includes('waiting_child')],
      })}) v
      CROSS JOIN LATERAL (
        (SELECT 'live' AS source, s.ctid AS tid, s.item FROM ${inRange(LIVE_STEPS, LIVE_STATE)} ORDER BY s.item LIMIT ${limit})
        UNION ALL
        (SELECT 'finished', s.ctid, s.item FROM ${inRange(FINISHED_STEPS, raw('s.state'))} AND ${wantsHistory}::boolean
          ORDER BY s.item LIMIT ${limit})
        UNION ALL
        SELECT 'child', c.ctid, c.parent_item FROM ${RUNS} c
        WHERE v.wants_children AND c.parent_run_id = ${runId} AND c.finished_at IS NULL
          AND c.parent_node = v.node AND c.parent_item >= v.first
      ) found
      ORDER BY v.ordinal, found.item LIMIT ${limit}
    ) page
    ORDER BY ordinal, item`);
  return found.map(({ row }) => row);
}
