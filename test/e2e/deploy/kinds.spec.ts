import pg from 'pg';
import { describe, expect, it, onTestFinished } from 'vitest';
import {
  defineStep,
  defineWorkflow,
  KindInUseError,
  KindRetiredError,
  NonRetryableError,
  UnknownKindError,
} from '../../../src/index.js';
import { bootApp, handler } from '../../support/app.js';
import { describeOnServer } from '../../support/database.js';
import { until } from '../../support/until.js';

const Old = defineStep('import', { version: 1 });
const Undo = defineStep('undo');
const Child = defineWorkflow('child', (w) => w.step('import', Old, null));
const Later = defineWorkflow('later', (w) => {
  w.child('child', Child, null, { after: [w.waitFor('go', 'go')] });
});
const fail = () => {
  throw new NonRetryableError();
};

describe('kinds.list', () => {
  it('counts waiting steps, unreached nodes and the workers that serve them', async () => {
    const { cyclone } = await bootApp({ providers: [handler(Old, () => 1), handler(Undo, () => 1)] });
    await cyclone.enqueue(Old, null, { delay: '1h' });
    await cyclone.submit(Later, null);
    expect(await cyclone.kinds.list()).toMatchObject([
      { kind: 'import@v1', unfinished: 2, scheduled: 1, unreached: 1, liveWorkers: 1, safeToRetire: false },
      { kind: 'undo', unfinished: 0, liveWorkers: 1, retired: false, safeToRetire: true },
    ]);
  });
});

describe('workers.list', () => {
  it('shows a worker until it stops', async () => {
    const { cyclone } = await bootApp({ build: 'abc', providers: [handler(Old, () => 1)] });
    expect(await cyclone.workers.list()).toMatchObject([
      { build: 'abc', pid: process.pid, kinds: ['import@v1'], queues: null, heartbeatAt: expect.any(Date) },
    ]);
    await cyclone.drain();
    expect(await cyclone.workers.list()).toEqual([]);
  });
});

describe('kinds.retire', () => {
  it('bars jobs and graphs that need the kind, until it is restored', async () => {
    const { cyclone } = await bootApp({ providers: [handler(Old, () => 1)] });
    expect(await cyclone.kinds.retire(Old)).toEqual({
      kind: 'import@v1',
      changed: true,
      failed: 0,
      warnings: [],
    });
    expect(await cyclone.kinds.retire('import@v1')).toMatchObject({ changed: false });
    await expect(cyclone.enqueue(Old, null)).rejects.toThrow(KindRetiredError);
    await expect(cyclone.submit(Later, null)).rejects.toThrow(KindRetiredError);
    expect(await cyclone.kinds.list()).toMatchObject([{ retired: true, retiredAt: expect.any(Date) }]);

    expect(await cyclone.kinds.restore(Old)).toEqual({ kind: 'import@v1', changed: true });
    expect(await (await cyclone.enqueue(Old, null)).result()).toBe(1);
  });

  it('refuses while a child that has not started needs the kind, and names the run', async () => {
    const { cyclone } = await bootApp({ providers: [handler(Old, () => 1)] });
    const run = await cyclone.submit(Later, null);
    await expect(cyclone.kinds.retire(Old)).rejects.toMatchObject({ code: 'KIND_IN_USE', runIds: [run.id] });
    await run.signal('go');
    await run.finished();
    expect(await cyclone.kinds.retire(Old)).toMatchObject({ changed: true });
  });

  it('refuses while a live run may yet need the kind to compensate', async () => {
    const Saga = defineWorkflow('saga', (w) => {
      w.waitFor('go', 'go', { after: [w.step('import', Old, null, { compensate: Undo })] });
    });
    const { cyclone } = await bootApp({ providers: [handler(Old, () => 1), handler(Undo, () => 1)] });
    await cyclone.submit(Saga, null);
    await expect(cyclone.kinds.retire(Undo)).rejects.toThrow(KindInUseError);
  });

  it('refuses while a schedule makes work of the kind', async () => {
    const { cyclone } = await bootApp({ providers: [handler(Old, () => 1)], workflows: [Child] });
    await cyclone.schedules.upsert('yearly', Child, { cron: '0 0 1 6 *' });
    await expect(cyclone.kinds.retire(Old)).rejects.toThrow(/schedules make work of it: "yearly"/);
    await cyclone.schedules.delete('yearly');
    expect(await cyclone.kinds.retire(Old)).toMatchObject({ changed: true });
  });

  it('refuses a kind that nobody knows', async () => {
    const { cyclone } = await bootApp();
    await expect(cyclone.kinds.retire('improt')).rejects.toThrow(UnknownKindError);
  });

  it('warns of failed runs, and refuses their retry until the kind is restored', async () => {
    const { cyclone } = await bootApp({ providers: [handler(Old, fail)] });
    const Parent = defineWorkflow('parent', (w) => w.child('child', Child, null));
    const runs = [await cyclone.enqueue(Old, null), await cyclone.submit(Parent, null)];
    await Promise.all(runs.map((run) => run.finished()));

    expect(await cyclone.kinds.retire(Old)).toMatchObject({
      failed: 2,
      warnings: [expect.stringContaining('2 failed runs')],
    });
    for (const run of runs) await expect(run.retry()).rejects.toThrow(/needs a retired kind/);
    await cyclone.kinds.restore(Old);
    for (const run of runs) expect(await run.retry()).toMatchObject({ outcome: 'retried' });
  });
});

describeOnServer("kinds.retire beside a producer's transaction", () => {
  async function begin(url: string, isolation = 'READ COMMITTED') {
    const tx = new pg.Client(url);
    await tx.connect();
    onTestFinished(() => tx.end());
    await tx.query(`BEGIN ISOLATION LEVEL ${isolation}; SELECT 1`);
    return tx;
  }

  it.each([
    ['COMMIT', 'KIND_IN_USE'],
    ['ROLLBACK', 'retired'],
  ])('waits for its %s, and lets other work through meanwhile', async (end, expected) => {
    const { cyclone, db } = await bootApp();
    const tx = await begin(db.url);
    await cyclone.enqueue(Old, null, { tx });
    const retiring = cyclone.kinds.retire(Old).then(
      () => 'retired',
      (error) => error.code,
    );
    await until(
      async () =>
        (
          await db.query(
            `SELECT FROM pg_locks WHERE relation = 'cyclone_retired_kinds'::regclass AND NOT granted`,
          )
        ).length,
    );
    await cyclone.enqueue(Undo, null);
    await tx.query(end);
    expect(await retiring).toBe(expected);
  });

  it('gives a serialization failure to a transaction whose snapshot is older than the retirement', async () => {
    const { cyclone, db } = await bootApp();
    const tx = await begin(db.url, 'REPEATABLE READ');
    await cyclone.kinds.retire(Old);
    await expect(cyclone.enqueue(Old, null, { tx })).rejects.toMatchObject({ code: '40001' });
    await tx.query('COMMIT');
    expect(await db.query('SELECT FROM cyclone_steps')).toEqual([]);
  });
});
