import type { Client } from 'pg';
import type { DataSource, EntityManager, QueryRunner } from 'typeorm';
import { CONNECT_TIMEOUT, hangUp } from '../../lib/store/connection/connections.js';
import { BEGIN, type Begin } from '../../lib/store/connection/user-transaction.js';
import { DatabaseUnavailableError, TransactionError } from '../../lib/values/errors.js';

/** A commit may have deferred constraints to check, and a standby to wait for. */
const COMMIT_TIMEOUT = 60_000;

/**
 * Commits if `work` resolves and rolls back if it rejects. Unlike `DataSource.transaction`, it
 * allows for a handler that is still running, as one is after a timeout.
 */
export async function runInTransaction<T>(
  dataSource: DataSource,
  work: (manager: EntityManager) => Promise<T>,
  begin: Begin = (client) => client.query(BEGIN),
): Promise<T> {
  const runner = dataSource.createQueryRunner('master');
  const client = (await runner.connect()) as Client;
  const allow = gateStatements(runner, () => begin(client));
  try {
    await within(CONNECT_TIMEOUT, client, runner.startTransaction('READ COMMITTED'));
    allow((sql) => sql !== 'COMMIT' && sql !== 'ROLLBACK');
    const result = await work(runner.manager);
    allow(() => true);
    // Each call ends one level, and the handler may have left savepoints open.
    do await within(COMMIT_TIMEOUT, client, runner.commitTransaction());
    while (runner.isTransactionActive);
    return result;
  } catch (error) {
    // A statement that queued behind the ROLLBACK would commit by itself.
    allow((sql) => sql.startsWith('ROLLBACK'));
    const isSound = (await rollBack(runner, client)) && !(error instanceof DatabaseUnavailableError);
    // Releasing does not roll back, so the pool must not get a doubtful connection alive.
    if (!isSound && !runner.isReleased) await within(CONNECT_TIMEOUT, client, client.end());
    throw error;
  } finally {
    await runner.release();
  }
}

type StatementFilter = (sql: string) => boolean;

/** `begin` stands in for the two statements with which TypeORM opens a transaction. */
function gateStatements(
  runner: QueryRunner,
  begin: () => Promise<unknown>,
): (filter: StatementFilter) => void {
  const query = runner.query.bind(runner) as (sql: string, ...rest: unknown[]) => Promise<never>;
  let isAllowed: StatementFilter | undefined;
  runner.query = async (sql: string, ...rest: unknown[]): Promise<never> => {
    if (!isAllowed && sql === 'START TRANSACTION') return begin() as Promise<never>;
    if (!isAllowed && sql.startsWith('SET TRANSACTION ISOLATION')) return undefined as never;
    if (!isAllowed || isAllowed(sql)) return query(sql, ...rest);
    throw new TransactionError(
      "A transactional step's transaction ends with its attempt. Return to commit, throw to roll back, and do not use ctx.manager afterwards.",
    );
  };
  return (filter) => {
    isAllowed = filter;
  };
}

async function rollBack(runner: QueryRunner, client: Client): Promise<boolean> {
  try {
    while (runner.isTransactionActive) await within(CONNECT_TIMEOUT, client, runner.rollbackTransaction());
    return client.getTransactionStatus() === 'I';
  } catch {
    return false;
  }
}

/** The app's pool may have no timeouts, and a connection that has gone silent would keep its place for ever. */
function within(milliseconds: number, client: Client, reply: Promise<void>): Promise<void> {
  const timer = setTimeout(hangUp, milliseconds, client).unref();
  return reply.finally(() => clearTimeout(timer));
}
