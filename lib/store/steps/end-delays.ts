import type { Session } from '../connection/session.js';
import { anyId } from '../fragments.js';
import { arrayOf } from '../arrays.js';
import { millis, sql } from '../sql.js';
import { LIVE_STEPS, NOW, RUNS } from '../tables.js';

/**
 * Makes what these runs and their descendants have put off due now, and gives the runs in which there was any.
 * Only times change. The wait scanner does the rest, so limits, sequences and paused queues hold as they would have.
 */
export async function endDelays(
  session: Session,
  runIds: readonly string[],
  { includeDelayed }: { readonly includeDelayed: boolean },
): Promise<string[]> {
  const family = await session.query<{ id: string; root: string }>(sql`
    WITH RECURSIVE family AS (
      SELECT id, id AS root FROM unnest(${arrayOf(runIds)}::uuid[]) given (id)
      UNION ALL
      SELECT child.id, f.root FROM family f CROSS JOIN LATERAL (
        SELECT id FROM ${RUNS} WHERE parent_run_id = f.id AND finished_at IS NULL OFFSET 0
      ) child
    )
    SELECT id, root FROM family`);
  const members = anyId(family.map(({ id }) => id));
  // `IS TRUE` keeps the planner on the primary keys, and off the indexes of all that is delayed.
  const changed = await session.query<{ id: string }>(sql`
    WITH steps AS (
      UPDATE ${LIVE_STEPS} s SET run_at = ${NOW}
      WHERE s.run_id = ${members} AND (
        s.run_at > ${NOW} AND (s.state = 'scheduled' OR s.state = 'pending' AND s.blocked)
        AND (s.attempts > 0 OR ${includeDelayed}::boolean)
      ) IS TRUE
      RETURNING s.run_id AS id
    ), runs AS (
      UPDATE ${RUNS} r SET revision = r.revision + 1, wake_at = ${NOW},
        progress = (r.progress::jsonb || jsonb_build_object('startAt', ${millis(NOW)}))::json
      WHERE r.id = ${members} AND (
        ${includeDelayed}::boolean AND r.state = 'running' AND (r.progress ->> 'startAt')::numeric > ${millis(NOW)}
      ) IS TRUE
      RETURNING r.id
    )
    SELECT id FROM steps UNION SELECT id FROM runs`);
  const changedIds = new Set(changed.map(({ id }) => id));
  return [...new Set(family.filter(({ id }) => changedIds.has(id)).map(({ root }) => root))];
}
