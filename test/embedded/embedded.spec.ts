import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { embedded, type Embedded } from 'nestjs-cyclone/embedded';
import pg from 'pg';
import { DataSource, EntitySchema } from 'typeorm';
import { beforeAll, beforeEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { embeddedBehind, isEmbedded } from '../../lib/store/connection/embedded-database.js';
import { spawnFixture } from '../support/process.js';
import { until } from '../support/until.js';

async function connect(database: Embedded, config: pg.ClientConfig = {}) {
  const client = new pg.Client({ ...database.poolConfig, ...config });
  await client.connect();
  onTestFinished(() => client.end());
  return client;
}

async function queryOnce(database: Embedded, sql: string) {
  const client = new pg.Client(database.poolConfig);
  await client.connect();
  return client.query(sql).finally(() => client.end());
}

async function items(database: Embedded) {
  return (await queryOnce(database, 'SELECT n FROM items ORDER BY n')).rows.map((row) => row.n);
}

const database = embedded(undefined, { deadlockTimeout: '200ms' });
let dump: Blob;

beforeAll(async () => {
  await queryOnce(database, 'CREATE TABLE items (n int PRIMARY KEY)');
  dump = await database.dump();
});

beforeEach(() => queryOnce(database, 'TRUNCATE items'));

describe('embedded()', () => {
  it('is told apart from a pool configuration', () => {
    expect([database, database.poolConfig, 'postgres://', null].map(isEmbedded)).toEqual([
      true,
      false,
      false,
      false,
    ]);
  });

  it("is found again behind a DataSource's options", () => {
    expect(embeddedBehind(new DataSource(database.typeOrmOptions()).options.extra)).toBe(database);
    expect(embeddedBehind({ host: 'localhost' })).toBeUndefined();
  });

  it('refuses an empty path', () => {
    expect(() => embedded('')).toThrow(/directory's path/);
  });

  it('keeps data in memory after its last user has gone', async () => {
    const release = database.retain();
    await queryOnce(database, 'INSERT INTO items VALUES (1)');
    await release();
    expect(await items(database)).toEqual([1]);
  });

  it('lets the process end once its connections are closed', async () => {
    const child = await spawnFixture(new URL('short-lived.fixture.ts', import.meta.url));
    expect(await child.exited).toEqual({ code: 0, signal: null });
    expect(child.lines).toEqual(['timers: 0']);
  });

  it('says how to install PGlite when it is missing', async () => {
    vi.doMock('@electric-sql/pglite', () => Promise.reject(new Error('Cannot find package')));
    onTestFinished(() => vi.doUnmock('@electric-sql/pglite'));
    await expect(items(embedded())).rejects.toThrow('npm install @electric-sql/pglite');
  });
});

describe('connections to the embedded database', () => {
  it('keep concurrent transactions apart, through commits, rollbacks and errors', async () => {
    const pool = new pg.Pool({ ...database.poolConfig, max: 8 });
    onTestFinished(() => pool.end());
    const numbers = Array.from({ length: 150 }, (_, n) => n);
    await Promise.all(
      numbers.map(async (n) => {
        const client = await pool.connect();
        await client.query('BEGIN');
        await client.query('INSERT INTO items VALUES ($1)', [n]);
        if (n % 3 === 2) await expect(client.query('SELECT 1 / $1', [0])).rejects.toThrow('division by zero');
        await client.query(n % 3 === 1 ? 'ROLLBACK' : 'COMMIT');
        expect((await client.query('SELECT $1::int AS n', [n])).rows).toEqual([{ n }]);
        client.release();
      }),
    );
    expect(await items(database)).toEqual(numbers.filter((n) => n % 3 === 0));
  });

  it("lose no update among TypeORM's concurrent transactions", async () => {
    const Counter = new EntitySchema<{ id: number; value: number }>({
      name: 'counter',
      columns: { id: { type: 'int', primary: true }, value: { type: 'int' } },
    });
    const source = new DataSource({ ...database.typeOrmOptions(), entities: [Counter], synchronize: true });
    await source.initialize();
    onTestFinished(() => source.destroy());
    await source.manager.insert(Counter, { id: 1, value: 0 });
    await Promise.allSettled(
      Array.from({ length: 40 }, (_, n) =>
        source.transaction(async (manager) => {
          const { value } = await manager.findOneByOrFail(Counter, { id: 1 });
          await manager.update(Counter, 1, { value: value + 1 });
          if (n % 4 === 0) throw new Error('roll back');
        }),
      ),
    );
    expect(await source.manager.find(Counter)).toEqual([{ id: 1, value: 30 }]);
  });

  it('carry a value of many megabytes both ways', async () => {
    const text = 'é'.repeat(4_000_000);
    const { rows } = await (await connect(database)).query('SELECT $1::text AS text', [text]);
    expect(rows[0].text === text).toBe(true);
  });

  it('refuse a second connection that is awaited inside a transaction, and carry on', async () => {
    const [first, second] = [await connect(database), await connect(database)];
    await first.query('BEGIN; INSERT INTO items VALUES (1)');
    await expect(second.query('INSERT INTO items VALUES ($1)', [2])).rejects.toThrow(
      'one transaction at a time',
    );
    await first.query('COMMIT');
    expect((await second.query('SELECT n FROM items')).rows).toEqual([{ n: 1 }]);
  });

  it("let the engine's statements outwait any transaction, with one warning", async () => {
    const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
    onTestFinished(() => warn.mockRestore());
    const user = await connect(database);
    await user.query('BEGIN; INSERT INTO items VALUES (1)');
    const engine = await connect(database, { application_name: 'cyclone:worker' });
    const waiting = engine.query('SELECT n FROM items');
    await until(() => warn.mock.calls.length > 0);
    await user.query('INSERT INTO items VALUES (2); COMMIT');
    expect((await waiting).rows).toEqual([{ n: 1 }, { n: 2 }]);
    expect(warn).toHaveBeenCalledExactlyOnceWith(expect.stringContaining('`tx`'), expect.anything());
  });

  it.each([
    ['is closed', (client: pg.Client) => client.end()],
    ['is cut', (client: pg.Client) => once(client.connection.stream.destroy(), 'close')],
  ])('roll back when one %s inside a transaction', async (_, drop) => {
    const client = await connect(database);
    client.on('error', () => {});
    await client.query('BEGIN; INSERT INTO items VALUES (1)');
    await drop(client);
    expect(await items(database)).toEqual([]);
  });

  it('skip a statement whose connection left while it waited', async () => {
    const [holder, leaver] = [
      await connect(database),
      await connect(database, { application_name: 'cyclone' }),
    ];
    await holder.query('BEGIN');
    const abandoned = leaver.query('INSERT INTO items VALUES (1)').catch((error: Error) => error.message);
    await holder.query('SELECT 1');
    await leaver.end();
    await holder.query('COMMIT');
    expect(await abandoned).toMatch(/terminated/);
    expect(await items(database)).toEqual([]);
  });

  it('hear only the committed notifications of their own channels', async () => {
    const [sender, a, b] = [await connect(database), await connect(database), await connect(database)];
    const heard: string[] = [];
    for (const [name, client] of Object.entries({ sender, a, b })) {
      client.on('notification', ({ payload }) => heard.push(`${name} ${payload}`));
    }
    await a.query('LISTEN "Odd ""name"""; LISTEN Plain');
    await b.query('LISTEN plain');
    await sender.query(`BEGIN; NOTIFY plain, 'rolled back'; ROLLBACK`);
    await sender.query('SELECT pg_notify($1, $2)', ['Odd "name"', 'one']);
    await a.query('UNLISTEN *');
    await sender.query(`NOTIFY plain, 'two'`);
    await until(() => heard.includes('b two'));
    expect(heard).toEqual(['a one', 'b two']);
  });
});

describe('an embedded database in a directory', () => {
  it('admits one process at a time, and keeps every commit through a kill', async () => {
    const directory = await mkdtemp(join(tmpdir(), 'cyclone-embedded-'));
    onTestFinished(() => rm(directory, { recursive: true }));
    const stored = embedded(directory, { dump });
    expect(await items(stored)).toEqual([]);

    const writer = await spawnFixture(new URL('writer.fixture.ts', import.meta.url), {
      DIRECTORY: directory,
    });
    await writer.waitForLine(/committed 20$/);
    await expect(items(stored)).rejects.toMatchObject({
      code: 'CONFIGURATION',
      message: expect.stringContaining('already open'),
    });

    writer.kill('SIGKILL');
    await writer.exited;
    const acknowledged = writer.lines.map((line) => Number(line.split(' ')[1]));
    expect((await items(stored)).slice(0, acknowledged.length)).toEqual(acknowledged);
  });
});
