import pg from 'pg';
import { DataSource } from 'typeorm';
import { describe, expect, it, onTestFinished } from 'vitest';
import { builtInMigrations, migrationScript, Migrator } from '../../../lib/deploy/migrator.js';
import { SchemaVersionError } from '../../../src/index.js';
import { bootApp, handler, type TestApp } from '../../support/app.js';
import { describeOnServer, isPooled, testDatabase } from '../../support/database.js';
import { until } from '../../support/until.js';
import { fixtureMigration } from './builds.js';

const Additive = fixtureMigration(2, false);
const Breaking = fixtureMigration(2, true);
const providers = [handler('ping', () => 'pong')];

function migratorWith({ engine }: TestApp, ...later: (typeof Additive)[]) {
  return new Migrator(engine.runtime.db, [
    ...builtInMigrations(),
    ...later.map((Migration) => new Migration()),
  ]);
}

describe('an additive migration', () => {
  it('is applied beside old workers, and the old build still boots', async () => {
    const old = await bootApp({ providers });
    await migratorWith(old, Additive).migrate();
    const restarted = await bootApp({ db: old.db, providers, migrate: false });
    expect(await (await restarted.cyclone.enqueue('ping')).result()).toBe('pong');
  });

  it('must come before a build that has it', async () => {
    const migrator = migratorWith(await bootApp(), Additive);
    await expect(migrator.verify()).rejects.toThrow(/is at version 1, and this build needs 2/);
    expect(await migrator.status()).toMatchObject({
      version: 1,
      buildVersion: 2,
      pending: [{ needsDrain: false, blockedBy: [] }],
    });
  });
});

describe('a migration that needs a drain', () => {
  it('is refused while an older worker lives, which it names, and bars the old build afterwards', async () => {
    const old = await bootApp({ providers, build: 'v1.4' });
    const migrator = migratorWith(old, Breaking, fixtureMigration(3, false));
    const name = `pid ${process.pid}, build v1.4`;
    expect((await migrator.status()).pending[0]!.blockedBy).toEqual([expect.stringContaining(name)]);
    await expect(migrator.migrate()).rejects.toMatchObject({
      code: 'SCHEMA_VERSION',
      message: expect.stringContaining(name),
    });

    await old.cyclone.drain();
    await migrator.migrate();
    expect(await migrator.status()).toMatchObject({ version: 3, compatibleFrom: 2, pending: [] });
    await expect(old.cyclone.start()).rejects.toThrow(SchemaVersionError);
    await expect(bootApp({ db: old.db })).rejects.toThrow(/builds before version 2 cannot use/);
  });

  it('comes as a script that does the same', async () => {
    const db = await testDatabase();
    await db.query(await migrationScript(builtInMigrations(), db.schema));
    const old = await bootApp({ db, providers, migrate: false });
    const script = await migrationScript([new Breaking()], db.schema);
    await expect(db.query(script)).rejects.toThrow(/older workers are alive/);
    await old.cyclone.drain();
    await db.query(script);
    expect(await db.query('SELECT FROM fixture_2')).toEqual([]);
  });
});

describeOnServer('a migration that needs a drain, beside other connections', () => {
  // A pooler refuses the startup option that gives TypeORM the schema.
  it.runIf(!isPooled).each(['all', 'none'] as const)(
    "is refused in the app's TypeORM migrations, with transaction: %s",
    async (transaction) => {
      const { db, cyclone } = await bootApp({ providers });
      const extra = { options: `-c search_path=${db.schema}` };
      const source = await new DataSource({
        type: 'postgres',
        url: db.url,
        extra,
        migrations: [Breaking],
      }).initialize();
      onTestFinished(() => source.destroy());
      await expect(source.runMigrations({ transaction })).rejects.toThrow(
        /older workers are alive: worker 1 /,
      );
      await cyclone.drain();
      expect(await source.runMigrations({ transaction })).toHaveLength(1);
    },
  );

  it('bars an old worker that joins while it is being applied', async () => {
    const { db, cyclone } = await bootApp({ providers, worker: { autoStart: false } });
    const client = new pg.Client(db.url);
    await client.connect();
    onTestFinished(() => client.end());
    await client.query(`BEGIN; SET LOCAL search_path = ${db.schema}`);
    await new Breaking().up(client);
    const refused = expect(cyclone.start()).rejects.toThrow(SchemaVersionError);
    await until(
      async () =>
        (await db.query(`SELECT FROM pg_locks WHERE relation = 'cyclone_workers'::regclass AND NOT granted`))
          .length,
    );
    await client.query('COMMIT');
    await refused;
  });

  it('stops an old worker that comes back after losing its lease', async () => {
    const { db, engine, logs } = await bootApp({ providers, worker: { lease: '2s' } });
    const script = await migrationScript([new Breaking()], db.schema);
    await db.query(`UPDATE cyclone_workers SET expires_at = now(); ${script}`);
    await until(() => engine.worker === undefined);
    expect(logs).toContainEqual(
      expect.stringMatching(/^error: The worker stops. Builds before schema version 2/),
    );
  });
});
