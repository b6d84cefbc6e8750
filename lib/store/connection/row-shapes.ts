import type { FieldDef } from 'pg';
import { toAddress } from '../addresses.js';

type Parser = (text: string) => unknown;

/** By type. The host may have changed the driver's own. */
const PARSERS: Record<number, Parser> = {
  16: (text) => text === 't',
  20: Number,
  21: Number,
  23: Number,
  27: toAddress,
  114: JSON.parse,
  700: Number,
  701: Number,
  1700: Number,
  3802: JSON.parse,
};

/** How to read the rows of one statement. */
export interface RowShape {
  readonly names: readonly string[];
  readonly parsers: readonly (Parser | undefined)[];
  readonly blank: Record<string, unknown>;
}

export function shapeOf(fields: readonly FieldDef[]): RowShape {
  const blank = Object.fromEntries(fields.map(({ name }) => [name, null]));
  return {
    names: fields.map(({ name }) => name),
    parsers: fields.map(({ dataTypeID }) => PARSERS[dataTypeID]),
    blank,
  };
}

export function readRow({ names, parsers, blank }: RowShape, texts: readonly (string | null)[]): unknown {
  const row = { ...blank };
  for (let index = 0; index < texts.length; index++) {
    const text = texts[index] as string | null;
    const parse = parsers[index];
    row[names[index]!] = text !== null && parse ? parse(text) : text;
  }
  return row;
}
