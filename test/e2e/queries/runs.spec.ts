import { randomUUID } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { defineStep, defineWorkflow, type BulkResult, type ListFilter } from '../../../src/index.js';
import { bootApp } from '../../support/app.js';
import { describeOnServer } from '../../support/database.js';
import { allFinished, range } from '../../support/runs.js';
import { blocked, Check, handlers, holding, Leaf, Orphan, Tree, Waits, workflows } from './fixtures.js';

const boot = (world?: { mended: boolean }) => bootApp({ providers: handlers(world), workflows });

describe('runs.list and runs.count', () => {
  it('filters jobs and workflow runs alike, newest first', async () => {
    const { cyclone, engine } = await boot();
    const done = await cyclone.enqueue(Check, 1);
    const failed = await cyclone.enqueue(Check, -1);
    const tree = await cyclone.submit(Tree, [1]);
    await allFinished([done, failed, tree]);
    const leaf = cyclone.run((await tree.steps())[0]!.childRunId!);
    await engine.advanceClock(60_000);
    const versioned = await cyclone.enqueue(defineStep('check', { version: 2 }), 1);
    const paused = await cyclone.enqueue(defineStep('checker'), 1);
    await paused.pause();
    const between = new Date((await versioned.describe()).createdAt.getTime() - 30_000);

    const cases: [ListFilter, { id: string }[]][] = [
      [{}, [paused, versioned, leaf, tree, failed, done]],
      [{ name: 'check' }, [versioned, failed, done]],
      [{ name: 'check@v2' }, [versioned]],
      [{ name: 'chec%' }, []],
      [{ name: 'tree', state: 'completed' }, [tree]],
      [{ state: ['failed', 'paused'] }, [paused, failed]],
      [{ state: 'running' }, [versioned]],
      [{ state: [] }, []],
      [{ parentId: tree.id }, [leaf]],
      [{ parentId: null, state: 'completed' }, [tree, done]],
      [{ createdAfter: between }, [paused, versioned]],
      [{ createdBefore: between, before: tree.id }, [failed, done]],
      [{ ids: [done.id, leaf.id, failed.id, randomUUID()], state: 'completed' }, [leaf, done]],
    ];
    for (const [filter, expected] of cases) {
      const ids = (await cyclone.runs.list(filter)).map(({ id }) => id);
      expect({ filter, ids }).toEqual({ filter, ids: expected.map(({ id }) => id) });
      expect(await cyclone.runs.count(filter)).toBe(expected.length);
    }
    expect(await cyclone.runs.count({}, { upTo: 4 })).toBe(4);
    expect(await cyclone.runs.list({ limit: 1, before: tree.id })).toMatchObject([
      { id: failed.id, type: 'job', name: 'check', state: 'failed', error: { message: '-1 is negative' } },
    ]);
  });

  it('finds a rare job behind a long backlog', async () => {
    const { cyclone } = await bootApp();
    const rare = await cyclone.enqueue(Check, 1);
    await cyclone.enqueueMany(Orphan, range(20_001));
    expect(await cyclone.runs.list({ name: 'check' })).toMatchObject([{ id: rare.id }]);
  });

  it('refuses a filter that it cannot read', async () => {
    const { cyclone } = await bootApp();
    const filters = [
      { state: 'done' },
      { nam: 'x' },
      { before: '7' },
      { createdAfter: 'today' },
      { limit: 0 },
    ];
    for (const filter of filters) {
      await expect(cyclone.runs.list(filter as never)).rejects.toThrow(Object.keys(filter)[0]);
    }
  });
});

