import { NOTHING } from '../values/payload.js';
import { instant, list, raw, Sql, sql } from './sql.js';

type Scalar = string | number | boolean | null | undefined;

/**
 * `time` is milliseconds. `json`, `jsonb` and `payload` are JSON text; in the first two JSON's null means
 * NULL, while a payload keeps its null and stores "no value" as NULL.
 */
type ColumnType =
  'uuid' | 'tid' | 'int' | 'bigint' | 'boolean' | 'text' | 'time' | 'json' | 'jsonb' | 'payload';

export type Columns<T> = Record<string, readonly [ColumnType, (item: T, index: number) => Scalar]>;

/**
 * A SELECT of one row for each item, numbered from 1 as `ordinal`, in one parameter a column however many
 * items there are. A column with the same value throughout, as most have in a batch, is sent once.
 */
export function rows<T>(items: readonly T[], columns: Columns<T>): Sql {
  // The planner takes a series of unknown length for 1,000 rows, and would then plan each single write afresh.
  const selected = [
    items.length === 1 ? raw('1 AS ordinal') : sql`generate_series(1, ${items.length}::int) AS ordinal`,
  ];
  for (const name in columns) {
    const [type, valueOf] = columns[name]!;
    const first = items.length === 0 ? null : (valueOf(items[0]!, 0) ?? null);
    let varies = false;
    for (let index = 1; index < items.length && !varies; index++) {
      varies = (valueOf(items[index]!, index) ?? null) !== first;
    }
    const value = varies ? spread(type, items.map(valueOf)) : single(type, first);
    selected.push(new Sql(['', ` AS ${name}`], [value]));
  }
  return sql`SELECT ${list(selected)}`;
}

function single(type: ColumnType, value: Scalar): Sql {
  if (type === 'time') return instant(sql`${value}`);
  if (type === 'payload') return sql`${value === NOTHING ? null : value}::text`;
  return new Sql(['', `::${type}`], [value]);
}

function spread(type: ColumnType, values: Scalar[]): Sql {
  switch (type) {
    case 'text':
      return sql`unnest(${values}::text[])`;
    case 'tid':
      return sql`unnest(${arrayOf(values.map((value) => value && `"${value}"`))}::tid[])`;
    case 'time':
      return instant(sql`unnest(${arrayOf(values)}::float8[])`);
    case 'json':
      return sql`nullif(json_array_elements(${documentOf(values)}::json)::text, 'null')::json`;
    case 'jsonb':
      return sql`nullif(jsonb_array_elements(${documentOf(values)}::jsonb), 'null')`;
    case 'payload':
      // JSON text holds no line break of its own, so nothing needs quoting or parsing.
      return sql`unnest(string_to_array(${values.map((value) => value ?? NOTHING).join('\n')}, chr(10), '${raw(NOTHING)}'))`;
    default:
      return sql`unnest(${arrayOf(values)}::${raw(type)}[])`;
  }
}

/** For values that need no quoting. The driver's own conversion runs two regular expressions on each. */
export function arrayOf(values: readonly Scalar[]): string {
  return `{${values.map((value) => value ?? 'NULL').join()}}`;
}

function documentOf(values: readonly Scalar[]): string {
  return `[${values.map((value) => value ?? 'null').join()}]`;
}
