import type { Session } from '../connection/session.js';
import { millis, quoteIdentifier, raw, sql } from '../sql.js';
import { SCHEMA_VERSION } from '../tables.js';

export interface AppliedMigration {
  readonly version: number;
  readonly name: string;
  readonly compatibleFrom: number;
  readonly appliedAt: number;
}

export async function currentSchema(session: Session): Promise<string | null> {
  const [row] = await session.query<{ schema: string | null }>(sql`SELECT current_schema() AS schema`);
  return row!.schema;
}

/** Oldest first; empty where Cyclone is not installed. */
export async function appliedMigrations(session: Session, schema: string): Promise<AppliedMigration[]> {
  // The catalog's tables follow the statement's snapshot, where a lookup by name may answer from a stale cache.
  const installed = await session.query(sql`
    SELECT FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = ${schema} AND c.relname = 'cyclone_schema_version'`);
  if (installed.length === 0) return [];
  return session.query(sql`
    SELECT version, name, compatible_from AS "compatibleFrom", ${millis(raw('applied_at'))} AS "appliedAt"
    FROM ${SCHEMA_VERSION} ORDER BY version`);
}

/** Takes the schema's migration lock until the transaction ends, and makes unqualified names mean that schema. */
export async function enterSchemaForMigration(session: Session, schema: string): Promise<void> {
  await session.query(sql`SELECT pg_advisory_xact_lock(hashtextextended(${`cyclone migrate ${schema}`}, 0))`);
  // CREATE SCHEMA IF NOT EXISTS would ask for a privilege that the owner of just this schema lacks.
  const existing = await session.query(sql`SELECT FROM pg_catalog.pg_namespace WHERE nspname = ${schema}`);
  if (existing.length === 0) await session.query(raw(`CREATE SCHEMA ${quoteIdentifier(schema)}`));
  await session.query(sql`SELECT set_config('search_path', ${quoteIdentifier(schema)}, true)`);
}
