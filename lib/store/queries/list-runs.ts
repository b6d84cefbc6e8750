import { isFinal, type RunState } from '../../run/run.js';
import { arrayOf } from '../arrays.js';
import type { Session } from '../connection/session.js';
import { LIVE_JOB_STATE } from '../job-rows.js';
import { looseScan } from '../loose-scan.js';
import { EMPTY, list, raw, sql, type Sql } from '../sql.js';
import { LIVE_STEPS, ROUTES, RUNS } from '../tables.js';
import { runHeader, type RunHeader } from './run-header.js';
import {
  inStream,
  JOB_INDEX,
  streamOrder,
  streamsOf,
  WORKFLOW_INDEX,
  type IdRange,
  type RunIndex,
} from './run-indexes.js';

/** A filter, checked. */
export interface RunQuery extends IdRange {
  readonly states: readonly RunState[];
  readonly name?: string;
  /** Null: runs with no parent. */
  readonly parentId?: string | null;
  readonly ids?: readonly string[];
}

/** Live steps that are read through the primary key before a pass over all of them becomes the cheaper way. */
const RECENT_STEPS = 20_000;

/** The condition of the index of pending, scheduled and paused steps. */
const UNREADY = raw(`nullif(s.state, 'available') <> 'running'`);

/** Newest first. */
export function listRuns(session: Session, query: RunQuery, limit: number): Promise<RunHeader[]> {
  return session.query(sql`
    SELECT h.* FROM (SELECT id FROM (${matching(query, limit)}) found ORDER BY id DESC LIMIT ${limit}) page
    CROSS JOIN LATERAL (${runHeader(raw('page.id'))} LIMIT 1) h
    ORDER BY page.id DESC`);
}

export async function countRuns(session: Session, query: RunQuery, upTo?: number): Promise<number> {
  const [row] = await session.query<{ count: number }>(sql`
    SELECT count(*) FROM (SELECT FROM (${matching(query)}) found LIMIT ${upTo ?? null}) counted`);
  return row!.count;
}

/** A SELECT of matching ids: all of them, or some that include the `newest`. */
function matching(query: RunQuery, newest?: number): Sql {
  if (query.ids) return among(query, query.ids);
  if (query.parentId) return childrenOf(query, query.parentId);
  const rootsOnly = query.parentId === null ? raw('AND s.parent_run_id IS NULL') : EMPTY;
  const sources = [indexed(WORKFLOW_INDEX, query, newest, rootsOnly)];
  if (query.states.some(isFinal)) sources.push(indexed(JOB_INDEX, query, newest));
  if (query.states.some((state) => state === 'running' || state === 'paused')) {
    sources.push(newest === undefined ? liveJobs(query) : newestLiveJobs(query, newest));
  }
  return list(
    sources.map((source) => sql`(${source})`),
    ' UNION ALL ',
  );
}

function indexed(index: RunIndex, query: RunQuery, newest?: number, condition = EMPTY): Sql {
  return sql`
    SELECT s.id FROM (${streamsOf(index, query.states)}) stream
    CROSS JOIN LATERAL (
      SELECT ${index.id} AS id FROM ${index.table} s
      WHERE ${inStream(index, raw('stream.state'), raw('stream.name'), query)} ${condition}
      ORDER BY ${streamOrder(index, 'DESC')} LIMIT ${newest ?? null}
    ) s
    WHERE ${isNamed(raw('stream.name'), query)}`;
}

/**
 * Goes by the three indexes that between them hold every live step, so it fetches few rows that do not match.
 * `OFFSET 0` keeps the planner off the primary key.
 */
