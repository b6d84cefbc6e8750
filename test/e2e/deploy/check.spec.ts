import { describe, expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { builtInMigrations, Migrator } from '../../../lib/deploy/migrator.js';
import { Engine } from '../../../lib/engine.js';
import {
  defineStep,
  defineWorkflow,
  NonRetryableError,
  type CheckOptions,
  type StepOptions,
  type WorkflowBuilder,
} from '../../../src/index.js';
import { bootApp, handler, type AppOptions, type TestApp } from '../../support/app.js';
import { describeUnpooled, testDatabase } from '../../support/database.js';
import { until } from '../../support/until.js';
import { bootIdle, bootWithout, fixtureMigration } from './builds.js';

const Import = defineStep<any, any>('import', { version: 1 });
const Echo = defineStep<any, any>('echo');
const echo = handler(Echo, (input) => input);
const importing = (options?: StepOptions) => [handler(Import, () => 1, options), echo];
const importV2 = (options?: StepOptions) => handler('import', () => 2, { version: 2, ...options });
const Renamed = z.object({ fileId: z.string(), page: z.number().optional() });
const RenamedOptional = Renamed.partial();
const YEARLY = '0 0 1 6 *';

async function check({ db }: TestApp, build: AppOptions, options?: CheckOptions) {
  const next = await bootIdle({ db, ...build });
  return next.cyclone.check(options).finally(next.close);
}

describe('the check of kinds', () => {
  it('finds waiting steps and unreached nodes that the build does not serve', async () => {
    const live = await bootApp({ providers: importing() });
    const Later = defineWorkflow('later', (w) =>
      w.step('import', Import, {}, { after: [w.waitFor('go', 'go')] }),
    );
    const runs = [
      await live.cyclone.enqueue(Import, {}, { delay: '1h' }),
      await live.cyclone.submit(Later, null),
    ];
    const build = { providers: [importV2()] };

    const { ok, findings } = await check(live, build);
    expect(ok).toBe(false);
    expect(findings).toMatchObject([
      { severity: 'danger', code: 'unserved-kind', subject: 'import@v1', count: 2 },
    ]);
    expect(findings[0]!.sampleIds!.toSorted()).toEqual(runs.map(({ id }) => id));
    expect(await check(live, build, { servedElsewhere: ['import@*'] })).toMatchObject({
      ok: true,
      findings: [],
    });
    expect(await check(live, { providers: [importV2({ aliases: ['import@v1'] })] })).toMatchObject({
      findings: [],
    });
  });

  it('only warns of failed runs, and of queues that the build leaves out', async () => {
    const live = await bootApp({
      providers: [echo, handler(Import, () => Promise.reject(new NonRetryableError()))],
    });
    const failed = await live.cyclone.enqueue(Import, {});
    await failed.finished();
    await live.cyclone.enqueue(Echo, 1, { queue: 'bulk', delay: '1h' });
    expect(await check(live, { providers: [echo], worker: { queues: { default: {} } } })).toMatchObject({
      ok: true,
      findings: [
        { severity: 'warning', code: 'unserved-retry', count: 1, sampleIds: [failed.id] },
        { severity: 'warning', code: 'unserved-queue', subject: 'echo' },
      ],
    });
  });

  it('names a superseded handler once no work needs it', async () => {
    const { cyclone } = await bootApp({ providers: [...importing(), importV2()] });
    const job = await cyclone.enqueue(Import, {}, { delay: '1h' });
    expect((await cyclone.check()).findings).toEqual([]);
    await job.cancel();
    expect((await cyclone.check()).findings).toMatchObject([
      { code: 'safe-to-delete', subject: 'import@v1' },
    ]);
  });

  it('refuses a rollback to a build whose workflow needs a retired kind', async () => {
    const live = await bootApp({ providers: [importV2()] });
    await live.cyclone.kinds.retire(Import);
    const workflows = [defineWorkflow('old', (w) => w.step('import', Import, {}))];
    expect(await check(live, { providers: importing(), workflows })).toMatchObject({
      ok: false,
      findings: [{ code: 'retired-kind' }],
    });
  });
});

describe('the check of stored inputs', () => {
  async function withStored(...inputs: unknown[]) {
    const live = await bootApp();
    await live.cyclone.enqueueMany(Import, inputs);
    return live;
  }

  it('counts every input that fails, small or large, and shows no value', async () => {
    const live = await withStored(
      ...Array(2500).fill({ fileId: 7 }),
      { fileId: 'ok' },
      { fileId: ['secret'.repeat(9000)] },
      undefined,
    );
    const report = await check(live, { providers: importing({ input: Renamed }) });
    expect(report).toMatchObject({
      inputsChecked: 2503,
      findings: [{ code: 'invalid-input', count: 2502, fields: ['fileId', '(the whole input)'] }],
    });
    expect(report.findings[0]!.sampleIds).toHaveLength(5);
    expect(JSON.stringify(report)).not.toContain('secret');
  });

  it('finds a rename that parses, unless the loss is declared', async () => {
    const live = await withStored({ file_id: 'a' });
    const build = { providers: importing({ input: RenamedOptional }) };
    expect(await check(live, build)).toMatchObject({
      ok: false,
      findings: [{ code: 'lost-field', fields: ['file_id'] }],
    });
    expect(await check(live, build, { droppedFields: { 'import@v1': ['file_id'] } })).toMatchObject({
      ok: true,
    });
  });

  it('judges an old kind by what its upgrade gives', async () => {
    const live = await withStored({ file_id: 'a' }, null);
    const upgradeFrom = { 'import@v1': (old: any) => ({ fileId: old.file_id }) };
    expect(await check(live, { providers: [importV2({ input: Renamed, upgradeFrom })] })).toMatchObject({
      findings: [{ code: 'invalid-input', count: 1, fields: ['(upgradeFrom threw)'] }],
    });
  });
});

describe('the check of inputs that runs have yet to build', () => {
  const old = { file_id: 'a' };
  const Child = defineWorkflow<any>('child', (w) => void w.step('import', Import, w.input));
  type Define = (w: WorkflowBuilder<any>, done: any, later: any) => unknown;

  /** Checks a run whose node `done` has finished and whose node `later` has not. */
  async function findingsFor(define: Define, input: StepOptions['input']) {
    const live = await bootApp({ providers: importing() });
    const workflow = defineWorkflow<any>(
      'flow',
      (w) => void define(w, w.step('done', Echo, w.input), w.waitFor('later', 'later')),
    );
    await live.cyclone.submit(workflow, { one: old, many: [old, { fileId: 'b' }, old], no: false });
    await until(
      async () => (await live.db.query(`SELECT FROM cyclone_workflow_runs WHERE marks LIKE 'c%'`)).length,
    );
    return (await check(live, { providers: importing({ input }) })).findings;
  }

  it.each<[string, Define, number]>([
    ['a literal', (w, _, later) => w.step('x', Import, old, { after: [later] }), 1],
    ["the run's input", (w, _, later) => w.step('x', Import, w.input.get('one'), { after: [later] }), 1],
    ['a finished output', (w, done, later) => w.step('x', Import, done.get('one'), { after: [later] }), 1],
    ['the known part of an object', (w, _, later) => w.step('x', Import, { ...old, page: later }), 1],
    [
      'the items of a fan-out',
      (w, done, later) => w.forEach('x', done.get('many'), Import, { after: [later] }),
      2,
    ],
    [
      'the first node of a child',
      (w, done, later) => w.child('x', Child, done.get('one'), { after: [later] }),
      1,
    ],
  ])('covers %s', async (_, define, count) => {
    expect(await findingsFor(define, Renamed)).toMatchObject([
      { code: 'invalid-input', count, fields: ['fileId'] },
    ]);
  });

  it('finds a lost field beside a part that is not known yet', async () => {
    const findings = await findingsFor(
      (w, _, later) => w.step('x', Import, { ...old, page: later }),
      RenamedOptional,
    );
    expect(findings).toMatchObject([{ code: 'lost-field', fields: ['file_id'] }]);
  });

  it('covers a compensation', async () => {
    const define: Define = (w, _, later) => w.step('x', Echo, old, { after: [later], compensate: Import });
    const findings = await findingsFor(define, z.object({ input: Renamed, output: z.string() }));
    expect(findings).toMatchObject([{ code: 'invalid-input', fields: ['input.fileId'] }]);
  });

  it('says nothing of what is not known yet, or will be skipped', async () => {
    const define: Define = (w, done, later) => {
      w.step('whole', Import, later);
      w.step('part', Import, { fileId: later });
      w.forEach('items', later, Import);
      w.child('child', Child, later);
      w.step('skipped', Import, old, { when: done.get('no'), after: [later] });
    };
    expect(await findingsFor(define, Renamed)).toEqual([]);
  });
});

describe('the check of schedules', () => {
  const nightly = (nodeId: string) =>
    defineWorkflow('nightly', (w) => w.step(nodeId, Echo, 1), { schedule: { cron: YEARLY } });

  it('reports a pin that will change, and a schedule that will stop', async () => {
    const live = await bootApp({ providers: [echo], workflows: [nightly('a')] });
    expect((await live.cyclone.check()).findings).toEqual([]);
    expect(await check(live, { providers: [echo], workflows: [nightly('b')] })).toMatchObject({
      ok: true,
      findings: [{ code: 'pin-change', subject: 'nightly' }],
    });
    expect(await check(live, { providers: [echo] })).toMatchObject({
      ok: true,
      findings: [{ code: 'orphaned-schedule' }],
    });
  });

  it('guards the kind and the input of one that was made at run time', async () => {
    const live = await bootApp({ providers: importing() });
    await live.cyclone.schedules.upsert('sync', Import, { cron: YEARLY, input: { file_id: 'a' } });
    expect(await check(live, { providers: [echo] })).toMatchObject({
      ok: false,
      findings: [{ code: 'orphaned-schedule' }],
    });
    expect(await check(live, { providers: importing({ input: Renamed }) })).toMatchObject({
      ok: false,
      findings: [{ code: 'invalid-input', subject: 'sync' }],
    });
  });
});

describe('the check of the engine', () => {
  it('reports a database with no schema, and leaves it so', async () => {
    const db = await testDatabase();
    const engine = new Engine({ database: db.database, schema: db.schema, logger: console });
    onTestFinished(() => engine.close());
    expect(await engine.client.check()).toMatchObject({
      ok: true,
      findings: [{ code: 'pending-migration' }],
    });
    expect(await db.query('SELECT FROM pg_tables WHERE schemaname = $1', [db.schema])).toEqual([]);
  });

  it('reports a drain that is due, and afterwards that there is no way back', async () => {
    const live = await bootApp({ providers: [echo], build: 'old' });
    const { engine, cyclone } = await bootIdle({ db: live.db, providers: [echo] });
    engine.migrator = new Migrator(engine.runtime.db, [
      ...builtInMigrations(),
      new (fixtureMigration(2, true))(),
    ]);
    expect(await cyclone.check()).toMatchObject({
      ok: false,
      findings: [{ message: expect.stringMatching(/needs a drain: stop .*build old/) }],
    });
    await live.cyclone.drain();
    await cyclone.migrate();
    expect(await live.cyclone.check()).toMatchObject({ ok: false, findings: [{ code: 'schema-too-new' }] });
  });

  it('refuses a rollback to an engine that lacks a feature in use', async () => {
    const old = await bootWithout('wait', { providers: [echo] });
    const { cyclone } = await bootApp({ db: old.db });
    await cyclone.submit(
      defineWorkflow('waits', (w) => w.waitFor('go', 'go')),
      null,
    );
    expect(await old.cyclone.check()).toMatchObject({ ok: false, findings: [{ code: 'missing-feature' }] });
  });
});

describeUnpooled('the check', () => {
  it('works on a connection that cannot write', async () => {
    const { db, cyclone } = await bootApp();
    await cyclone.submit(
      defineWorkflow('two', (w) => w.step('b', Import, {}, { after: [w.step('a', Import, {})] })),
      null,
    );
    const database = { ...db.poolConfig, options: '-c default_transaction_read_only=on' };
    const reader = await bootIdle({ db, database, migrate: false, providers: importing({ input: Renamed }) });
    expect(await reader.cyclone.check()).toMatchObject({ ok: false, inputsChecked: 2 });
  });
});
