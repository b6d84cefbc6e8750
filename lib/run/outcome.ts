import type { RetryPolicy } from '../graph/definition.js';
import { NonRetryableError } from '../values/errors.js';
import type { Json } from '../values/payload.js';
import { RetryAfterError } from '../values/retry-after.error.js';
import { toStoredError, type StoredError } from '../values/stored-error.js';
import type { FinalStepState, StepKey } from './run.js';

/** The right to write about a step. It is void once the row has another worker or generation. */
export interface Lease extends StepKey {
  readonly workerId: number;
  readonly generation: number;
}

/** The step has ended for good. */
export interface Verdict {
  readonly state: FinalStepState;
  /** Whether this used an attempt. */
  readonly attempted: boolean;
  readonly output?: Json;
  readonly error?: StoredError;
  readonly reason?: string;
}

/** The step goes back to wait. */
export interface Requeue {
  readonly state: 'requeued';
  /** Only `retry` uses an attempt, only `reclaim` counts as one, and `again` starts both counts afresh. */
  readonly cause: 'retry' | 'snooze' | 'again' | 'release' | 'reclaim';
  readonly delay: number;
  readonly error?: StoredError;
  readonly input?: Json;
  /** From now on a worker runs it apart from other suspects. */
  readonly suspect?: boolean;
}

export type Outcome = Verdict | Requeue;

export const RELEASE: Requeue = { state: 'requeued', cause: 'release', delay: 0 };
export const CANCELLED: Verdict = { state: 'cancelled', attempted: false, reason: 'The run was stopped.' };

/** `attempt` counts from 1; `random` is in [0, 1). */
export function afterFailure(thrown: unknown, attempt: number, policy: RetryPolicy, random: number): Outcome {
  const error = toStoredError(thrown);
  if (attempt >= policy.attempts || thrown instanceof NonRetryableError) {
    return { state: 'discarded', attempted: true, error };
  }
  const delay = thrown instanceof RetryAfterError ? thrown.delay : backoff(attempt, policy, random);
  return { state: 'requeued', cause: 'retry', delay, error };
}

/** Up to a fifth is taken off at random, so that steps which failed together do not come back together. */
function backoff(attempt: number, { delay, maxDelay, factor }: RetryPolicy, random: number): number {
  const grown = delay === 0 ? 0 : Math.min(delay * factor ** (attempt - 1), maxDelay);
  return Math.round(grown * (1 - random / 5));
}

/**
 * What becomes of a step whose worker died. A step that crashes its process takes its neighbours
 * along, so halfway to the limit it turns suspect: from then on only the culprit keeps counting.
 */
export function afterWorkerDeath(reclaims: number, maxReclaims: number): Outcome {
  if (reclaims < maxReclaims) {
    return { state: 'requeued', cause: 'reclaim', delay: 0, suspect: reclaims + 1 >= maxReclaims / 2 };
  }
  const message =
    `The step's worker died or lost its lease ${reclaims + 1} times (maxReclaims is ${maxReclaims}). ` +
    'Look for a crash, a memory limit or a blocked event loop in its handler, then retry the run.';
  return {
    state: 'discarded',
    attempted: false,
    error: { name: 'MaxReclaimsError', code: 'MAX_RECLAIMS', message },
  };
}
