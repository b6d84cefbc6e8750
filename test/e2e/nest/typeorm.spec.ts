import { TypeOrmModule } from '@nestjs/typeorm';
import { Column, DataSource, Entity, PrimaryColumn } from 'typeorm';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { defineWorkflow, type CycloneClient } from '../../../src/index.js';
import { cycloneMigrations, CycloneRun, CycloneStep } from '../../../src/typeorm/index.js';
import { bootApp, handler, type AppOptions } from '../../support/app.js';
import { describeOnServer, testDatabase, type TestDatabase } from '../../support/database.js';
import { gate, until } from '../../support/until.js';

@Entity('notes')
class Note {
  @PrimaryColumn('text') id!: string;
  @Column('integer', { default: 0 }) attempt!: number;
}

const TRANSACTIONAL = { transactional: true, retry: { attempts: 2, delay: 1 } };

function settings(db: TestDatabase) {
  return {
    type: 'postgres' as const,
    extra: db.poolConfig,
    schema: db.schema,
    entities: [Note, CycloneRun, CycloneStep],
    synchronize: true,
  };
}

/** An app that gives Cyclone no database or schema, so that it takes TypeORM's. */
async function bootWithTypeOrm(options: AppOptions, poolSize?: number) {
  const db = await testDatabase();
  const imports = [TypeOrmModule.forRoot({ ...settings(db), poolSize })];
  const booted = await bootApp({ db, imports, database: undefined, schema: undefined, ...options });
  return {
    ...booted,
    dataSource: booted.app.get(DataSource),
    notes: () => db.query('SELECT * FROM notes ORDER BY id'),
  };
}

const run = async (cyclone: CycloneClient, kind: string, input: unknown = null) =>
  (await cyclone.enqueue(kind, input)).result();

describe('transactional steps', () => {
  it("commit the app's entities and enqueues with the completion, and roll back a failed attempt", async () => {
    const { cyclone, notes, db } = await bootWithTypeOrm({
      providers: [
        handler('next', () => {}),
        handler(
          'save',
          async (_, { manager, attempt }): Promise<unknown> => {
            await manager.insert(Note, { id: 'a', attempt });
            await cyclone.enqueue('next', attempt, { tx: manager });
            if (attempt === 1) throw new Error('again');
            return manager.query('SHOW transaction_isolation');
          },
          TRANSACTIONAL,
        ),
      ],
    });
    expect(await run(cyclone, 'save')).toEqual([{ transaction_isolation: 'read committed' }]);
    expect(await notes()).toEqual([{ id: 'a', attempt: 2 }]);
    expect(await db.query(`SELECT input FROM cyclone_steps WHERE kind = 'next'`)).toEqual([{ input: 2 }]);
  });

  it('fail when the handler swallows an SQL error or ends the transaction itself', async () => {
    const { cyclone, notes } = await bootWithTypeOrm({
      providers: [
        handler(
          'swallow',
          async (_, { manager }) => {
            await manager.insert(Note, { id: 'a' });
            await manager.query('SELECT 1 / 0').catch(() => {});
          },
          TRANSACTIONAL,
        ),
        handler(
          'commit',
          async (_, { manager }) => {
            await manager.insert(Note, { id: 'b' });
            await manager.queryRunner!.commitTransaction();
          },
          TRANSACTIONAL,
        ),
      ],
    });
    await expect(run(cyclone, 'swallow')).rejects.toThrow(/aborted/);
    await expect(run(cyclone, 'commit')).rejects.toThrow(/Return to commit/);
    expect(await notes()).toEqual([]);
  });

  it('commit nothing of a handler that keeps writing past its timeout, inside a savepoint', async () => {
    const stopped = gate();
    const { cyclone, notes } = await bootWithTypeOrm({
      providers: [
        handler(
          'runaway',
          async (_, { manager }) => {
            await manager.insert(Note, { id: 'outer' });
            await manager.queryRunner!.startTransaction();
            try {
              for (let id = 0; ; id++)
                await manager.query(
                  `INSERT INTO ${manager.getRepository(Note).metadata.tablePath} VALUES ($1)`,
                  [id],
                );
            } finally {
              stopped.open();
            }
          },
          { transactional: true, timeout: 1500, retry: { attempts: 1 } },
        ),
      ],
    });
    await expect(run(cyclone, 'runaway')).rejects.toThrow(/timed out/);
    await stopped.opened;
    expect(await notes()).toEqual([]);
  });

  it('get a manager in an app without TypeORM', async () => {
    const { cyclone } = await bootApp({
      providers: [handler('ask', (_, ctx) => ctx.manager.query(`SELECT 'yes' AS answer`), TRANSACTIONAL)],
    });
    expect(await run(cyclone, 'ask')).toEqual([{ answer: 'yes' }]);
  });

  it("use the app's DataSource when `database` names the same database", async () => {
    const db = await testDatabase();
    const { cyclone } = await bootApp({
      db,
      imports: [TypeOrmModule.forRoot(settings(db))],
      providers: [handler('count', (_, ctx) => ctx.manager.count(Note), TRANSACTIONAL)],
    });
    expect(await run(cyclone, 'count')).toBe(0);
  });
});

