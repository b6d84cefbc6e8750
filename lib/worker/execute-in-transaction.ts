import type { Outcome } from '../run/outcome.js';
import { recordOutcomes } from '../runtime/record-outcomes.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Backend } from '../store/connection/abandoned-backends.js';
import { beginTagged, sessionOf, takeOver } from '../store/connection/user-transaction.js';
import type { Attempt } from './attempt.js';
import { invoke, outcomeOf } from './invoke.js';

class LeaseGone extends Error {}

/** Milliseconds to wait for the reply to a statement of the engine's on the app's connection. */
const REPLY_TIMEOUT = 20_000;
/** A step that got no transaction has not been attempted. */
const NOT_BEGUN: Outcome = { state: 'requeued', cause: 'snooze', delay: 1000 };

/** The outcome is the transaction's last write, so the handler's writes commit only if it passes the fence. */
export async function executeInTransaction(
  runtime: Runtime,
  attempt: Attempt,
  input: unknown,
): Promise<Outcome | undefined> {
  const { step, signal } = attempt;
  const news = runtime.news();
  const aborted = new Promise<never>((_, reject) =>
    signal.addEventListener('abort', () => reject(signal.reason)),
  );
  aborted.catch(() => {});
  let backend: Backend | undefined;
  try {
    await step.pace.served.handler.transact!(
      async (manager) => {
        signal.throwIfAborted();
        const session = sessionOf(manager, runtime, REPLY_TIMEOUT);
        attempt.manager = manager;
        const result = await Promise.race([invoke(runtime, attempt, input), aborted]);
        const outcome = await outcomeOf(runtime, attempt, result);
        signal.throwIfAborted();
        const duration = performance.now() - attempt.startedAt;
        const { stale } = await recordOutcomes(await takeOver(session), [{ step, outcome, duration }], news);
        if (stale > 0) throw new LeaseGone();
      },
      async (client) => (backend = await beginTagged(client, runtime.tag)),
    );
    runtime.hints.publish(news);
  } catch (error) {
    if (!backend) {
      if (signal.aborted) throw error;
      runtime.log.trouble('Opening the transaction of a step', error);
      return NOT_BEGUN;
    }
    // The rollback may not have reached the server.
    runtime.db.abandon(backend);
    if (!(error instanceof LeaseGone)) throw error;
  }
  return undefined;
}