function liveJobs(query: RunQuery): Sql {
  const steps = sql`SELECT run_id, node_id, kind, halt FROM ${LIVE_STEPS} s`;
  const firstUnready = (after: Sql): Sql => sql`
    SELECT kind, queue, state FROM ${LIVE_STEPS} s WHERE ${UNREADY} AND ${after} ORDER BY kind, queue, state LIMIT 1`;
  return sql`SELECT s.run_id AS id FROM (
      ${steps} WHERE listed_worker_id IS NOT NULL
      UNION ALL
      SELECT found.* FROM (WITH RECURSIVE ${looseScan('groups', ['kind', 'queue', 'state'], firstUnready)} SELECT * FROM groups) g
      CROSS JOIN LATERAL (
        ${steps} WHERE ${UNREADY} AND s.kind = g.kind AND s.queue = g.queue AND s.state = g.state OFFSET 0
      ) found
      WHERE ${isNamed(raw('g.kind'), query)}
        AND CASE g.state WHEN 'paused' THEN 'paused' ELSE 'running' END = ANY (${query.states}::text[])
      UNION ALL
      SELECT found.* FROM ${ROUTES} r CROSS JOIN LATERAL (${steps} WHERE state = 'available' AND route = r.route OFFSET 0) found
      WHERE ${isNamed(raw('r.kind'), query)} AND 'running' = ANY (${query.states}::text[])
      OFFSET 0
    ) s WHERE ${isLiveJob(query)} AND ${inRange(raw('s.run_id'), query)}`;
}

/** A common match is found among the latest steps. Only a rare one in a long backlog needs them all. */
function newestLiveJobs(query: RunQuery, newest: number): Sql {
  const latest = sql`
    SELECT run_id, node_id, kind, halt FROM ${LIVE_STEPS} WHERE ${inRange(raw('run_id'), query)} ORDER BY run_id DESC`;
  const window = raw(String(RECENT_STEPS));
  return sql`
    WITH recent AS MATERIALIZED (
      SELECT s.run_id AS id FROM (${latest} LIMIT ${window}) s WHERE ${isLiveJob(query)} LIMIT ${newest}
    ), verdict AS MATERIALIZED (
      SELECT count(*) = ${newest} OR NOT EXISTS (${latest} OFFSET ${window} LIMIT 1) AS suffices FROM recent
    )
    SELECT id FROM recent WHERE (SELECT suffices FROM verdict)
    UNION ALL
    SELECT id FROM (${liveJobs(query)} OFFSET 0) rare WHERE NOT (SELECT suffices FROM verdict)`;
}

function isLiveJob(query: RunQuery): Sql {
  return sql`s.node_id IS NULL AND ${LIVE_JOB_STATE} = ANY (${query.states}::text[]) AND ${isNamed(raw('s.kind'), query)}`;
}

function childrenOf(query: RunQuery, parentId: string): Sql {
  return sql`SELECT id FROM (
      SELECT id, state, workflow AS name FROM ${RUNS} WHERE parent_run_id = ${parentId}
        ${query.states.some(isFinal) ? EMPTY : raw('AND finished_at IS NULL')} OFFSET 0
    ) h WHERE ${fits(query)}`;
}

function among(query: RunQuery, ids: readonly string[]): Sql {
  const { parentId } = query;
  return sql`SELECT h.id FROM unnest(${arrayOf(ids)}::uuid[]) wanted (id)
    CROSS JOIN LATERAL (${runHeader(raw('wanted.id'))} LIMIT 1) h
    WHERE ${fits(query)}
      ${parentId === undefined ? EMPTY : sql`AND h.parent ->> 'runId' IS NOT DISTINCT FROM ${parentId}::text`}`;
}

function fits(query: RunQuery): Sql {
  return sql`h.state = ANY (${query.states}::text[]) AND ${isNamed(raw('h.name'), query)} AND ${inRange(raw('h.id'), query)}`;
}

function inRange(id: Sql, { after, before }: IdRange): Sql {
  return sql`${id} > ${after}::uuid AND ${id} < ${before}::uuid`;
}

/** The name itself, or the name with a version. */
function isNamed(column: Sql, { name }: RunQuery): Sql {
  if (name === undefined) return raw('true');
  const prefix = sql`${`${name}@v`}::text`;
  return sql`(${column} = ${name} OR starts_with(${column}, ${prefix})
    AND rtrim(${column}, '0123456789') = ${prefix} AND ${column} <> ${prefix}) IS TRUE`;
}
