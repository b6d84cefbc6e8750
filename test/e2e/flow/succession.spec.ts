import { describe, expect, it } from 'vitest';
import { defineStep, type StepOptions } from '../../../src/index.js';
import { bootApp, handler } from '../../support/app.js';
import { describeOnServer } from '../../support/database.js';
import { countOf } from '../../support/rows.js';
import { allFinished, range } from '../../support/runs.js';
import { gate, until } from '../../support/until.js';
import { bootBehindProxy, committing } from '../faults/support.js';
import { examined } from './support.js';

const ONE = { concurrency: { limit: 1 } };
const HANDED_ON = 'cyclone_steps a JOIN cyclone_steps b ON b.started_at = a.finished_at';

/** Handlers that note their input. The first to start waits for `release`. */
async function boot(steps: Record<string, StepOptions>, concurrency = 10) {
  const held = gate();
  const started: any[] = [];
  const providers = Object.entries(steps).map(([name, options]) =>
    handler(name, (input) => (started.push(input) === 1 ? held.opened : undefined), options),
  );
  const app = await bootApp({ providers, worker: { concurrency } });
  const settled = async () => {
    await until(() => started.length === 1);
    await examined(app.db);
    await until(async () => (await countOf(app.db, `cyclone_steps WHERE state = 'available'`)) === 0);
  };
  return { ...app, started, settled, release: held.open };
}

describe('a job that ends under a concurrency limit', () => {
  it('starts the next in its line in the same write', async () => {
    const { cyclone, db, started, settled, release } = await boot({ call: ONE });
    const jobs = await cyclone.enqueueMany('call', range(20));
    await settled();
    release();
    await allFinished(jobs);
    expect(started).toEqual(range(20));
    expect(await countOf(db, `${HANDED_ON} AND b.input::int = a.input::int + 1`)).toBe(19);
  });

  it('does not pass over an older step of another kind that shares the budget', async () => {
    const shared = { concurrency: { limit: 1, name: 'api' } };
    const { cyclone, started, settled, release } = await boot({ a: shared, m: shared, z: shared });
    const jobs = [await cyclone.enqueue('m', 0)];
    await settled();
    for (const [n, kind] of ['a', 'm', 'm', 'z', 'm'].entries())
      jobs.push(await cyclone.enqueue(kind, n + 1));
    await settled();
    release();
    await allFinished(jobs);
    expect(started.indexOf(1)).toBeLessThan(started.indexOf(3));
    expect(started.indexOf(4)).toBeLessThan(started.indexOf(5));
  });

  it('gives its slot to other work that waits for one', async () => {
    const { cyclone, started, settled, release } = await boot({ call: ONE, other: {} }, 1);
    const jobs = await cyclone.enqueueMany('call', range(3));
    await settled();
    jobs.push(await cyclone.enqueue('other', 'other'));
    release();
    await allFinished(jobs);
    expect(started).toEqual([0, 'other', 1, 2]);
  });

  it('gives up even a sliver of a slot to work that needs the whole', async () => {
    const started: unknown[] = [];
    let other: Promise<unknown> | undefined;
    const call = handler(
      'call',
      (n) => {
        started.push(n);
        if (n === 30) other = cyclone.enqueue('other', 'other');
        return n === 40 ? other!.then(() => {}) : undefined;
      },
      ONE,
    );
    const providers = [call, handler('other', (input) => void started.push(input))];
    const { cyclone } = await bootApp({ providers, worker: { concurrency: 1 } });
    await allFinished(await cyclone.enqueueMany('call', range(60)));
    expect(started.slice(0, 50)).toContain('other');
  });

  it('keeps its outcome when the next cannot be leased', async () => {
    const { cyclone, db, started, settled, release } = await boot({ call: ONE });
    const [first] = await cyclone.enqueueMany('call', range(2));
    await settled();
    await db.query(`ALTER TABLE cyclone_live_steps ADD CHECK (input <> '1' OR worker_id IS NULL)`);
    release();
    expect(await first!.finished({ timeout: '10s' })).toBe('completed');
    expect(started).toEqual([0]);
  });

  it('leaves no heir once a newer build has lowered the limit', async () => {
    const held = gate();
    const limitedTo = (limit: number) => [handler('call', () => held.opened, { concurrency: { limit } })];
    const { cyclone, db } = await bootApp({ providers: limitedTo(2) });
    const jobs = await cyclone.enqueueMany('call', range(6));
    await until(async () => (await countOf(db, `cyclone_steps WHERE state = 'pending'`)) === 4);
    await until(async () => (await countOf(db, `cyclone_steps WHERE state = 'running'`)) === 2);
    await (await bootApp({ db, providers: limitedTo(1) })).cyclone.drain();
    held.open();
    await allFinished(jobs);
    expect(await countOf(db, HANDED_ON)).toBe(0);
  });

  it('starts nothing in a queue that was paused meanwhile', async () => {
    const { cyclone, db, settled, release } = await boot({ call: ONE });
    const [first] = await cyclone.enqueueMany('call', range(2));
    await settled();
    await db.query(`INSERT INTO cyclone_paused_queues VALUES ('default')`);
    release();
    await first!.result();
    expect(await countOf(db, 'cyclone_steps WHERE lease_generation > 0')).toBe(1);
  });

  it('does not lend its budget to a step that a producer with another key parked at its gate', async () => {
    const { cyclone, db, settled, release } = await boot({
      call: { concurrency: { limit: 1, key: 'user' } },
    });
    const first = await cyclone.enqueue('call', { user: 1 });
    await settled();
    const Old = defineStep<object>('call', { concurrency: { limit: 1, key: 'tenant' } });
    const misplaced = await (await bootApp({ db })).cyclone.enqueue(Old, { tenant: 1, user: 2 });
    await settled();
    release();
    await allFinished([first, misplaced]);
    expect(await countOf(db, HANDED_ON)).toBe(0);
  });
});

describeOnServer('an heir', () => {
  it('is handed back, and runs once, when the reply that names it is lost', async () => {
    const held = gate();
    const started: number[] = [];
    const provider = handler('call', (n) => (started.push(n), held.opened.then(() => 'parcel')), ONE);
    const { cyclone, db, proxy } = await bootBehindProxy({ providers: [provider], worker: { lease: '10m' } });
    const jobs = await cyclone.enqueueMany('call', range(2));
    await until(() => started.length === 1);
    await until(() => countOf(db, `cyclone_steps WHERE state = 'pending'`));
    const dropped = proxy.dropReply(committing(/parcel/));
    held.open();
    await dropped;
    await allFinished(jobs);
    expect(started).toEqual([0, 1]);
    expect(await countOf(db, 'cyclone_steps WHERE lease_generation = 2 AND reclaims = 0')).toBe(1);
  });
});
