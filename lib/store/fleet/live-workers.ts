import type { Session } from '../connection/session.js';
import { millis, raw, sql } from '../sql.js';
import { LIVE_WORKERS } from '../tables.js';
import type { WorkerManifest } from './workers.js';

export interface LiveWorker extends Omit<WorkerManifest, 'tag' | 'maxReclaims'> {
  readonly id: string;
  readonly startedAt: number;
  readonly heartbeatAt: number;
}

export function readLiveWorkers(session: Session): Promise<LiveWorker[]> {
  return session.query(sql`
    SELECT w.id::text, host, pid, build, schema_version AS "schemaVersion", to_json(kinds) AS kinds,
      to_json(queues) AS queues, to_json(features) AS features, workflows,
      ${millis(raw('started_at'))} AS "startedAt", ${millis(raw('heartbeat_at'))} AS "heartbeatAt"
    FROM ${LIVE_WORKERS} w ORDER BY w.id`);
}

/** It names only columns of the first schema, since it is asked before a migration. */
export function readOlderWorkers(
  session: Session,
  schemaVersion: number,
): Promise<Pick<LiveWorker, 'id' | 'host' | 'pid' | 'build'>[]> {
  return session.query(
    sql`SELECT w.id::text, host, pid, build FROM ${LIVE_WORKERS} w WHERE schema_version < ${schemaVersion} ORDER BY w.id`,
  );
}
