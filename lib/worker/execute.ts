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

/** Undefined when there is nothing left to write. */
type Ending = Outcome | undefined;

/**
 * Runs an attempt to its outcome, or rejects with what `failureOf` makes into one. It is no async function, whose
 * frame and promises would be a fifth of all that a quick step allocates.
 */
export function execute(runtime: Runtime, attempt: Attempt): Promise<Ending> {
  const { input } = attempt.step;
  // The text is not needed again, and would be kept until the outcome is written.
  attempt.step.input = '';
  try {
    return input === '' ? readAndRun(runtime, attempt) : parseAndRun(runtime, attempt, input);
  } catch (error) {
    return Promise.resolve(failureOf(attempt, error));
  }
}

async function readAndRun(runtime: Runtime, attempt: Attempt): Promise<Ending> {
  let stored: Json | undefined;
  try {
    stored = await readInput(runtime.db, attempt.step);
  } catch (error) {
    runtime.log.trouble('Reading an input', error);
    return RELEASE;
  }
  if (stored === undefined) return undefined;
  return attempt.abortReason ? RELEASE : parseAndRun(runtime, attempt, stored);
}

function parseAndRun(runtime: Runtime, attempt: Attempt, stored: Json): Promise<Ending> {
  const { pace } = attempt.step;
  pace.observeSize(stored.length);
  const input = inputForHandler(pace.served, decode(stored));
  return input instanceof Promise
    ? input.then((ready) => run(runtime, attempt, ready))
    : run(runtime, attempt, input);
}

function run(runtime: Runtime, attempt: Attempt, input: unknown): Promise<Ending> {
  if (attempt.step.pace.served.settings.transactional) return executeInTransaction(runtime, attempt, input);
  return Promise.resolve(invoke(runtime, attempt, input)).then((result) =>
    outcomeOf(runtime, attempt, result),
  );
}

export function failureOf({ step, abortReason }: Attempt, error: unknown): Outcome {
  if (abortReason instanceof StepAbortedError) return { ...CANCELLED, attempted: true };
  const policy = mergeRetry(step.pace.served.settings.retry, step.overrides?.retry);
  return afterFailure(error, step.attempts + 1, policy, Math.random());
}
