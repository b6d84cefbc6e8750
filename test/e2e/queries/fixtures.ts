import { defineStep, defineWorkflow, NonRetryableError } from '../../../src/index.js';
import { handler } from '../../support/app.js';
import type { TestDatabase } from '../../support/database.js';
import { begin } from '../../support/rows.js';
import { until } from '../../support/until.js';

export const Echo = defineStep<any, any>('echo');
/** Fails on a negative number, until `mended` is set. */
export const Check = defineStep<number, number>('check');
/** No worker serves it. */
export const Orphan = defineStep<any, any>('orphan');

export const Leaf = defineWorkflow<number, number>('leaf', (w) => w.step('check', Check, w.input));
export const Tree = defineWorkflow<number[], number[]>('tree', (w) => w.forEach('leaves', w.input, Leaf));
export const Items = defineWorkflow<number[], number[]>('items', (w) => w.forEach('each', w.input, Check));
export const Waits = defineWorkflow('waits', (w) => w.waitFor('approval', 'approved'));
export const workflows = [Leaf, Tree, Items, Waits];

export function handlers(world = { mended: false }) {
  return [
    handler(Echo, (input) => input),
    handler(Check, (n) => {
      if (n < 0 && !world.mended) throw new NonRetryableError(`${n} is negative`);
      return n * 2;
    }),
  ];
}

/** An open transaction that has run `statement`, and so holds its locks. */
export async function holding(db: TestDatabase, statement: string) {
  const client = await begin(db);
  await client.query(statement);
  return { client, commit: () => client.query('COMMIT') };
}

/** Waits until this many of the schema's statements wait for a lock. */
export function blocked(db: TestDatabase, count: number) {
  const waiting = `SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND strpos(query, $1) > 0`;
  return until(async () => (await db.query(waiting, [db.schema])).length >= count);
}
