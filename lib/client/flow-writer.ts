import type { KeyedResult, KeyedRun } from '../flow/keyed-write.js';
import { Turns, type Turn } from '../flow/turns.js';
import { isOutage } from '../runtime/batcher.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Session } from '../store/connection/session.js';
import type { InputKeys } from './key-options.js';
import { KeyedWriter } from './keyed-writer.js';
import type { TransactionWatcher } from './transaction-watcher.js';
import { unsent } from './outages.js';
import { Writer, type Call } from './writer.js';

export interface FlowCall extends Call {
  readonly runs: readonly KeyedRun[];
  readonly transaction?: Session;
  readonly turn?: Turn;
}

export interface FlowResult {
  readonly results: readonly KeyedResult[];
  /** Resolves when the app's transaction has ended. */
  readonly visible?: Promise<void>;
}

/** Writes the calls that have keys of any kind, and keeps those of a sequence in the order that they were made. */
export class FlowWriter {
  readonly #turns = new Turns();
  readonly #keyed: KeyedWriter;
  /** With one lane, the order of its calls is the order of their positions. */
  readonly #ordered: Writer;
  readonly #last: { job?: Promise<void>; workflow?: Promise<void> } = {};
  /** The last outage that failed a call. */
  #outage?: unknown;

  constructor(
    runtime: Runtime,
    private readonly transactions: TransactionWatcher,
  ) {
    this.#ordered = new Writer(runtime, 1);
    this.#keyed = new KeyedWriter(runtime, this.#ordered);
  }

  /**
   * Call it before any wait. Calls in one transaction all take turns: its locks do not keep them from one
   * another, so one could see the other's key before its run.
   */
  takeTurn(keys: readonly InputKeys[], transaction: Session | undefined): Turn | undefined {
    if (transaction) return this.#turns.take([transaction.owner]);
    return keys[0]?.sequenceGate === undefined
      ? undefined
      : this.#turns.take(keys.map((key) => key.sequenceGate));
  }

  async write(call: FlowCall): Promise<FlowResult> {
    const { runs, transaction, turn } = call;
    const outage = this.#outage;
    if (turn?.ready) await turn.ready;
    if (runs[0]!.keys.length > 0) {
      if (transaction) {
        const written = await this.#keyed.writeIn(transaction, [call]);
        const visible = this.transactions.watch(written.transactionId, this.#keyed.newsOf(written));
        return { results: written.results, visible };
      }
      // It goes by another lane than the calls before it in its sequence, so they must have landed.
      if (turn) await Promise.allSettled(Object.values(this.#last));
      return { results: await this.#unlessOutage(outage, () => this.#keyed.write(call)) };
    }
    const results = runs.map(({ submission }) => ({ runId: submission.runId, duplicate: false }));
    if (transaction) {
      const { transactionId } = await this.#ordered.writeIn(transaction, call, true);
      return { results, visible: this.transactions.watch(transactionId!, this.#ordered.newsOf(call)) };
    }
    // A statement numbers its jobs and its workflow runs apart, so the two must not share one.
    const [own, other] = runs[0]!.submission.runs
      ? (['workflow', 'job'] as const)
      : (['job', 'workflow'] as const);
    if (this.#last[other]) await Promise.allSettled([this.#last[other]]);
    const writing = (this.#last[own] = this.#unlessOutage(outage, () => this.#ordered.write(call)));
    turn?.end();
    await writing;
    return { results };
  }

  async whenIdle(): Promise<void> {
    await this.#ordered.whenIdle();
    await this.#keyed.whenIdle();
  }

  /** A call that waited behind one that met an outage would wait as long again, only to fail. */
  async #unlessOutage<T>(known: unknown, write: () => Promise<T>): Promise<T> {
    if (this.#outage !== known) throw unsent(this.#outage);
    try {
      return await write();
    } catch (error) {
      if (isOutage(error)) this.#outage = error;
      throw error;
    }
  }
}
