import pg from 'pg';
import { expect, it, onTestFinished } from 'vitest';
import { MAX_PREPARED } from '../../../lib/store/connection/prepared-statements.js';
import { runStatement } from '../../../lib/store/connection/session.js';
import { raw, sql } from '../../../lib/store/sql.js';
import { describeUnpooled, testDatabase } from '../../support/database.js';

async function connect() {
  const client = new pg.Client((await testDatabase()).poolConfig);
  await client.connect();
  onTestFinished(() => client.end());
  const run = (shape: string, value: unknown = 1) =>
    runStatement(client, sql`SELECT ${value}::int AS ${raw(shape)}`, { schema: '', prepare: true });
  const prepared = async () =>
    (
      await client.query(
        'SELECT statement, (generic_plans + custom_plans)::int AS runs FROM pg_prepared_statements',
      )
    ).rows;
  return { client, run, prepared };
}

describeUnpooled('a connection that meets more shapes than it may prepare', () => {
  it('keeps one that turns hot late, and holds no more than its limit', async () => {
    const { run, prepared } = await connect();
    for (let shape = 0; shape < 3 * MAX_PREPARED; shape++) {
      await run(`cold_${shape}`);
      if (shape >= MAX_PREPARED && shape % 64 === 0) await run('hot');
    }
    const statements = await prepared();
    expect(statements).toHaveLength(MAX_PREPARED);
    expect(statements).toContainEqual({ statement: 'SELECT $1::int AS hot', runs: (2 * MAX_PREPARED) / 64 });
    expect(await run('cold_0', 7)).toEqual([{ cold_0: 7 }]);
  });

  it('drops a statement that never parsed without harm to the open transaction', async () => {
    const { client, run, prepared } = await connect();
    await expect(run('not valid')).rejects.toMatchObject({ code: '42601' });
    await client.query('BEGIN');
    for (let shape = 0; shape <= MAX_PREPARED; shape++) await run(`shape_${shape}`);
    expect(await client.query('COMMIT')).toMatchObject({ command: 'COMMIT' });
    expect(await prepared()).toHaveLength(MAX_PREPARED);
  });
});
