import { describe, expect, it } from 'vitest';
import { PURGE_ROWS } from '../../../lib/store/runs/purge-runs.js';
import { defineWorkflow, RunNotFoundError } from '../../../src/index.js';
import { bootApp } from '../../support/app.js';
import { describeOnServer, type TestDatabase } from '../../support/database.js';
import { allFinished, range } from '../../support/runs.js';
import { until } from '../../support/until.js';
import {
  blocked,
  Check,
  handlers,
  holding,
  Items,
  Leaf,
  Orphan,
  Tree,
  Waits,
  workflows,
} from './fixtures.js';

const DAY = 86_400_000;
const EVERYTHING = { olderThan: 0, states: ['completed', 'failed', 'cancelled'] } as const;
const boot = (world?: { mended: boolean }) => bootApp({ providers: handlers(world), workflows });

async function rowsLeft(db: TestDatabase): Promise<number> {
  const tables = ['workflow_runs', 'finished_steps', 'fan_out_chunks', 'inbox', 'purged_runs'];
  const counts = tables.map((table) => `(SELECT count(*) FROM cyclone_${table})`);
  return (await db.query(`SELECT (${counts.join(' + ')})::int AS rows`))[0].rows;
}

describe('the retention scanner', () => {
  it('goes by the state of the root and the time since it finished', async () => {
    const world = { mended: false };
    const Open = defineWorkflow('open', (w) => {
      const leaf = w.child('leaf', Leaf, 1);
      w.waitFor('go', 'go', { after: [leaf] });
    });
    const { cyclone, engine } = await bootApp({
      providers: handlers(world),
      workflows: [...workflows, Open],
    });
    const failed = await cyclone.submit(Tree, [1, -1]);
    const [open, late] = [await cyclone.submit(Open), await cyclone.submit(Waits)];
    await allFinished([failed, await cyclone.submit(Tree, [1, 2]), await cyclone.enqueue(Check, 1)]);
    await until(() => cyclone.runs.count({ parentId: open.id, state: 'completed' }));
    await engine.advanceClock(13 * DAY);
    await late.signal('approved');
    await engine.runDue();
    expect(await cyclone.runs.count()).toBe(10);

    await engine.advanceClock(2 * DAY);
    await until(async () => (await engine.runDue(), (await cyclone.runs.count()) <= 6));
    const roots = await cyclone.runs.list({ parentId: null });
    expect(roots.map(({ id }) => id)).toEqual([late.id, open.id, failed.id]);
    expect(await cyclone.runs.count({ name: 'leaf' })).toBe(3);
    world.mended = true;
    await failed.retry();
    expect(await failed.result()).toEqual([2, -2]);
  });

  it('follows a short retention without being woken', async () => {
    const { cyclone, db } = await bootApp({
      providers: handlers(),
      workflows,
      retention: { completed: '1s' },
    });
    await allFinished([
      ...(await cyclone.enqueueMany(Check, range(PURGE_ROWS + 1))),
      await cyclone.submit(Tree, [1]),
    ]);
    await expect(until(async () => (await rowsLeft(db)) === 0)).resolves.toBe(true);
  });

  it('forgets a dead worker once it holds no step', async () => {
    const { engine, db, cyclone } = await boot();
    await cyclone.drain();
    await cyclone.start();
    await cyclone.drain();
    await cyclone.start();
    await until(async () => (await db.query('SELECT FROM cyclone_workers WHERE expired')).length === 2);
    await cyclone.enqueue(Orphan, 1);
    await engine.scanners.find(({ name }) => name === 'recovery')!.stop();
    await db.query(`UPDATE cyclone_live_steps SET state = 'running', worker_id = 2, listed_worker_id = 2`);
    await engine.advanceClock(DAY);
    await until(
      async () => (await engine.runDue(), (await db.query('SELECT FROM cyclone_workers')).length < 3),
    );
    expect(await db.query('SELECT id::int FROM cyclone_workers ORDER BY id')).toEqual([{ id: 2 }, { id: 3 }]);
  });
});

