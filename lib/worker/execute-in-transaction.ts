import type { Outcome } from '../run/outcome.js';
import type { News } from '../runtime/news.js';
import { recordOutcomes, type Report } from '../runtime/record-outcomes.js';
import type { Runtime } from '../runtime/runtime.js';
import { isLeaseGone } from '../store/connection/failures.js';
import type { Session } from '../store/connection/session.js';
import { StepTransaction } from '../store/connection/step-transaction.js';
import type { Attempt } from './attempt.js';
import { invoke, outcomeOf } from './invoke.js';

class LeaseGone extends Error {}

/** A step that got no transaction has not been attempted. */
const NOT_BEGUN: Outcome = { state: 'requeued', cause: 'snooze', delay: 1000 };

/** The outcome is the transaction's last write, so the handler's writes commit only if it passes the fence. */
export async function executeInTransaction(
  runtime: Runtime,
  attempt: Attempt,
  input: unknown,
): Promise<Outcome | undefined> {
  const { step } = attempt;
  const news = runtime.news();
  let transaction: StepTransaction | undefined;
  let outcome: Outcome;
  try {
    await step.pace.served.handler.transact!(
      async (manager) => {
        attempt.throwIfAborted();
        attempt.manager = manager;
        const result = await attempt.unlessAborted(() => invoke(runtime, attempt, input));
        outcome = await outcomeOf(runtime, attempt, result);
      },
      {
        async begin(client, opened) {
          transaction = opened ?? (await StepTransaction.open(client, runtime));
        },
        async commit(_, mayChain) {
          attempt.throwIfAborted();
          const report = { step, outcome, duration: performance.now() - attempt.startedAt };
          const isFollowed = step.pool.peek()?.pace.served.settings.transactional === true;
          await commitWith(transaction!, report, news, mayChain && isFollowed);
          return transaction!.next;
        },
      },
    );
    runtime.hints.publish(news);
  } catch (error) {
    if (!transaction) {
      if (attempt.abortReason) throw error;
      runtime.log.trouble('Opening the transaction of a step', error);
      return NOT_BEGUN;
    }
    // The rollback may not have reached the server.
    runtime.db.abandon(transaction.backend);
    if (!(error instanceof LeaseGone || isLeaseGone(error))) throw error;
  }
  return undefined;
}

async function commitWith(
  transaction: StepTransaction,
  report: Report,
  news: News,
  chain: boolean,
): Promise<void> {
  if (report.outcome.state !== 'requeued') {
    const committing: Session = { query: (statement) => transaction.commit(chain, statement) };
    await recordOutcomes(committing, [report], news, { insist: true });
    return;
  }
  const { stale } = await recordOutcomes(transaction, [report], news);
  if (stale > 0) throw new LeaseGone();
  await transaction.commit(chain);
}
