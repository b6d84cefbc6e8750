import type { DataSource, EntityManager, QueryRunner } from 'typeorm';
import { TransactionError } from '../../lib/values/errors.js';

/**
 * Commits if `work` resolves and rolls back if it rejects. Unlike `DataSource.transaction`, it
 * allows for a handler that is still running, as one is after a timeout.
 */
export async function runInTransaction<T>(
  dataSource: DataSource,
  work: (manager: EntityManager) => Promise<T>,
): Promise<T> {
  const runner = dataSource.createQueryRunner('master');
  const allow = gateStatements(runner);
  try {
    await runner.startTransaction('READ COMMITTED');
    allow((sql) => sql !== 'COMMIT' && sql !== 'ROLLBACK');
    const result = await work(runner.manager);
    allow(() => true);
    // Each call ends one level, and the handler may have left savepoints open.
    do await runner.commitTransaction();
    while (runner.isTransactionActive);
    return result;
  } catch (error) {
    // A statement that queued behind the ROLLBACK would commit by itself.
    allow((sql) => sql.startsWith('ROLLBACK'));
    await rollBack(runner);
    throw error;
  } finally {
    await runner.release();
  }
}

type StatementFilter = (sql: string) => boolean;

function gateStatements(runner: QueryRunner): (filter: StatementFilter) => void {
  const query = runner.query.bind(runner) as (sql: string, ...rest: unknown[]) => Promise<never>;
  let isAllowed: StatementFilter = () => true;
  runner.query = async (sql: string, ...rest: unknown[]): Promise<never> => {
    if (isAllowed(sql)) return query(sql, ...rest);
    throw new TransactionError(
      "A transactional step's transaction ends with its attempt. Return to commit, throw to roll back, and do not use ctx.manager afterwards.",
    );
  };
  return (filter) => {
    isAllowed = filter;
  };
}

async function rollBack(runner: QueryRunner): Promise<void> {
  try {
    while (runner.isTransactionActive) await runner.rollbackTransaction();
  } catch {
    // Releasing does not roll back, so the pool must not get this connection alive.
    if (runner.isReleased) return;
    await runner
      .connect()
      .then((client: { end(): Promise<void> }) => client.end())
      .catch(() => undefined);
  }
}
