import { expect, it } from 'vitest';
import { defineStep } from '../../../src/index.js';
import { bootApp } from '../../support/app.js';
import { describeOnServer, testDatabase } from '../../support/database.js';
import { COMMIT } from '../../support/proxy.js';
import { countOf } from '../../support/rows.js';
import { until } from '../../support/until.js';
import { echo, flow, heldStep, notingStep } from '../core/helpers.js';
import { bootBehindProxy, commitAfter, committing, ledgerStep } from './support.js';

const Noted = defineStep<string, string>('noted');

describeOnServer('when a write lands and its reply is lost', () => {
  it('an enqueue makes one job', async () => {
    const { cyclone, db, proxy } = await bootBehindProxy();
    const dropped = proxy.dropReply(committing(/parcel/));
    const job = await cyclone.enqueue(Noted, 'parcel');
    await dropped;
    expect(await db.query('SELECT id FROM cyclone_runs')).toEqual([{ id: job.id }]);
  });

  it('an enqueue makes no second job after the first has finished', async () => {
    const noted = notingStep('noted');
    const { db } = await bootApp({ providers: [noted.provider] });
    const { cyclone, proxy } = await bootBehindProxy({ db });
    const dropped = proxy.dropReply(committing(/parcel/), { silently: true });
    const enqueuing = cyclone.enqueue(Noted, 'parcel');
    await dropped;
    await until(() => countOf(db, 'cyclone_finished_steps'));
    proxy.reset();
    expect(await (await enqueuing).result()).toBe('parcel');
    expect(await countOf(db, 'cyclone_runs')).toBe(1);
    expect(noted.inputs).toEqual(['parcel']);
  });

  it('a keyed call is given its own run, and is not told that it is a duplicate', async () => {
    const { cyclone, db, proxy } = await bootBehindProxy();
    const dropped = proxy.dropReply(COMMIT);
    const job = await cyclone.enqueue(Noted, 'parcel', { idempotencyKey: 'key' });
    await dropped;
    expect(job.duplicate).toBe(false);
    expect(await db.query('SELECT id FROM cyclone_runs')).toEqual([{ id: job.id }]);
  });

  it("an enqueue that was leased to the producer's own worker runs without waiting for a routine audit", async () => {
    const { cyclone, proxy } = await bootBehindProxy({ providers: [echo], worker: { lease: '1h' } });
    const dropped = proxy.dropReply(/parcel/);
    const job = await cyclone.enqueue('echo', 'parcel');
    await dropped;
    expect(await job.result({ timeout: '10s' })).toBe('parcel');
  });

  it('a claim does not leave its step leased', async () => {
    const noted = notingStep('noted');
    const { db, proxy } = await bootBehindProxy({ providers: [noted.provider] });
    const dropped = proxy.dropReply(/picked/);
    const job = await (await bootApp({ db })).cyclone.enqueue(Noted, 'parcel');
    await dropped;
    expect(await job.result()).toBe('parcel');
    expect(noted.inputs).toEqual(['parcel']);
    expect(await db.query('SELECT attempt, reclaims FROM cyclone_steps')).toEqual([
      { attempt: 1, reclaims: 0 },
    ]);
  });

  it('an outcome is recorded once, and its successor runs once', async () => {
    const [held, noted] = [heldStep(), notingStep('noted')];
    const pair = flow('pair', (w) => w.step('second', 'noted', w.step('first', 'held', w.input)));
    const { cyclone, db, proxy } = await bootBehindProxy({ providers: [held.provider, noted.provider] });
    const run = await cyclone.submit(pair, 'parcel');
    await held.started();
    const dropped = proxy.dropReply(/parcel/);
    held.open();
    await dropped;
    expect(await run.result()).toBe('parcel');
    expect([held.signals.length, noted.inputs.length, await countOf(db, 'cyclone_steps')]).toEqual([1, 1, 2]);
  });

  it("a transactional step's writes happen once", async () => {
    const db = await testDatabase();
    let dropped: Promise<boolean> | undefined;
    const ledger = await ledgerStep(db, async () => void (dropped ??= app.proxy.dropReply(COMMIT)));
    const app = await bootBehindProxy({ db, providers: [ledger.provider] });
    expect(await (await app.cyclone.enqueue('post', 7)).result()).toBe(7);
    await dropped;
    await app.cyclone.drain();
    expect(await ledger.entries()).toEqual([7]);
  });

  it('a signal says that its outcome is unknown, and its id makes a repeat safe', async () => {
    const waiting = flow('waiting', (w) =>
      w.step('both', 'echo', { a: w.waitFor('a', 'go'), b: w.waitFor('b', 'go') }),
    );
    const { db } = await bootApp({ providers: [echo] });
    const { cyclone, proxy } = await bootBehindProxy({ db });
    const run = await cyclone.submit(waiting, null);
    void proxy.dropReply(commitAfter(/first/));
    await expect(run.signal('go', 1, { id: 'first' })).rejects.toMatchObject({ outcome: 'unknown' });
    expect(await run.signal('go', 1, { id: 'first' })).toMatchObject({ outcome: 'duplicate' });
    await run.signal('go', 2);
    expect(await run.result()).toEqual({ a: 1, b: 2 });
  });
});
