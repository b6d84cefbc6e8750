import { randomBytes } from 'node:crypto';
import pg from 'pg';
import { describe, inject, onTestFinished } from 'vitest';
import type { EmbeddedDatabase } from '../../lib/store/connection/embedded-database.js';
import { turnHostile } from '../environments/hostile-host.js';

const serverUrl = inject('serverUrl');
const { CYCLONE_TEST_ADMIN_URL, CYCLONE_TEST_HOSTILE, CYCLONE_TEST_POOLED } = process.env;
/** Settings for a test's own connections, which a hostile host must not reach. */
export const shield = CYCLONE_TEST_HOSTILE ? turnHostile() : {};

/** Whether the server is behind a pooler in transaction mode. */
export const isPooled: boolean = CYCLONE_TEST_POOLED !== undefined;

/** False when the run has only the embedded database. */
export const hasServer: boolean = serverUrl !== undefined;

/** `describe` for suites that need several connections at once. Without a server they are left out, and named. */
export const describeOnServer = describe.runIf(hasServer);

/** For suites that set up a connection in ways that a pooler refuses, such as startup options. */
export const describeUnpooled = describe.runIf(hasServer && !isPooled);

/** For suites in which Cyclone creates a schema, which a role that owns only its own cannot. */
export const describeCreatingSchemas = describe.runIf(hasServer && !CYCLONE_TEST_ADMIN_URL);

export interface TestDatabase {
  /** For the module's `database` option. */
  database: string | EmbeddedDatabase;
  /** The server's address. Empty without one, so use it in `describeOnServer` only. */
  url: string;
  /** For a pool or client of the test's own, with or without a server. */
  poolConfig: pg.PoolConfig;
  /** An empty schema that no other test uses. */
  schema: string;
  /** Runs SQL in a transaction of its own, with the schema on the search path. */
  query: <Row extends pg.QueryResultRow = any>(text: string, values?: unknown[]) => Promise<Row[]>;
  /** Drops the schema. A test need not call this; a `beforeAll` hook must, and passes `{ shared: true }`. */
  dispose: () => Promise<void>;
}

let embeddedDatabase: Promise<EmbeddedDatabase> | undefined;

/** One for the whole test file, since it takes seconds to start. */
function sharedEmbedded(): Promise<EmbeddedDatabase> {
  return (embeddedDatabase ??= import('nestjs-cyclone/embedded').then(({ embedded }) => embedded()));
}

/** Gives a test a schema of its own, which is dropped after whatever the test sets up later is cleaned up. */
export async function testDatabase({ shared = false } = {}): Promise<TestDatabase> {
  const database = serverUrl ?? (await sharedEmbedded());
  const poolConfig =
    typeof database === 'string' ? { connectionString: database, ...shield } : database.poolConfig;
  const schema = `test_${randomBytes(8).toString('hex')}`;
  const pool = new pg.Pool({ ...poolConfig, max: 4 });
  // Tests end connections on purpose. A query on one still rejects.
  const ignore = () => {};
  pool.on('error', ignore).on('connect', (client) => client.on('error', ignore));

  async function query<Row extends pg.QueryResultRow>(text: string, values?: unknown[]): Promise<Row[]> {
    const client = await pool.connect();
    try {
      await client.query(`BEGIN; SET LOCAL search_path = ${schema}`);
      const results = await client.query<Row>(text, values);
      await client.query('COMMIT');
      client.release();
      return [results].flat().at(-1)!.rows;
    } catch (error) {
      client.release(true);
      throw error;
    }
  }

  let disposal: Promise<void> | undefined;
  async function drop() {
    try {
      await query(`DROP SCHEMA IF EXISTS ${schema} CASCADE`);
    } finally {
      await pool.end();
    }
  }
  const dispose = () => (disposal ??= drop());

  if (!shared) onTestFinished(dispose);
  await (CYCLONE_TEST_ADMIN_URL ? grantSchema(schema) : query(`CREATE SCHEMA ${schema}`));
  return { database, url: serverUrl ?? '', poolConfig, schema, query, dispose };
}

/** Where the tests' role may create nothing, has the administrator make it a schema. */
export async function grantSchema(name: string): Promise<void> {
  if (!CYCLONE_TEST_ADMIN_URL) return;
  const admin = new pg.Client(CYCLONE_TEST_ADMIN_URL);
  await admin.connect();
  const owner = new URL(serverUrl!).username;
  await admin
    .query(`CREATE SCHEMA ${pg.escapeIdentifier(name)} AUTHORIZATION ${owner}`)
    .finally(() => admin.end());
}
