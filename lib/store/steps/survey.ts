import type { Session } from '../connection/session.js';
import { list, millis, sql, type Sql } from '../sql.js';
import { NOW, PAUSED_QUEUES } from '../tables.js';
import { HEADS, type Stream } from './streams.js';

export interface Survey {
  readonly now: number;
  /** Every stream that has a claimable step, with the key of its first. */
  readonly heads: readonly Stream[];
  readonly pausedQueues: readonly string[];
  /** The answer to each of the given questions. */
  readonly dueTimes: readonly (number | null)[];
}

/** All that an idle worker needs to know, in one statement and one index probe a stream. */
export async function survey(session: Session, dueTimes: readonly Sql[]): Promise<Survey> {
  const [row] = await session.query<Survey>(sql`
    WITH RECURSIVE ${HEADS}
    SELECT ${millis(NOW)} AS now,
      (SELECT coalesce(json_agg(heads), '[]') FROM heads) AS heads,
      (SELECT coalesce(json_agg(queue), '[]') FROM ${PAUSED_QUEUES}) AS "pausedQueues",
      json_build_array(${list(dueTimes.map(millis))}) AS "dueTimes"`);
  return row!;
}

export async function readTime(session: Session, time: Sql = NOW): Promise<number | null> {
  const [row] = await session.query<{ time: number | null }>(sql`SELECT ${millis(time)} AS time`);
  return row!.time;
}

/** The earliest of some timestamp expressions, if any has a value. */
export async function readEarliest(session: Session, times: readonly Sql[]): Promise<number | undefined> {
  return times.length === 0
    ? undefined
    : ((await readTime(session, sql`least(${list(times)})`)) ?? undefined);
}
