import pg from 'pg';

/** Server defaults that an app or its administrator might choose, and that a careless library would trip on. */
export const HOSTILE_SETTINGS = {
  DateStyle: 'SQL, DMY',
  IntervalStyle: 'sql_standard',
  TimeZone: 'Pacific/Chatham',
  search_path: 'nowhere',
  default_transaction_isolation: 'serializable',
  extra_float_digits: 0,
  bytea_output: 'escape',
};

/** Makes the driver's global parsers give nonsense for all but text, and returns the way to undo it. */
export function spoilDriver(): () => void {
  const { TEXT, VARCHAR, ...spoiled } = pg.types.builtins;
  const parsers = Object.values(spoiled).map((oid) => [oid, pg.types.getTypeParser(oid)] as const);
  for (const [oid] of parsers) pg.types.setTypeParser(oid, (text) => ({ spoiled: text }));
  return () => parsers.forEach(([oid, parser]) => pg.types.setTypeParser(oid, parser));
}

/** Spoils the driver for good, and gives the settings that shield the tests' own connections from this host. */
export function turnHostile(): pg.PoolConfig {
  const types = new pg.TypeOverrides();
  for (const oid of Object.values(pg.types.builtins)) types.setTypeParser(oid, pg.types.getTypeParser(oid));
  spoilDriver();
  return { types, options: String.raw`-c DateStyle=ISO -c default_transaction_isolation=read\ committed` };
}
