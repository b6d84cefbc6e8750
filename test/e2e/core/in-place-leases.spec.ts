import { expect, it } from 'vitest';
import { bootApp, handler, type TestApp } from '../../support/app.js';
import { describeOnServer } from '../../support/database.js';
import { begin, countOf } from '../../support/rows.js';
import { allFinished } from '../../support/runs.js';
import { gate, until } from '../../support/until.js';
import { bootBehindProxy, committing } from '../faults/support.js';
import { echo, flow, heldStep, stepsOf } from './helpers.js';

const IN_PLACE = `cyclone_live_steps WHERE state = 'available' AND worker_id IS NOT NULL`;

const sweep = ({ engine }: TestApp) => engine.scanners.find(({ name }) => name === 'recovery')!.loop.runNow();

/** A live worker soon lists a lease that lasts. This holds it at the moment before. */
const NEVER_LIST = `
  CREATE FUNCTION never_list() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$ BEGIN
    RETURN CASE WHEN (SELECT expired FROM cyclone_workers WHERE id = OLD.worker_id) THEN NEW END;
  END $$;
  CREATE TRIGGER never_list BEFORE UPDATE ON cyclone_live_steps FOR EACH ROW
  WHEN (OLD.worker_id = NEW.listed_worker_id AND OLD.listed_worker_id IS NULL AND NEW.halt IS NULL)
  EXECUTE FUNCTION never_list()`;

/** A worker that has found a kind to be quick, and a producer whose steps it must therefore claim in place. */
async function quickKind(worker = {}, other = echo) {
  const held = gate();
  const seen: unknown[] = [];
  const provider = handler('quick', (input) => {
    if (input === 'warm') return input;
    seen.push(input);
    return input === 'stuck' ? held.opened.then(() => input) : input;
  });
  const owner = await bootBehindProxy({ providers: [provider, other], worker: { lease: '10m', ...worker } });
  const producer = await bootApp({ db: owner.db });
  await allFinished(await producer.cyclone.enqueueMany('quick', Array(100).fill('warm')));
  await owner.db.query(NEVER_LIST);
  const stuck = async () => {
    await until(() => seen.includes('stuck'));
    expect(await countOf(owner.db, IN_PLACE)).toBe(1);
  };
  return { owner, cyclone: producer.cyclone, db: owner.db, seen, stuck, open: held.open };
}

