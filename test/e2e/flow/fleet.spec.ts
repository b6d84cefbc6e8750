import { expect, it } from 'vitest';
import { bootApp } from '../../support/app.js';
import { describeOnServer } from '../../support/database.js';
import { spawnFixture } from '../../support/process.js';
import { countOf } from '../../support/rows.js';
import { allFinished, range } from '../../support/runs.js';
import { untilCount } from './support.js';

const WORKER = new URL('fleet-worker.fixture.ts', import.meta.url);

describeOnServer('flow control on three worker processes', () => {
  it('reaches each limit and never passes it, though a worker is killed', { timeout: 90_000 }, async () => {
    const { cyclone, engine, db } = await bootApp();
    await db.query(`
      CREATE TABLE visits (id serial, budget text, n int, pid int, began timestamptz DEFAULT clock_timestamp(), ended timestamptz);
      CREATE TABLE holds AS SELECT 1 AS held`);
    const workers = await Promise.all(
      range(3).map(() => spawnFixture(WORKER, { DATABASE_URL: db.url, SCHEMA: db.schema })),
    );
    await Promise.all(workers.map((worker) => worker.waitForLine(/ready/)));

    const inputs = range(40).map((n) => ({ key: 'ab'[n % 2]!, n }));
    const runs = await Promise.all([
      cyclone.enqueueMany('overall', inputs),
      cyclone.enqueueMany('keyed', inputs),
      cyclone.enqueueMany('ordered', inputs, { sequenceKey: (input: any) => input.key }),
    ]);
    await cyclone.enqueueMany('rated', inputs);
    // More than two workers can hold, so all three have some.
    await untilCount(db, 'visits', 5 + 2 * 2 + 2 + 7);
    const [{ pid }] = await db.query(`SELECT pid FROM visits WHERE budget = 'ordered a'`);
    const victim = workers.find((worker) => worker.pid === pid)!;
    victim.kill('SIGKILL');
    await victim.exited;
    await db.query(`UPDATE visits SET ended = clock_timestamp() WHERE pid = ${pid}; DELETE FROM holds`);
    expect(new Set(await allFinished(runs.flat()))).toEqual(new Set(['completed']));

    const peaks = await db.query(`
      SELECT budget, max((SELECT count(*) FROM visits o WHERE o.budget = v.budget AND o.began <= v.began AND o.ended > v.began))::int AS peak
      FROM visits v WHERE budget <> 'rated' GROUP BY budget`);
    expect(Object.fromEntries(peaks.map(({ budget, peak }) => [budget, peak]))).toEqual({
      overall: 5,
      'keyed a': 2,
      'keyed b': 2,
      'ordered a': 1,
      'ordered b': 1,
    });
    const order = await db.query(`SELECT n FROM visits WHERE budget = 'ordered a' ORDER BY id`);
    expect(order.map(({ n }) => n)).toEqual([0, ...range(20).map((n) => n * 2)]);

    const rated = `visits WHERE budget = 'rated'`;
    expect(await countOf(db, rated)).toBe(7);
    await engine.advanceClock(3_601_000);
    await untilCount(db, `${rated} AND ended IS NOT NULL`, 14);
    await untilCount(db, `cyclone_steps WHERE state IN ('available', 'running')`, 0);
    expect(await countOf(db, rated)).toBe(14);
  });
});
