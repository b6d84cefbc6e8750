import { list, raw, sql, type Sql } from '../sql.js';

/**
 * The engine's tables swing between empty and huge, so their statistics are often wrong. Each statement is
 * written to have one good plan, by index and nested loop, and these settings leave the planner no other.
 */
export const FIXED_PLANS = {
  enable_seqscan: 'off',
  enable_bitmapscan: 'off',
  enable_hashjoin: 'off',
  enable_mergejoin: 'off',
  enable_memoize: 'off',
  plan_cache_mode: 'force_generic_plan',
};
export const FREE_PLANS = Object.fromEntries(
  Object.entries(FIXED_PLANS).map(([name, value]) => [name, value === 'off' ? 'on' : 'auto']),
);

export function setAll(scope: 'SESSION' | 'LOCAL', settings: Record<string, string | number>): Sql {
  const calls = Object.entries(settings).map(
    ([name, value]) => sql`set_config('${raw(name)}', ${value}, ${raw(String(scope === 'LOCAL'))})`,
  );
  return sql`SELECT ${list(calls)}`;
}
