import type { ClientBase } from 'pg';
import type { EntityManager, QueryRunner } from 'typeorm';
import { TransactionError } from '../../values/errors.js';
import { raw, type Sql } from '../sql.js';
import type { Backend } from './abandoned-backends.js';
import { BACKEND_PID, isDirect } from './connections.js';
import { sqlState, unreachable } from './failures.js';
import { refuseNativeClient } from './native-driver.js';
import { FIXED_PLANS, setAll } from './planner.js';
import { runStatement, type Session } from './session.js';

/** An open transaction of the app's. */
export type Transaction = EntityManager | QueryRunner | ClientBase;

interface Host {
  readonly schema: string;
  readonly settings: { readonly embedded?: object };
}

/** Whether each of the app's connections reaches a backend of its own, where a prepared statement stays. */
const direct = new WeakMap<ClientBase, boolean>();
/** Apps that reset their connections. The driver never learns that its prepared statements are gone. */
const resetting = new WeakSet<Host>();

/** Runs statements in the app's transaction, and refuses each one that would land outside it. */
export function sessionOf(tx: Transaction, host: Host, timeout?: number): Session {
  const runner = runnerOf(tx);
  // A released runner still hands out its client, which may by now be someone else's.
  const isOpen = (): boolean => !runner || (!runner.isReleased && runner.isTransactionActive);

  async function run<Row>(statement: Sql, prepares: boolean): Promise<Row[]> {
    if (!isOpen()) throw notOpen();
    const client = runner ? ((await runner.connect()) as ClientBase) : (tx as ClientBase);
    refuseNativeClient(client);
    if (prepares && !direct.has(client)) {
      const [backend] = await run<{ pid: number }>(BACKEND_PID, false);
      direct.set(client, !host.settings.embedded && isDirect(client, backend!.pid));
    }
    if (!isOpen() || client.getTransactionStatus() === 'I') throw notOpen();
    const prepare = prepares && direct.get(client)! && !resetting.has(host);
    try {
      return await runStatement<Row>(client, statement, { schema: host.schema, prepare, timeout });
    } catch (error) {
      if (!prepare || sqlState(error) !== '26000') throw error;
      resetting.add(host);
      throw new TransactionError(
        "DISCARD ALL or DEALLOCATE has dropped Cyclone's prepared statements from this connection. " +
          'Run the transaction again: Cyclone prepares no more on the connections of this app.',
      );
    }
  }

  return {
    owner: runner ?? tx,
    query: (statement) => run(statement, false),
    preparing: { query: (statement) => run(statement, true) },
  };
}

/** Gives the rest of the app's transaction the engine's planner settings, so that any statement can be prepared. */
export async function takeOver(session: Session): Promise<Session> {
  await session.query(raw(setAll('LOCAL', FIXED_PLANS)));
  return session.preparing!;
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

/** Opens a transaction on a connection of the app's. */
export type Begin = (client: ClientBase) => Promise<unknown>;

export const BEGIN = 'START TRANSACTION ISOLATION LEVEL READ COMMITTED';

/**
 * Opens a transaction on the app's connection, named as this process's so that the sweep can end it if the process
 * freezes. Refuses a connection that a failover has left on a read-only server.
 */
export async function beginTagged(client: ClientBase, tag: string): Promise<Backend> {
  refuseNativeClient(client);
  const statements = raw(`${BEGIN}; ${setAll('LOCAL', { application_name: tag })};
    SELECT pg_backend_pid() AS pid, extract(epoch FROM now())::text AS "transactionStart",
      current_setting('transaction_read_only') = 'on' AS "readOnly"`);
  const [backend] = await runStatement<Backend & { readOnly: boolean }>(client, statements, {
    schema: '',
    prepare: false,
  });
  if (backend!.readOnly) throw unreachable(new Error('the server is read-only'));
  return backend!;
}
