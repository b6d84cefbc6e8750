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
 * Removes the oldest due checks, as many as one pass examines, and gives their gates, locked. A gate that another
 * transaction is examining is put back.
 */
export async function takeChecks(session: Session): Promise<string[]> {
  const taken = await session.query<{ gate: string }>(sql`
    WITH due AS MATERIALIZED (
      SELECT * FROM (
        SELECT *, row_number() OVER front AS place, sum(pg_column_size(gates)) OVER front AS bytes FROM (
          SELECT ctid AS tid, due_at, gates FROM ${GATE_CHECKS} WHERE due_at <= ${NOW}
          ORDER BY due_at LIMIT ${GATES_A_PASS} FOR UPDATE SKIP LOCKED
        ) c WINDOW front AS (ORDER BY due_at ROWS UNBOUNDED PRECEDING)
      ) c WHERE place = 1 OR bytes <= ${BYTES_A_PASS}
    ), named AS MATERIALIZED (
      SELECT gate, min(place) AS place, min(due_at) AS due_at
      FROM (SELECT place, due_at, unnest(gates) AS gate FROM due) g GROUP BY gate
    ), fitting AS MATERIALIZED (
      SELECT tid, place FROM due
      WHERE (place > 1 AND place >= (SELECT place FROM named ORDER BY place OFFSET ${GATES_A_PASS} LIMIT 1)) IS NOT TRUE
    ), removed AS (
      DELETE FROM ${GATE_CHECKS} WHERE ctid = ANY (ARRAY(SELECT tid FROM fitting))
    ), tried AS MATERIALIZED (
      SELECT gate, due_at, pg_try_advisory_xact_lock(${EXAMINING}, ${stripeOf(raw('gate'))}) AS taken
      FROM named WHERE place <= (SELECT max(place) FROM fitting)
    ), put_back AS (${insertChecks(raw('SELECT * FROM tried WHERE NOT taken'))})
    SELECT gate FROM tried WHERE taken`);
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
