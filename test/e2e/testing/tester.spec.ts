import { Module, type ModuleMetadata } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { z } from 'zod';
import {
  CycloneClient,
  CycloneModule,
  defineStep,
  defineWorkflow,
  type WorkflowBuilder,
} from '../../../src/index.js';
import { CycloneTester, CycloneTestingModule } from '../../../src/testing/index.js';
import { handler } from '../../support/app.js';
import { describeCreatingSchemas, testDatabase } from '../../support/database.js';

const Double = defineStep<number, number>('double');
const doubler = () => handler(Double, (n) => n * 2);

async function compile(metadata: ModuleMetadata) {
  const app = await Test.createTestingModule(metadata).compile();
  app.useLogger(false);
  onTestFinished(() => app.close());
  await app.init();
  return { app, cyclone: app.get(CycloneClient), tester: app.get(CycloneTester) };
}

function setUp(
  providers: ModuleMetadata['providers'],
  ...workflows: Parameters<typeof CycloneModule.forFeature>[0]['workflows']
) {
  return compile({
    imports: [CycloneTestingModule.forRoot(), CycloneModule.forFeature({ workflows })],
    providers,
  });
}

const stateOf = async (tester: CycloneTester, run: { id: string }) =>
  (await tester.enqueued()).find(({ id }) => id === run.id)?.state;

describe('set-up', () => {
  it('runs nothing until it is told to, and keeps apps apart', async () => {
    const [first, second] = [await setUp([doubler()]), await setUp([doubler()])];
    const job = await first.cyclone.enqueue(Double, 2);
    await second.tester.runUntilIdle();
    expect(await second.tester.enqueued()).toEqual([]);
    expect(await stateOf(first.tester, job)).toBe('running');
    await first.tester.runUntilIdle();
    expect(await job.result()).toBe(4);
  });

  it("replaces the database of an app that calls forRoot, and keeps the app's other options", async () => {
    @Module({
      imports: [
        CycloneModule.forRoot({
          database: 'not a database',
          migrate: false,
          worker: false,
          steps: { fail: { retry: { attempts: 1 } } },
        }),
      ],
      providers: [handler('fail', () => Promise.reject(new Error('once')))],
    })
    class AppModule {}
    const { cyclone, tester } = await compile({ imports: [AppModule, CycloneTestingModule.override()] });
    const job = await cyclone.enqueue('fail', null);
    await tester.runUntilIdle();
    expect(await stateOf(tester, job)).toBe('failed');
  });

  it('runs while the test awaits a result', async () => {
    const { cyclone } = await setUp([doubler()]);
    const jobs = await cyclone.enqueueMany(Double, [1, 2]);
    expect(await Promise.all(jobs.map((job) => job.result()))).toEqual([2, 4]);
  });

  it('runs scanners in an app with no handler', async () => {
    const Nap = defineWorkflow('nap', (w) => void w.sleep('nap', '1h'));
    const { cyclone, tester } = await setUp([], Nap);
    const run = await cyclone.submit(Nap, null);
    await tester.advance('61m');
    expect(await stateOf(tester, run)).toBe('completed');
  });
});

describeCreatingSchemas('on a URL', () => {
  it('uses a schema of its own, and drops it', async () => {
    const db = await testDatabase();
    const { app, cyclone, tester } = await compile({
      imports: [CycloneTestingModule.forRoot({ database: db.url })],
      providers: [doubler()],
    });
    const schemas = () => db.query('SELECT 1 FROM pg_namespace WHERE nspname = $1', [tester.schema]);
    const job = await cyclone.enqueue(Double, 1, { delay: '1d' });
    await tester.advance('1d');
    expect(await stateOf(tester, job)).toBe('completed');
    expect(await schemas()).toHaveLength(1);
    await app.close();
    expect(await schemas()).toEqual([]);
  });
});

describe('the clock', () => {
  it("visits a sleep, retries and a wait's timeout in order", async () => {
    const Trial = defineWorkflow('trial', (w) => {
      const reminder = w.step('remind', 'flaky', null, { after: [w.sleep('day', '1d')] });
      return w.waitFor('paid', 'paid', { after: [reminder], timeout: '2d', onTimeout: 'continue' });
    });
    const flaky = vi.fn((_, { attempt }) => {
      if (attempt < 3) throw new Error('down');
    });
    const { cyclone, tester } = await setUp([handler('flaky', flaky, { retry: { delay: '1m' } })], Trial);
    const run = await cyclone.submit(Trial, null);
    await tester.advance('23h');
    expect(flaky).not.toHaveBeenCalled();
    await tester.advance('2d');
    expect([flaky.mock.calls.length, await stateOf(tester, run)]).toEqual([3, 'running']);
    await tester.advance('2h');
    expect(await stateOf(tester, run)).toBe('completed');
  });

  it('passes a deadline', async () => {
    const Stuck = defineWorkflow('stuck', { deadline: '1h' }, (w) => w.waitFor('never', 'never'));
    const { cyclone, tester } = await setUp([], Stuck);
    const run = await cyclone.submit(Stuck, null);
    await tester.advance('1h');
    expect(await stateOf(tester, run)).toBe('failed');
  });

  it('fires each slot of a schedule', async () => {
    const slots: number[] = [];
    const { tester } = await setUp([
      handler('tick', (_, ctx) => void slots.push(ctx.scheduledFor!.getTime()), {
        schedule: { cron: '0 * * * *' },
      }),
    ]);
    await tester.advance('3h');
    expect(slots.map((slot) => slot - slots[0]!)).toEqual([0, 3_600_000, 7_200_000]);
  });
});

