import type { Session } from '../connection/session.js';
import { anyId } from '../fragments.js';
import { rows } from '../rows.js';
import { sql } from '../sql.js';
import { FINISHED_STEPS, LIVE_STEPS, NEXT_POSITION, NOW, RETIRED_KINDS } from '../tables.js';
import { routeOf } from './streams.js';

/** Gives failed plain jobs of unretired kinds fresh attempts and reclaims. Their generation and errors carry on. */
export async function reviveJobs(session: Session, runIds: readonly string[]): Promise<string[]> {
  const revived = await session.query<{ id: string }>(sql`
    WITH failed AS (
      DELETE FROM ${FINISHED_STEPS} s
      WHERE s.run_id = ${anyId(runIds)} AND s.node = 0 AND s.item = -1
        AND (s.node_id IS NULL AND s.state = 'discarded') IS TRUE
        AND NOT EXISTS (SELECT FROM ${RETIRED_KINDS} k WHERE k.kind = s.kind)
      RETURNING *
    )
    INSERT INTO ${LIVE_STEPS} (run_id, node, item, route, position, lease_generation, created_at, run_at, priority,
      blocked, sequence_gate, state, kind, queue, input, context, errors)
    SELECT run_id, node, item, ${routeOf('failed')}, ${NEXT_POSITION}, lease_generation, created_at, ${NOW}, priority,
      sequence_gate IS NOT NULL, sequence_gate,
      CASE WHEN sequence_gate IS NULL THEN 'available' ELSE 'pending' END, kind, queue, input, context, errors
    FROM failed
    RETURNING run_id AS id`);
  return revived.map(({ id }) => id);
}

/** Deletes the rows of reopened nodes that never ran. A node that ran keeps its row until it starts again. */
export async function forgetUnstarted(
  session: Session,
  nodes: readonly { readonly runId: string; readonly node: number }[],
): Promise<void> {
  await session.query(sql`
    DELETE FROM ${FINISHED_STEPS} WHERE ctid = ANY (ARRAY(
      SELECT (
        SELECT ctid FROM ${FINISHED_STEPS} s
        WHERE s.run_id = v.run_id AND s.node = v.node AND s.item = -1 AND s.lease_generation = 0 AND s.child_run_id IS NULL
      )
      FROM (${rows(nodes, { run_id: ['uuid', ({ runId }) => runId], node: ['int', ({ node }) => node] })}) v
    ))`);
}
