import { describe, expect, it, onTestFinished } from 'vitest';
import { Migrator } from '../../../lib/deploy/migrator.js';
import { cycloneMigrations } from '../../../migrations/index.js';
import type { CycloneMigration } from '../../../migrations/migration.js';
import { defineStep } from '../../../src/index.js';
import { bootApp } from '../../support/app.js';
import { describeOnServer, grantSchema, testDatabase, type TestDatabase } from '../../support/database.js';
import { begin, countOf } from '../../support/rows.js';
import { until } from '../../support/until.js';
import { echo, flow, notingStep, runAllDue, untilBlocked } from './helpers.js';

const migrations = cycloneMigrations.map((Migration) => new Migration());

describe('migrations', () => {
  it('change nothing when applied again, and leave nothing behind when taken down', async () => {
    const { cyclone, db } = await bootApp();
    await cyclone.enqueue(defineStep('kept'));
    await cyclone.migrate();
    expect(await countOf(db, 'cyclone_schema_version')).toBe(migrations.length);
    expect(await countOf(db, 'cyclone_steps')).toBe(1);

    for (const migration of migrations.toReversed()) await migration.down(db);
    expect(await countOf(db, `pg_depend WHERE refobjid = '${db.schema}'::regnamespace`)).toBe(0);
    await cyclone.migrate();
    expect(await countOf(db, 'cyclone_steps')).toBe(0);
  });

  it('are only verified with migrate: false', async () => {
    const db = await testDatabase();
    await expect(bootApp({ db, migrate: false })).rejects.toThrow('cyclone migrate');
    expect(await countOf(db, `pg_tables WHERE schemaname = '${db.schema}'`)).toBe(0);
    await bootApp({ db });
    await db.query(`INSERT INTO cyclone_schema_version VALUES (${migrations.length + 1}, 'Newer', 1)`);
    await bootApp({ db, migrate: false });
    await db.query('UPDATE cyclone_schema_version SET compatible_from = version');
    await expect(bootApp({ db, migrate: false })).rejects.toThrow('Upgrade nestjs-cyclone');
  });

  it('keep two installs apart, in schemas with capitals and quotes', async () => {
    const db = await testDatabase();
    const schemas = [`${db.schema} "A" $1`, `${db.schema} 'a'`];
    const drops = schemas.map((schema) => `DROP SCHEMA IF EXISTS "${schema.replaceAll('"', '""')}" CASCADE`);
    onTestFinished(async () => {
      await db.query(drops.join(';'));
    });
    const notes = schemas.map(() => notingStep('note'));
    const Nap = flow('nap', (w) => w.step('a', 'note', w.input, { after: [w.sleep('nap', 1)] }));
    for (const [index, schema] of schemas.entries()) {
      await grantSchema(schema);
      const { cyclone } = await bootApp({ db, schema, providers: [notes[index]!.provider] });
      await (await cyclone.submit(Nap, index)).result();
    }
    expect(notes.map(({ inputs }) => inputs)).toEqual([[0], [1]]);
  });
});

describeOnServer('migrations beside other connections', () => {
  it('are applied by one of ten replicas that boot at once, and all boot', async () => {
    const db = await testDatabase();
    const holder = await begin(db);
    await holder.query('SELECT pg_advisory_xact_lock(hashtextextended($1, 0))', [
      `cyclone migrate ${db.schema}`,
    ]);
    const booting = Promise.all(Array.from({ length: 10 }, () => bootApp({ db, providers: [echo] })));
    await untilBlocked(db, holder, 10);
    // Another install has a lock of its own.
    await bootApp();
    await holder.query('COMMIT');
    await booting;
    expect(await countOf(db, 'cyclone_schema_version')).toBe(migrations.length);
    expect(await countOf(db, 'cyclone_live_workers')).toBe(10);
  });

  it('give up a lock that does not come, so that work goes on, and try again', async () => {
    const { cyclone, db, engine } = await bootApp({ providers: [echo] });
    const version = migrations.length + 1;
    const next: CycloneMigration = {
      name: 'Next',
      version,
      needsDrain: false,
      async up(runner) {
        await runner.query('ALTER TABLE cyclone_live_steps ADD extra int');
        await runner.query(`INSERT INTO cyclone_schema_version VALUES (${version}, 'Next', 1)`);
      },
      async down() {},
    };
    const reader = await begin(db);
    await reader.query('SELECT FROM cyclone_live_steps');
    const migrating = new Migrator(engine.runtime.db, [...migrations, next]).migrate();
    await untilBlocked(db, reader);
    await cyclone.enqueue('echo', 1);
    expect(await countOf(db, 'cyclone_schema_version')).toBe(version - 1);
    await reader.query('COMMIT');
    await migrating;
    expect(await countOf(db, 'cyclone_schema_version')).toBe(version);
  });
});

