import { describe, onTestFinished } from 'vitest';
import { bootApp, handler, type AppOptions } from '../../support/app.js';
import { isPooled, testDatabase, type TestDatabase } from '../../support/database.js';
import { findPostgresBinaries } from '../../support/postgres-binaries.js';
import { startPostgres, type PostgresOptions } from '../../support/postgres.js';
import { COMMIT, DatabaseProxy } from '../../support/proxy.js';

/** `describe` for suites that start and stop servers of their own. */
export const describeWithBinaries = describe.runIf(findPostgresBinaries());

/** Matches the first COMMIT after a statement, on its connection. */
export function commitAfter(statement: RegExp) {
  const seen = new Set<object>();
  return {
    test(request: string, connection: object) {
      if (statement.test(request)) seen.add(connection);
      return seen.has(connection) && COMMIT.test(request);
    },
  };
}

/** The request that commits a lone statement. Behind a pooler, each has a transaction around it. */
export const committing = (statement: RegExp) => (isPooled ? commitAfter(statement) : statement);

export async function ownServer(options: PostgresOptions = {}) {
  const server = await startPostgres({ ...options, settings: { fsync: 'off', ...options.settings } });
  onTestFinished(() => server.dispose());
  return server;
}

export async function proxyTo(url: string) {
  const proxy = await DatabaseProxy.start(url);
  onTestFinished(() => proxy.dispose());
  return proxy;
}

/** An app whose every connection goes through a proxy. Its `db` does not. */
export async function bootBehindProxy(options: AppOptions = {}) {
  const db = options.db ?? (await testDatabase());
  const proxy = await proxyTo(db.url);
  return { ...(await bootApp({ ...options, db, database: proxy.url })), proxy };
}

/** A transactional step that adds a row to a table, and then does what it is told. */
export async function ledgerStep(db: TestDatabase, then = async () => {}) {
  await db.query('CREATE TABLE ledger (entry integer)');
  const provider = handler(
    'post',
    async (entry, { manager }) => {
      await manager.query(`INSERT INTO ${db.schema}.ledger VALUES ($1)`, [entry]);
      await then();
      return entry;
    },
    { transactional: true, retry: { attempts: 2, delay: 1 } },
  );
  return { provider, entries: async () => (await db.query('TABLE ledger')).map(({ entry }) => entry) };
}
