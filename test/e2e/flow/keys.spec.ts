import { describe, expect, it, vi } from 'vitest';
import { Exchange } from '../../../lib/store/connection/exchange.js';
import {
  defineStep,
  defineWorkflow,
  InvalidArgumentError,
  KeyConflictError,
  LimitExceededError,
  NonRetryableError,
  type CallOptions,
} from '../../../src/index.js';
import { bootApp, handler, type AppOptions } from '../../support/app.js';
import { describeOnServer } from '../../support/database.js';
import { begin, countOf } from '../../support/rows.js';
import { range } from '../../support/runs.js';
import { untilBlocking } from './support.js';

const Echo = defineStep<string, string>('echo');
const Relay = defineWorkflow<string, string>('relay', (w) => w.step('echo', Echo, w.input));
const HOUR = 3_600_000;

/** An app whose worker is not started. The input `fail` fails until `mend` is called. */
async function boot(options: AppOptions = {}) {
  let broken = true;
  const echo = handler(Echo, (input) => {
    if (input === 'fail' && broken) throw new NonRetryableError('broken');
    return input;
  });
  const app = await bootApp({
    worker: { autoStart: false },
    providers: [echo],
    workflows: [Relay],
    ...options,
  });
  return { ...app, mend: () => (broken = false) };
}

describe.each(['job', 'workflow'])('the keys of a %s', (type) => {
  async function bootFor(options?: AppOptions) {
    const app = await boot(options);
    const { cyclone } = app;
    const make = (input: string, keys: CallOptions<string>) =>
      type === 'job' ? cyclone.enqueue(Echo, input, keys) : cyclone.submit(Relay, input, keys);
    const find = (key: string) =>
      type === 'job' ? cyclone.find(Echo, { key }) : cyclone.find(Relay, { key });
    return { ...app, make, find };
  }

  it('holds a unique key through every unfinished state, and frees it at the end', async () => {
    const { cyclone, make, find } = await bootFor();
    const first = await make('a', { uniqueKey: 'k' });
    expect(first.duplicate).toBe(false);
    await first.pause();
    expect(await make('b', { uniqueKey: 'k' })).toMatchObject({ id: first.id, duplicate: true });
    await first.resume();
    await cyclone.start();
    expect(await first.result()).toBe('a');
    expect((await find('k'))?.id).toBe(first.id);

    const second = await make('c', { uniqueKey: 'k' });
    expect(await second.result()).toBe('c');
    expect((await find('k'))?.id).toBe(second.id);
    expect(await find('other')).toBeUndefined();
  });

  it('keeps an idempotency key past a purge, until it expires', async () => {
    const { cyclone, engine, db, make } = await bootFor({
      retention: { completed: '1h', idempotencyKeys: '2d' },
    });
    await cyclone.start();
    const first = await make('a', { idempotencyKey: 'k', uniqueKey: 'u' });
    await first.result();
    await engine.advanceClock(25 * HOUR);
    await cyclone.purgeTerminalRuns({ olderThan: '1h' });
    await engine.runDue();
    expect(await db.query('SELECT type FROM cyclone_keys')).toEqual([{ type: 'idempotency' }]);
    expect(await make('b', { idempotencyKey: 'k', uniqueKey: 'u' })).toMatchObject({
      id: first.id,
      duplicate: true,
    });
    expect(await countOf(db, 'cyclone_keys')).toBe(1);

    await engine.advanceClock(24 * HOUR);
    expect(await (await make('c', { idempotencyKey: 'k' })).result()).toBe('c');
    await engine.advanceClock(49 * HOUR);
    await engine.runDue();
    expect(await countOf(db, 'cyclone_keys')).toBe(0);
  });

  it('debounces: the last input runs, one wait after the last call', async () => {
    const { cyclone, engine, db, make } = await bootFor();
    await cyclone.start();
    const debounce = { key: 'k', wait: '1h' } as const;
    const [first, second] = await Promise.all([make('a', { debounce }), make('b', { debounce })]);
    expect([first.duplicate, second.duplicate, second.id]).toEqual([false, true, first.id]);
    await engine.advanceClock(0.9 * HOUR);
    expect(await make('c', { debounce })).toMatchObject({ id: first.id, duplicate: true });
    await engine.advanceClock(0.9 * HOUR);
    await engine.runDue();
    expect(await countOf(db, `cyclone_runs WHERE state = 'running'`)).toBe(1);
    await engine.advanceClock(0.2 * HOUR);
    expect(await first.result()).toBe('c');
    expect((await make('d', { debounce })).duplicate).toBe(false);
  });

  it('debounces into the queue of the last call', async () => {
    const { cyclone, engine, make } = await bootFor();
    await cyclone.start();
    await cyclone.queues.pause('closed');
    const debounce = { key: 'k', wait: '1h' } as const;
    const first = await make('a', { debounce, queue: 'closed' });
    await make('b', { debounce, queue: 'open' });
    await engine.advanceClock(1.1 * HOUR);
    expect(await first.result({ timeout: '10s' })).toBe('b');
  });

  it('refuses to retry a run while another holds its unique key, and takes the key back afterwards', async () => {
    const { cyclone, make, mend } = await bootFor();
    await cyclone.start();
    const failed = await make('fail', { uniqueKey: 'k' });
    const other = await make('fail', { uniqueKey: 'other' });
    await Promise.all([failed.finished(), other.finished()]);
    await cyclone.drain();
    const rival = await make('b', { uniqueKey: 'k' });

    await expect(failed.retry()).rejects.toThrow(KeyConflictError);
    await cyclone.runs.retry({ state: 'failed' });
    expect([(await failed.describe()).state, (await other.describe()).state]).toEqual(['failed', 'running']);

    await rival.cancel();
    expect((await failed.retry()).outcome).toBe('retried');
    expect(await make('c', { uniqueKey: 'k' })).toMatchObject({ id: failed.id, duplicate: true });
    mend();
    await cyclone.start();
    expect(await failed.result()).toBe('fail');
  });
});

