import type { CheckOptions, CheckReport } from '../deploy/check/report.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Session } from '../store/connection/session.js';
import { sessionOf, type Transaction } from '../store/connection/user-transaction.js';
import type { TransactionOption } from './call-options.js';
import { FlowWriter } from './flow-writer.js';
import { HealthCheck, type Vitals } from './operations/health.js';
import { Targets } from './targets.js';
import { TransactionWatcher } from './transaction-watcher.js';
import { RunWaiters } from './waiting/run-waiters.js';
import { RunWatchers } from './waiting/run-watchers.js';
import { Writer } from './writer.js';

/** The test kit, which starts the worker only when a test needs it. */
export interface EngineDriver {
  aroundWait<T>(runId: string, wait: () => Promise<T>): Promise<T>;
}

/** What the client may ask of its engine. */
export interface Lifecycle extends Vitals {
  readonly driver?: EngineDriver;
  readonly isOpen: boolean;
  /** Rejects with ClientClosedError once the engine has closed. */
  open(): Promise<void>;
  migrate(): Promise<void>;
  check(options: CheckOptions): Promise<CheckReport>;
  start(): Promise<void>;
  drain(): Promise<void>;
}

/** What the client and its handles share. */
export class ClientServices {
  readonly targets: Targets;
  readonly writer: Writer;
  readonly health: HealthCheck;
  readonly flow: FlowWriter;
  readonly waiters: RunWaiters;
  readonly watchers: RunWatchers;
  readonly transactions: TransactionWatcher;

  constructor(
    readonly runtime: Runtime,
    readonly lifecycle: Lifecycle,
  ) {
    this.targets = new Targets(runtime);
    this.writer = new Writer(runtime);
    this.health = new HealthCheck(runtime, lifecycle);
    this.waiters = new RunWaiters(runtime);
    this.watchers = new RunWatchers(runtime);
    this.transactions = new TransactionWatcher(runtime);
    this.flow = new FlowWriter(runtime, this.transactions);
  }

  /** The runtime, once its schema is ready. */
  async open(): Promise<Runtime> {
    await this.lifecycle.open();
    return this.runtime;
  }

  /** The app's transaction that a call joins: the one it names, else the ambient one, else none. */
  transactionOf({ tx }: TransactionOption): Session | undefined {
    const transaction = tx === undefined ? this.runtime.options.ambientTransaction?.() : tx;
    return transaction == null ? undefined : sessionOf(transaction as Transaction, this.runtime);
  }

  /**
   * Where a call's lookups must run. They stay out of the app's transaction, whose locks would hold up others,
   * except on the embedded database, which has no second connection to give.
   */
  lookupSession(transaction: Session | undefined): Session | undefined {
    return this.runtime.settings.embedded ? transaction : undefined;
  }

  close(): void {
    this.waiters.close();
    this.watchers.close();
    this.transactions.close();
  }
}
