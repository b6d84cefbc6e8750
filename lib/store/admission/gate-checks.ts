import type { Session } from '../connection/session.js';
import { rows } from '../rows.js';
import { raw, regclass, sql, type Sql } from '../sql.js';
import { GATE_CHECKS, NOW } from '../tables.js';

export const GATES_DUE = sql`(SELECT due_at FROM ${GATE_CHECKS} ORDER BY due_at LIMIT 1)`;

/** The most gates that one pass examines, and that one row names. */
const GATES_A_PASS = raw('2000');
/** A pass reads rows up to this size, since many may name the same gates. */
const BYTES_A_PASS = raw(String(2 ** 19));

/** Gates share this many advisory locks, so that no number of keys can fill the server's lock table. */
const STRIPES = 1024;

function stripeOf(gate: Sql): Sql {
  return sql`hashtext(${gate}) & ${raw(String(STRIPES - 1))}`;
}

/** The first half of an advisory lock's name. A table's id keeps schemas, and purposes, apart. */
export function lockSpaceOf(table: string): Sql {
  return sql`${regclass(table)}::oid::int`;
}

/** Held while a gate is examined. */
export const EXAMINING = lockSpaceOf('cyclone_gate_checks');

/** Waits for the locks of the gates that `source` selects as `gate`, in an order that all share. */
export function lockGates(space: Sql, source: Sql): Sql {
  return sql`SELECT count(pg_advisory_xact_lock(${space}, stripe)) FROM (
    SELECT DISTINCT ${stripeOf(raw('gate'))} AS stripe FROM (${source}) g WHERE gate IS NOT NULL ORDER BY 1
  ) stripes`;
}

/** An INSERT of the checks that `source` selects as `due_at` and `gate`. Those of one time share rows. */
function insertChecks(source: Sql): Sql {
  return sql`INSERT INTO ${GATE_CHECKS} (due_at, gates) SELECT due_at, array_agg(gate) FROM (
    SELECT *, row_number() OVER () / ${GATES_A_PASS} AS part FROM (SELECT DISTINCT due_at, gate FROM (${source}) g) g
  ) g GROUP BY due_at, part`;
}

/** An INSERT that asks for the gates that `source` selects as `gate` to be examined now. */
export function askToExamine(source: Sql): Sql {
  return insertChecks(sql`SELECT ${NOW} AS due_at, gate FROM (${source}) g`);
}

/**
 * Removes due checks and gives their gates, locked, those due longest first. What is too much for one pass, or is
 * being examined by another transaction, is put back.
 */
export async function takeChecks(session: Session): Promise<string[]> {
  const taken = await session.query<{ gate: string }>(sql`
    WITH due AS MATERIALIZED (
      SELECT ctid AS tid, due_at, pg_column_size(gates) AS bytes FROM ${GATE_CHECKS} WHERE due_at <= ${NOW}
      ORDER BY due_at LIMIT ${GATES_A_PASS} FOR UPDATE SKIP LOCKED
    ), removed AS (
      DELETE FROM ${GATE_CHECKS} WHERE ctid = ANY (ARRAY(
        SELECT tid FROM (SELECT tid, sum(bytes) OVER (ORDER BY due_at ROWS UNBOUNDED PRECEDING) - bytes AS ahead FROM due) d
        WHERE ahead < ${BYTES_A_PASS}))
      RETURNING due_at, gates
    ), named AS MATERIALIZED (
      SELECT gate, min(due_at) AS due_at, CASE WHEN row_number() OVER (ORDER BY min(due_at)) <= ${GATES_A_PASS}
        THEN pg_try_advisory_xact_lock(${EXAMINING}, ${stripeOf(raw('gate'))}) ELSE false END AS taken
      FROM (SELECT due_at, unnest(gates) AS gate FROM removed) g GROUP BY gate
    ), put_back AS (${insertChecks(raw('SELECT * FROM named WHERE NOT taken'))})
    SELECT gate FROM named WHERE taken`);
  return taken.map(({ gate }) => gate);
}

/** Asks for gates to be examined at the given times, unless that is arranged already. */
export async function postChecks(session: Session, dueTimes: ReadonlyMap<string, number>): Promise<void> {
  await session.query(sql`
    WITH wanted AS (${rows([...dueTimes], {
      gate: ['text', ([gate]) => gate],
      due_at: ['time', ([, time]) => time],
    })})
    ${insertChecks(sql`
      SELECT due_at, gate FROM wanted
      EXCEPT
      SELECT due_at, unnest(gates) FROM ${GATE_CHECKS}
      WHERE due_at = ANY (ARRAY(SELECT due_at FROM wanted WHERE due_at > ${NOW}))`)}`);
}
