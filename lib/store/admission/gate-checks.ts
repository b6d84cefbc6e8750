import type { Session } from '../connection/session.js';
import { rows } from '../rows.js';
import { raw, regclass, sql, type Sql } from '../sql.js';
import { GATE_CHECKS, NOW } from '../tables.js';

export const GATES_DUE = sql`(SELECT due_at FROM ${GATE_CHECKS} ORDER BY due_at LIMIT 1)`;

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

/**
 * Removes due checks and gives their gates, locked, with the number of checks of each. A gate that another
 * transaction is examining is left.
 */
export function takeChecks(session: Session, limit: number): Promise<{ gate: string; checks: number }[]> {
  return session.query(sql`
    WITH due AS MATERIALIZED (
      SELECT ctid AS tid, gate FROM ${GATE_CHECKS} WHERE due_at <= ${NOW}
      ORDER BY due_at LIMIT ${limit} FOR UPDATE SKIP LOCKED
    ), taken AS (
      DELETE FROM ${GATE_CHECKS} WHERE ctid = ANY (ARRAY(
        SELECT tid FROM due WHERE pg_try_advisory_xact_lock(${EXAMINING}, ${stripeOf(raw('gate'))})))
      RETURNING gate
    )
    SELECT gate, count(*) AS checks FROM taken GROUP BY gate`);
}

/** Asks for gates to be examined at the given times, unless that is arranged already. */
export async function postChecks(session: Session, dueTimes: ReadonlyMap<string, number>): Promise<void> {
  await session.query(sql`
    INSERT INTO ${GATE_CHECKS} (due_at, gate)
    SELECT due_at, gate FROM (${rows([...dueTimes], {
      gate: ['text', ([gate]) => gate],
      due_at: ['time', ([, time]) => time],
    })}) v
    WHERE due_at <= ${NOW}
      OR (SELECT true FROM ${GATE_CHECKS} c WHERE c.due_at = v.due_at AND c.gate = v.gate LIMIT 1) IS NULL`);
}
