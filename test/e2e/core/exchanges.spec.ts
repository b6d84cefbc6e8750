import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { runStatements } from '../../../lib/store/connection/session.js';
import { raw, sql, type Sql } from '../../../lib/store/sql.js';
import { describeUnpooled, testDatabase } from '../../support/database.js';

async function connect() {
  const { poolConfig, schema } = await testDatabase();
  const client = new pg.Client(poolConfig);
  await client.connect();
  onTestFinished(() => client.end());
  const run = (...statements: Sql[]) => runStatements(client, statements, { schema: '', prepare: true });
  await run(raw(`SET search_path = ${schema}; CREATE TABLE numbers (n int)`));
  return run;
}

const insert = (n: number) => sql`INSERT INTO numbers VALUES (10 / ${n}::int)`;
const read = sql`SELECT n, n > ${1} AS many FROM numbers ORDER BY n`;

describeUnpooled('statements that share a round trip', () => {
  it('each give their own rows, whether new, prepared already, or repeated', async () => {
    const run = await connect();
    const [one, two] = [
      { n: 1, many: false },
      { n: 2, many: true },
    ];
    expect(await run(read, insert(10), read, raw(`SELECT 'x' AS x`))).toEqual([[], [], [one], [{ x: 'x' }]]);
    expect(await run(insert(5), read, sql`SELECT ${null}::json AS j`)).toEqual([
      [],
      [one, two],
      [{ j: null }],
    ]);
  });

  it('give their rows when another, queued ahead, was the first to prepare them', async () => {
    const run = await connect();
    await run(insert(10));
    const found = [[{ n: 1, many: false }]];
    expect(await Promise.all([run(read), run(read)])).toEqual([found, found]);
  });

  it('are told apart when their pieces differ but have the same lengths', async () => {
    const run = await connect();
    const [sum, product] = ['+', '*'].map((operator) => sql`SELECT ${3}::int ${raw(operator)} 4 AS n`);
    expect(await run(sum!, product!, sum!)).toEqual([[{ n: 7 }], [{ n: 12 }], [{ n: 7 }]]);
  });

  it('leave no snapshot behind in an open transaction', async () => {
    const [run, observe] = [await connect(), await connect()];
    const [, [backend]] = (await run(raw('BEGIN'), raw('SELECT pg_backend_pid() AS pid'))) as any;
    expect(
      await observe(sql`SELECT state, backend_xmin FROM pg_stat_activity WHERE pid = ${backend.pid}`),
    ).toEqual([[{ state: 'idle in transaction', backend_xmin: null }]]);
  });

  it('stop at a failure, before the commit, and run again afterwards', async () => {
    const run = await connect();
    await expect(run(raw('BEGIN'), insert(10), insert(0), read, raw('COMMIT'))).rejects.toMatchObject({
      code: '22012',
    });
    expect(await run(raw('ROLLBACK'), read)).toEqual([[], []]);
  });

  it('can run a statement whose first run failed after it was parsed', async () => {
    const run = await connect();
    await expect(run(insert(0))).rejects.toMatchObject({ code: '22012' });
    expect(await run(insert(10), read)).toEqual([[], [{ n: 1, many: false }]]);
  });
});
