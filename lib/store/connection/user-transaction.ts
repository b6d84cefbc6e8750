import type { ClientBase } from 'pg';
import type { EntityManager, QueryRunner } from 'typeorm';
import { TransactionError } from '../../values/errors.js';
import type { Sql } from '../sql.js';
import { AppConnection, type Host } from './app-connection.js';
import { BACKEND_PID } from './connections.js';
import { lastOf, type Session } from './session.js';

/** An open transaction of the app's. */
export type Transaction = EntityManager | QueryRunner | ClientBase;

/** Runs statements in the app's transaction, and refuses each one that would land outside it. */
export function sessionOf(tx: Transaction, host: Host): Session {
  const runner = runnerOf(tx);
  // A released runner still hands out its client, which may by now be someone else's.
  const isOpen = (): boolean => !runner || (!runner.isReleased && runner.isTransactionActive);

  async function run<Row>(statement: Sql, prepares: boolean): Promise<Row[]> {
    if (!isOpen()) throw notOpen();
    const client = runner ? ((await runner.connect()) as ClientBase) : (tx as ClientBase);
    const connection = new AppConnection(client, host);
    if (prepares && connection.isDirect === undefined) {
      const [backend] = await run<{ pid: number }>(BACKEND_PID, false);
      connection.noteBackend(backend!.pid);
    }
    if (!isOpen() || client.getTransactionStatus() === 'I') throw notOpen();
    return lastOf(await connection.run([statement], prepares));
  }

  return {
    owner: runner ?? tx,
    query: (statement) => run(statement, false),
    preparing: { query: (statement) => run(statement, true) },
  };
}

function runnerOf(tx: Transaction): QueryRunner | undefined {
  if (typeof tx === 'object') {
    if ('isTransactionActive' in tx) return tx;
    if ('queryRunner' in tx && tx.queryRunner) return tx.queryRunner;
    if ('getTransactionStatus' in tx) return undefined;
  }
  throw new TransactionError(
    '`tx` is not a transaction. Pass the EntityManager that dataSource.transaction() gives its callback, ' +
      'or a QueryRunner or pg client on which a transaction is open.',
  );
}

function notOpen(): TransactionError {
  return new TransactionError(
    'The transaction given as `tx` has finished or was never started. ' +
      'Await the call inside the transaction, or leave `tx` out.',
  );
}
