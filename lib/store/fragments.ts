import type { Lease } from '../run/outcome.js';
import type { StepKey } from '../run/run.js';
import { askToExamine } from './admission/gate-checks.js';
import { arrayOf } from './arrays.js';
import { rows, type Addressed, type Columns } from './rows.js';
import { EMPTY, list, raw, sql, type Sql } from './sql.js';
import { DEFINITIONS, FINISHED_STEPS, INBOX, LIVE_STEPS, NOW } from './tables.js';

/** A payload up to this size travels with its batch. A larger one is read alone, outside any lock. */
export const INLINE_BYTES = 16 * 1024;
const KEPT_ERRORS = 25;

export const KEY_COLUMNS: Columns<StepKey> = {
  run_id: ['uuid', (key) => key.runId],
  node: ['int', (key) => key.node],
  item: ['int', (key) => key.item],
};

/** Named as the step's own columns are. */
export function leaseColumns<T>(leaseOf: (item: T) => Lease): Columns<T> {
  return {
    run_id: ['uuid', (item) => leaseOf(item).runId],
    node: ['int', (item) => leaseOf(item).node],
    item: ['int', (item) => leaseOf(item).item],
    worker_id: ['bigint', (item) => leaseOf(item).workerId],
    lease_generation: ['bigint', (item) => leaseOf(item).generation],
  };
}

/** The right side of `id = …`. */
export function anyId(ids: readonly string[]): Sql {
  return sql`ANY (${arrayOf(ids)}::uuid[])`;
}

export const SAME_KEY = raw('s.run_id = v.run_id AND s.node = v.node AND s.item = v.item');

/**
 * The given rows as `v`, each with the address of its step as `tid`. Joining on the address leaves the planner
 * no way to scan the table, even when it believes the table empty.
 */
export function located<T>(items: readonly T[], columns: Columns<T>, table: Sql = LIVE_STEPS): Sql {
  const tid = sql`(SELECT ctid FROM ${table} s WHERE ${SAME_KEY})`;
  return sql`(SELECT v.*, ${tid} AS tid FROM (${rows(items, columns)}) v OFFSET 0) v`;
}

/** Whether a step `s` is under a lease. `IS TRUE` keeps the planner from scanning an index for it. */
function isUnder<T>(lease: Columns<T>, valueOf: (column: string) => Sql): Sql {
  const equal = Object.keys(lease).map((column) => sql`s.${raw(column)} = ${valueOf(column)}`);
  return sql`(${list(equal, ' AND ')}) IS TRUE`;
}

export const LEASE_COLUMNS = leaseColumns<Lease>((lease) => lease);

/** The fence, for a step `s` and a located lease `v`. */
export const FENCE = sql`s.ctid = v.tid AND ${isUnder(LEASE_COLUMNS, (column) => raw(`v.${column}`))}`;

/** The fence, for steps `s` whose addresses are known. It also refuses a step that has moved. */
export function fenceAt<T>(steps: Addressed<T>, lease: Columns<T>): Sql {
  return sql`${steps.rows} AND ${isUnder(lease, (column) => steps.cell(lease[column]!))}`;
}

/** The fence, for one step `s` that is found by its key. It follows a row that another transaction is moving. */
export function fenceOf(lease: Lease): Sql {
  return sql`s.run_id = ${lease.runId} AND s.node = ${lease.node} AND s.item = ${lease.item}
    AND ${isUnder(LEASE_COLUMNS, (column) => sql`${LEASE_COLUMNS[column]![1](lease, 0)}`)}`;
}

/** The state of a step `s` that is not running, given whether it is paused and when it is due. */
export function waitingState(paused: Sql, runAt: Sql): Sql {
  return sql`CASE WHEN ${paused} THEN 'paused' WHEN s.blocked THEN 'pending'
    WHEN ${runAt} > ${NOW} THEN 'scheduled' ELSE 'available' END`;
}

