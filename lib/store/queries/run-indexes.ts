import { raw, sql, type Sql } from '../sql.js';
import { FINISHED_STEPS, RUNS } from '../tables.js';

/**
 * Finished jobs and workflow runs are each indexed by state, name and id. A stream is the rows of one state and
 * name, in order of id; a query visits the streams one by one, so it reads no row of a stream that it does not want.
 */
export interface RunIndex {
  readonly table: Sql;
  readonly name: Sql;
  readonly id: Sql;
  /** The index's own condition on a row `s`. */
  readonly covers: Sql;
  /** The `state` column for a run state, as an expression. */
  stored(state: Sql): Sql;
}

export const JOB_INDEX: RunIndex = {
  table: FINISHED_STEPS,
  name: raw('s.kind'),
  id: raw('s.run_id'),
  covers: raw('s.node_id IS NULL'),
  stored: (state) => sql`replace(${state}, 'failed', 'discarded')`,
};

export const WORKFLOW_INDEX: RunIndex = {
  table: RUNS,
  name: raw('s.workflow'),
  id: raw('s.id'),
  covers: raw('true'),
  stored: (state) => state,
};

/** A SELECT of the `state`, `name` and `oldest` id of each stream in these run states, at one probe a stream. */
export function streamsOf(index: RunIndex, states: readonly string[]): Sql {
  const next = (state: Sql, after: Sql): Sql => sql`
    SELECT ${index.name} AS name, ${index.id} AS oldest FROM ${index.table} s
    WHERE ${index.covers} AND s.state = ${index.stored(state)} AND ${index.name} > ${after}
    ORDER BY ${index.name}, ${index.id} LIMIT 1`;
  return sql`
    WITH RECURSIVE streams AS (
      SELECT wanted.state, next.* FROM unnest(${states}::text[]) wanted (state)
      CROSS JOIN LATERAL (${next(raw('wanted.state'), raw(`''`))}) next
      UNION ALL
      SELECT last.state, next.* FROM streams last CROSS JOIN LATERAL (${next(raw('last.state'), raw('last.name'))}) next
    )
    SELECT * FROM streams`;
}

/** Both ends are left out. */
export interface IdRange {
  readonly after: string;
  readonly before: string;
}

/**
 * A condition on rows `s`: those of one stream, within a range. Sort them by `streamOrder`. Given a plain `=`, the
 * planner would drop the state from that order, and on a table that seems empty would as soon walk the primary key.
 */
export function inStream(index: RunIndex, state: Sql, name: Sql, { after, before }: IdRange): Sql {
  return sql`${index.covers} AND s.state = ANY (ARRAY[${index.stored(state)}]) AND ${index.name} = ${name}
    AND ${index.id} > ${after}::uuid AND ${index.id} < ${before}::uuid`;
}

/** A stream's order of id, in a form that only its own index can give. */
export function streamOrder(index: RunIndex, direction: 'ASC' | 'DESC'): Sql {
  return sql`s.state ${raw(direction)}, ${index.id} ${raw(direction)}`;
}
