import { AsyncLocalStorage } from 'node:async_hooks';
import { Injectable } from '@nestjs/common';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { defineStep, NonRetryableError, RetryAfterError, Step, stepOf } from '../../../src/index.js';
import { bootApp, handler } from '../../support/app.js';
import { countOf } from '../../support/rows.js';
import { until } from '../../support/until.js';
import { echo, flow, heldStep, notingStep, ONCE, runAllDue, skip, stepsOf } from './helpers.js';

const MINUTE = 60_000;
const DAY = 86_400_000;

describe('naming a step', () => {
  it('works by method, class, declaration and kind, and keeps versions apart', async () => {
    const Charge = defineStep<number, string>('charge', { version: 2 });
    @Injectable()
    class Pages {
      @Step('fetch') old(url: string) {
        return `old ${url}`;
      }
      @Step('fetch', { version: 1 }) fetch(url: string) {
        return `new ${url}`;
      }
      @Step(Charge) charge(cents: number) {
        return `paid ${cents}`;
      }
    }
    @Step('double')
    class Double {
      execute(n: number) {
        return 2 * n;
      }
    }
    const { cyclone } = await bootApp({ providers: [Pages, Double] });
    const jobs = await Promise.all([
      cyclone.enqueue(stepOf(Pages, 'old'), 'a'),
      cyclone.enqueue('fetch@v1', 'b'),
      cyclone.enqueue(Charge, 5),
      cyclone.enqueue(Double, 4),
    ]);
    expect(await Promise.all(jobs.map((job) => job.result()))).toEqual(['old a', 'new b', 'paid 5', 8]);
    await expect(cyclone.enqueue('fetch@v2', 'c')).rejects.toMatchObject({ code: 'UNKNOWN_KIND' });
  });

  it('leaves a kind that nobody serves waiting, until a worker serves it by alias or upgrade', async () => {
    const first = await bootApp({ providers: [echo] });
    const renamed = await first.cyclone.enqueue(defineStep<string>('hello'), 'Ada');
    const older = await first.cyclone.enqueue(defineStep<number>('greet'), 7);
    await runAllDue(first);
    expect(await stepsOf(first.db, older.id)).toMatchObject([{ state: 'available', attempt: 0 }]);

    const options = { version: 2, aliases: ['hello'], upgradeFrom: { greet: (id: number) => `user ${id}` } };
    await bootApp({ db: first.db, providers: [handler('greet', (name) => `Hi, ${name}`, options)] });
    expect([await renamed.result(), await older.result()]).toEqual(['Hi, Ada', 'Hi, user 7']);
  });

  it('lets a producer enqueue what it declares or a worker has registered, and run nothing', async () => {
    const { db } = await bootApp({ providers: [echo] });
    const { cyclone, engine } = await bootApp({ db, declare: [defineStep('later')] });
    expect(await (await cyclone.enqueue('echo', 1)).result()).toBe(1);
    await cyclone.enqueue('later');
    await expect(cyclone.enqueue('ehco')).rejects.toMatchObject({ code: 'UNKNOWN_KIND' });
    await expect(cyclone.start()).rejects.toMatchObject({ code: 'PRODUCER_ONLY' });
    expect(engine.scanners).toEqual([]);
    expect(await countOf(db, 'cyclone_workers')).toBe(1);
    await expect(bootApp({ db, worker: {} })).rejects.toMatchObject({ code: 'PRODUCER_ONLY' });
  });
});

