import type { Json } from '../values/payload.js';
import { inline } from './fragments.js';
import type { Columns } from './rows.js';
import { raw, sql, type Sql } from './sql.js';
import { LARGE_INPUTS } from './tables.js';

// A step's row is written three times, and the move to history would copy even a value stored out of line.
// So a large input is written once, to a table of its own, and the step's row has the empty string.

const LARGE = 1800;

export function isLarge(input: Json | undefined): boolean {
  return input !== undefined && input.length > LARGE;
}

export function inputColumns<T>(inputOf: (item: T) => Json | undefined): Columns<T> {
  return {
    input: ['payload', (item) => (isLarge(inputOf(item)) ? '' : inputOf(item))],
    large_input: ['payload', (item) => (isLarge(inputOf(item)) ? inputOf(item) : null)],
  };
}

/** A CTE that stores the column `large_input` of the steps in `source`. */
export function storeLargeInputs(source: Sql): Sql {
  return sql`large_inputs AS (
    INSERT INTO ${LARGE_INPUTS} (run_id, node, item, input)
    SELECT run_id, node, item, large_input FROM ${source} WHERE large_input IS NOT NULL
    ON CONFLICT (run_id, node, item) DO UPDATE SET input = excluded.input
  )`;
}

function fromInput(value: (input: Sql) => Sql): Sql {
  return sql`CASE WHEN s.input = '' THEN (
    SELECT ${value(raw('l.input'))} FROM ${LARGE_INPUTS} l WHERE l.run_id = s.run_id AND l.node = s.node AND l.item = s.item
  ) ELSE ${value(raw('s.input'))} END`;
}

// Each of these is about a live or a finished step `s`.

export const STEP_INPUT = fromInput((input) => input);
/** Empty when it is too large to travel with a batch. */
export const INLINE_STEP_INPUT = fromInput(inline);

export function stepInputUpTo(bytes: number): Sql {
  return fromInput((input) => inline(input, sql`${bytes}::int`));
}

export const STEP_BYTES = sql`coalesce(${fromInput((input) => sql`octet_length(${input})`)}, 0)
  + coalesce(octet_length(s.output), 0)`;
