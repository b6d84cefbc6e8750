import { raw, sql, type Sql } from './sql.js';

/**
 * A recursive CTE of the first row of each group, at one index probe a group, however large that is.
 * `probe` selects the first row `s`, in the index's order, that meets the condition it is given.
 */
export function looseScan(
  name: string,
  group: readonly string[],
  probe: (after: Sql) => Sql,
  start = raw('true'),
): Sql {
  const keyOf = (row: string): string => `(${group.map((column) => `${row}.${column}`).join(', ')})`;
  return sql`${raw(name)} AS (
    (${probe(start)})
    UNION ALL
    SELECT next.* FROM ${raw(name)} h CROSS JOIN LATERAL (${probe(raw(`${keyOf('s')} > ${keyOf('h')}`))}) next
  )`;
}
