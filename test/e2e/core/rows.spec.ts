import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import type { Address } from '../../../lib/store/addresses.js';
import { Addressed, rows, type Columns } from '../../../lib/store/rows.js';
import { millis, raw, relation, sql } from '../../../lib/store/sql.js';
import { NOTHING } from '../../../lib/values/payload.js';
import { bootApp } from '../../support/app.js';

const TABLE_ROWS = 600;
const MAX_BATCH = 30;

// Half a surrogate pair is stored as U+FFFD, and must not join the half in the next item.
const awkward = fc.constantFrom('', 'NULL', '{a,"b"}', '\\', '\n', "'", '\ud83d', '\ude00');
const text = fc.oneof(
  awkward,
  fc.string({ unit: 'binary' }).map((any) => any.replaceAll('\0', '')),
);
const json = text.map((any) => JSON.stringify([any.toWellFormed()]));

const VALUES = {
  uuid: fc.uuid(),
  int: fc.integer(),
  bigint: fc.maxSafeInteger(),
  boolean: fc.boolean(),
  text,
  time: fc.integer({ min: 0, max: 4e9 }).map((seconds) => seconds * 1000),
  json,
  jsonb: json,
  payload: fc.oneof(json, fc.constantFrom('null', '', NOTHING)),
};
type Item = Record<keyof typeof VALUES, any>;
const TYPES = Object.keys(VALUES) as (keyof Item)[];

const COLUMNS: Columns<Item> = Object.fromEntries(
  TYPES.map((type) => [`a_${type}`, [type, (item: Item) => item[type]]]),
);
const READ_BACK = sql`a_uuid::text AS uuid, a_int AS int, a_bigint AS bigint, a_boolean AS boolean, a_text AS text,
  ${millis(raw('a_time'))} AS time, a_json::text AS json, a_jsonb::text AS jsonb, a_payload AS payload`;

/** How a column is sent depends on whether it has one value, few or many, and on whether it has a NULL. */
const batches = fc.integer({ min: 1, max: MAX_BATCH }).chain((length) => {
  const column = (value: fc.Arbitrary<unknown>) =>
    fc.oneof(
      fc.option(value).map((same) => Array(length).fill(same)),
      fc.array(value, { minLength: length, maxLength: length }),
      fc.array(fc.option(value, { freq: 2 }), { minLength: length, maxLength: length }),
    );
  return fc
    .record(Object.fromEntries(TYPES.map((type) => [type, column(VALUES[type])])))
    .map((columns) =>
      Array.from(
        { length },
        (_, n) => Object.fromEntries(TYPES.map((type) => [type, columns[type]![n]])) as Item,
      ),
    );
});

function stored(item: Item): Item {
  return {
    ...item,
    text: item.text?.toWellFormed() ?? null,
    payload: item.payload === NOTHING ? null : item.payload,
  };
}

describe('a batch that is sent as one parameter a column', () => {
  it('comes back as it was, in order', async () => {
    const { engine } = await bootApp();
    await fc.assert(
      fc.property(batches, async (items) => {
        const found = await engine.runtime.db.query(
          sql`SELECT ordinal, ${READ_BACK} FROM (${rows(items, COLUMNS)}) v`,
        );
        expect(found).toEqual(items.map((item, n) => ({ ordinal: n + 1, ...stored(item) })));
      }),
      { seed: 1, numRuns: 100 },
    );
  });

  it('gives each addressed row the values of its own item', async () => {
    const { db, engine } = await bootApp();
    const session = engine.runtime.db;
    const table = relation('places');
    await db.query(`CREATE TABLE places AS SELECT n FROM generate_series(0, ${TABLE_ROWS - 1}) n`);
    const places = await session.query<{ address: Address }>(
      sql`SELECT ctid AS address FROM ${table} ORDER BY n`,
    );
    const picks = fc.uniqueArray(fc.nat(TABLE_ROWS - 1), { minLength: MAX_BATCH, maxLength: MAX_BATCH });
    await fc.assert(
      fc.property(batches, picks, async (values, numbers) => {
        const items = values.map((item, index) => ({ ...item, n: numbers[index]! }));
        const addressed = new Addressed(items, ({ n }) => places[n]!.address);
        const found = await session.query(sql`
          SELECT n, ordinal, ${READ_BACK} FROM (
            SELECT n, ${addressed.ordinal} AS ordinal, ${addressed.cells(COLUMNS, addressed.ordinal)}
            FROM ${table} s WHERE ${addressed.rows}
          ) v ORDER BY n`);
        const inOrder = items.toSorted((a, b) => a.n - b.n);
        expect(addressed.items).toEqual(inOrder);
        expect(found).toEqual(inOrder.map((item, index) => ({ ordinal: index + 1, ...stored(item) })));
      }),
      { seed: 2, numRuns: 100 },
    );
  });
});
