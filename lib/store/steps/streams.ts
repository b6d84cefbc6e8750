import type { Session } from '../connection/session.js';
import { looseScan } from '../loose-scan.js';
import { rows, type Columns } from '../rows.js';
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

/** The value of the column `route` for a row's kind and queue. Whatever writes either must write this too. */
export function routeOf(row: string): Sql {
  return raw(`hashtextextended(${row}.kind, hashtextextended(${row}.queue, 0))`);
}

export const STREAM_COLUMNS: Columns<Stream> = {
  kind: ['text', (stream) => stream.kind],
  queue: ['text', (stream) => stream.queue],
  suspect: ['boolean', (stream) => stream.suspect],
  priority: ['int', (stream) => stream.priority],
  position: ['bigint', (stream) => stream.position],
};

/** Whether a step `s` can be claimed from the stream `v`. */
const IN_STREAM = sql`s.state = 'available' AND s.route = ${routeOf('v')} AND s.suspect = v.suspect
  AND s.kind = v.kind AND s.queue = v.queue AND s.worker_id IS NULL`;

/** A recursive CTE `heads` of the Streams that have a claimable step, each with the key of its first. */
export const HEADS = looseScan(
  'heads',
  ['route', 'suspect'],
  (after): Sql => sql`
    SELECT route, kind, queue, suspect, priority, position FROM ${LIVE_STEPS} s
    WHERE s.state = 'available' AND s.worker_id IS NULL AND ${after} ORDER BY route, suspect, priority, position LIMIT 1`,
  // Only a statement with a parameter is prepared.
  sql`${true}::boolean`,
);

/** Whether a step `s` can be claimed from the stream `v`, and lies beyond its key. */
export const AHEAD_IN_STREAM = sql`${IN_STREAM} AND (s.priority, s.position) > (v.priority, v.position)`;

/** Those of the streams that have a claimable step beyond their key, each with the key of the first such. */
export function readNextKeys(session: Session, streams: readonly Stream[]): Promise<Stream[]> {
  return session.query(sql`
    SELECT v.kind, v.queue, v.suspect, s.* FROM (${rows(streams, STREAM_COLUMNS)}) v
    CROSS JOIN LATERAL (
      SELECT s.priority, s.position FROM ${LIVE_STEPS} s WHERE ${AHEAD_IN_STREAM} ORDER BY 1, 2 LIMIT 1
    ) s`);
}
