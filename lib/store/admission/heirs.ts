import { toAddress } from '../addresses.js';
import type { Columns } from '../rows.js';
import { raw, sql, type Sql } from '../sql.js';
import { claimedColumns, leaseTo, type ClaimedRow, type Lessee } from '../steps/claim-steps.js';
import { KINDS, LIVE_STEPS, PAUSED_QUEUES } from '../tables.js';
import { budgetGate } from './budgets.js';
import type { GateRule } from './claim-limited.js';
import { IN_LINE, LINE_ORDER, PARKED } from './parked-steps.js';

/** A parked step that was leased in the place of one that ended, under the same concurrency budget. */
export interface Heir extends ClaimedRow {
  readonly kind: string;
  readonly queue: string;
}

export type HeirAsJson = Omit<Heir, 'address'> & { readonly address: string };

/** The concurrency budget in which a step leaves its place, as its worker's build declares it. */
export interface Bequest extends GateRule {
  readonly limit: number;
}

/** What `leaseHeirs` needs to know of each ended step. One with no bequest gives its place up. */
export const BEQUEST_COLUMNS: Columns<{ readonly bequest?: Bequest }> = {
  budget_limit: ['bigint', ({ bequest }) => bequest?.limit],
  budget_prefix: ['text', ({ bequest }) => bequest?.prefix],
  budget_key: ['text', ({ bequest }) => bequest?.key],
};

/**
 * A CTE `heirs`. For each step in `ended` it leases the next in the same line, unless another line waits at that
 * gate too. The budget's use is the same before and after, so this needs neither its lock nor a count.
 */
export function leaseHeirs(ended: Sql, lessee: Lessee): Sql {
  const isLastLine = sql`(
    SELECT true FROM ${LIVE_STEPS} s WHERE ${PARKED} AND s.gate = v.gate AND (s.kind, s.queue) > (v.kind, v.queue)
    ORDER BY s.kind LIMIT 1) IS NULL`;
  // A newer build's lower limit takes effect only as places are given up.
  const isLowered = sql`(SELECT (k.limits #>> '{concurrency,limit}')::bigint FROM ${KINDS} k WHERE k.kind = v.kind) < v.budget_limit`;
  // A producer with other settings may have parked a step at the wrong gate.
  const belongs = sql`${budgetGate(raw('v.budget_prefix'), raw('v.budget_key'))} = v.gate`;
  return sql`heirs AS (
    UPDATE ${LIVE_STEPS} s SET ${leaseTo(lessee)}, gate = NULL, concurrency_gate = s.gate
    WHERE s.ctid = ANY (ARRAY(
      SELECT s.tid FROM (
        SELECT concurrency_gate AS gate, kind, queue, budget_prefix, budget_key, budget_limit, count(*) FROM ${ended}
        WHERE budget_prefix IS NOT NULL GROUP BY 1, 2, 3, 4, 5, 6 OFFSET 0
      ) v
      CROSS JOIN LATERAL (
        SELECT ctid AS tid, run_id, node, item, gate, kind, queue, suspect, input FROM ${LIVE_STEPS} s
        WHERE s.gate = v.gate AND ${PARKED} AND ${isLastLine} AND (${isLowered}) IS NOT TRUE
          AND NOT EXISTS (SELECT FROM ${PAUSED_QUEUES} p WHERE p.queue = v.queue)
        ORDER BY s.kind, s.queue, ${LINE_ORDER} LIMIT v.count FOR UPDATE SKIP LOCKED
      ) s
      WHERE ${IN_LINE} AND NOT s.suspect AND ${belongs}
    ))
    RETURNING s.kind, s.queue, ${claimedColumns(lessee, Infinity)}
  )`;
}

export function toHeir(row: HeirAsJson): Heir {
  return Object.assign(row, { address: toAddress(row.address) });
}
