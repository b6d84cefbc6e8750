import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { readUnservedWork } from '../../../lib/store/queries/unserved-work.js';
import { defineStep, defineWorkflow } from '../../../src/index.js';
import { bootApp, handler, type TestApp } from '../../support/app.js';
import { until } from '../../support/until.js';

const V1 = defineStep<{ file_id: string }, unknown>('import', { version: 1 });
const V2 = defineStep('import', {
  version: 2,
  input: z.object({ fileId: z.string(), limit: z.number().default(10) }),
});
const Report = defineStep('report');
const report = handler(Report, (input) => input);
const upgrading = handler(V2, (input, { kind }) => ({ ...input, kind }), {
  upgradeFrom: { 'import@v1': (old: { file_id: string }) => ({ fileId: old.file_id }) },
});

describe('versions of a step', () => {
  it('run side by side, each on its own handler', async () => {
    const { cyclone } = await bootApp({ providers: [handler(V1, () => 'old'), handler(V2, () => 'new')] });
    const jobs = [await cyclone.enqueue(V1, { file_id: 'a' }), await cyclone.enqueue(V2, { fileId: 'a' })];
    expect(await Promise.all(jobs.map((job) => job.result()))).toEqual(['old', 'new']);
  });

  it("give an alias's rows to the renamed handler, through its schema", async () => {
    const { cyclone, db } = await bootApp();
    const job = await cyclone.enqueue(defineStep('load'), { fileId: 'a' });
    await bootApp({ db, providers: [handler(V2, (input) => input, { aliases: ['load'] })] });
    expect(await job.result()).toEqual({ fileId: 'a', limit: 10 });
  });

  it("upgrade an old input, leave its row as it was, and give the old run's next node the new output", async () => {
    const { cyclone, db } = await bootApp();
    const Old = defineWorkflow('old', (w) =>
      w.step('report', Report, w.step('import', V1, { file_id: 'a' })),
    );
    const run = await cyclone.submit(Old, null);
    await bootApp({ db, providers: [upgrading, report] });
    expect(await run.result()).toEqual({ fileId: 'a', limit: 10, kind: 'import@v1' });
    expect(await db.query(`SELECT kind, input FROM cyclone_steps WHERE node_id = 'import'`)).toEqual([
      { kind: 'import@v1', input: { file_id: 'a' } },
    ]);
  });

  it('keep a step whose input no longer fits for a build that can take it', async () => {
    const { cyclone, db } = await bootApp();
    const job = await cyclone.enqueue(V1, { file_id: 'a' });
    const broken = await bootApp({ db, providers: [handler(V2, () => 0, { aliases: ['import@v1'] })] });
    const [{ errors }] = await until(async () => {
      const failed = await db.query('SELECT errors FROM cyclone_steps WHERE errors IS NOT NULL');
      return failed.length > 0 && failed;
    });
    expect(errors[0].message).toContain('fileId');
    await broken.close();
    const { engine } = await bootApp({ db, providers: [upgrading] });
    await engine.advanceClock(60_000);
    expect(await job.result()).toMatchObject({ fileId: 'a' });
  });
});

describe('work that no live worker serves', () => {
  const warnings = ({ logs }: TestApp) => logs.filter((line) => line.includes('No live worker serves'));

  async function aMinutePasses({ engine }: TestApp) {
    await engine.runDue();
    await engine.advanceClock(61_000);
    await engine.runDue();
  }

  it('waits, with one warning for each kind and queue', async () => {
    const app = await bootApp({ providers: [report], worker: { queues: { default: {} } } });
    const [job] = await app.cyclone.enqueueMany(V1, [{ file_id: 'a' }, { file_id: 'b' }]);
    await aMinutePasses(app);
    await until(() => warnings(app).length);
    await app.cyclone.enqueue(Report, 1, { queue: 'bulk' });
    await aMinutePasses(app);
    await until(() => warnings(app).length > 1);
    expect(warnings(app)).toEqual([
      expect.stringContaining('kind "import@v1" in queue "default", so 2 steps'),
      expect.stringContaining('kind "report" in queue "bulk", so 1 step'),
    ]);
    await bootApp({ db: app.db, providers: [upgrading] });
    expect(await job!.finished()).toBe('completed');
  });

  it('is not reported while its worker may be restarting, or its queue is paused', async () => {
    const { cyclone, engine, db } = await bootApp({ providers: [report] });
    await cyclone.drain();
    await cyclone.enqueue(Report, 1);
    expect(await readUnservedWork(engine.runtime.db)).toEqual([]);
    await db.query(`UPDATE cyclone_workers SET expires_at = now() - interval '1 minute'`);
    expect(await readUnservedWork(engine.runtime.db)).toEqual([
      { kind: 'report', queue: 'default', steps: 1 },
    ]);
    await cyclone.queues.pause('default');
    expect(await readUnservedWork(engine.runtime.db)).toEqual([]);
  });
});