const unfinished = (kind: string) =>
  `cyclone_steps WHERE kind = '${kind}' AND state NOT IN ('completed', 'discarded', 'cancelled')`;

/** The kinds that are not drained, on which both views must agree. */
async function neededKinds(db: TestDatabase) {
  const needed = [];
  for (const kind of ['direct', 'inner', 'item', 'undo']) {
    const count = await countOf(db, unfinished(kind));
    const [summary] = await db.query('SELECT unfinished::int FROM cyclone_v_kinds WHERE kind = $1', [kind]);
    expect(summary.unfinished).toBe(count);
    if (count > 0) needed.push(kind);
  }
  return needed;
}

describe('the views', () => {
  it('call a kind drained only once no live run can come to need it', async () => {
    const Child = flow('child', (w) => w.step('s', 'inner', w.waitFor('wait', 'go')));
    const Long = flow('long', (w) => {
      const direct = w.step('direct', 'direct', w.waitFor('one', 'go'), { compensate: 'undo' });
      const items = w.forEach('items', [1, 2], 'item', { after: [w.child('child', Child, direct)] });
      return w.waitFor('two', 'go', { after: [items] });
    });
    const providers = ['direct', 'inner', 'item', 'undo'].map((kind) => notingStep(kind).provider);
    const app = await bootApp({ providers });
    const run = await app.cyclone.submit(Long, null);
    expect(await neededKinds(app.db)).toEqual(['direct', 'inner', 'item', 'undo']);
    await run.signal('go');
    await runAllDue(app);
    expect(await neededKinds(app.db)).toEqual(['inner', 'item', 'undo']);
    const [child] = await app.db.query(`SELECT id FROM cyclone_runs WHERE workflow = 'child'`);
    await app.cyclone.run(child.id).signal('go');
    await until(() => countOf(app.db, `cyclone_steps WHERE node_id = 'two' AND state = 'waiting'`));
    expect(await neededKinds(app.db)).toEqual(['undo']);
    await run.signal('go');
    expect(await neededKinds(app.db)).toEqual([]);
  });

  it('answer that question without reading history', async () => {
    const { db } = await bootApp();
    const plan = async (rows: string) =>
      JSON.stringify(await db.query(`EXPLAIN SELECT count(*) FROM ${rows}`));
    expect(await plan('cyclone_steps')).toContain('cyclone_finished_steps');
    for (const rows of [unfinished('import@v1'), 'cyclone_v_kinds', 'cyclone_v_queues']) {
      expect(await plan(rows)).not.toContain('cyclone_finished_steps');
    }
  });

  it("count each queue's steps and workers", async () => {
    const { cyclone, db } = await bootApp({ providers: [echo], worker: { queues: { default: {} } } });
    await cyclone.enqueueMany('echo', [1, 2], { queue: 'mail' });
    await cyclone.enqueue('echo', 3, { queue: 'mail', delay: '1h' });
    expect(await db.query('SELECT * FROM cyclone_v_queues ORDER BY queue')).toMatchObject([
      { queue: 'default', available: '0', live_workers: '1' },
      { queue: 'mail', available: '2', scheduled: '1', live_workers: '0' },
    ]);
  });
});
