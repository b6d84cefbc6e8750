import type { Cursor, Pin, ScheduleSpec, StoredSchedule } from '../schedules/schedule.js';
import { NOTHING, type Json } from '../values/payload.js';
import type { Session } from './connection/session.js';
import { inline } from './fragments.js';
import { rows, type Columns } from './rows.js';
import { IS_KNOWN, IS_MATCHED, type Duty } from './schedule-pins.js';
import { instant, list, millis, raw, sql, toPayload, type Sql } from './sql.js';
import { NOW, SCHEDULES } from './tables.js';

/** A large input is the empty string here: see `readScheduleInput`. */
const COLUMNS = sql`s.name, s.workflow, s.kind, s.def_version AS "defVersion", s.definition, to_json(s.kinds) AS kinds,
  s.revision, s.subject, s.cron, s.timezone, s.overlap, s.missed, coalesce(${inline(raw('s.input'))}, ${NOTHING}) AS input,
  ${millis(raw('s.next_fire_at'))} AS "nextFireAt", ${millis(raw('s.last_fire_at'))} AS "lastFireAt",
  s.last_run_id AS "lastRunId", ${millis(raw('s.paused_at'))} AS "pausedAt", ${millis(raw('s.retry_at'))} AS "retryAt",
  s.consecutive_failures AS "consecutiveFailures", s.last_error AS "lastError", s.skipped`;

export interface ObservedSchedule extends StoredSchedule {
  /** Whether a live worker can fire it as it is pinned. */
  readonly matched: boolean;
  /** Whether a live worker has any version of it. */
  readonly known: boolean;
}

export function readSchedules(session: Session, names?: readonly string[]): Promise<ObservedSchedule[]> {
  return session.query(sql`
    SELECT ${COLUMNS}, ${IS_MATCHED} AS matched, ${IS_KNOWN} AS known FROM ${SCHEDULES} s
    WHERE ${names ? sql`name = ANY (${names}::text[])` : raw('true')} ORDER BY name`);
}

/** Locks in order of name, and reads afterwards, so that the workers are those alive once the locks are held. */
export async function lockSchedules(session: Session, names: readonly string[]): Promise<ObservedSchedule[]> {
  await session.query(
    sql`SELECT FROM ${SCHEDULES} WHERE name = ANY (${names}::text[]) ORDER BY name FOR UPDATE`,
  );
  return readSchedules(session, names);
}

export interface DueSchedule extends StoredSchedule {
  readonly now: number;
}

/** The lock is what gives a slot to one worker: it lasts until the runs and the moved cursor commit together. */
export function lockDueSchedules(
  session: Session,
  duties: readonly Duty[],
  limit: number,
): Promise<DueSchedule[]> {
  return session.query(sql`
    SELECT ${COLUMNS}, ${millis(NOW)} AS now
    FROM (${rows(duties, { subject: ['text', ({ subject }) => subject], pin: ['text', ({ pin }) => pin] })}) v
    CROSS JOIN LATERAL (
      SELECT * FROM ${SCHEDULES} WHERE subject = v.subject AND pin = v.pin AND due_at <= ${NOW}
      ORDER BY due_at LIMIT ${limit} FOR UPDATE SKIP LOCKED
    ) s LIMIT ${limit}`);
}

export async function readScheduleInput(
  session: Session,
  name: string,
  column: 'input' | 'parsed_input',
): Promise<Json> {
  const [row] = await session.query<{ input: string | null }>(
    sql`SELECT ${raw(column)} AS input FROM ${SCHEDULES} WHERE name = ${name}`,
  );
  return toPayload(row!.input);
}

export interface NamedCursor extends Cursor {
  readonly name: string;
}

export async function saveCursors(session: Session, cursors: readonly NamedCursor[]): Promise<void> {
  const columns: Columns<NamedCursor> = {
    next_fire_at: ['time', ({ nextFireAt }) => nextFireAt],
    last_fire_at: ['time', ({ lastFireAt }) => lastFireAt],
    last_run_id: ['uuid', ({ lastRunId }) => lastRunId],
    retry_at: ['time', ({ retryAt }) => retryAt],
    consecutive_failures: ['int', ({ consecutiveFailures }) => consecutiveFailures],
    last_error: ['text', ({ lastError }) => lastError],
    skipped: ['jsonb', ({ skipped }) => JSON.stringify(skipped)],
  };
  await session.query(sql`
    UPDATE ${SCHEDULES} s SET ${assignFrom('v', Object.keys(columns))}
    FROM (
      SELECT v.*, (SELECT ctid FROM ${SCHEDULES} WHERE name = v.name) AS tid
      FROM (${rows(cursors, { name: ['text', ({ name }) => name], ...columns })}) v OFFSET 0
    ) v WHERE s.ctid = v.tid`);
}