describe('schemas', () => {
  const input = z.object({ url: z.string(), depth: z.number().default(3) });

  it('check an input at enqueue, store it raw, and fill defaults before the handler', async () => {
    const { cyclone, db } = await bootApp({ providers: [handler('crawl', (page) => page, { input })] });
    await expect(cyclone.enqueue('crawl', { url: 1 })).rejects.toThrow(/url/);
    const job = await cyclone.enqueue('crawl', { url: 'a' });
    expect(await job.result()).toEqual({ url: 'a', depth: 3 });
    expect((await stepsOf(db, job.id))[0].input).toEqual({ url: 'a' });
  });

  it('fail an attempt, naming the field, when a stored input or an output does not fit', async () => {
    const output = z.object({ size: z.number() });
    const { cyclone, db } = await bootApp({
      providers: [handler('crawl', () => ({}), { input, output, retry: { attempts: 2, delay: 0 } })],
    });
    const producer = await bootApp({ db });
    const unchecked = await producer.cyclone.enqueue(defineStep('crawl'), { url: 1 });
    await expect(unchecked.result()).rejects.toThrow(/url/);
    expect(await stepsOf(db, unchecked.id)).toMatchObject([{ attempt: 2 }]);
    await expect((await cyclone.enqueue('crawl', { url: 'a' })).result()).rejects.toThrow(/size/);
  });
});

describe('attempts', () => {
  it('back off, keep each error, and stop at the budget', async () => {
    const seen: [number, string][] = [];
    const fail = (_: unknown, ctx: any) => {
      seen.push([ctx.attempt, ctx.stepId]);
      throw new Error(`Try ${ctx.attempt}`);
    };
    const app = await bootApp({
      providers: [handler('fail', fail, { retry: { attempts: 3, delay: '10m' } })],
    });
    const job = await app.cyclone.enqueue('fail');
    const counts = [];
    for (const minutes of [0, 7, 4, 15, 6]) {
      await runAllDue(app);
      await skip(app, minutes * MINUTE);
      counts.push(seen.length);
    }
    expect(counts).toEqual([1, 1, 2, 2, 3]);
    expect(seen).toEqual([1, 2, 3].map((attempt) => [attempt, job.id]));
    await expect(job.result()).rejects.toMatchObject({ code: 'RUN_FAILED', failure: { message: 'Try 3' } });
    expect((await stepsOf(app.db, job.id))[0].errors).toMatchObject(
      [1, 2, 3].map((attempt) => ({ attempt })),
    );
  });

  it('obey NonRetryableError and RetryAfterError', async () => {
    const app = await bootApp({
      providers: [
        handler('never', () => Promise.reject(new NonRetryableError('No'))),
        handler('later', (_, { attempt }) =>
          attempt > 1 ? attempt : Promise.reject(new RetryAfterError('2h')),
        ),
      ],
    });
    const [never, later] = [await app.cyclone.enqueue('never'), await app.cyclone.enqueue('later')];
    await runAllDue(app);
    await skip(app, 119 * MINUTE);
    expect(await stepsOf(app.db, never.id)).toMatchObject([{ state: 'discarded', attempt: 1 }]);
    expect(await stepsOf(app.db, later.id)).toMatchObject([{ state: 'scheduled' }]);
    await skip(app, MINUTE);
    expect(await later.result()).toBe(2);
  });

  it('time out: the signal aborts, the slot is free, and the late result is ignored', async () => {
    const slow = heldStep('slow', { timeout: 30, ...ONCE });
    const app = await bootApp({ providers: [slow.provider, echo], worker: { concurrency: 1 } });
    const job = await app.cyclone.enqueue('slow', 'late');
    await expect(job.result()).rejects.toMatchObject({ failure: { code: 'STEP_TIMEOUT' } });
    expect(slow.signals[0]!.reason).toMatchObject({ code: 'STEP_TIMEOUT' });
    expect(await (await app.cyclone.enqueue('echo', 1)).result()).toBe(1);
    slow.open();
    await runAllDue(app);
    expect(await stepsOf(app.db, job.id)).toMatchObject([{ state: 'discarded', output: null }]);
  });

  it('are not used by a snooze, and start afresh with each round of again', async () => {
    const seen: string[] = [];
    const page = (n: number, ctx: any) => {
      seen.push(`${n}:${ctx.attempt}`);
      if (seen.length === 1) return ctx.snooze('1h');
      if (ctx.attempt === 1) throw new Error('Once a round');
      return n < 2 ? ctx.again(n + 1) : 'done';
    };
    const app = await bootApp({ providers: [handler('page', page, { retry: { attempts: 2, delay: 0 } })] });
    const job = await app.cyclone.enqueue('page', 1);
    await runAllDue(app);
    expect(seen).toEqual(['1:1']);
    await skip(app, 60 * MINUTE);
    expect(await job.result()).toBe('done');
    expect(seen).toEqual(['1:1', '1:1', '1:2', '2:1', '2:2']);
  });

  it('record whatever is thrown, bounded and with its causes', async () => {
    const circular: any = new Error('HTTP 502', { cause: new Error('Socket closed') });
    circular.response = { request: circular };
    const thrown = [new Error('a\0b'), new Error(`x${'😀'.repeat(500_000)}`), circular, undefined, { n: 1n }];
    const { cyclone } = await bootApp({
      providers: [handler('throw', (n) => Promise.reject(thrown[n]), ONCE)],
    });
    const jobs = await cyclone.enqueueMany('throw', [0, 1, 2, 3, 4]);
    const failures = await Promise.all(jobs.map((job) => job.result().catch((error) => error.failure)));
    expect(failures).toMatchObject([
      { message: expect.stringMatching(/^a.+b$/) },
      { message: expect.stringMatching(/^x😀😀/) },
      { message: 'HTTP 502', cause: { message: 'Socket closed' } },
      { message: 'undefined' },
      { message: '{ n: 1n }' },
    ]);
    expect(JSON.stringify(failures[1]).length).toBeLessThan(15_000);
  });
});

