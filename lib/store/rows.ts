import { NOTHING } from '../values/payload.js';
import type { Address } from './addresses.js';
import { addressArray, arrayOf, idArray, type Scalar } from './arrays.js';
import { instant, list, raw, Sql, sql } from './sql.js';

/**
 * `time` is milliseconds. `json`, `jsonb` and `payload` are JSON text. The first two take null in place of JSON's
 * null, while a payload keeps its null and stores "no value" as NULL.
 */
type ColumnType = 'uuid' | 'int' | 'bigint' | 'boolean' | 'text' | 'time' | 'json' | 'jsonb' | 'payload';

const FEW_TEXTS = { count: 8, length: 4096 };

type Column<T> = readonly [ColumnType, (item: T, index: number) => Scalar];
export type Columns<T> = Record<string, Column<T>>;

/**
 * A SELECT of one row for each item, numbered from 1 as `ordinal`, in one parameter a column however many
 * items there are. A column with the same value throughout, as most have in a batch, is sent once.
 */
export function rows<T>(items: readonly T[], columns: Columns<T>): Sql {
  // The planner takes a series of unknown length for 1,000 rows, and would then plan each single write afresh.
  const ordinal = items.length === 1 ? raw('1') : sql`generate_series(1, ${items.length}::int)`;
  return sql`SELECT ${ordinal} AS ordinal, ${selectList(items, columns, spread)}`;
}

/** Items that each name a row `s` by its address. One scan finds them all, where a join would start one for each. */
export class Addressed<T> {
  /** In the order of their addresses. */
  readonly items: readonly T[];
  /** The condition that finds their rows. */
  readonly rows: Sql;
  /** The number of a row's item, from 1. */
  readonly ordinal: Sql;

  constructor(items: readonly T[], addressOf: (item: T) => Address) {
    this.items = items.toSorted((a, b) => addressOf(a) - addressOf(b));
    const addresses = sql`${addressArray(this.items.map(addressOf))}::tid[]`;
    this.rows = sql`s.ctid = ANY (${addresses})`;
    this.ordinal = items.length === 1 ? raw('1') : sql`width_bucket(s.ctid, ${addresses})`;
  }

  /** A column's value for one item. */
  cell(column: Column<T>, ordinal = this.ordinal): Sql {
    return valueOf(this.items, column, (type, values) => pick(type, values, ordinal));
  }

  /** A select list of such values. */
  cells(columns: Columns<T>, ordinal: Sql): Sql {
    return selectList(this.items, columns, (type, values) => pick(type, values, ordinal));
  }
}

type Varying = (type: ColumnType, values: Scalar[]) => Sql;

function selectList<T>(items: readonly T[], columns: Columns<T>, varying: Varying): Sql {
  const selected: Sql[] = [];
  for (const name in columns)
    selected.push(new Sql(['', ` AS ${name}`], [valueOf(items, columns[name]!, varying)]));
  return list(selected);
}

function valueOf<T>(items: readonly T[], [type, read]: Column<T>, varying: Varying): Sql {
  const first = items.length === 0 ? null : (read(items[0]!, 0) ?? null);
  for (let index = 1; index < items.length; index++) {
    if ((read(items[index]!, index) ?? null) !== first) return varying(type, items.map(read));
  }
  return single(type, first);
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
      return sql`unnest(${array(type, values)})`;
  }
}

function pick(type: ColumnType, values: Scalar[], ordinal: Sql): Sql {
  switch (type) {
    case 'time':
      return instant(sql`(${arrayOf(values)}::float8[])[${ordinal}]`);
    case 'text':
    case 'json':
    case 'jsonb':
      return pickText(raw(type), values, ordinal);
    case 'payload':
      return pick(
        'text',
        values.map((value) => (value === NOTHING ? null : value)),
        ordinal,
      );
    default:
      return sql`(${array(type, values)})[${ordinal}]`;
  }
}

/**
 * A subscript walks an array from its start if that holds texts or a NULL. So unless the texts are few, they go in one
 * string with their offsets, and NULL is the length -1. A space after each keeps stray surrogates from pairing up.
 */
function pickText(type: Sql, values: Scalar[], ordinal: Sql): Sql {
  const few = fewTexts(values);
  if (few) {
    // There is no element 0, so that gives NULL.
    const numbers = values.map((value) => few.indexOf(value) + 1);
    return sql`(${few}::${type}[])[${pick('int', numbers, ordinal)}]`;
  }
  const lengths = values.map((text) => (typeof text === 'string' ? Buffer.byteLength(text) : -1));
  let next = 1;
  const starts = lengths.map((length) => {
    const start = next;
    next += Math.max(length, 0) + 1;
    return start;
  });
  return sql`convert_from(substring(${Buffer.from(values.join(' '))}::bytea
    FROM ${pick('int', starts, ordinal)} FOR nullif(${pick('int', lengths, ordinal)}, -1)), 'UTF8')::${type}`;
}

/** The distinct texts, if they are few and short. */
function fewTexts(values: readonly Scalar[]): Scalar[] | undefined {
  const few: Scalar[] = [];
  for (const value of values) {
    if (typeof value !== 'string' || few.includes(value)) continue;
    if (value.length > FEW_TEXTS.length || few.push(value) > FEW_TEXTS.count) return undefined;
  }
  return few;
}

function array(type: ColumnType, values: Scalar[]): Sql {
  const isIds = type === 'uuid' && values.every((value) => typeof value === 'string');
  const parameter = isIds ? idArray(values) : arrayOf(values);
  return new Sql(['', `::${type}[]`], [parameter]);
}

function documentOf(values: readonly Scalar[]): string {
  return `[${values.map((value) => value ?? 'null').join()}]`;
}
