import type { Database } from '../connection/database.js';
import type { Session } from '../connection/session.js';
import { millis, raw, sql } from '../sql.js';
import { NOW, PAUSED_QUEUES, QUEUES_VIEW } from '../tables.js';

export interface QueueRow {
  readonly name: string;
  readonly pending: number;
  readonly scheduled: number;
  readonly available: number;
  readonly running: number;
  readonly paused: number;
  readonly liveWorkers: number;
  readonly oldestAvailableAt: number | null;
  readonly pausedAt: number | null;
}

export function readQueues(db: Database): Promise<QueueRow[]> {
  return db.report(sql`
    SELECT queue AS name, pending, scheduled, available, running, paused, live_workers AS "liveWorkers",
      ${millis(raw('oldest_available_at'))} AS "oldestAvailableAt", ${millis(raw('paused_at'))} AS "pausedAt"
    FROM ${QUEUES_VIEW} ORDER BY queue`);
}

/** Says whether that changed anything. */
export async function setQueuePaused(session: Session, queue: string, paused: boolean): Promise<boolean> {
  const changed = await session.query(
    paused
      ? sql`INSERT INTO ${PAUSED_QUEUES} (queue, paused_at) VALUES (${queue}, ${NOW}) ON CONFLICT DO NOTHING RETURNING 1`
      : sql`DELETE FROM ${PAUSED_QUEUES} WHERE queue = ${queue} RETURNING 1`,
  );
  return changed.length > 0;
}
