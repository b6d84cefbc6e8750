import { mergeRetry } from '../graph/step-settings.js';
import { inputForHandler } from '../registry/handler.js';
import { afterFailure, CANCELLED, RELEASE, type Outcome } from '../run/outcome.js';
import type { Runtime } from '../runtime/runtime.js';
import { readInput } from '../store/steps/leases.js';
import { StepAbortedError } from '../values/errors.js';
import { decode, type Json } from '../values/payload.js';
import type { Attempt } from './attempt.js';
import { executeInTransaction } from './execute-in-transaction.js';
import { invoke, outcomeOf } from './invoke.js';

/** Runs an attempt to its outcome; undefined when there is nothing left to write. Never rejects. */
export async function execute(runtime: Runtime, attempt: Attempt): Promise<Outcome | undefined> {
  const { step } = attempt;
  let stored: Json | undefined = step.input;
  try {
    if (stored === '') stored = await readInput(runtime.db, step);
  } catch (error) {
    runtime.log.trouble('Reading an input', error);
    return RELEASE;
  }
  if (stored === undefined || attempt.abortReason) return stored === undefined ? undefined : RELEASE;

  const { served } = step.pace;
  const { upgrade, settings } = served;
  try {
    let input = decode(stored);
    if (upgrade || settings.input) input = await inputForHandler(served, input);
    if (settings.transactional) return await executeInTransaction(runtime, attempt, input);
    const result = await invoke(runtime, attempt, input);
    const outcome = outcomeOf(runtime, attempt, result);
    return outcome instanceof Promise ? await outcome : outcome;
  } catch (error) {
    return failureOf(attempt, error);
  }
}

export function failureOf({ step, abortReason }: Attempt, error: unknown): Outcome {
  if (abortReason instanceof StepAbortedError) return { ...CANCELLED, attempted: true };
  const policy = mergeRetry(step.pace.served.settings.retry, step.overrides?.retry);
  return afterFailure(error, step.attempts + 1, policy, Math.random());
}
