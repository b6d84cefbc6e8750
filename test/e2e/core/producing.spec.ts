import pg from 'pg';
import { DataSource } from 'typeorm';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { embedded } from '../../../src/embedded/index.js';
import { defineStep, type CallOptions } from '../../../src/index.js';
import { bootApp } from '../../support/app.js';
import { describeOnServer, type TestDatabase } from '../../support/database.js';
import { begin, countOf } from '../../support/rows.js';
import { echo, flow, runAllDue } from './helpers.js';

const Echo = defineStep<unknown, unknown>('echo');
const Relay = flow('relay', (w) => w.step('b', Echo, w.step('a', Echo, w.input)));
const numbers = (length: number) => Array.from({ length }, (_, index) => index);

describe('bulk and concurrent calls', () => {
  it('give handles in order', async () => {
    const { cyclone } = await bootApp({ providers: [echo] });
    const runs = [...(await cyclone.enqueueMany(Echo, [1, 2])), ...(await cyclone.submitMany(Relay, [3, 4]))];
    expect(await Promise.all(runs.map((run) => run.result()))).toEqual([1, 2, 3, 4]);
    expect(await cyclone.enqueueMany(Echo, [])).toEqual([]);
  });

  it('write 100,000 jobs in one call, all or none', async () => {
    const { cyclone, db } = await bootApp();
    await db.query(`ALTER TABLE cyclone_live_steps ADD CHECK (input <> '"bad"')`);
    await expect(cyclone.enqueueMany(Echo, [...numbers(12_000), 'bad'])).rejects.toThrow(/check constraint/);
    await expect(cyclone.enqueueMany(Echo, [1, NaN])).rejects.toThrow('inputs[1]');
    expect(await countOf(db, 'cyclone_live_steps')).toBe(0);
    expect(await cyclone.enqueueMany(Echo, numbers(100_000))).toHaveLength(100_000);
    expect(await countOf(db, 'cyclone_live_steps')).toBe(100_000);
  });

  it('fail alone when the database refuses one of a group', async () => {
    const { cyclone, db } = await bootApp();
    await db.query(`ALTER TABLE cyclone_live_steps ADD CHECK (input <> '13')`);
    const calls = await Promise.allSettled(numbers(40).map((n) => cyclone.enqueue(Echo, n)));
    expect(calls.flatMap(({ status }, n) => (status === 'rejected' ? [n] : []))).toEqual([13]);
    expect(await countOf(db, 'cyclone_live_steps')).toBe(39);
  });

  it('lose only the one outcome of a batch that the database refuses', async () => {
    const { cyclone, db } = await bootApp({ providers: [echo] });
    await db.query(`ALTER TABLE cyclone_finished_steps ADD CHECK (output <> '13')`);
    const runs = [
      ...(await cyclone.enqueueMany(Echo, numbers(20))),
      ...(await cyclone.submitMany(Relay, numbers(20))),
    ];
    const states = await Promise.all(runs.map((run) => run.finished()));
    expect(states.flatMap((state, n) => (state === 'completed' ? [] : [n]))).toEqual([13, 33]);
  });
});

describe('awaiting results', () => {
  it('wakes ten thousand callers on a producer with a few reads', async () => {
    const { cyclone, db, engine } = await bootApp();
    const jobs = await cyclone.enqueueMany(Echo, numbers(10_000));
    const reads = [engine.runtime.db, engine.runtime.calls].map((pool) => vi.spyOn(pool, 'query'));
    const results = Promise.all(jobs.map((job) => job.result()));
    await bootApp({ db, providers: [echo] });
    expect(await results).toEqual(numbers(10_000));
    expect(reads.flatMap(({ mock }) => mock.calls).length).toBeLessThan(500);
  });

  it('gives up on an unknown id, an aborted signal and a closed app', async () => {
    const { cyclone, close } = await bootApp();
    const job = await cyclone.enqueue(Echo, 1);
    await expect(cyclone.run(crypto.randomUUID()).result()).rejects.toMatchObject({ code: 'RUN_NOT_FOUND' });
    await expect(job.result({ signal: AbortSignal.timeout(5) })).rejects.toMatchObject({
      name: 'TimeoutError',
    });
    const waiting = job.result().catch((error) => error.code);
    await close();
    expect(await waiting).toBe('CLIENT_CLOSED');
  });
});

