import type { AttemptOverrides } from '../../graph/definition.js';
import type { Json } from '../../values/payload.js';
import type { Address } from '../addresses.js';
import type { Session } from '../connection/session.js';
import { FIRST_GATE, INLINE_BYTES } from '../fragments.js';
import { rows } from '../rows.js';
import { EMPTY, sql, type Sql } from '../sql.js';
import { stepInputUpTo } from '../step-inputs.js';
import { LIVE_STEPS, NOW, PAUSED_QUEUES } from '../tables.js';
import { AHEAD_IN_STREAM, STREAM_COLUMNS, STREAM_ID, streamId, type Stream } from './streams.js';

/** A claim of few steps brings larger inputs along, each up to its share of this. */
const CLAIM_BYTES = 32 * 2 ** 20;
const MAX_INLINE_BYTES = 2 * 2 ** 20;

export interface Ask extends Stream {
  /** Steps with a later priority than this must wait for another stream of the queue. */
  readonly worstPriority: number;
  readonly count: number;
}

export interface ClaimedRow {
  readonly runId: string;
  readonly address: Address;
  readonly priority: number;
  readonly position: number;
  readonly gate: string | null;
  /** Empty when it is too large to travel with the batch. */
  input: Json | null;
  /** Milliseconds since it was due, if the claim asked. */
  readonly waited?: number;
  /** Null for a plain job on its first lease with nothing attached, which keeps the usual row narrow. */
  readonly rest:
    | readonly [
        node: number,
        item: number,
        nodeId: string | null,
        generation: number,
        attempts: number,
        context: Json | null,
        overrides: AttemptOverrides | null,
      ]
    | null;
}

/** Locks the first steps of each ask, as `picked (ask, tid)` and any further columns. */
export function pickSteps(asks: readonly Ask[], columns = EMPTY): Sql {
  return sql`picked AS MATERIALIZED (
    SELECT v.ordinal AS ask, s.* FROM (${rows<Ask>(asks, {
      ...STREAM_COLUMNS,
      worst: ['int', (ask) => ask.worstPriority],
      count: ['int', (ask) => ask.count],
    })}) v
    CROSS JOIN LATERAL (
      SELECT ctid AS tid ${columns} FROM ${LIVE_STEPS} s
      WHERE ${AHEAD_IN_STREAM} AND s.priority <= v.worst
        AND NOT EXISTS (SELECT FROM ${PAUSED_QUEUES} p WHERE p.queue = v.queue)
      ORDER BY s.priority, s.position LIMIT v.count FOR UPDATE SKIP LOCKED
    ) s
  )`;
}

export interface Lessee {
  readonly workerId: number;
  /** Whether the steps are expected to end soon, and so are leased in place. */
  readonly quick: boolean;
  /** Whether to say how long each has waited. */
  readonly timed: boolean;
}

export function leaseTo({ workerId, quick }: Lessee): Sql {
  const listing = quick ? EMPTY : sql`, state = 'running', listed_worker_id = ${workerId}`;
  return sql`worker_id = ${workerId}, lease_generation = s.lease_generation + 1, started_at = ${NOW} ${listing}`;
}

/** A ClaimedRow, from each of at most `count` leased steps `s`. */
export function claimedColumns({ timed }: Lessee, count: number): Sql {
  const bytes = Math.min(Math.max(Math.floor(CLAIM_BYTES / count), INLINE_BYTES), MAX_INLINE_BYTES);
  return sql`s.run_id AS "runId", s.priority, s.position, s.ctid AS address, ${stepInputUpTo(bytes)} AS input,
    ${FIRST_GATE} AS gate,
    CASE WHEN s.node_id IS NOT NULL OR s.lease_generation > 1 OR s.context IS NOT NULL THEN
      json_build_array(s.node, s.item, s.node_id, s.lease_generation, s.attempts, s.context::text, s.overrides)
    END AS rest
    ${timed ? sql`, date_part('epoch', ${NOW} - s.run_at) * 1000 AS waited` : EMPTY}`;
}

/** Runs an UPDATE that leases steps `s`, and gives each ask's steps, in no order. */
export async function runClaim(
  session: Session,
  lessee: Lessee,
  asks: readonly Ask[],
  update: Sql,
): Promise<ClaimedRow[][]> {
  const stream = asks.length === 1 ? EMPTY : sql`, ${STREAM_ID} AS stream`;
  const count = asks.reduce((sum, ask) => sum + ask.count, 0);
  const claimed = await session.query<ClaimedRow & { stream: string }>(
    sql`${update} RETURNING ${claimedColumns(lessee, count)} ${stream}`,
  );
  if (asks.length === 1) return [claimed];
  const answers = new Map(asks.map((ask): [string, ClaimedRow[]] => [streamId(ask), []]));
  for (const row of claimed) answers.get(row.stream)!.push(row);
  return [...answers.values()];
}

export function claimSteps(session: Session, lessee: Lessee, asks: readonly Ask[]): Promise<ClaimedRow[][]> {
  return runClaim(
    session,
    lessee,
    asks,
    sql`
    WITH ${pickSteps(asks)}
    UPDATE ${LIVE_STEPS} s SET ${leaseTo(lessee)}, concurrency_gate = NULL
    WHERE s.ctid = ANY (ARRAY(SELECT tid FROM picked))`,
  );
}
