import type { Client, Pool } from 'pg';
import type { DataSource, QueryRunner } from 'typeorm';
import { CONNECT_TIMEOUT, hangUp } from '../../lib/store/connection/connections.js';
import type { StepTransaction } from '../../lib/store/connection/step-transaction.js';

/** The pool gets each connection back now and then, to apply its own limits on age and use. */
const MAX_TRANSACTIONS = 100;

/** A connection taken from the app's pool. Steps that follow one another at once pass it on. */
export class HeldConnection {
  /** The transaction that the last step's commit opened for the next. */
  opened?: StepTransaction;
  private transactions = 0;

  private constructor(
    private readonly dataSource: DataSource,
    private readonly holder: QueryRunner,
    readonly client: Client,
  ) {}

  static async take(dataSource: DataSource): Promise<HeldConnection> {
    const holder = dataSource.createQueryRunner('master');
    return new HeldConnection(dataSource, holder, (await holder.connect()) as Client);
  }

  /** TypeORM gives up a connection that breaks. */
  get isLost(): boolean {
    return this.holder.isReleased;
  }

  /** Not while the app waits for one, nor if a subscriber might query between two transactions. */
  get mayPassOn(): boolean {
    const { driver, subscribers } = this.dataSource;
    return (
      this.transactions < MAX_TRANSACTIONS &&
      (driver as unknown as { master?: Pool }).master?.waitingCount === 0 &&
      !subscribers.some((each) => 'afterTransactionCommit' in each || 'beforeTransactionStart' in each)
    );
  }

  /** Each transaction has a runner of its own, so that a manager which outlives its step cannot reach the next. */
  newRunner(): QueryRunner {
    this.transactions++;
    return this.dataSource.createQueryRunner('master');
  }

  /** The app's pool may have no timeouts, and a connection that has gone silent would keep its place for ever. */
  within<T>(milliseconds: number, reply: Promise<T>): Promise<T> {
    const timer = setTimeout(hangUp, milliseconds, this.client).unref();
    return reply.finally(() => clearTimeout(timer));
  }

  /** The pool does not roll back, so it must not get a doubtful connection alive. */
  async release(isSound = true): Promise<void> {
    if (this.opened) await this.within(CONNECT_TIMEOUT, this.client.query('ROLLBACK')).catch(() => {});
    const isClean = isSound && this.client.getTransactionStatus() === 'I';
    if (!isClean && !this.isLost) await this.within(CONNECT_TIMEOUT, this.client.end());
    await this.holder.release();
  }
}