async function queryRunner(db: TestDatabase) {
  const dataSource = await new DataSource({ type: 'postgres', extra: db.poolConfig }).initialize();
  onTestFinished(() => dataSource.destroy());
  const runner = dataSource.createQueryRunner();
  await runner.startTransaction();
  const end = (commit: boolean) => (commit ? runner.commitTransaction() : runner.rollbackTransaction());
  return { runner, end };
}

type Opened = { tx: CallOptions['tx']; end: (commit: boolean) => Promise<unknown> };
const TRANSACTIONS: Record<string, (db: TestDatabase) => Promise<Opened>> = {
  'an EntityManager': (db) => queryRunner(db).then(({ runner, end }) => ({ tx: runner.manager, end })),
  'a QueryRunner': (db) => queryRunner(db).then(({ runner, end }) => ({ tx: runner, end })),
  'a pg client': (db) => begin(db).then((tx) => ({ tx, end: (ok) => tx.query(ok ? 'COMMIT' : 'ROLLBACK') })),
};

describe.each(Object.entries(TRANSACTIONS))('tx as %s', (_, open) => {
  it('leaves nothing after a rollback, runs after a commit, and is refused once finished', async () => {
    const { cyclone, db } = await bootApp({ providers: [echo] });
    const undone = await open(db);
    const lost = await cyclone.submit(Relay, 1, { tx: undone.tx });
    await cyclone.enqueueMany(Echo, [1, 2], { tx: undone.tx });
    await undone.end(false);
    await expect(lost.result()).rejects.toMatchObject({ code: 'RUN_NOT_FOUND' });
    expect(await countOf(db, 'cyclone_runs')).toBe(0);

    const { tx, end } = await open(db);
    const runs = [await cyclone.submit(Relay, 3, { tx }), await cyclone.enqueue(Echo, 4, { tx })];
    const results = Promise.all(runs.map((run) => run.result()));
    await end(true);
    expect(await results).toEqual([3, 4]);
    await expect(cyclone.enqueue(Echo, 5, { tx })).rejects.toMatchObject({ code: 'TRANSACTION' });
    expect(await countOf(db, 'cyclone_runs')).toBe(2);
  });
});

describeOnServer('an open transaction', () => {
  it('hides its work from workers and delays no other call', async () => {
    const app = await bootApp({ providers: [echo] });
    await app.cyclone.submit(Relay, 1, { tx: await begin(app.db) });
    expect(await (await app.cyclone.submit(Relay, 2)).result()).toBe(2);
    await runAllDue(app);
    expect(await countOf(app.db, 'cyclone_runs')).toBe(1);
  });
});

describe('inside a transaction on the embedded database', () => {
  it('takes calls with tx, and refuses all those without it after one wait', async () => {
    const patience = 200;
    const database = embedded(undefined, { deadlockTimeout: patience });
    const { cyclone, engine } = await bootApp({ database, schema: 'public', providers: [echo] });
    const Waiting = flow('waiting', (w) => w.waitFor('wait', 'go'));
    const waiting = await cyclone.submit(Waiting, null);
    const tx = new pg.Client(database.poolConfig);
    await tx.connect();
    onTestFinished(() => tx.end());
    await tx.query('BEGIN');
    const run = await cyclone.submit(Relay, 1, { tx });
    await waiting.signal('go', 2, { tx });

    const refusal = { code: 'TRANSACTION', message: expect.stringContaining('`tx`') };
    const statements = vi.spyOn(engine.runtime.calls, 'query');
    const calls = await Promise.allSettled(numbers(8).map((n) => cyclone.enqueue(Echo, n)));
    expect(calls).toMatchObject(Array(8).fill({ reason: refusal }));
    expect(statements).toHaveBeenCalledTimes(1);
    await expect(cyclone.enqueueMany(Echo, numbers(6000))).rejects.toMatchObject(refusal);
    await expect(waiting.pause()).rejects.toMatchObject(refusal);

    await tx.query('COMMIT');
    expect([await run.result(), await waiting.result()]).toEqual([1, 2]);
    expect(await (await cyclone.enqueue(Echo, 3)).result()).toBe(3);
  });
});