describe('keys', () => {
  it('scopes a key by name, whatever the version', async () => {
    const { cyclone } = await boot();
    const first = await cyclone.enqueue(Echo, 'a', { uniqueKey: 'k' });
    expect((await cyclone.enqueue(defineStep('echo', { version: 2 }), 'b', { uniqueKey: 'k' })).id).toBe(
      first.id,
    );
    expect((await cyclone.enqueue(defineStep('other'), 'c', { uniqueKey: 'k' })).duplicate).toBe(false);
    expect((await cyclone.find('echo@v3', { key: 'k' }))?.id).toBe(first.id);
    expect(await cyclone.find(Echo, { key: 'k', type: 'idempotency' })).toBeUndefined();
  });

  it('settles duplicates inside a bulk call that takes several statements', async () => {
    const { cyclone, db } = await boot();
    const inputs = range(6000).map((index) => String(index % 5500));
    const runs = await cyclone.enqueueMany(Echo, inputs, { uniqueKey: (input) => input });
    expect(runs.findIndex(({ duplicate }) => duplicate)).toBe(5500);
    expect(runs[5999]!.id).toBe(runs[499]!.id);
    expect(await countOf(db, 'cyclone_runs')).toBe(5500);
  });

  it('refuses bad keys, and options that contradict a debounce', async () => {
    const { cyclone } = await boot();
    const call = (options: CallOptions) => cyclone.enqueue(Echo, 'a', options);
    await expect(call({ uniqueKey: '' })).rejects.toThrow(InvalidArgumentError);
    await expect(call({ sequenceKey: 'a\0' })).rejects.toThrow(InvalidArgumentError);
    await expect(call({ idempotencyKey: 'x'.repeat(1001) })).rejects.toThrow(LimitExceededError);
    await expect(call({ debounce: { key: 'k', wait: 0 } })).rejects.toThrow(/debounce.wait/);
    await expect(call({ debounce: { key: 'k', wait: 5 }, delay: 5 })).rejects.toThrow(/debounce or delay/);
  });
});

