import { NO_ITEM } from '../run/run.js';
import { toPayload } from '../store/sql.js';
import type { ClaimedRow } from '../store/steps/claim-steps.js';
import type { HeldStep } from './capacity.js';
import { NO_PLACE } from './roster.js';

const FIRST_LEASE_OF_JOB: NonNullable<ClaimedRow['rest']> = [0, NO_ITEM, null, 1, 0, null, null];

export function inClaimOrder(a: ClaimedRow, b: ClaimedRow): number {
  return a.priority - b.priority || a.position - b.position;
}

export function heldStep(
  row: ClaimedRow,
  { kind, queue, suspect, pace, pool }: Pick<HeldStep, 'kind' | 'queue' | 'suspect' | 'pace' | 'pool'>,
  workerId: number,
  weight: number,
  leasedAt: number,
): HeldStep {
  const [node, item, nodeId, generation, attempts, context, overrides] = row.rest ?? FIRST_LEASE_OF_JOB;
  const input = toPayload(row.input);
  // The driver's rows outlive a few collections, and each of those would copy the text.
  row.input = null;
  return {
    runId: row.runId,
    address: row.address,
    node,
    item,
    workerId,
    generation,
    nodeId,
    kind,
    queue,
    attempts,
    gate: row.gate,
    input,
    context,
    overrides,
    suspect,
    pace,
    pool,
    leasedAt,
    waited: row.waited,
    weight,
    place: NO_PLACE,
  };
}
