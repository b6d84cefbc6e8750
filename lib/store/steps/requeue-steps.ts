import type { Lease, Requeue } from '../../run/outcome.js';
import type { Session } from '../connection/session.js';
import {
  checkGates,
  FENCE,
  GATES_OF_STEP,
  leaseColumns,
  located,
  waitingState,
  withError,
} from '../fragments.js';
import { jsonOrNull, millis, raw, span, sql } from '../sql.js';
import { inputColumns, storeLargeInputs } from '../step-inputs.js';
import { LIVE_STEPS, NEXT_POSITION, NOW } from '../tables.js';

export interface RequeuedStep {
  readonly step: Lease;
  readonly outcome: Requeue;
}

export interface Requeued {
  readonly index: number;
  readonly state: string;
  readonly priority: number;
  readonly runAt: number;
  readonly gated: boolean;
}

/** Puts leased steps back to wait, and gives those that passed the fence. A step told to stop does not pass. */
export function requeueSteps(session: Session, steps: readonly RequeuedStep[]): Promise<Requeued[]> {
  const runAt = sql`${NOW} + ${span(raw('v.delay'))}`;
  const keepsPlace = raw(`v.cause IN ('release', 'reclaim')`);
  return session.query<Requeued>(sql`
    WITH requeued AS (
      UPDATE ${LIVE_STEPS} s SET
        state = ${waitingState(raw(`s.halt = 'pause'`), runAt)},
        worker_id = NULL, listed_worker_id = NULL,
        run_at = CASE WHEN ${keepsPlace} THEN s.run_at ELSE ${runAt} END,
        position = CASE WHEN ${keepsPlace} THEN s.position ELSE ${NEXT_POSITION} END,
        attempts = CASE v.cause WHEN 'retry' THEN s.attempts + 1 WHEN 'again' THEN 0 ELSE s.attempts END,
        reclaims = CASE v.cause WHEN 'reclaim' THEN s.reclaims + 1 WHEN 'again' THEN 0 ELSE s.reclaims END,
        suspect = coalesce(v.suspect, s.suspect AND v.cause <> 'again'),
        errors = ${withError(raw('s.errors'), raw('v.error'), raw('s.attempts + 1'))},
        input = CASE WHEN v.cause = 'again' THEN v.input ELSE s.input END
      FROM ${located<RequeuedStep>(steps, {
        ...leaseColumns(({ step }) => step),
        cause: ['text', ({ outcome }) => outcome.cause],
        delay: ['bigint', ({ outcome }) => Math.ceil(outcome.delay)],
        suspect: ['boolean', ({ outcome }) => outcome.suspect],
        error: ['jsonb', ({ outcome }) => jsonOrNull(outcome.error)],
        ...inputColumns(({ outcome }) => outcome.input),
      })}
      WHERE ${FENCE} AND s.halt IS DISTINCT FROM 'cancel'
      RETURNING v.ordinal, s.run_id, s.node, s.item, v.large_input, s.state, s.priority, s.run_at, ${GATES_OF_STEP}
    ), ${checkGates(raw('requeued'))}, ${storeLargeInputs(raw('requeued'))}
    SELECT ordinal - 1 AS index, state, priority, ${millis(raw('run_at'))} AS "runAt", gates IS NOT NULL AS gated
    FROM requeued`);
}