describeOnServer('keys under races', () => {
  it.each([
    ['COMMIT', true],
    ['ROLLBACK', false],
  ])('makes only calls with its key wait for an open transaction, until its %s', async (end, duplicate) => {
    const { cyclone, db } = await boot();
    const tx = await begin(db);
    const held = range(8).map(String);
    await cyclone.enqueueMany(Echo, held, { uniqueKey: (input) => input, tx });
    const blocked = held.map((key) => cyclone.enqueue(Echo, 'blocked', { uniqueKey: key }));
    await Promise.all(range(8).map((index) => cyclone.enqueue(Echo, 'free', { uniqueKey: `free ${index}` })));
    await cyclone.enqueue(Echo, 'plain');

    await tx.query(end);
    expect((await Promise.all(blocked)).map((run) => run.duplicate)).toEqual(held.map(() => duplicate));
    expect(await countOf(db, 'cyclone_runs')).toBe(17);
  });

  it('makes one run for calls that race inside one transaction', async () => {
    const { cyclone, db } = await boot();
    const tx = await begin(db);
    const runs = await Promise.all(range(3).map(() => cyclone.enqueue(Echo, 'a', { uniqueKey: 'k', tx })));
    expect(runs.map(({ duplicate }) => duplicate)).toEqual([false, true, true]);
  });

  it('gives a new run when the holder finishes during the call', async () => {
    const { cyclone, db } = await boot();
    const holder = await cyclone.enqueue(Echo, 'a', { uniqueKey: 'k' });
    const [blocker, tx] = [await begin(db), await begin(db)];
    await blocker.query('SELECT FROM cyclone_keys FOR UPDATE');
    const call = cyclone.enqueue(Echo, 'b', { uniqueKey: 'k', tx });
    await untilBlocking(db, blocker);
    await holder.cancel();
    await blocker.query('COMMIT');
    expect((await call).duplicate).toBe(false);
  });

  it('refuses a retry that waited for the call which took its key', async () => {
    const { cyclone, db } = await boot();
    await cyclone.start();
    const failed = await cyclone.enqueue(Echo, 'fail', { uniqueKey: 'k' });
    await failed.finished();
    const tx = await begin(db);
    await cyclone.enqueue(Echo, 'b', { uniqueKey: 'k', delay: '1h', tx });
    const retry = failed.retry().catch((error: unknown) => error);
    await untilBlocking(db, tx);
    await tx.query('COMMIT');
    expect(await retry).toBeInstanceOf(KeyConflictError);
  });

  it('does not deadlock transactions that give keys in opposite orders', async () => {
    const { cyclone, db } = await boot();
    const keys = range(20).map(String);
    const blocker = await begin(db);
    await cyclone.enqueue(Echo, '10', { uniqueKey: '10', tx: blocker });
    const calls = [keys, keys.toReversed()].map(async (inputs) => {
      const tx = await begin(db);
      await cyclone.enqueueMany(Echo, inputs, { uniqueKey: (input) => input, tx });
      await tx.query('COMMIT');
    });
    await untilBlocking(db, blocker);
    await blocker.query('ROLLBACK');
    await Promise.all(calls);
    expect(await countOf(db, 'cyclone_runs')).toBe(20);
  });

  it('makes no second run when the reply to a commit is lost', async () => {
    const { cyclone, db } = await boot();
    const run = await losingCommitReply(() => cyclone.enqueue(Echo, 'a', { uniqueKey: 'k' }));
    expect(run.duplicate).toBe(false);
    expect(await db.query('SELECT id FROM cyclone_runs')).toEqual([{ id: run.id }]);
  });
});

/** The next COMMIT that the driver sends reaches the server, and its caller sees a broken connection. */
async function losingCommitReply<T>(call: () => Promise<T>): Promise<T> {
  const finish = Reflect.get(Exchange.prototype, 'handleReadyForQuery');
  let lost = false;
  const spy = vi.spyOn(Exchange.prototype, 'handleReadyForQuery').mockImplementation(function (this: any) {
    if (lost || !this.text.endsWith('COMMIT')) return finish.call(this);
    lost = true;
    this.handleError(new Error('Connection terminated unexpectedly'));
  });
  const result = await call().finally(() => spy.mockRestore());
  expect(lost).toBe(true);
  return result;
}
