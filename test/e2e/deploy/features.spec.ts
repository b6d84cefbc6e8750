import pg from 'pg';
import { describe, expect, it, onTestFinished } from 'vitest';
import {
  defineStep,
  defineWorkflow,
  FeatureUnsupportedError,
  NonRetryableError,
} from '../../../src/index.js';
import { bootApp, handler } from '../../support/app.js';
import { describeOnServer } from '../../support/database.js';
import { until } from '../../support/until.js';
import { bootIdle, bootWithout } from './builds.js';

const Double = defineStep<number, number>('double');
const providers = [
  handler(Double, (n) => {
    if (n < 0) throw new NonRetryableError();
    return 2 * n;
  }),
];
const FanOut = defineWorkflow<number[]>('fan-out', (w) => void w.forEach('each', w.input, Double));
const Plain = defineWorkflow('plain', (w) => w.step('double', Double, 1));

async function fleetWithout(feature: string) {
  const old = await bootWithout(feature, { providers, build: 'old' });
  return { old, next: await bootIdle({ db: old.db, providers }), db: old.db };
}

describe('a graph that needs a feature', () => {
  it('is refused while a live worker lacks it, and other work is not', async () => {
    const { old, next, db } = await fleetWithout('forEach');
    await old.cyclone.start();
    const [refused, plain] = [next.cyclone.submit(FanOut, [1]), next.cyclone.submit(Plain, null)];
    await expect(refused).rejects.toThrow(/build old\) lacks forEach/);
    expect(await (await plain).result()).toBe(2);
    expect(await db.query('SELECT name FROM cyclone_runs')).toEqual([{ name: 'plain' }]);
    await old.cyclone.drain();
    await next.cyclone.submit(FanOut, [1]);
  });

  it('is not submitted, cancelled or purged by a process that lacks it', async () => {
    const { old, next, db } = await fleetWithout('forEach');
    const run = await next.cyclone.submit(FanOut, [1]);
    await expect(old.cyclone.submit(FanOut, [1])).rejects.toThrow(FeatureUnsupportedError);
    await expect(old.cyclone.run(run.id).cancel()).rejects.toThrow(FeatureUnsupportedError);

    await next.cyclone.start();
    await run.finished();
    await (await next.cyclone.submit(Plain, null)).finished();
    await old.cyclone.purgeTerminalRuns({ olderThan: 0 });
    expect(await db.query('SELECT name FROM cyclone_runs')).toEqual([{ name: 'fan-out' }]);
  });
});

describeOnServer('a graph that needs a feature, with workers of two builds', () => {
  it('keeps such a worker from starting until its runs have finished', async () => {
    const { old, next } = await fleetWithout('forEach');
    const run = await next.cyclone.submit(FanOut, [1]);
    await expect(old.cyclone.start()).rejects.toThrow(/lacks: forEach/);
    await next.cyclone.start();
    await run.finished();
    await old.cyclone.start();
    expect(await old.cyclone.workers.list()).toHaveLength(2);
  });

  it("holds a schedule's slot, at no cost in failures, until that worker has gone", async () => {
    const { old, next, db } = await fleetWithout('forEach');
    await old.cyclone.start();
    const { cyclone, engine } = await bootApp({ db, providers, workflows: [FanOut] });
    await cyclone.schedules.upsert('hourly', FanOut, { cron: '0 * * * *', input: [1] });
    await engine.advanceClock(3_600_000);
    await engine.runDue();
    expect(await db.query('SELECT consecutive_failures, last_error FROM cyclone_schedules')).toEqual([
      { consecutive_failures: 0, last_error: expect.stringContaining('lacks forEach') },
    ]);
    await old.cyclone.drain();
    await engine.advanceClock(2000);
    await engine.runDue();
    expect(await next.cyclone.runs.list({ name: 'fan-out' })).toHaveLength(1);
  });

  it('is not retried while a live worker lacks it', async () => {
    const { old, next } = await fleetWithout('forEach');
    await next.cyclone.start();
    const run = await next.cyclone.submit(FanOut, [-1]);
    await run.finished();
    await old.cyclone.start();
    await expect(run.retry()).rejects.toThrow(/lacks forEach/);
    expect(await run.finished()).toBe('failed');
  });
});

describe('a pause', () => {
  it('is refused while a live worker lacks it, and by a process that does', async () => {
    const { old, next, db } = await fleetWithout('pause');
    const runs = [
      await next.cyclone.enqueue(Double, 1, { delay: '1h' }),
      await next.cyclone.submit(Plain, null, { delay: '1h' }),
    ];
    await expect(old.cyclone.run(runs[0]!.id).pause()).rejects.toThrow(/lacks the feature "pause"/);
    await old.cyclone.start();
    for (const run of runs) await expect(run.pause()).rejects.toThrow(/build old\) lacks pause/);
    expect(await db.query(`SELECT FROM cyclone_runs WHERE state = 'paused'`)).toEqual([]);
  });

  it('keeps such a process from working or cancelling until it is resumed', async () => {
    const { old, next } = await fleetWithout('pause');
    const run = await next.cyclone.enqueue(Double, 1);
    await run.pause();
    await expect(old.cyclone.start()).rejects.toThrow(FeatureUnsupportedError);
    await expect(old.cyclone.run(run.id).cancel()).rejects.toThrow(FeatureUnsupportedError);
    await run.resume();
    await old.cyclone.start();
    expect(await run.result()).toBe(2);
  });
});

describeOnServer('a worker that lacks a feature', () => {
  it("leaves the key of a refused submit free, though the app's transaction commits", async () => {
    const { old, next, db } = await fleetWithout('forEach');
    await old.cyclone.start();
    const tx = new pg.Client(db.url);
    await tx.connect();
    onTestFinished(() => tx.end());
    await tx.query('BEGIN');
    const options = { idempotencyKey: 'order' };
    await expect(next.cyclone.submit(FanOut, [1], { ...options, tx })).rejects.toThrow(/lacks forEach/);
    await tx.query('COMMIT');
    await old.cyclone.drain();
    expect(await next.cyclone.submit(FanOut, [1], options)).toMatchObject({ duplicate: false });
  });

  it('waits for a submit that is not committed yet, and then refuses to start', async () => {
    const { old, next, db } = await fleetWithout('forEach');
    const tx = new pg.Client(db.url);
    await tx.connect();
    onTestFinished(() => tx.end());
    await tx.query('BEGIN');
    await next.cyclone.submit(FanOut, [1], { tx });
    const refused = expect(old.cyclone.start()).rejects.toThrow(FeatureUnsupportedError);
    await until(async () => (await next.cyclone.workers.list()).length);
    await tx.query('COMMIT');
    await refused;
    expect(await next.cyclone.workers.list()).toEqual([]);
  });
});
