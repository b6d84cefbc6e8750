import type { Session } from '../connection/session.js';
import { span, sql } from '../sql.js';
import { LIVE_STEPS, NOW, WORKERS } from '../tables.js';

/** Long enough for an operator to see which workers a deploy or a crash took away. */
const KEPT_FOR = 600_000;
const BATCH = 1000;

/** Deletes the rows of dead workers. One that still holds a step stays, since the sweep needs its policy. */
export async function purgeDeadWorkers(session: Session): Promise<void> {
  await session.query(sql`
    DELETE FROM ${WORKERS} WHERE id = ANY (ARRAY(
      SELECT id FROM ${WORKERS} w WHERE expired AND expires_at < ${NOW} - ${span(KEPT_FOR)}
        AND (SELECT true FROM ${LIVE_STEPS} WHERE listed_worker_id = w.id LIMIT 1) IS NULL
      LIMIT ${BATCH} FOR UPDATE SKIP LOCKED
    ))`);
}
