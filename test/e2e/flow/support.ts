import pg from 'pg';
import { onTestFinished } from 'vitest';
import type { RunHandle } from '../../../src/index.js';
import type { TestDatabase } from '../../support/database.js';
import { until } from '../../support/until.js';

export async function openTransaction(db: TestDatabase) {
  const client = new pg.Client(db.poolConfig);
  await client.connect();
  onTestFinished(() => client.end());
  await client.query(`BEGIN; SET LOCAL search_path = ${db.schema}`);
  return client;
}

export async function countOf(db: TestDatabase, from: string): Promise<number> {
  return Number((await db.query(`SELECT count(*) FROM ${from}`))[0].count);
}

export function untilCount(db: TestDatabase, from: string, count: number) {
  return until(async () => (await countOf(db, from)) === count, { message: `${count} rows in ${from}` });
}

/** Resolves once no gate is waiting to be examined. */
export function examined(db: TestDatabase) {
  return untilCount(db, 'cyclone_gate_checks WHERE due_at <= cyclone_now()', 0);
}

/** Resolves once some statement is waiting for a lock that the client holds. */
export async function untilBlocking(db: TestDatabase, client: pg.Client) {
  const { rows } = await client.query('SELECT pg_backend_pid() AS pid');
  await until(() => countOf(db, `pg_stat_activity WHERE ${rows[0].pid} = ANY (pg_blocking_pids(pid))`));
}

export const allFinished = (runs: RunHandle[]) => Promise.all(runs.map((run) => run.finished()));

export const range = (length: number) => Array.from({ length }, (_, index) => index);