describe('time and large numbers', () => {
  it('hold a job back by delay or runAt, for 90 days if asked, and fail it at its deadline', async () => {
    const note = notingStep('note');
    const app = await bootApp({ providers: [note.provider] });
    await app.cyclone.enqueue('note', 'delay', { delay: '90d' });
    await app.cyclone.enqueue('note', 'runAt', { runAt: new Date(Date.now() + DAY) });
    const unserved = await app.cyclone.enqueue(defineStep('nobody'), null, { deadline: '2d' });
    await runAllDue(app);
    expect(note.inputs).toEqual([]);
    await skip(app, 89 * DAY);
    expect(note.inputs).toEqual(['runAt']);
    await expect(unserved.result()).rejects.toMatchObject({ failure: { code: 'DEADLINE_EXCEEDED' } });
    await skip(app, DAY);
    expect(note.inputs).toEqual(['runAt', 'delay']);
  });

  it('do not fire a 90-day timeout at once', async () => {
    const slow = heldStep('slow', { timeout: '90d' });
    const { cyclone } = await bootApp({ providers: [slow.provider] });
    const job = await cyclone.enqueue('slow', 1);
    const patient = job.result({ timeout: '90d' });
    await expect(job.result({ timeout: 80 })).rejects.toMatchObject({ code: 'RESULT_TIMEOUT' });
    slow.open();
    expect(await patient).toBe(1);
    expect(slow.signals).toMatchObject([{ aborted: false }]);
  });

  it('do not overflow at attempt 2,000, or with counters past 32 bits', async () => {
    const fail = handler('fail', () => Promise.reject(new Error('No')), { retry: { attempts: 5000 } });
    const app = await bootApp({ providers: [fail], worker: { autoStart: false } });
    await app.db.query(`SELECT setval('cyclone_positions', 5000000000);
      ALTER TABLE cyclone_workers ALTER id RESTART 5000000000`);
    const job = await app.cyclone.enqueue('fail');
    await app.db.query('UPDATE cyclone_live_steps SET attempts = 1999, lease_generation = 5000000000');
    await app.cyclone.start();
    await runAllDue(app);
    const [step] = await stepsOf(app.db, job.id);
    expect(step).toMatchObject({ state: 'scheduled', attempt: 2000, lease_generation: '5000000001' });
    expect(step.run_at - step.started_at).toBeGreaterThan(47 * MINUTE);
    expect(step.run_at - step.started_at).toBeLessThan(61 * MINUTE);
  });
});

