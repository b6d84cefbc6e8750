import { rows } from '../rows.js';
import { sql, type Sql } from '../sql.js';

/** A server process whose connection was given up. */
export interface Backend {
  readonly pid: number;
  /** For a connection of the app's, of which only this one transaction is ours. */
  readonly transactionStart?: string;
}

/**
 * The server may never hear that a connection was closed, and would keep its locks. Only a backend that waits
 * for its client is ended: ending one that waits for a standby would show a commit that a failover could lose.
 */
export function endBackends(backends: readonly Backend[], tag: string): Sql {
  const given = rows(backends, {
    pid: ['int', ({ pid }) => pid],
    start: ['text', ({ transactionStart }) => transactionStart],
  });
  return sql`
    SELECT pg_terminate_backend(pid) FROM (
      SELECT a.pid FROM (${given}) v CROSS JOIN LATERAL pg_stat_get_activity(v.pid) a
      WHERE a.application_name = ${tag} AND a.wait_event_type = 'Client' AND a.pid <> pg_backend_pid()
        AND (v.start IS NULL OR extract(epoch FROM a.xact_start) = v.start::numeric) OFFSET 0
    ) abandoned`;
}