export interface ScheduleWrite extends ScheduleSpec {
  readonly parsedInput: Json;
  /** Applies only if the schedule is new, or its pattern or zone has changed. */
  readonly nextFireAt: number;
}

const SPEC_COLUMNS: Columns<ScheduleWrite> = {
  workflow: ['text', ({ workflow }) => workflow],
  kind: ['text', ({ kind }) => kind],
  def_version: ['text', ({ defVersion }) => defVersion],
  definition: ['text', ({ definition }) => definition],
  revision: ['text', ({ revision }) => revision],
  cron: ['text', ({ cron }) => cron],
  timezone: ['text', ({ timezone }) => timezone],
  overlap: ['text', ({ overlap }) => overlap],
  missed: ['text', ({ missed }) => missed],
  input: ['payload', ({ input }) => input],
  parsed_input: ['payload', ({ parsedInput }) => parsedInput],
};

/** Leaves a pause, the failures and the history as they are. */
export async function writeSchedules(session: Session, schedules: readonly ScheduleWrite[]): Promise<void> {
  const names = Object.keys(SPEC_COLUMNS);
  await session.query(sql`
    INSERT INTO ${SCHEDULES} AS s (name, next_fire_at, kinds, ${raw(names.join())})
    SELECT name, next_fire_at, ARRAY(SELECT jsonb_array_elements_text(kinds)), ${raw(names.join())}
    FROM (${rows(schedules, {
      name: ['text', ({ name }) => name],
      next_fire_at: ['time', ({ nextFireAt }) => nextFireAt],
      kinds: ['jsonb', ({ kinds }) => JSON.stringify(kinds)],
      ...SPEC_COLUMNS,
    })}) v ORDER BY name
    ON CONFLICT (name) DO UPDATE SET ${assignFrom('excluded', ['kinds', ...names])},
      next_fire_at = CASE WHEN (s.cron, s.timezone) = (excluded.cron, excluded.timezone) THEN s.next_fire_at
        ELSE excluded.next_fire_at END`);
}

/** Pins a workflow's run-time schedules. With `onlyStale`, those that a live worker matches are left. */
export async function repinWorkflow(
  session: Session,
  subject: string,
  pin: Pin,
  onlyStale: boolean,
): Promise<number> {
  const changed = await session.query(sql`
    UPDATE ${SCHEDULES} s SET def_version = ${pin.defVersion}, definition = ${pin.definition}, kinds = ${pin.kinds}::text[]
    WHERE subject = ${subject}
      AND ${onlyStale ? sql`NOT ${IS_MATCHED}` : sql`(def_version, definition) <> (${pin.defVersion}, ${pin.definition})`}
    RETURNING 1`);
  return changed.length;
}

/** The subjects that have schedules, among those given. */
export async function subjectsInUse(session: Session, subjects: readonly string[]): Promise<string[]> {
  const found = await session.query<{ subject: string }>(sql`
    SELECT v.subject FROM unnest(${subjects}::text[]) v (subject)
    WHERE (SELECT true FROM ${SCHEDULES} s WHERE s.subject = v.subject LIMIT 1) ORDER BY 1`);
  return found.map(({ subject }) => subject);
}

export async function pauseSchedule(session: Session, name: string): Promise<void> {
  await session.query(sql`UPDATE ${SCHEDULES} SET paused_at = ${NOW} WHERE name = ${name}`);
}

export async function resumeSchedule(session: Session, name: string, nextFireAt: number): Promise<void> {
  await session.query(sql`
    UPDATE ${SCHEDULES} SET paused_at = NULL, next_fire_at = ${instant(nextFireAt)}, retry_at = NULL,
      consecutive_failures = 0
    WHERE name = ${name}`);
}

export async function deleteSchedule(session: Session, name: string): Promise<void> {
  await session.query(sql`DELETE FROM ${SCHEDULES} WHERE name = ${name}`);
}

function assignFrom(source: string, columns: readonly string[]): Sql {
  return list(columns.map((column) => raw(`${column} = ${source}.${column}`)));
}
