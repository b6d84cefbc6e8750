import { looseScan } from '../loose-scan.js';
import { raw, sql, type Sql } from '../sql.js';
import { LIVE_STEPS } from '../tables.js';

/** The available steps of one kind in one queue, in order of priority and position. Suspects form their own. */
export interface Stream {
  readonly kind: string;
  readonly queue: string;
  readonly suspect: boolean;
  /** With `position`, the key after which to resume. Scanning from the head would wade through dead rows. */
  readonly priority: number;
  readonly position: number;
}

export function streamId({ kind, queue, suspect }: Pick<Stream, 'kind' | 'queue' | 'suspect'>): string {
  return `${kind}\n${queue}\n${suspect}`;
}

/** The same, of a step `s`. */
export const STREAM_ID = raw('s.kind || chr(10) || s.queue || chr(10) || s.suspect');

/** The first column of the claim index. */
function routeOf(row: string): Sql {
  return raw(`hashtextextended(${row}.kind, hashtextextended(${row}.queue, 0))`);
}

/** Whether a step `s` is in the claim index under the kind and queue of another row. */
export function onRouteOf(row: string): Sql {
  return sql`s.state = 'available' AND ${routeOf('s')} = ${routeOf(row)}
    AND s.kind = ${raw(row)}.kind AND s.queue = ${raw(row)}.queue`;
}

export function inStreamOf(row: string): Sql {
  return sql`${onRouteOf(row)} AND s.suspect = ${raw(row)}.suspect`;
}

/** A recursive CTE `heads` of Streams: in each, the first step `s` of the claim index that meets the condition. */
export function streamHeads(condition: Sql): Sql {
  const first = (after: Sql): Sql => sql`
    SELECT route, kind, queue, suspect, priority, position
    FROM (SELECT *, ${routeOf('l')} AS route FROM ${LIVE_STEPS} l) s
    WHERE s.state = 'available' AND ${condition} AND ${after} ORDER BY route, suspect, priority, position LIMIT 1`;
  // Only a statement with a parameter is prepared.
  return looseScan('heads', ['route', 'suspect'], first, sql`${true}::boolean`);
}