describeOnServer('on a server', () => {
  it('more transactional steps than connections finish, though each also uses the pool', async () => {
    let entered = 0;
    const { cyclone, dataSource, notes } = await bootWithTypeOrm(
      {
        worker: { concurrency: 20 },
        providers: [
          handler(
            'save',
            async (id: string, { manager }) => {
              entered += 1;
              await until(() => entered >= 2);
              await manager.insert(Note, { id });
              await dataSource.query('SELECT 1');
            },
            TRANSACTIONAL,
          ),
        ],
      },
      3,
    );
    const jobs = await cyclone.enqueueMany(
      'save',
      Array.from({ length: 30 }, (_, id) => String(id)),
    );
    await Promise.all(jobs.map((job) => job.result()));
    expect(await notes()).toHaveLength(30);
  });

  it.each([
    ['a URL', (url: URL) => ({ url: url.href })],
    ['fields and a password function', fieldsOf],
    ['a primary with replicas', (url: URL) => ({ replication: { master: fieldsOf(url), slaves: [] } })],
  ])('connects like a given DataSource that has %s', async (_, connection) => {
    const db = await testDatabase();
    const database = new DataSource({ type: 'postgres', schema: db.schema, ...connection(new URL(db.url)) });
    const { cyclone } = await bootApp({
      db,
      database,
      schema: undefined,
      providers: [handler('work', () => 1, TRANSACTIONAL)],
    });
    expect(await run(cyclone, 'work')).toBe(1);
    expect(await db.query('SELECT state FROM cyclone_runs')).toEqual([{ state: 'completed' }]);
  });

  it('falls back to DATABASE_URL', async () => {
    const db = await testDatabase();
    vi.stubEnv('DATABASE_URL', db.url);
    onTestFinished(() => void vi.unstubAllEnvs());
    const { cyclone } = await bootApp({ db, database: undefined, providers: [handler('work', () => 1)] });
    expect(await run(cyclone, 'work')).toBe(1);
  });
});

function fieldsOf(url: URL) {
  const { hostname: host, port, username, password, pathname } = url;
  return {
    host,
    port: Number(port || 5432),
    username,
    password: () => decodeURIComponent(password),
    database: pathname.slice(1),
  };
}

describe('nestjs-cyclone/typeorm', () => {
  it('reads runs and steps through view entities', async () => {
    const Flow = defineWorkflow('flow', (w) => w.step('only', 'echo', w.input));
    const { cyclone, dataSource } = await bootWithTypeOrm({
      providers: [handler('echo', (input) => input)],
      workflows: [Flow],
    });
    const input = { at: new Date(0), big: 1n };
    const flow = await cyclone.submit(Flow, input);
    await flow.result();
    expect(await dataSource.manager.findOneBy(CycloneRun, { id: flow.id })).toMatchObject({
      workflow: 'flow',
      state: 'completed',
      input,
      finishedAt: expect.any(Date),
    });
    expect(await dataSource.manager.findBy(CycloneStep, { runId: flow.id })).toMatchObject([
      { nodeId: 'only', kind: 'echo', attempt: 1, output: input },
    ]);
  });

  it("migrates up and down under the app's own TypeORM, in the DataSource's schema", async () => {
    const db = await testDatabase();
    const dataSource = await new DataSource({
      ...settings(db),
      synchronize: false,
      migrations: cycloneMigrations,
    }).initialize();
    onTestFinished(() => dataSource.destroy());
    await dataSource.runMigrations();
    const { cyclone, close } = await bootApp({ db, migrate: false, providers: [handler('work', () => 1)] });
    expect(await run(cyclone, 'work')).toBe(1);
    await close();
    for (const _ of cycloneMigrations) await dataSource.undoLastMigration();
    expect(
      await db.query(`SELECT 1 FROM pg_tables WHERE schemaname = $1 AND tablename LIKE 'cyclone%'`, [
        db.schema,
      ]),
    ).toEqual([]);
  });
});