describeOnServer('a step that is leased in place', () => {
  it('shows as running everywhere, and no other worker takes it', async () => {
    const { cyclone, db, stuck, open } = await quickKind({ concurrency: 1 });
    const job = await cyclone.enqueue('quick', 'stuck');
    await stuck();
    expect(await stepsOf(db, job.id)).toMatchObject([{ state: 'running', attempt: 1 }]);
    expect((await job.describe()).steps).toMatchObject([{ state: 'running', attempt: 1 }]);
    expect(await job.steps({ state: 'running' })).toHaveLength(1);
    expect(await cyclone.queues.list()).toMatchObject([{ available: 0, running: 1 }]);
    expect(await db.query(`SELECT running::int FROM cyclone_v_kinds WHERE kind = 'quick'`)).toEqual([
      { running: 1 },
    ]);

    await bootApp({ db, providers: [handler('quick', () => 'rival')] });
    expect(await (await cyclone.enqueue('quick', 'next')).result()).toBe('rival');
    open();
    expect(await job.result()).toBe('stuck');
  });

  it('is listed once it has turned out slow', async () => {
    const { cyclone, db, stuck, open } = await quickKind();
    const job = await cyclone.enqueue('quick', 'stuck');
    await stuck();
    await db.query('DROP TRIGGER never_list ON cyclone_live_steps');
    await until(() => countOf(db, `cyclone_live_steps WHERE state = 'running' AND listed_worker_id = 1`));
    open();
    expect(await job.result()).toBe('stuck');
  });

  it('holds up no cancel of another step while its row is locked', async () => {
    const slow = heldStep();
    const { owner, cyclone, db, stuck, open } = await quickKind({}, slow.provider);
    const job = await cyclone.enqueue('quick', 'stuck');
    await stuck();
    const holder = await begin(db);
    await holder.query(`SELECT FROM ${IN_PLACE} FOR UPDATE`);
    // Each check for cancels ends by listing the leases that have lasted this long.
    await until(() => countOf(db, `${IN_PLACE} AND started_at < now() - interval '200 ms'`));
    for (const index of [0, 1]) {
      const other = await owner.cyclone.enqueue('held', index);
      await slow.started(index + 1);
      await other.cancel();
      await until(() => slow.signals[index]!.aborted, { timeout: 10_000 });
    }
    await holder.query('ROLLBACK');
    open();
    expect(await job.result()).toBe('stuck');
  });

  it('runs once across a pause and a resume', async () => {
    const { cyclone, seen, stuck, open } = await quickKind();
    const job = await cyclone.enqueue('quick', 'stuck');
    await stuck();
    await job.pause();
    await job.resume();
    await (await cyclone.enqueue('quick', 'next')).result();
    open();
    expect(await job.result()).toBe('stuck');
    expect(seen).toEqual(['stuck', 'next']);
  });

  it('is awaited and undone when its run is cancelled', async () => {
    const { owner, cyclone, db, stuck, open } = await quickKind();
    await owner.cyclone.queues.pause('default');
    const saga = flow('saga', (w) => w.step('book', 'quick', w.input, { compensate: 'echo' }));
    const run = await owner.cyclone.submit(saga, 'stuck');
    await cyclone.queues.resume('default');
    await stuck();
    await run.cancel();
    open();
    expect(await run.finished()).toBe('cancelled');
    expect(await countOf(db, `cyclone_steps WHERE role = 'compensation' AND state = 'completed'`)).toBe(1);
  });

  it.each([
    ['crashed, even behind waiting steps', false, -1],
    ['left without it', true, 1],
  ])('is taken back from a worker that %s', async (_, departed, priority) => {
    const { owner, cyclone, db, stuck, open } = await quickKind({ concurrency: 1 });
    const job = await cyclone.enqueue('quick', 'stuck');
    await stuck();
    void owner.cyclone.drain();
    await cyclone.enqueue('quick', 'waiting', { priority });
    const sweeper = await bootApp({ db, providers: [echo] });
    await db.query('UPDATE cyclone_workers SET expires_at = now(), departed = $1 WHERE id = 1', [departed]);
    await sweep(sweeper);
    await until(() => countOf(db, 'cyclone_steps WHERE reclaims = 1'));
    expect(await stepsOf(db, job.id)).toMatchObject([{ state: 'available', attempt: 0, reclaims: 1 }]);
    open();
  });

  it('is taken back when its claim lands after the sweep', async () => {
    const { cyclone, db } = await quickKind();
    await cyclone.queues.pause('default');
    const job = await cyclone.enqueue('quick', 'late');
    await db.query(`
      WITH dead AS (
        INSERT INTO cyclone_workers
          (expires_at, expired, max_reclaims, schema_version, tag, host, pid, kinds, features, workflows)
        VALUES (now(), true, 5, 1, '', '', 1, '{}', '{}', '{}') RETURNING id
      ) UPDATE cyclone_live_steps SET worker_id = (SELECT id FROM dead), lease_generation = 1`);
    await cyclone.queues.resume('default');
    expect(await job.result({ timeout: '10s' })).toBe('late');
    expect(await stepsOf(db, job.id)).toMatchObject([{ attempt: 1, reclaims: 1 }]);
  });

  it('is handed back when the reply to its claim is lost', async () => {
    const { owner, cyclone, db, seen } = await quickKind();
    await cyclone.queues.pause('default');
    const job = await cyclone.enqueue('quick', 'parcel');
    await owner.engine.runDue();
    // A notification may name the kind too, but only a claim has the last priority.
    const dropped = owner.proxy.dropReply(committing(/quick.*2147483647/s));
    await cyclone.queues.resume('default');
    await dropped;
    expect(await job.result({ timeout: '10s' })).toBe('parcel');
    expect(seen).toEqual(['parcel']);
    expect(await stepsOf(db, job.id)).toMatchObject([{ attempt: 1, reclaims: 0, lease_generation: '2' }]);
  });

  it('keeps its own outcome when the table is rewritten under a whole batch', async () => {
    const held = gate();
    let started = 0;
    const provider = handler('slow', (input) => (started++, held.opened.then(() => input)));
    const { cyclone, db } = await bootApp({ providers: [provider], worker: { concurrency: 50 } });
    const inputs = Array.from({ length: 50 }, (_, n) => `é${'x'.repeat(n)}`);
    const jobs = await cyclone.enqueueMany('slow', inputs);
    await until(() => started === 50);
    // Each row moves to the address of another.
    await db.query(
      'CREATE INDEX backwards ON cyclone_live_steps (run_id DESC); CLUSTER cyclone_live_steps USING backwards',
    );
    held.open();
    expect(await Promise.all(jobs.map((job) => job.result()))).toEqual(inputs);
    expect(started).toBe(50);
  });
});
