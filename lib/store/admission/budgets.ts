import type { Session } from '../connection/session.js';
import { millis, raw, sql, type Sql } from '../sql.js';
import { STEP_INPUT } from '../step-inputs.js';
import { LIVE_STEPS, NOW, RATE_STARTS } from '../tables.js';

/** A longer key is replaced by its hash, so that it fits an index. */
export const MAX_KEY_BYTES = 200;

/** The gate of a step `s` under a budget: the budget's prefix, then the value at `path` in the input. */
export function budgetGate(prefix: Sql, path: Sql): Sql {
  return sql`${prefix} || coalesce((
    SELECT CASE WHEN octet_length(key) > ${raw(String(MAX_KEY_BYTES))}
      THEN encode(sha256(convert_to(key, 'UTF8')), 'hex') ELSE key END
    FROM (SELECT (${STEP_INPUT})::jsonb #>> string_to_array(${path}, '.') AS key OFFSET 0) k
  ), '')`;
}

/** The latest row of a rate limit's window, as a subquery. */
export function latestStarts(gate: Sql): Sql {
  return sql`SELECT total, expires_at FROM ${RATE_STARTS} w WHERE w.gate = ${gate} AND w.expires_at > ${NOW}
    ORDER BY w.expires_at DESC, w.total DESC LIMIT 1`;
}

export interface Usage {
  readonly gate: string;
  /** Steps that run under a concurrency budget, or have started within a rate limit's window. */
  readonly used: number;
  /** When the oldest start leaves the window. */
  readonly freesAt: number | null;
}

/** Selects the Usage of a gate. */
export function usageOf(gate: Sql): Sql {
  return sql`SELECT ${millis(raw('oldest.expires_at'))} + 1 AS "freesAt",
      CASE WHEN oldest.total IS NULL
        THEN (SELECT count(*) FROM ${LIVE_STEPS} s WHERE s.concurrency_gate = ${gate} AND s.state = 'running')
        ELSE (SELECT total FROM (${latestStarts(gate)}) latest) - oldest.total + oldest.starts
      END AS used
    FROM (SELECT) one LEFT JOIN (
      SELECT * FROM ${RATE_STARTS} w WHERE ${gate} LIKE 'rateLimit:%' AND w.gate = ${gate} AND w.expires_at > ${NOW}
      ORDER BY w.expires_at, w.total LIMIT 1
    ) oldest ON true`;
}

export function readUsage(session: Session, gates: readonly string[]): Promise<Usage[]> {
  return session.query(sql`
    SELECT g.gate, u.* FROM unnest(${gates}::text[]) g (gate) CROSS JOIN LATERAL (${usageOf(raw('g.gate'))}) u`);
}

/** Deletes starts that have left their windows, and gives their number. */
export async function forgetStarts(session: Session, limit: number): Promise<number> {
  const forgotten = await session.query(sql`
    DELETE FROM ${RATE_STARTS} WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM ${RATE_STARTS} WHERE expires_at <= ${NOW} ORDER BY expires_at LIMIT ${limit} FOR UPDATE SKIP LOCKED))
    RETURNING 1`);
  return forgotten.length;
}
