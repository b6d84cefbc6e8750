import type { AttemptOverrides } from '../../graph/definition.js';
import type { Json } from '../../values/payload.js';
import type { Address } from '../addresses.js';
import type { Session } from '../connection/session.js';
import { rows } from '../rows.js';
import { EMPTY, raw, sql, type Sql } from '../sql.js';
import { INLINE_STEP_INPUT } from '../step-inputs.js';
import { LIVE_STEPS, NOW, PAUSED_QUEUES } from '../tables.js';
import { CLAIMABLE } from './in-place.js';

/** The available steps of one kind in one queue, in order of priority and position. Suspects form their own. */
export interface Stream {
  readonly kind: string;
  readonly queue: string;
  readonly suspect: boolean;
  /** With `position`, the key after which to resume. Scanning from the head would wade through dead rows. */
  readonly priority: number;
  readonly position: number;
}

export interface Ask extends Stream {
  /** Steps with a later priority than this must wait for another stream of the queue. */
  readonly worstPriority: number;
  readonly count: number;
}

export interface ClaimedRow {
  /** The ordinal of the ask that it answers, from 1. */
  ask: number;
  readonly runId: string;
  readonly address: Address;
  readonly priority: number;
  readonly position: number;
  /** Empty when it is too large to travel with the batch. */
  readonly input: Json | null;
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

/** Locks the first steps of each ask, as `picked (ask, tid)`. */
export function pickSteps(asks: readonly Ask[]): Sql {
  return sql`picked AS MATERIALIZED (
    SELECT v.ordinal AS ask, s.tid FROM (${rows<Ask>(asks, {
      kind: ['text', (ask) => ask.kind],
      queue: ['text', (ask) => ask.queue],
      suspect: ['boolean', (ask) => ask.suspect],
      priority: ['int', (ask) => ask.priority],
      position: ['bigint', (ask) => ask.position],
      worst: ['int', (ask) => ask.worstPriority],
      count: ['int', (ask) => ask.count],
    })}) v
    CROSS JOIN LATERAL (
      SELECT ctid AS tid FROM ${LIVE_STEPS} s
      WHERE ${CLAIMABLE} AND s.kind = v.kind AND s.queue = v.queue AND s.suspect = v.suspect
        AND (s.priority, s.position) > (v.priority, v.position) AND s.priority <= v.worst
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

const CLAIMED_COLUMNS = sql`s.run_id AS "runId", s.priority, s.position, s.ctid AS address,
  ${INLINE_STEP_INPUT} AS input,
  CASE WHEN s.node_id IS NOT NULL OR s.lease_generation > 1 OR s.context IS NOT NULL THEN
    json_build_array(s.node, s.item, s.node_id, s.lease_generation, s.attempts, s.context::text, s.overrides)
  END AS rest`;

/** A ClaimedRow, but for `ask`, from a leased step `s`. */
export function claimedColumns({ timed }: Lessee): Sql {
  return timed ? sql`${CLAIMED_COLUMNS}, date_part('epoch', ${NOW} - s.run_at) * 1000 AS waited` : CLAIMED_COLUMNS;
}

export function streamId({ kind, queue, suspect }: Pick<Stream, 'kind' | 'queue' | 'suspect'>): string {
  return `${kind}\n${queue}\n${suspect}`;
}

const STREAM_ID = raw('s.kind || chr(10) || s.queue || chr(10) || s.suspect');

/** The rows come in no order. */
export async function claimSteps(session: Session, lessee: Lessee, asks: readonly Ask[]): Promise<ClaimedRow[]> {
  const claimed = await session.query<ClaimedRow & { stream?: string }>(sql`
    WITH ${pickSteps(asks)}
    UPDATE ${LIVE_STEPS} s SET ${leaseTo(lessee)}, concurrency_gate = NULL
    WHERE s.ctid = ANY (ARRAY(SELECT tid FROM picked))
    RETURNING ${asks.length === 1 ? raw('1 AS ask') : sql`0 AS ask, ${STREAM_ID} AS stream`}, ${claimedColumns(lessee)}`);
  if (asks.length === 1) return claimed;
  const ordinals = new Map(asks.map((ask, index) => [streamId(ask), index + 1]));
  for (const row of claimed) row.ask = ordinals.get(row.stream!)!;
  return claimed;
}
