import type { Session } from './session.js';
import { sql } from './sql.js';
import { SCHEDULES } from './tables.js';

/** By kind, the names of the schedules that make work of it. */
export async function schedulesByKind(session: Session): Promise<Map<string, string[]>> {
  const found = await session.query<{ kind: string; names: string[] }>(sql`
    SELECT needed AS kind, json_agg(name ORDER BY name) AS names FROM ${SCHEDULES}, unnest(kinds) needed GROUP BY needed`);
  return new Map(found.map(({ kind, names }) => [kind, names]));
}