describe('queues and priorities', () => {
  it('run the lower number first, across kinds, and equals in order', async () => {
    const order: unknown[] = [];
    const { cyclone } = await bootApp({
      providers: [notingStep('a', order).provider, notingStep('b', order, { priority: 5 }).provider],
      worker: { concurrency: 1, autoStart: false },
    });
    await cyclone.enqueue('a', 6, { priority: 9 });
    await cyclone.enqueue('b', 5);
    await cyclone.enqueueMany('a', [2, 3, 4]);
    await cyclone.enqueue('b', 1, { priority: -1 });
    await cyclone.start();
    await until(() => order.length === 6);
    expect(order).toEqual([1, 2, 3, 4, 5, 6]);
  });

  it('give a queue its own slots, and leave other queues to other workers', async () => {
    const held = heldStep();
    const app = await bootApp({
      providers: [held.provider, echo],
      worker: { concurrency: 1, queues: { default: {}, slow: { concurrency: 2 } } },
    });
    await app.cyclone.enqueueMany('held', [1, 2, 3], { queue: 'slow' });
    const elsewhere = await app.cyclone.enqueue('echo', 1, { queue: 'other' });
    await held.started(2);
    expect(await (await app.cyclone.enqueue('echo', 2)).result()).toBe(2);
    expect(held.signals).toHaveLength(2);
    held.open();
    await runAllDue(app);
    expect(held.signals).toHaveLength(3);
    expect(await stepsOf(app.db, elsewhere.id)).toMatchObject([{ state: 'available' }]);
  });

  it("never let a run's next step overtake more urgent work", async () => {
    const held = heldStep();
    const note = notingStep('note');
    const Chain = flow('chain', (w) => w.step('next', 'note', w.step('first', 'held', 'successor')));
    const { cyclone } = await bootApp({
      providers: [held.provider, note.provider],
      worker: { concurrency: 1 },
    });
    const run = await cyclone.submit(Chain, null);
    await held.started();
    await cyclone.enqueue('note', 'urgent', { priority: -1 });
    held.open();
    await run.result();
    expect(note.inputs).toEqual(['urgent', 'successor']);
  });
});

it("keeps a caller's AsyncLocalStorage out of handlers", async () => {
  const storage = new AsyncLocalStorage<string>();
  const peek = handler('peek', () => storage.getStore() ?? 'clean');
  const Twice = flow('twice', (w) => w.step('b', 'echo', [w.step('a', 'peek'), w.step('c', 'peek')]));
  const { cyclone } = await bootApp({ providers: [peek, echo], worker: { autoStart: false } });
  const results = await storage.run('request', async () => {
    const claimed = await cyclone.enqueue('peek');
    await cyclone.start();
    const first = await claimed.result();
    const runs = [
      await cyclone.enqueue('peek'),
      await cyclone.enqueue('peek', null, { delay: 5 }),
      await cyclone.submit(Twice, null),
      ...(await cyclone.enqueueMany('peek', Array(200).fill(null))),
    ];
    return [first, ...(await Promise.all(runs.map((run) => run.result())))].flat();
  });
  expect(new Set(results)).toEqual(new Set(['clean']));
});

it('keeps what one handler has entered in an AsyncLocalStorage from the next', async () => {
  const storage = new AsyncLocalStorage<number>();
  const enter = handler('enter', (tenant) => {
    const found = storage.getStore() ?? 'clean';
    storage.enterWith(tenant);
    return found;
  });
  const { cyclone } = await bootApp({ providers: [enter], worker: { concurrency: 2 } });
  const jobs = await cyclone.enqueueMany('enter', Array(20).fill(1));
  expect(new Set(await Promise.all(jobs.map((job) => job.result())))).toEqual(new Set(['clean']));
});
