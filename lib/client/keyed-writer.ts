import { writeKeyed, type KeyedResult, type KeyedRun, type KeyedWrite } from '../flow/keyed-write.js';
import { idOfKey } from '../flow/keys.js';
import { Turns } from '../flow/turns.js';
import { Batcher, isOutage } from '../runtime/batcher.js';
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
import { callOf, PATIENCE, unsent, type Call, type Writer } from './writer.js';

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

  async #send(batch: readonly QueuedCall[]): Promise<void> {
    const calls: QueuedCall[] = [];
    for (const call of batch) {
      if (this.#waiting.isAnyTaken && idsOf(call).some((id) => this.#waiting.isTaken(id)))
        call.resolve(this.#wait(call));
      else calls.push(call);
    }
    if (calls.length === 0) return;
    try {
      const { results } = await this.#commit(calls);
      let start = 0;
      for (const call of calls) call.resolve(results.slice(start, (start += call.runs.length)));
    } catch (error) {
      if (isOutage(error) && !isLockTimeout(error)) {
        for (const call of calls) call.reject(error);
        // Those behind would each wait as long again, only to fail.
        for (const call of this.#batcher.takeQueued()) call.reject(unsent(error));
      } else if (calls.length > 1) {
        await this.#send(calls.slice(0, calls.length >> 1));
        await this.#send(calls.slice(calls.length >> 1));
      } else if (isLockTimeout(error)) {
        calls[0]!.resolve(this.#wait(calls[0]!));
      } else {
        calls[0]!.reject(error);
      }
    }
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
          if (!isLockTimeout(error)) throw error;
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
    const until = performance.now() + PATIENCE;
    let doubt: { written: Written; error: DatabaseUnavailableError } | undefined;
    for (let tries = 1; ; tries++) {
      let written: Written | undefined;
      try {
        if (doubt && (await this.#hasLanded(doubt.written, doubt.error))) {
          written = doubt.written;
        } else {
          doubt = undefined;
          await this.runtime.calls.transaction(
            async (session) => (written = await this.writeIn(session, calls)),
            {
              lockTimeout: LOCK_TIMEOUT,
            },
          );
        }
        if (written!.created.length + written!.merged.length > 0)
          this.runtime.hints.publish(this.newsOf(written!));
        return written!;
      } catch (error) {
        if (!(error instanceof DatabaseUnavailableError) || isLockTimeout(error)) throw doubt?.error ?? error;
        if (written && error.outcome === 'unknown') doubt = { written, error };
        if (performance.now() > until) throw doubt?.error ?? error;
        await sleep(retryDelay(tries - 1));
      }
    }
  }

  /** A write that made no run can simply be made again. Throws `doubt` while the transaction is still open. */
  async #hasLanded({ transactionId, created }: Written, doubt: Error): Promise<boolean> {
    const { calls } = this.runtime;
    if (created.length === 0) return false;
    if ((await endedTransactions(calls, [transactionId])).length === 0) throw doubt;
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