/** Appends an error, if any, and keeps the first and the latest ones. */
export function withError(errors: Sql, error: Sql, attempt: Sql): Sql {
  return sql`CASE WHEN ${error} IS NULL THEN ${errors} ELSE
    coalesce(CASE WHEN jsonb_array_length(${errors}) >= ${raw(String(KEPT_ERRORS))} THEN ${errors} - 1 ELSE ${errors} END, '[]')
    || (${error} || jsonb_build_object('attempt', ${attempt}, 'at', floor(extract(epoch FROM ${NOW}) * 1000))) END`;
}

/** One of the gates of a step `s`, if it has any: its concurrency budget before the others. */
export const FIRST_GATE = raw('coalesce(s.concurrency_gate, s.gate, s.sequence_gate)');

/** The budgets and sequences of a step `s`, or NULL for the usual step that has none. */
export const GATES_OF_STEP = sql`CASE WHEN ${FIRST_GATE} IS NOT NULL
  THEN array_remove(ARRAY[s.gate, s.concurrency_gate, s.sequence_gate], NULL) END AS gates`;

/**
 * A CTE `checked`: whatever waits behind the steps in `source`, which has a column `gates`, is examined again.
 * Each row of `refilled` names a gate at which a place has been taken again.
 */
export function checkGates(source: Sql, refilled?: Sql): Sql {
  return sql`checked AS (
    ${askToExamine(sql`
      SELECT unnest(gates) AS gate FROM ${source} WHERE gates IS NOT NULL
      ${refilled ? sql`EXCEPT ALL SELECT gate FROM ${refilled}` : EMPTY}`)}
    RETURNING 1
  )`;
}

/** What a DELETE of live steps `s` returns for `archive`, beside `state`, `attempted`, `output`, `error` and `reason`. */
export const ARCHIVED_COLUMNS = sql`s.run_id, s.node, s.item, s.lease_generation, s.created_at, s.started_at,
  s.attempts, s.reclaims, s.priority, s.kind, s.queue, s.node_id, s.sequence_gate, s.input, s.context, s.errors,
  s.concurrency_gate, ${GATES_OF_STEP}`;

/** A CTE that puts the rows of a CTE `moved` into history. */
export const ARCHIVE = sql`archived AS (
    INSERT INTO ${FINISHED_STEPS} (run_id, node, item, lease_generation, finished_at, created_at, started_at, attempts,
      reclaims, priority, state, kind, queue, node_id, reason, sequence_gate, input, output, context, errors)
    SELECT run_id, node, item, lease_generation, ${NOW}, created_at, started_at, attempts + attempted::int,
      reclaims, priority, state, kind, queue, node_id, reason, sequence_gate, input, output, context,
      ${withError(raw('errors'), raw('error'), raw('attempts + 1'))}
    FROM moved
  )`;

/** A CTE that tells the runs of the workflow steps in `moved` that they have ended. */
export function reportEnded(condition: Sql): Sql {
  return sql`reported AS (
    INSERT INTO ${INBOX} (run_id, event)
    SELECT run_id, json_build_object(
      'type', 'ended', 'node', node, 'item', item, 'state', state, 'error', error - 'stack' - 'cause')
    FROM moved WHERE node_id IS NOT NULL AND ${condition}
  )`;
}

/** Whether an engine with these features may handle a run. */
export function isSupported(features: readonly string[], run: Sql = raw('r')): Sql {
  return sql`(SELECT d.features <@ ${features}::text[] FROM ${DEFINITIONS} d WHERE d.hash = ${run}.definition)`;
}

/** A stored payload if it is small, else the empty string. Measuring it does not read it. */
export function inline(payload: Sql, bytes = raw(String(INLINE_BYTES))): Sql {
  return sql`CASE WHEN octet_length(${payload}) > ${bytes} THEN '' ELSE ${payload} END`;
}

/** Whether a worker `w` takes the kind of `step` from its queue. */
export function serves(step: string): Sql {
  return raw(`${step}.kind = ANY (w.kinds) AND (w.queues IS NULL OR ${step}.queue = ANY (w.queues))`);
}
