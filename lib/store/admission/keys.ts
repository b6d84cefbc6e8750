import type { Session } from '../connection/session.js';
import { anyId } from '../fragments.js';
import { rows, type Columns } from '../rows.js';
import { isUnfinished, runExists } from '../runs/run-presence.js';
import { raw, span, sql } from '../sql.js';
import { KEYS, NOW } from '../tables.js';

export type KeyType = 'unique' | 'idempotency' | 'debounce';

export interface Key {
  readonly type: KeyType;
  /** The step or the workflow, without its version. */
  readonly scope: string;
  readonly key: string;
}

export interface HeldKey extends Key {
  readonly runId: string;
  /** In milliseconds, for an idempotency key. */
  readonly lifetime?: number;
}

export interface Holder {
  readonly runId: string;
  /** Whether an idempotency key is unexpired, or the run of any other is unfinished. */
  readonly holds: boolean;
}

/** How often a key is checked for having outlived its run. */
const REVIEW_INTERVAL = 24 * 3_600_000;

const KEY_COLUMNS: Columns<Key> = {
  type: ['text', ({ type }) => type],
  scope: ['text', ({ scope }) => scope],
  key: ['text', ({ key }) => key],
};

const HELD_COLUMNS: Columns<HeldKey> = {
  ...KEY_COLUMNS,
  run_id: ['uuid', ({ runId }) => runId],
  lifetime: [
    'bigint',
    ({ lifetime = REVIEW_INTERVAL }) => (lifetime === Infinity ? null : Math.ceil(lifetime)),
  ],
};

const EXPIRY = sql`coalesce(${NOW} + ${span(raw('v.lifetime'))}, 'infinity')`;
const SAME_KEY = raw('k.key = v.key AND k.scope = v.scope AND k.type = v.type');

/**
 * Locks the keys in the order given, and gives those that were free and now name their runs. A conflict locks
 * the existing row though the update's condition is false, so one pass takes every lock that a write needs.
 */
export function lockKeys(session: Session, keys: readonly HeldKey[]): Promise<Key[]> {
  return session.query(sql`
    INSERT INTO ${KEYS} AS k (run_id, expires_at, type, scope, key)
    SELECT run_id, ${EXPIRY}, type, scope, key FROM (${rows(keys, HELD_COLUMNS)}) v
    ON CONFLICT (key, scope, type) DO UPDATE SET run_id = k.run_id WHERE false
    RETURNING type, scope, key`);
}

/** For keys that the caller has locked, in their order. A statement of its own sees what the lock waited for. */
export function readHolders(session: Session, keys: readonly Key[]): Promise<Holder[]> {
  return session.query(sql`
    SELECT k.run_id AS "runId",
      CASE v.type WHEN 'idempotency' THEN k.expires_at > ${NOW} ELSE ${isUnfinished(raw('k.run_id'))} END AS holds
    FROM (${rows(keys, KEY_COLUMNS)}) v
    CROSS JOIN LATERAL (SELECT run_id, expires_at FROM ${KEYS} k WHERE ${SAME_KEY} LIMIT 1) k
    ORDER BY v.ordinal`);
}

/** Gives locked keys to new runs. A failed run that loses its unique key keeps a note of it, for a retry. */
export async function passKeys(session: Session, keys: readonly HeldKey[]): Promise<void> {
  await session.query(sql`
    WITH passed AS (
      UPDATE ${KEYS} k SET run_id = v.run_id, expires_at = ${EXPIRY}
      FROM (
        SELECT v.*, k.tid, k.former FROM (${rows(keys, HELD_COLUMNS)}) v
        CROSS JOIN LATERAL (SELECT ctid AS tid, run_id AS former FROM ${KEYS} k WHERE ${SAME_KEY} LIMIT 1) k OFFSET 0
      ) v
      WHERE k.ctid = v.tid RETURNING k.*, v.former
    )
    INSERT INTO ${KEYS} (run_id, expires_at, type, scope, key)
    SELECT former, expires_at, 'lost', former || scope, key FROM passed
    WHERE type = 'unique' AND former <> run_id AND ${runExists(raw('former'), 'failed')}
    ON CONFLICT DO NOTHING`);
}

export async function deleteKeys(session: Session, keys: readonly Key[]): Promise<void> {
  await session.query(sql`
    DELETE FROM ${KEYS} WHERE ctid = ANY (ARRAY(
      SELECT (SELECT ctid FROM ${KEYS} k WHERE ${SAME_KEY}) FROM (${rows(keys, KEY_COLUMNS)}) v))`);
}

/** The unique keys that these runs were made with, whoever has them now. */
export function uniqueKeysOf(session: Session, runIds: readonly string[]): Promise<HeldKey[]> {
  return session.query(sql`
    SELECT DISTINCT run_id AS "runId", 'unique' AS type, key,
      CASE type WHEN 'lost' THEN substr(scope, length(run_id::text) + 1) ELSE scope END AS scope
    FROM ${KEYS} WHERE run_id = ${anyId(runIds)} AND type NOT IN ('idempotency', 'debounce')
    ORDER BY 1`);
}

/** The newest run that any of the keys names. */
export async function findByKeys(session: Session, keys: readonly Key[]): Promise<string | undefined> {
  const [found] = await session.query<{ id: string }>(sql`
    SELECT k.run_id AS id FROM (${rows(keys, KEY_COLUMNS)}) v
    CROSS JOIN LATERAL (SELECT run_id, expires_at FROM ${KEYS} k WHERE ${SAME_KEY} LIMIT 1) k
    WHERE CASE v.type WHEN 'idempotency' THEN k.expires_at > ${NOW} ELSE ${runExists(raw('k.run_id'))} END
    ORDER BY k.run_id DESC LIMIT 1`);
  return found?.id;
}

/** Deletes expired idempotency keys and other keys whose runs are gone. Gives the number that it looked at. */
export async function reviewKeys(session: Session, limit: number): Promise<number> {
  const [row] = await session.query<{ count: number }>(sql`
    WITH due AS MATERIALIZED (
      SELECT tid, type <> 'idempotency' AND ${runExists(raw('k.run_id'))} AS kept FROM (
        SELECT ctid AS tid, type, run_id FROM ${KEYS} WHERE expires_at <= ${NOW}
        ORDER BY expires_at LIMIT ${limit} FOR UPDATE SKIP LOCKED
      ) k
    ), deleted AS (
      DELETE FROM ${KEYS} WHERE ctid = ANY (ARRAY(SELECT tid FROM due WHERE NOT kept))
    ), postponed AS (
      UPDATE ${KEYS} SET expires_at = ${NOW} + ${span(REVIEW_INTERVAL)}
      WHERE ctid = ANY (ARRAY(SELECT tid FROM due WHERE kept))
    )
    SELECT count(*) FROM due`);
  return row!.count;
}

/** The runs that hold a key, whatever its type and whatever their name. */
export async function readRunsWithKey(session: Session, key: string): Promise<string[]> {
  const found = await session.query<{ id: string }>(
    sql`SELECT DISTINCT run_id AS id FROM ${KEYS} WHERE key = ${key}`,
  );
  return found.map(({ id }) => id);
}