describe('bulk actions', () => {
  it('pauses, resumes and cancels in batches, and reports each', async () => {
    const { cyclone } = await boot();
    await cyclone.enqueueMany(Orphan, range(600));
    await cyclone.submitMany(Waits, range(3));

    expect(await cyclone.runs.pause({ all: true }, { dryRun: true })).toMatchObject({
      matched: 603,
      changed: 0,
    });
    const progress: BulkResult[] = [];
    const paused = await cyclone.runs.pause({ all: true }, { onProgress: (totals) => progress.push(totals) });
    expect(paused.outcomes).toEqual({ paused: 603 });
    expect(progress.map(({ changed }) => changed)).toEqual([500, 603]);
    expect((await cyclone.runs.resume({ name: 'waits' })).outcomes).toEqual({ resumed: 3 });
    expect((await cyclone.runs.cancel({ state: 'paused' }, { reason: 'Spam' })).changed).toBe(600);
    expect(await cyclone.runs.list({ state: 'cancelled', limit: 1 })).toMatchObject([
      { error: { message: 'Spam' } },
    ]);
    expect(await cyclone.runs.count({ state: 'running' })).toBe(3);
  });

  it('takes an empty filter only when it says so, and an empty list of ids as nothing', async () => {
    const { cyclone } = await bootApp();
    await cyclone.enqueue(Orphan, 1);
    for (const filter of [{}, { name: undefined }, { all: false }, { parentId: null }]) {
      await expect(cyclone.runs.cancel(filter)).rejects.toThrow('{ all: true }');
    }
    expect(await cyclone.runs.cancel({ ids: [] })).toMatchObject({ matched: 0 });
  });

  it('reaches children through their parent, which ends as cancelled', async () => {
    const Parent = defineWorkflow('parent', (w) => w.forEach('each', range(3), Waits));
    const { cyclone } = await bootApp({ workflows: [Parent, Waits] });
    await cyclone.submit(Parent);
    expect((await cyclone.runs.cancel({ all: true })).outcomes).toEqual({ cancelled: 1 });
    expect(await cyclone.runs.count({ state: 'cancelled' })).toBe(4);
  });

  it('retries what it can and counts the rest by outcome', async () => {
    const world = { mended: false };
    const { cyclone } = await boot(world);
    const runs = [
      await cyclone.enqueue(Check, -1),
      await cyclone.submit(Tree, [-1]),
      await cyclone.enqueue(Check, 1),
    ];
    await allFinished(runs);
    world.mended = true;
    const { outcomes } = await cyclone.runs.retry({ ids: [...runs.map(({ id }) => id), randomUUID()] });
    expect(outcomes).toEqual({ retried: 2, 'not-failed': 1, 'not-found': 1 });
    expect(await allFinished(runs)).toEqual(['completed', 'completed', 'completed']);
  });

  it('retries the others when the key of one is taken', async () => {
    const { cyclone } = await boot();
    await allFinished([
      await cyclone.enqueue(Check, -1, { uniqueKey: 'a' }),
      await cyclone.enqueue(Check, -2),
    ]);
    await cyclone.enqueue(Check, 1, { uniqueKey: 'a', delay: '1h' });
    expect((await cyclone.runs.retry({ name: 'check' })).outcomes).toEqual({ retried: 1, 'key-conflict': 1 });
  });

  it('lets a run that cannot be changed fail alone', async () => {
    const { cyclone, db } = await bootApp({ workflows });
    const runs = [...(await cyclone.submitMany(Leaf, range(5))), await cyclone.enqueue(Orphan, 1)];
    await db.query(
      `ALTER TABLE cyclone_workflow_runs ADD CHECK (state <> 'paused' OR id <> '${runs[2]!.id}')`,
    );
    const result = await cyclone.runs.pause({ all: true });
    expect(result.outcomes).toEqual({ paused: 5, error: 1 });
    expect(result.errors).toMatchObject([{ runId: runs[2]!.id }]);
  });
});

describeOnServer('bulk actions that race', () => {
  it('change each run once when they meet with their ids in opposite orders', async () => {
    const { cyclone, db } = await bootApp({ workflows });
    const other = await bootApp({ db });
    for (const runs of [
      await cyclone.submitMany(Waits, range(40)),
      await cyclone.enqueueMany(Orphan, range(40)),
    ]) {
      const ids = runs.map(({ id }) => id);
      const middle = await holding(
        db,
        `SELECT FROM cyclone_workflow_runs WHERE id = '${ids[20]}' FOR UPDATE;
         SELECT FROM cyclone_live_steps WHERE run_id = '${ids[20]}' FOR UPDATE`,
      );
      const both = Promise.all([
        cyclone.runs.cancel({ ids }),
        other.cyclone.runs.cancel({ ids: ids.toReversed() }),
      ]);
      await blocked(db, 2);
      await middle.commit();
      const [first, second] = await both;
      expect(first.changed + second.changed).toBe(40);
      expect([...first.errors, ...second.errors]).toEqual([]);
    }
  });
});
