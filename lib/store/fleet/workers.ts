import type { Session } from '../connection/session.js';
import { span, sql } from '../sql.js';
import { LEASED_STEP_COLUMNS, type LeasedStep } from '../steps/leases.js';
import { LEASES_AT_HEADS, LIVE_STEPS, NOW, WORKERS } from '../tables.js';

/** What a worker says of itself. Health, the deploy check, migration gates and pin healing all read it. */
export interface WorkerManifest {
  readonly tag: string;
  readonly host: string;
  readonly pid: number;
  readonly build: string | null;
  readonly schemaVersion: number;
  readonly maxReclaims: number;
  readonly kinds: readonly string[];
  readonly queues: readonly string[] | null;
  readonly features: readonly string[];
  /** Workflow name to def_version. */
  readonly workflows: Readonly<Record<string, string>>;
  /** The schedules that it can fire, as subject to pin. */
  readonly pins: Readonly<Record<string, string>>;
}

export async function joinWorkers(session: Session, worker: WorkerManifest, lease: number): Promise<number> {
  const [row] = await session.query<{ id: number }>(sql`
    INSERT INTO ${WORKERS} (expires_at, max_reclaims, schema_version, tag, host, pid, build, kinds, queues, features, workflows, pins)
    VALUES (statement_timestamp() + ${span(lease)}, ${worker.maxReclaims}, ${worker.schemaVersion}, ${worker.tag},
      ${worker.host}, ${worker.pid}, ${worker.build}, ${worker.kinds}::text[], ${worker.queues}::text[],
      ${worker.features}::text[], ${JSON.stringify(worker.workflows)}::jsonb, ${JSON.stringify(worker.pins)}::jsonb)
    RETURNING id`);
  return row!.id;
}

/** False once the sweep has expired the worker, which is final. */
export async function renewLease(session: Session, workerId: number, lease: number): Promise<boolean> {
  const renewed = await session.query(sql`
    UPDATE ${WORKERS} SET heartbeat_at = statement_timestamp(), expires_at = statement_timestamp() + ${span(lease)}
    WHERE id = ${workerId} AND NOT expired RETURNING id`);
  return renewed.length > 0;
}

/** Ends a lease now; with no id, every lease. The row stays for the sweep, which needs its policy. */
export async function leaveWorkers(session: Session, workerId?: number): Promise<void> {
  await session.query(sql`
    UPDATE ${WORKERS} SET expires_at = statement_timestamp(), departed = true
    WHERE NOT expired AND id = coalesce(${workerId ?? null}::bigint, id)`);
}

/**
 * The next expiry, moved from the unshifted time of leases to the clock that scanners use. It stays due while
 * an expired worker has steps, as when one was locked during the sweep.
 */
export const RECOVERY_DUE = sql`(
  SELECT ${NOW} + (min(expires_at) - statement_timestamp()) FROM ${WORKERS} w
  WHERE NOT expired OR (
    expires_at > statement_timestamp() - interval '2 minutes'
    AND ((SELECT true FROM ${LIVE_STEPS} WHERE listed_worker_id = w.id LIMIT 1) OR w.id IN (
      SELECT worker_id FROM ${LEASES_AT_HEADS}
    ))
  ))`;

export function expireWorkers(session: Session): Promise<{ departed: boolean }[]> {
  return session.query(sql`
    UPDATE ${WORKERS} SET expired = true WHERE id = ANY (ARRAY(
      SELECT id FROM ${WORKERS} WHERE NOT expired AND expires_at <= statement_timestamp() FOR UPDATE SKIP LOCKED
    )) RETURNING departed`);
}

/**
 * A frozen process keeps its locks, so end the open transactions of workers that have missed their lease.
 * A process that has joined again or stopped its worker is spared, and so is one whose role we may not signal.
 */
export async function terminateLapsedBackends(session: Session): Promise<void> {
  await session.query(sql`
    SELECT pg_terminate_backend(pid) FROM (
      SELECT a.pid FROM pg_stat_activity a
      JOIN (
        SELECT tag FROM ${WORKERS} GROUP BY tag
        HAVING max(expires_at) <= statement_timestamp() AND NOT (array_agg(departed ORDER BY id DESC))[1]
      ) w ON w.tag = a.application_name
      WHERE a.xact_start IS NOT NULL AND a.usename = current_user AND a.pid <> pg_backend_pid() OFFSET 0
    ) frozen`);
}

export interface OrphanedStep extends LeasedStep {
  readonly reclaims: number;
  /** The dead worker's own policy; null when its row is gone. */
  readonly maxReclaims: number | null;
}

/** Listed steps that have no live worker, found with one index probe for each worker that holds any. */
export function orphanedSteps(session: Session, limit: number): Promise<OrphanedStep[]> {
  return session.query(sql`
    WITH RECURSIVE holders AS (
      SELECT min(listed_worker_id) AS id FROM ${LIVE_STEPS}
      UNION ALL
      SELECT (SELECT min(listed_worker_id) FROM ${LIVE_STEPS} WHERE listed_worker_id > h.id)
      FROM holders h WHERE h.id IS NOT NULL
    )
    SELECT ${LEASED_STEP_COLUMNS}, s.reclaims, dead.max_reclaims AS "maxReclaims"
    FROM (
      SELECT h.id, w.max_reclaims FROM holders h LEFT JOIN ${WORKERS} w ON w.id = h.id
      WHERE h.id IS NOT NULL AND w.expired IS NOT false OFFSET 0
    ) dead
    CROSS JOIN LATERAL (
      SELECT ctid, * FROM ${LIVE_STEPS} WHERE listed_worker_id = dead.id LIMIT ${limit} FOR UPDATE SKIP LOCKED
    ) s
    LIMIT ${limit}`);
}
