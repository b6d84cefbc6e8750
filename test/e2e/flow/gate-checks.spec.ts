import { describe, expect, it } from 'vitest';
import { askToExamine, postChecks, takeChecks } from '../../../lib/store/admission/gate-checks.js';
import { sql } from '../../../lib/store/sql.js';
import { bootApp, handler } from '../../support/app.js';
import { describeOnServer } from '../../support/database.js';
import { countOf } from '../../support/rows.js';
import { range } from '../../support/runs.js';
import { untilCount } from './support.js';

/** No worker runs, so only the test takes checks. */
async function boot() {
  const { db, engine } = await bootApp({ worker: false });
  const pool = engine.runtime.db;
  const ask = (gates: string[]) => pool.query(askToExamine(sql`SELECT unnest(${gates}::text[]) AS gate`));
  return { db, pool, ask, take: () => pool.transaction(takeChecks) };
}

describe('checks of more gates than one pass takes', () => {
  it('are each taken, the oldest first', async () => {
    const { db, ask, take } = await boot();
    const batches = range(3).map((batch) => range(2500).map((n) => `${batch} ${n}`.padEnd(150)));
    for (const gates of batches) await ask(gates);

    const passes: string[][] = [];
    for (let gates = await take(); gates.length > 0; gates = await take()) passes.push(gates);

    expect(Math.max(...passes.map(({ length }) => length))).toBeLessThanOrEqual(2000);
    const taken = passes.flatMap((gates) => gates.toSorted());
    expect(taken.toSorted()).toEqual(batches.flat().sort());
    expect(taken.map((gate) => gate[0])).toEqual(batches.flat().map((gate) => gate[0]));
    expect(await countOf(db, 'cyclone_gate_checks')).toBe(0);
  });

  it('let a job of each key run', async () => {
    const limited = handler('call', () => {}, { concurrency: { limit: 1, key: 'key' } });
    const { cyclone, db } = await bootApp({ providers: [limited] });
    await cyclone.enqueueMany(
      'call',
      range(4500).map((key) => ({ key })),
    );
    await untilCount(db, `cyclone_steps WHERE state = 'completed'`, 4500);
  });
});

it('a check at a later time is arranged once, and is not taken early', async () => {
  const { db, pool, take } = await boot();
  const later = Date.now() + 3_600_000;
  await postChecks(pool, new Map(Object.entries({ a: later, b: later })));
  await postChecks(pool, new Map(Object.entries({ b: later, c: later, d: 0 })));

  expect(await take()).toEqual(['d']);
  const left = await db.query('SELECT unnest(gates) AS gate FROM cyclone_gate_checks ORDER BY 1');
  expect(left.map(({ gate }) => gate)).toEqual(['a', 'b', 'c']);
});

describeOnServer('a gate that another transaction is examining', () => {
  it('keeps its check, while the others of its row are taken', async () => {
    const { pool, ask, take } = await boot();
    await ask(['busy']);
    await pool.transaction(async (session) => {
      expect(await takeChecks(session)).toEqual(['busy']);
      await ask(['busy', 'free']);
      expect(await take()).toEqual(['free']);
      expect(await take()).toEqual([]);
    });
    expect(await take()).toEqual(['busy']);
  });
});