describe('steps', () => {
  const Quadruple = defineWorkflow('quadruple', (w: WorkflowBuilder<number>) =>
    w.step('b', Double, w.step('a', Double, w.input)),
  );

  it('stubs a handler until the stub is restored', async () => {
    const { cyclone, tester } = await setUp([doubler()], Quadruple);
    const stub = tester.stub(Double, (n) => n + 1);
    const stubbed = await cyclone.submit(Quadruple, 5);
    await tester.runUntilIdle();
    stub.restore();
    const real = await cyclone.submit(Quadruple, 5);
    await tester.runUntilIdle();
    expect([await stubbed.result(), await real.result(), stub.calls]).toEqual([7, 20, [5, 6]]);
  });

  it('stubs a step that has no handler here', async () => {
    const { cyclone, tester } = await setUp([], Quadruple);
    const run = await cyclone.submit(Quadruple, 5);
    await tester.runUntilIdle();
    tester.stub(Double, (n) => -n - 1);
    await tester.runUntilIdle();
    expect(await stateOf(tester, run)).toBe('completed');
  });

  it('lists what was enqueued, in order, with inputs as they were given', async () => {
    const Log = defineStep<Date>('log');
    const { cyclone, tester } = await setUp([doubler()], Quadruple);
    await cyclone.enqueue(Log, new Date(1), { metadata: { by: 'me' } });
    await cyclone.submit(Quadruple, 1);
    await cyclone.enqueueMany(Double, [2, 3]);
    await tester.runUntilIdle();
    expect((await tester.enqueued()).map(({ name }) => name)).toEqual([
      'log',
      'quadruple',
      'double',
      'double',
    ]);
    expect(await tester.enqueued(Log)).toMatchObject([
      { input: new Date(1), metadata: { by: 'me' }, state: 'running' },
    ]);
    expect(await tester.enqueued(Quadruple)).toMatchObject([{ input: 1, state: 'completed' }]);
  });

  it('runs one handler alone, through its schema, storing nothing', async () => {
    const Greet = defineStep('greet', { input: z.object({ name: z.string().default('you') }) });
    const { tester } = await setUp([
      handler(Greet, ({ name }, ctx) => `${name} ${ctx.attempt}`),
      handler('ask', (_, ctx) => ctx.manager.query(`SELECT 'one' AS one`), { transactional: true }),
      handler('poll', (_, ctx) => ctx.snooze('1s')),
    ]);
    expect(await tester.runStep(Greet, {}, { attempt: 3 })).toBe('you 3');
    expect(await tester.runStep('ask', null)).toEqual([{ one: 'one' }]);
    expect(await tester.runStep('poll', null)).toMatchObject({ type: 'snooze', delay: 1000 });
    await expect(tester.runStep('greet', { name: 1 })).rejects.toThrow(/name/);
    await expect(tester.runStep('missing', null)).rejects.toThrow(/missing/);
    expect(await tester.enqueued()).toEqual([]);
  });

  it('injects stored payloads that today would be refused', async () => {
    const { tester } = await setUp([
      handler('fetch', (input) => input, {
        version: 2,
        input: z.object({ url: z.string() }),
        upgradeFrom: { fetch: (url: string) => ({ url }) },
        retry: { attempts: 1 },
      }),
    ]);
    const upgraded = await tester.inject('fetch', 'old');
    const renamed = await tester.inject('fetch@v2', { href: 'old' });
    await tester.runUntilIdle();
    expect(await upgraded.result()).toEqual({ url: 'old' });
    await expect(renamed.result()).rejects.toThrow(/url/);
  });

  it('crashes a step after its work, so that recovery runs it again at no cost in attempts', async () => {
    const work = vi.fn((n: number) => n * 2);
    const { cyclone, tester } = await setUp([handler(Double, work)]);
    tester.crash(Double);
    const job = await cyclone.enqueue(Double, 1);
    await tester.runUntilIdle();
    expect(await job.describe()).toMatchObject({ state: 'completed', steps: [{ attempt: 1, reclaims: 1 }] });
    expect(work).toHaveBeenCalledTimes(2);
  });

  it('discards a step that crashes more often than maxReclaims', async () => {
    const { cyclone, tester } = await setUp([doubler()]);
    tester.crash(Double, { times: Infinity });
    const job = await cyclone.enqueue(Double, 1);
    await tester.runUntilIdle();
    expect(await stateOf(tester, job)).toBe('failed');
  });
});
