import { FeatureUnsupportedError } from '../../values/errors.js';
import type { Session } from '../connection/session.js';
import { sql, type Sql } from '../sql.js';
import { FEATURES_VIEW, LIVE_WORKERS } from '../tables.js';

/** Null, or text that names the live workers which lack one of the features, and what each lacks. */
export function workersLacking(features: readonly string[]): Sql {
  return sql`(
    SELECT string_agg(format('worker %s (%s, pid %s%s) lacks %s', id, host, pid, ', build ' || build,
      array_to_string(ARRAY(SELECT unnest(needed) EXCEPT SELECT unnest(features) ORDER BY 1), ', ')), '; ' ORDER BY id)
    FROM ${LIVE_WORKERS}, CAST(${features} AS text[]) needed WHERE NOT features @> needed)`;
}

export function refuseIfLacking(lacking: string | null | undefined): void {
  if (!lacking) return;
  throw new FeatureUnsupportedError(
    `This needs an engine feature that not every live worker has: ${lacking}. Upgrade or stop those workers first.`,
  );
}

export async function readWorkersLacking(
  session: Session,
  features: readonly string[],
): Promise<string | null> {
  const [row] = await session.query<{ lacking: string | null }>(
    sql`SELECT ${workersLacking(features)} AS lacking`,
  );
  return row!.lacking;
}

export interface UnknownFeature {
  readonly feature: string;
  readonly neededBy: 'graph' | 'action';
  /** Whether unfinished work needs it now. */
  readonly inUse: boolean;
}

/** What the database knows of beyond the given features. Nothing, unless a newer build has been here. */
export function readUnknownFeatures(session: Session, known: readonly string[]): Promise<UnknownFeature[]> {
  return session.query(sql`
    SELECT feature, needed_by AS "neededBy", in_use AS "inUse" FROM ${FEATURES_VIEW}
    WHERE feature <> ALL (${known}::text[]) ORDER BY feature`);
}
