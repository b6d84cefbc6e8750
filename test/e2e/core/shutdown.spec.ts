import { describe, expect, it } from 'vitest';
import { bootApp, handler } from '../../support/app.js';
import { describeOnServer } from '../../support/database.js';
import { countOf } from '../../support/rows.js';
import { gate, until } from '../../support/until.js';
import { echo, heldStep, stepsOf } from './helpers.js';

describe('a graceful stop', () => {
  it('lets a running handler finish and enqueue, and starts nothing more', async () => {
    const [started, proceed] = [gate(), gate()];
    const parent = handler('parent', async () => {
      started.open();
      await proceed.opened;
      return (await app.cyclone.enqueue('echo', 1)).id;
    });
    const app = await bootApp({ providers: [parent, echo] });
    await app.cyclone.enqueue('parent');
    await started.opened;
    const closing = app.close();
    await until(() => !app.engine.runtime.handOff);
    proceed.open();
    await closing;
    expect(await app.db.query('SELECT kind, state FROM cyclone_steps ORDER BY kind')).toEqual([
      { kind: 'echo', state: 'available' },
      { kind: 'parent', state: 'completed' },
    ]);
    expect(await countOf(app.db, 'cyclone_live_workers')).toBe(0);
  });

  it('hands back what outlasts shutdownTimeout, at no cost in attempts or reclaims', async () => {
    const held = heldStep();
    const { cyclone, db } = await bootApp({ providers: [held.provider], worker: { shutdownTimeout: 20 } });
    const job = await cyclone.enqueue('held', 1);
    await held.started();
    await cyclone.drain();
    expect(held.signals[0]!.reason).toMatchObject({ reason: 'shutdown' });
    expect(await stepsOf(db, job.id)).toMatchObject([{ state: 'available', attempt: 0, reclaims: 0 }]);
    held.open();
    await cyclone.start();
    expect(await job.result()).toBe(1);
  });

  it('is safe to repeat, and during a start', async () => {
    const { cyclone, db } = await bootApp({ providers: [echo], worker: { autoStart: false } });
    await Promise.all([cyclone.start(), cyclone.start(), cyclone.drain(), cyclone.drain()]);
    expect(await countOf(db, 'cyclone_workers')).toBe(1);
    expect(await countOf(db, 'cyclone_live_workers')).toBe(0);
  });
});

describeOnServer('a lease', () => {
  it('is renewed for as long as a handler runs, through a stop too', async () => {
    const held = heldStep();
    const { cyclone, db } = await bootApp({ providers: [held.provider], worker: { lease: '1.5s' } });
    await bootApp({ db, providers: [echo] });
    const job = await cyclone.enqueue('held', 1);
    await held.started();
    const draining = cyclone.drain();
    await until(() =>
      countOf(db, `cyclone_live_workers WHERE id = 1 AND now() > started_at + interval '1.8s'`),
    );
    held.open();
    await draining;
    expect(await stepsOf(db, job.id)).toMatchObject([
      { state: 'completed', reclaims: 0, lease_generation: '1' },
    ]);
  });
});

describe('leasing ahead', () => {
  it('takes no more slow steps than there are slots', async () => {
    const held = heldStep();
    const { cyclone, db } = await bootApp({ providers: [held.provider], worker: { concurrency: 3 } });
    await cyclone.enqueueMany('held', Array(50).fill(0));
    await held.started(3);
    expect(await countOf(db, 'cyclone_steps WHERE lease_generation > 0')).toBe(3);
    held.open();
  });

  it('hands back what it took when a fast kind turns slow', async () => {
    const slow = gate();
    const moody = handler('moody', (waits) => (waits ? slow.opened : null));
    const { cyclone, db } = await bootApp({ providers: [moody], worker: { concurrency: 2 } });
    await Promise.all(
      (await cyclone.enqueueMany('moody', Array(500).fill(false))).map((job) => job.result()),
    );
    await cyclone.enqueueMany('moody', Array(100).fill(true));
    const untouched = `cyclone_steps WHERE state = 'available' AND attempt = 0 AND reclaims = 0`;
    await until(async () => (await countOf(db, untouched)) === 98);
    expect(await countOf(db, `${untouched} AND lease_generation > 0`)).toBeGreaterThan(0);
    slow.open();
  });
});