describe('purgeTerminalRuns', () => {
  it('counts in a dry run, spares failed runs unless they are named, and leaves no row', async () => {
    const { cyclone, db } = await boot();
    const cancelled = await cyclone.submit(Waits);
    await cancelled.cancel();
    await allFinished([
      ...(await cyclone.submitMany(Tree, [[1], [2, -1]])),
      ...(await cyclone.enqueueMany(Check, [1, -1])),
    ]);
    const byState = { completed: 2, cancelled: 1, failed: 0 };

    expect((await cyclone.purgeTerminalRuns({ olderThan: '1h' })).purged).toBe(0);
    expect(await cyclone.purgeTerminalRuns({ olderThan: 0, dryRun: true })).toEqual({
      dryRun: true,
      purged: 3,
      byState,
    });
    expect(await cyclone.purgeTerminalRuns({ olderThan: 0 })).toEqual({ dryRun: false, purged: 3, byState });
    expect(await cyclone.runs.count()).toBe(4);
    expect((await cyclone.purgeTerminalRuns(EVERYTHING)).purged).toBe(2);
    expect(await rowsLeft(db)).toBe(0);
    await expect(cyclone.purgeTerminalRuns({} as never)).rejects.toThrow('olderThan');
    await expect(cyclone.purgeTerminalRuns({ olderThan: 0, states: ['running' as never] })).rejects.toThrow(
      'states',
    );
  });

  it('never shows or retries a half-purged run, and a worker finishes the purge', async () => {
    const { cyclone, db, engine } = await boot();
    const run = await cyclone.submit(Items, [...range(PURGE_ROWS + 100), -1]);
    await run.finished();
    await cyclone.drain();
    let batches = 0;
    const onProgress = () => {
      if (++batches === 2) throw new Error('Interrupted');
    };
    await expect(cyclone.purgeTerminalRuns({ ...EVERYTHING, onProgress })).rejects.toThrow('Interrupted');

    expect(await db.query('SELECT FROM cyclone_finished_steps')).toHaveLength(102);
    await expect(run.describe()).rejects.toThrow(RunNotFoundError);
    await expect(run.steps()).rejects.toThrow(RunNotFoundError);
    await expect(run.retry()).rejects.toThrow(RunNotFoundError);
    await cyclone.start();
    await until(async () => (await engine.runDue(), (await rowsLeft(db)) === 0));
  });
});

describeOnServer('a purge that races', () => {
  it('leaves a run to the retry that holds it', async () => {
    const world = { mended: false };
    const { cyclone, db } = await boot(world);
    const run = await cyclone.submit(Tree, [1, -1]);
    await run.finished();
    world.mended = true;
    // The retry locks the run, then stops at this row.
    const row = await holding(db, `SELECT FROM cyclone_finished_steps WHERE run_id = '${run.id}' FOR UPDATE`);
    const retrying = run.retry();
    await blocked(db, 1);
    expect((await cyclone.purgeTerminalRuns(EVERYTHING)).purged).toBe(0);
    await row.commit();
    await retrying;
    expect(await run.result()).toEqual([2, -2]);
  });

  it('refuses the retry that comes while it holds the run', async () => {
    const { cyclone, db } = await boot();
    const run = await cyclone.submit(Tree, [1, -1]);
    await run.finished();
    // The purge deletes the run's row, then stops at this tombstone.
    const tombstone = await holding(db, `INSERT INTO cyclone_purged_runs VALUES ('${run.id}')`);
    const purging = cyclone.purgeTerminalRuns(EVERYTHING);
    await blocked(db, 1);
    const retrying = run.retry().catch((error: unknown) => error);
    await blocked(db, 2);
    await tombstone.client.query('ROLLBACK');
    expect(await retrying).toBeInstanceOf(RunNotFoundError);
    await purging;
    expect(await rowsLeft(db)).toBe(0);
  });

  it('shares the work with another, and waits for no lock', async () => {
    const { cyclone, db } = await boot();
    const other = await bootApp({ db });
    const trees = await cyclone.submitMany(Tree, range(30).map(range));
    await allFinished(trees);
    const child = await holding(
      db,
      `SELECT FROM cyclone_workflow_runs WHERE parent_run_id = '${trees[1]!.id}' FOR UPDATE`,
    );
    const [first, second] = await Promise.all(
      [cyclone, other.cyclone].map((one) => one.purgeTerminalRuns(EVERYTHING)),
    );
    expect(first!.purged + second!.purged).toBe(30);
    expect(await cyclone.runs.count()).toBe(1);
    await child.commit();
    await cyclone.purgeTerminalRuns(EVERYTHING);
    expect(await rowsLeft(db)).toBe(0);
  });

  it('leaves no orphan of a signal that commits after it', async () => {
    const { cyclone, db, engine } = await boot();
    const run = await cyclone.submit(Waits);
    const transaction = await holding(db, 'SELECT');
    await run.signal('approved', true, { tx: transaction.client });
    await run.cancel();
    expect((await cyclone.purgeTerminalRuns(EVERYTHING)).purged).toBe(1);
    await transaction.commit();
    await engine.runDue();
    expect(await rowsLeft(db)).toBe(0);
  });
});
