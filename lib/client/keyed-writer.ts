import { writeKeyed, type KeyedResult, type KeyedRun, type KeyedWrite } from '../flow/keyed-write.js';
import { idOfKey } from '../flow/keys.js';
import { Turns } from '../flow/turns.js';
import { Batcher, isolating } from '../runtime/batcher.js';
import { retryDelay, sleep } from '../runtime/loop.js';
import type { News } from '../runtime/news.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Submission } from '../runtime/submission.js';
import { commit, featuresOf } from '../store/commit.js';
import { isLockTimeout } from '../store/connection/failures.js';
import { currentTransaction, endedTransactions } from '../store/connection/notifications.js';
import type { Session } from '../store/connection/session.js';
import { requireOfWorkers } from '../store/fleet/retirement.js';
import { readStatus } from '../store/runs/read-status.js';
import { DatabaseUnavailableError, KeyConflictError, KindRetiredError } from '../values/errors.js';
import { rejectCalls, resend } from './outages.js';
import { callOf, type Call, type Writer } from './writer.js';

export interface KeyedCall extends Call {
  readonly runs: readonly KeyedRun[];
}

interface QueuedCall extends KeyedCall {
  resolve(results: readonly KeyedResult[] | Promise<readonly KeyedResult[]>): void;
  reject(error: unknown): void;
}

interface Written extends KeyedWrite {
  readonly transactionId: string;
}

/** Milliseconds that a write waits for a key before it gives its connection back. */
const LOCK_TIMEOUT = 20;
const MAX_POLL_INTERVAL = 250;
/** A call that is awaited inside the very transaction that holds its key would otherwise wait for ever. */
const MAX_WAIT = 30_000;

/** An open transaction holds a key. Unlike an outage, this is the trouble of one call. */
class KeyHeld extends Error {}

/**
 * Writes runs that have unique, idempotency or debounce keys. Concurrent calls share a transaction, in one lane,
 * which keeps their order. A call whose key an open transaction holds steps aside and tries again by itself.
 */
export class KeyedWriter {
  readonly #batcher = new Batcher<QueuedCall>(1, (batch) => this.#send(batch));
  /** The keys of calls that have stepped aside, and their turns on the one connection that they share. */
  readonly #waiting = new Turns();

  constructor(
    private readonly runtime: Runtime,
    private readonly writer: Writer,
  ) {}

  write(call: KeyedCall): Promise<readonly KeyedResult[]> {
    return new Promise((resolve, reject) => this.#batcher.add({ ...call, resolve, reject }));
  }

  whenIdle(): Promise<void> {
    return this.#batcher.whenIdle();
  }

  async writeIn(session: Session, calls: readonly KeyedCall[]): Promise<Written> {
    const kinds = [...new Set(calls.flatMap((call) => call.kinds))];
    let transactionId!: string;
    const written = await writeKeyed(
      session,
      calls.flatMap(({ runs }) => runs),
      async (created, merged) => {
        if (merged.length > 0) await vetReplacements(session, merged, kinds);
        transactionId =
          created.length === 0
            ? await currentTransaction(session)
            : (await this.writer.writeIn(session, callOf(created, kinds), true)).transactionId!;
      },
    );
    return { ...written, transactionId };
  }

  newsOf({ created, merged }: KeyedWrite): News {
    return this.writer.newsOf(callOf([...created, ...merged.filter(({ runs }) => !runs)], []));
  }

  #send(batch: readonly QueuedCall[]): Promise<void> {
    const aside = new Set<QueuedCall>();
    const stepAside = (call: QueuedCall): void => {
      if (!aside.has(call)) call.resolve(this.#wait(call));
      aside.add(call);
    };
    return isolating(
      batch,
      async (some) => {
        for (const call of some) if (this.#isBehindWaiting(call)) stepAside(call);
        const calls = some.filter((call) => !aside.has(call));
        if (calls.length === 0) return;
        const { results } = await this.#commit(calls);
        let start = 0;
        for (const call of calls) call.resolve(results.slice(start, (start += call.runs.length)));
      },
      (calls, error) =>
        error instanceof KeyHeld ? stepAside(calls[0]!) : rejectCalls(this.#batcher, calls, error),
    );
  }

  #isBehindWaiting(call: KeyedCall): boolean {
    return this.#waiting.isAnyTaken && idsOf(call).some((id) => this.#waiting.isTaken(id));
  }

  async #wait(call: KeyedCall): Promise<readonly KeyedResult[]> {
    const until = performance.now() + MAX_WAIT;
    const turn = this.#waiting.take(idsOf(call));
    try {
      await turn.ready;
      for (let tries = 0; ; tries++) {
        const connection = this.#waiting.take([this]);
        try {
          await connection.ready;
          return (await this.#commit([call])).results;
        } catch (error) {
          if (!(error instanceof KeyHeld)) throw error;
        } finally {
          connection.end();
        }
        if (performance.now() > until) {
          throw new KeyConflictError(
            `An open transaction has held this call's key for ${MAX_WAIT / 1000} s, so nothing was written. ` +
              'If the call is made inside that transaction, pass it as `tx`.',
          );
        }
        await sleep(Math.min(retryDelay(tries), MAX_POLL_INTERVAL));
      }
    } finally {
      turn.end();
    }
  }

  /** Tries again through a restart or a failover, once it is sure that the try before wrote nothing. */
  async #commit(calls: readonly KeyedCall[]): Promise<Written> {
    const sentAt = performance.now();
    /** What the latest try wrote, if it came as far as its COMMIT. */
    let sent: Written | undefined;
    const write = async (): Promise<Written> => {
      try {
        return await this.runtime.calls.transaction(
          async (session) => (sent = await this.writeIn(session, calls)),
          { lockTimeout: LOCK_TIMEOUT },
        );
      } catch (error) {
        if (!(error instanceof DatabaseUnavailableError && error.outcome === 'unknown')) sent = undefined;
        throw isLockTimeout(error) ? new KeyHeld() : error;
      }
    };
    const written = await write().catch((first: unknown) => {
      if (!(first instanceof DatabaseUnavailableError)) throw first;
      return resend(first, sentAt, async (ruleOut) => {
        if (sent && (await this.#hasLanded(sent, first))) return sent;
        ruleOut();
        return write();
      });
    });
    if (written.created.length + written.merged.length > 0) this.runtime.hints.publish(this.newsOf(written));
    return written;
  }

  /** A write that made no run can simply be made again. Throws `outage` while the transaction is still open. */
  async #hasLanded({ transactionId, created }: Written, outage: Error): Promise<boolean> {
    const { calls } = this.runtime;
    if (created.length === 0) return false;
    if ((await endedTransactions(calls, [transactionId])).length === 0) throw outage;
    return (await readStatus(calls, [created[0]!.runId])).length > 0;
  }
}

/** What replaces a debounced run is new work too, though it inserts no row. */
async function vetReplacements(
  session: Session,
  merged: readonly Submission[],
  kinds: readonly string[],
): Promise<void> {
  const { retired } = await commit(session, { kinds, identify: true });
  if (retired.length > 0) throw new KindRetiredError(retired);
  const features = featuresOf(merged);
  if (features.length > 0) await requireOfWorkers(session, features);
}

function idsOf({ runs }: KeyedCall): string[] {
  return runs.flatMap(({ keys }) => keys.map(idOfKey));
}
