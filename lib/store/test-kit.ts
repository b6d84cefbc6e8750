import type { RunState } from '../run/run.js';
import type { Json } from '../values/payload.js';
import type { Database } from './connection/database.js';
import type { Session } from './connection/session.js';
import { quoteIdentifier, raw, sql } from './sql.js';
import { NOW, RUNS_VIEW } from './tables.js';

// Statements that only the test kit sends.

interface RootRun {
  readonly id: string;
  readonly name: string;
  readonly state: RunState;
  readonly input: Json | null;
  readonly metadata: Json | null;
}

/** All runs that have no parent, oldest first; with a name, those that have exactly that one. */
export function readRootRuns(db: Database, name: string | null): Promise<RootRun[]> {
  return db.report(sql`
    SELECT id, name, state, input::text, metadata::text FROM ${RUNS_VIEW}
    WHERE parent_run_id IS NULL AND name = coalesce(${name}::text, name) ORDER BY id`);
}

export function dropSchemaStatement(schema: string): string {
  return `DROP SCHEMA IF EXISTS ${quoteIdentifier(schema)} CASCADE`;
}

/** Makes the schema's clock run ahead of the real one. Every cached plan that reads it is made anew. */
export async function shiftClock(session: Session, milliseconds: number): Promise<void> {
  await session.query(sql`
    CREATE OR REPLACE FUNCTION ${NOW} RETURNS timestamptz LANGUAGE sql STABLE PARALLEL SAFE
    AS 'SELECT pg_catalog.statement_timestamp() + interval ''${raw((milliseconds / 1000).toFixed(3))} seconds'''`);
}
