import type { EntityManager, QueryRunner } from 'typeorm';
import { CONNECT_TIMEOUT } from '../../lib/store/connection/connections.js';
import { BEGIN, type Bounds } from '../../lib/store/connection/step-transaction.js';
import { DatabaseUnavailableError, TransactionError } from '../../lib/values/errors.js';
import type { HeldConnection } from './held-connection.js';

/** A commit may have deferred constraints to check, and a standby to wait for. */
const COMMIT_TIMEOUT = 60_000;

const PLAIN_BOUNDS: Bounds = {
  begin: (client) => client.query(BEGIN).then(() => undefined),
  commit: (client) => client.query('COMMIT').then(() => undefined),
};

/**
 * Commits if `work` resolves and rolls back if it rejects. Unlike `DataSource.transaction`, it allows for a handler
 * that is still running, as one is after a timeout. It releases the connection, unless that has another transaction open.
 */
export async function runInTransaction<T>(
  connection: HeldConnection,
  work: (manager: EntityManager) => Promise<T>,
  bounds = PLAIN_BOUNDS,
): Promise<T> {
  const gate = new Gate(connection, bounds);
  const { runner } = gate;
  let isSound = true;
  try {
    await connection.within(CONNECT_TIMEOUT, runner.startTransaction('READ COMMITTED'));
    gate.phase = 'working';
    const result = await work(runner.manager);
    gate.phase = 'committing';
    // Each call ends one level, and the handler may have left savepoints open.
    do await connection.within(COMMIT_TIMEOUT, runner.commitTransaction());
    while (runner.isTransactionActive);
    return result;
  } catch (error) {
    gate.phase = 'rolling back';
    isSound = (await rollBack(runner, connection)) && !(error instanceof DatabaseUnavailableError);
    throw error;
  } finally {
    await runner.release();
    if (!isSound || !connection.opened) await connection.release(isSound);
  }
}

type Phase = 'opening' | 'working' | 'committing' | 'rolling back';

/** Gives a runner the held connection, keeps its statements inside the transaction, and has `bounds` open and commit it. */
class Gate {
  readonly runner: QueryRunner;
  phase: Phase = 'opening';
  private queries = 0;
  /** Set while the connection may be in the next step's transaction. */
  private isShut = false;

  constructor(
    private readonly connection: HeldConnection,
    private readonly bounds: Bounds,
  ) {
    const runner = (this.runner = connection.newRunner());
    const query = runner.query.bind(runner) as (sql: string, ...rest: unknown[]) => Promise<never>;
    runner.connect = (): Promise<unknown> =>
      this.isShut || connection.isLost ? Promise.reject(ended()) : Promise.resolve(connection.client);
    runner.query = async (sql: string, ...rest: unknown[]): Promise<never> => {
      const replaced = this.replace(sql);
      if (replaced) return replaced as Promise<never>;
      if (!this.allows(sql)) throw ended();
      this.queries++;
      return query(sql, ...rest).finally(() => this.queries--);
    };
  }

  private replace(sql: string): Promise<void> | undefined {
    if (this.phase === 'committing' && sql === 'COMMIT') return this.commit();
    if (this.phase !== 'opening') return undefined;
    if (sql === 'START TRANSACTION') return this.begin();
    return sql.startsWith('SET TRANSACTION ISOLATION') ? Promise.resolve() : undefined;
  }

  private allows(sql: string): boolean {
    if (this.phase === 'working') return sql !== 'COMMIT' && sql !== 'ROLLBACK';
    // A statement that queued behind the ROLLBACK would commit by itself.
    return this.phase !== 'rolling back' || sql.startsWith('ROLLBACK');
  }

  private begin(): Promise<void> {
    const { client, opened } = this.connection;
    this.connection.opened = undefined;
    return this.bounds.begin(client, opened);
  }

  private async commit(): Promise<void> {
    const { connection, runner } = this;
    if (connection.isLost) throw ended();
    this.isShut = this.queries === 0 && connection.mayPassOn;
    // Cyclone's own calls with `tx` go by this.
    const setActive = (isTransactionActive: boolean): unknown =>
      Object.assign(runner, { isTransactionActive });
    setActive(false);
    try {
      connection.opened = await this.bounds.commit(connection.client, this.isShut);
    } catch (error) {
      this.isShut = false;
      this.phase = 'rolling back';
      setActive(true);
      throw error;
    }
  }
}

function ended(): TransactionError {
  return new TransactionError(
    "A transactional step's transaction ends with its attempt. Return to commit, throw to roll back, and do not use ctx.manager afterwards.",
  );
}

async function rollBack(runner: QueryRunner, connection: HeldConnection): Promise<boolean> {
  try {
    while (runner.isTransactionActive) await connection.within(CONNECT_TIMEOUT, runner.rollbackTransaction());
    return true;
  } catch {
    return false;
  }
}
