import type { Session } from '../connection/session.js';
import { anyId } from '../fragments.js';
import { millis, raw, sql, type Sql } from '../sql.js';
import {
  DEFINITION_NODES,
  FINISHED_STEPS,
  KINDS_VIEW,
  RETIRED_KINDS,
  RUNS,
  SCHEDULES,
  STEPS_VIEW,
} from '../tables.js';

/** The work that still needs a kind, and the workers that serve it. */
export interface KindCounts {
  readonly kind: string;
  /** All the work left: the sum of the next six. */
  readonly unfinished: number;
  /** Nodes, children's nodes and compensations that live runs may yet come to. */
  readonly unreached: number;
  readonly pending: number;
  readonly scheduled: number;
  readonly available: number;
  readonly running: number;
  readonly paused: number;
  readonly liveWorkers: number;
}

export interface KindUsageRow extends KindCounts {
  readonly retiredAt: number | null;
}

export function readKindUsage(session: Session): Promise<KindUsageRow[]> {
  return session.query(sql`
    SELECT kind, unfinished, unreached, pending, scheduled, available, running, paused,
      live_workers AS "liveWorkers", ${millis(raw('retired_at'))} AS "retiredAt"
    FROM ${KINDS_VIEW} ORDER BY kind`);
}

/** A child is retried only through its parent, whose definition names the child's kinds too. */
const RETRIABLE = raw(
  `r.state = 'failed' AND r.parent_run_id IS NULL AND r.progress -> 'compensation' IS NULL`,
);

/** The kinds that a retry of run `r` may need, each once: those of the nodes that it reopens, and compensations. */
const KINDS_OF_RETRY = sql`(
  SELECT DISTINCT n.kind FROM ${DEFINITION_NODES} n
  WHERE n.definition = r.definition AND n.kind IS NOT NULL
    AND strpos(CASE n.role WHEN 'compensation' THEN 'fxc' ELSE 'fx' END, substr(r.marks, n.node + 1, 1)) > 0
)`;

const FAILED_JOBS = sql`${FINISHED_STEPS} WHERE node_id IS NULL AND state = 'discarded'`;

/** By kind, how many failed runs would need it if they were retried. */
export async function countFailedRuns(session: Session): Promise<Map<string, number>> {
  const counts = await session.query<{ kind: string; runs: number }>(sql`
    SELECT kind, sum(runs) AS runs FROM (
      SELECT kind, count(*) AS runs FROM ${FAILED_JOBS} GROUP BY kind
      UNION ALL
      SELECT needed.kind, r.runs
      FROM (SELECT definition, marks, count(*) AS runs FROM ${RUNS} r WHERE ${RETRIABLE} GROUP BY 1, 2) r,
        LATERAL ${KINDS_OF_RETRY} needed
    ) failed GROUP BY kind`);
  return new Map(counts.map(({ kind, runs }) => [kind, runs]));
}

export function sampleFailedRuns(session: Session, kind: string, limit: number): Promise<string[]> {
  return sample(
    session,
    sql`SELECT run_id FROM ${FAILED_JOBS} AND kind = ${kind}
      UNION ALL SELECT id FROM ${RUNS} r WHERE ${RETRIABLE} AND ${kind} IN ${KINDS_OF_RETRY}`,
    limit,
  );
}

/** Runs that have a step of the kind, or may yet come to need one. One snapshot sees a step wherever it is. */
export function sampleUnfinishedRuns(session: Session, kind: string, limit: number): Promise<string[]> {
  return sample(
    session,
    sql`SELECT run_id FROM ${STEPS_VIEW} WHERE kind = ${kind} AND state NOT IN ('completed', 'discarded', 'cancelled')`,
    limit,
  );
}

/** Those of the given failed workflow runs whose retry would need a retired kind. */
export async function runsNeedingRetiredKinds(
  session: Session,
  runIds: readonly string[],
): Promise<string[]> {
  const found = await session.query<{ id: string }>(sql`
    SELECT id FROM ${RUNS} r WHERE id = ${anyId(runIds)} AND (${RETRIABLE}) IS TRUE
      AND EXISTS (SELECT FROM ${KINDS_OF_RETRY} needed JOIN ${RETIRED_KINDS} USING (kind))`);
  return found.map(({ id }) => id);
}

async function sample(session: Session, runIds: Sql, limit: number): Promise<string[]> {
  const found = await session.query<{ id: string }>(
    sql`SELECT run_id AS id FROM (${runIds}) found LIMIT ${limit}`,
  );
  return [...new Set(found.map(({ id }) => id))];
}

/** By kind, the names of the schedules that make work of it. */
export async function schedulesByKind(session: Session): Promise<Map<string, string[]>> {
  const found = await session.query<{ kind: string; names: string[] }>(sql`
    SELECT needed AS kind, json_agg(name ORDER BY name) AS names FROM ${SCHEDULES}, unnest(kinds) needed GROUP BY needed`);
  return new Map(found.map(({ kind, names }) => [kind, names]));
}
