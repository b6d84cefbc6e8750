import { expect, it } from 'vitest';
import { bootApp, handler, type TestApp } from '../../support/app.js';
import { describeOnServer } from '../../support/database.js';
import { begin, countOf } from '../../support/rows.js';
import { until } from '../../support/until.js';
import { echo, flow, heldStep, runAllDue, stepsOf, untilBlocked } from './helpers.js';

/** Its next heartbeat is far off, so the worker goes on believing in a lease that a test has ended. */
const TRUSTING = { lease: '10m', concurrency: 1 };
const END_LEASE = 'UPDATE cyclone_workers SET expires_at = now() WHERE id = 1';

const sweep = ({ engine }: TestApp) => engine.scanners.find(({ name }) => name === 'recovery')!.loop.runNow();

describeOnServer('the fence', () => {
  it.each([
    ['another worker', 'worker_id = 2'],
    ['the same worker under a later lease', 'lease_generation = 2'],
  ])('refuses an outcome once the step belongs to %s', async (_, takeOver) => {
    const held = heldStep();
    const app = await bootApp({ providers: [held.provider], worker: TRUSTING });
    await bootApp({ db: app.db, providers: [echo] });
    const job = await app.cyclone.enqueue('held', 'late');
    await held.started();
    // The worker's own checks see the change only once its outcome is on the way.
    const rival = await begin(app.db);
    await rival.query(`UPDATE cyclone_live_steps SET ${takeOver}`);
    held.open();
    await untilBlocked(app.db, rival);
    await rival.query('COMMIT');
    await runAllDue(app);
    expect(await stepsOf(app.db, job.id)).toMatchObject([{ state: 'running', output: null }]);
  });

  it('keeps an outcome whose row was only paused meanwhile', async () => {
    const held = heldStep();
    const { cyclone, db } = await bootApp({ providers: [held.provider] });
    const job = await cyclone.enqueue('held', 'kept');
    await held.started();
    const rival = await begin(db);
    await rival.query(`UPDATE cyclone_live_steps SET halt = 'pause'`);
    held.open();
    await untilBlocked(db, rival);
    await rival.query('COMMIT');
    expect(await job.result()).toBe('kept');
    expect(held.signals).toHaveLength(1);
  });

  it('ignores a handler that blocks the event loop past its lease', async () => {
    let calls = 0;
    const blocking = handler('blocking', () => {
      if (++calls === 1) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1100);
      return calls;
    });
    const { cyclone, db } = await bootApp({ providers: [blocking], worker: { lease: '1s' } });
    const job = await cyclone.enqueue('blocking');
    expect(await job.result()).toBe(2);
    expect(await stepsOf(db, job.id)).toMatchObject([{ attempt: 1, reclaims: 1 }]);
  });
});

describeOnServer('the sweep', () => {
  async function fleets(worker = {}) {
    const held = heldStep();
    const owner = await bootApp({ providers: [held.provider], worker: { ...TRUSTING, ...worker } });
    const sweeper = await bootApp({ db: owner.db, providers: [echo] });
    return { held, owner, sweeper, db: owner.db };
  }

  it('leaves a live worker alone', async () => {
    const { held, owner, sweeper, db } = await fleets();
    const job = await owner.cyclone.enqueue('held', 1);
    await held.started();
    await sweep(sweeper);
    expect(await stepsOf(db, job.id)).toMatchObject([{ state: 'running', reclaims: 0 }]);
    held.open();
  });

  it('loses to a completion that has the row first', async () => {
    const { held, owner, sweeper, db } = await fleets();
    const job = await owner.cyclone.enqueue('held', 'done');
    await held.started();
    // The completion takes the live row, and then waits for this key in history.
    const holder = await begin(db);
    await holder.query(
      `INSERT INTO cyclone_finished_steps (run_id, node, item, finished_at, state) VALUES ($1, 0, -1, now(), 'completed')`,
      [job.id],
    );
    held.open();
    await untilBlocked(db, holder);
    await db.query(`${END_LEASE}; UPDATE cyclone_workers SET departed = true WHERE id = 1`);
    await sweep(sweeper);
    await holder.query('ROLLBACK');
    expect(await job.result()).toBe('done');
    expect(await stepsOf(db, job.id)).toMatchObject([{ reclaims: 0, lease_generation: '1' }]);
  });

  it("beats a completion that comes after it, and keeps another fleet's kind for that fleet", async () => {
    const { held, owner, sweeper, db } = await fleets();
    const job = await owner.cyclone.enqueue('held', 'late');
    await held.started();
    const draining = owner.cyclone.drain();
    await db.query(END_LEASE);
    await sweep(sweeper);
    held.open();
    await draining;
    expect(await stepsOf(db, job.id)).toMatchObject([{ state: 'available', attempt: 0, reclaims: 1 }]);
  });

  it('settles the parent of a child whose step it discards', async () => {
    const { held, owner, sweeper, db } = await fleets({ maxReclaims: 0 });
    const Parent = flow('parent', (w) =>
      w.child(
        'child',
        flow('child', (c) => c.step('s', 'held')),
        null,
      ),
    );
    const run = await owner.cyclone.submit(Parent, null);
    await held.started();
    await db.query(END_LEASE);
    await sweep(sweeper);
    await expect(run.result()).rejects.toMatchObject({ failure: { code: 'MAX_RECLAIMS', nodeId: 'child' } });
  });

  it('takes each step back once when two workers sweep together', async () => {
    const { held, owner, sweeper, db } = await fleets({ concurrency: 50 });
    const rival = await bootApp({ db, providers: [echo] });
    await owner.cyclone.enqueueMany('held', Array(50).fill(0));
    await held.started(50);
    void owner.cyclone.drain();
    await db.query(END_LEASE);
    await Promise.all([sweep(sweeper), sweep(rival)]);
    await until(async () => (await countOf(db, `cyclone_steps WHERE state = 'running'`)) === 0);
    expect(await countOf(db, `cyclone_steps WHERE state = 'available' AND reclaims = 1`)).toBe(50);
    expect(sweeper.logs.filter((line) => line.includes('failed'))).toEqual([]);
    held.open();
  });

  it('takes back the other steps when one cannot be written', async () => {
    const { held, owner, sweeper, db } = await fleets({ concurrency: 4 });
    await owner.cyclone.enqueueMany('held', [1, 2, 3, 4]);
    await held.started(4);
    await db.query(`ALTER TABLE cyclone_live_steps ADD CHECK (reclaims = 0 OR input <> '2')`);
    void owner.cyclone.drain();
    await db.query(END_LEASE);
    await sweep(sweeper);
    await until(async () => (await countOf(db, 'cyclone_steps WHERE reclaims = 1')) === 3);
    expect(await countOf(db, `cyclone_steps WHERE state = 'running' AND input = '2'`)).toBe(1);
    held.open();
  });
});
