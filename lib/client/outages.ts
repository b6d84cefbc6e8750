import { isOutage, type Batcher, type Sized } from '../runtime/batcher.js';
import { retryDelay, sleep } from '../runtime/loop.js';
import { DatabaseUnavailableError } from '../values/errors.js';

/** A write is tried again for this many milliseconds, which hides a restart or a failover. */
const PATIENCE = 5000;

/**
 * Tries again a write that met an outage. `write` must not repeat what an earlier try committed. A failure that
 * may have written outranks any later error, until `write` calls `ruleOut` to say that it did not.
 */
export async function resend<T>(
  first: DatabaseUnavailableError,
  sentAt: number,
  write: (ruleOut: () => void) => Promise<T>,
): Promise<T> {
  let doubt = first.outcome === 'unknown' ? first : undefined;
  for (let tries = 1; ; tries++) {
    try {
      return await write(() => (doubt = undefined));
    } catch (error) {
      if (!(error instanceof DatabaseUnavailableError) || performance.now() > sentAt + PATIENCE)
        throw doubt ?? error;
      if (error.outcome === 'unknown') doubt ??= error;
    }
    await sleep(retryDelay(tries));
  }
}

/** Rejects calls that failed. After an outage it rejects those behind too, which would each wait as long again. */
export function rejectCalls<T extends Sized & { reject(error: unknown): void }>(
  batcher: Batcher<T>,
  calls: readonly T[],
  error: unknown,
): void {
  for (const call of calls) call.reject(error);
  if (isOutage(error)) for (const call of batcher.takeQueued()) call.reject(unsent(error));
}

/** For a call that was queued behind one that met an outage. */
export function unsent(cause: unknown): DatabaseUnavailableError {
  const message = 'PostgreSQL is not answering, so this call was not sent. Nothing was written.';
  return new DatabaseUnavailableError(message, 'not-committed', { cause });
}
