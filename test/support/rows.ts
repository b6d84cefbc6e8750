import pg from 'pg';
import { onTestFinished } from 'vitest';
import type { TestDatabase } from './database.js';

export async function countOf(db: TestDatabase, rows: string): Promise<number> {
  return (await db.query(`SELECT count(*)::int FROM ${rows}`))[0].count;
}

/** A connection with a transaction open, for holding locks. */
export async function begin(db: TestDatabase) {
  const client = new pg.Client(db.poolConfig);
  await client.connect();
  onTestFinished(() => client.end());
  await client.query(`BEGIN; SET LOCAL search_path = ${db.schema}`);
  return client;
}
