import type pg from 'pg';
import { READ_BYTES } from '../../../lib/store/runs/read-runs.js';
import { defineWorkflow, type WorkflowBuilder, type WorkflowOptions } from '../../../src/index.js';
import { handler, type TestApp } from '../../support/app.js';
import type { TestDatabase } from '../../support/database.js';
import { countOf } from '../../support/rows.js';
import { gate, until } from '../../support/until.js';

export const ONCE = { retry: { attempts: 1 } };

export const echo = handler('echo', (input) => input);
export const broken = handler('broken', () => Promise.reject(new Error('Out of order')), ONCE);

/** A workflow whose steps are named by kind, and so untyped. */
export function flow(name: string, define: (w: WorkflowBuilder<any>) => any, options?: WorkflowOptions) {
  return defineWorkflow<any, any>(name, define, options);
}

/** A step that echoes its input once it is let go, and pays no heed to its signal. */
export function heldStep(name = 'held', options?: Parameters<typeof handler>[2]) {
  const { open, opened } = gate();
  const signals: AbortSignal[] = [];
  const provider = handler(
    name,
    (input, ctx) => (signals.push(ctx.signal), opened.then(() => input)),
    options,
  );
  const started = (count = 1) => until(() => signals.length >= count);
  return { provider, open, signals, started };
}

/** A step that notes each input and echoes it. */
export function notingStep(name: string, inputs: unknown[] = [], options?: Parameters<typeof handler>[2]) {
  return { inputs, provider: handler(name, (input) => (inputs.push(input), input), options) };
}

/** Runs all that is due now. */
export async function runAllDue({ engine }: TestApp) {
  while (await engine.runDue());
}

export async function skip(app: TestApp, milliseconds: number) {
  await app.engine.advanceClock(milliseconds);
  await runAllDue(app);
}

export function stepsOf(db: TestDatabase, runId: string) {
  return db.query('SELECT * FROM cyclone_steps WHERE run_id = $1 ORDER BY node_id, item', [runId]);
}

/** The state of each node of a run. */
export async function nodeStates(db: TestDatabase, runId: string) {
  const nodes = (await stepsOf(db, runId)).filter(({ role, item }) => role === 'node' && item === null);
  return Object.fromEntries(nodes.map((node) => [node.node_id, node.state]));
}

/** Waits until this many statements are queued behind the holder's locks, directly or behind one another. */
export async function untilBlocked(db: TestDatabase, holder: pg.Client, count = 1) {
  const { pid } = (await holder.query('SELECT pg_backend_pid() AS pid')).rows[0];
  const waiting = `(
    WITH RECURSIVE line AS (
      SELECT ${pid} AS pid
      UNION SELECT a.pid FROM pg_stat_activity a JOIN line ON line.pid = ANY (pg_blocking_pids(a.pid))
    ) SELECT * FROM line) l`;
  await until(async () => (await countOf(db, waiting)) > count);
}

export const SIGNAL_BYTES = READ_BYTES / 8;

/** Commits signals as an app's transaction does. Each payload starts with its place in the list. */
export function postLargeSignals(db: TestDatabase, runs: { id: string }[], names: string[]) {
  return db.query(
    `INSERT INTO cyclone_inbox (run_id, event)
    SELECT id, json_build_object('type', 'signal', 'name', name, 'payload', '"' || rpad(place::text, $3) || '"')
    FROM unnest($1::uuid[]) id, unnest($2::text[]) WITH ORDINALITY s (name, place) ORDER BY place`,
    [runs.map(({ id }) => id), names, SIGNAL_BYTES],
  );
}
