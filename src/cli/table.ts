import { printable } from '../../lib/values/text.js';
import { grouped } from '../../lib/values/wording.js';

export type Cell = string | number | null | undefined;

/** How to read each column from a row, by its heading. */
export type Columns<Row> = Readonly<Record<string, (row: Row) => Cell>>;

const GAP = '  ';

/** Aligned lines under headings, or the one line `whenEmpty`. A column with nothing in it is left out. */
export function table<Row>(rows: readonly Row[], columns: Columns<Row>, whenEmpty: string): string[] {
  if (rows.length === 0) return [whenEmpty];
  const aligned = Object.entries(columns).flatMap(([heading, read]) => {
    const cells = rows.map(read);
    if (cells.every(isBlank)) return [];
    const texts = [heading.toUpperCase(), ...cells.map(textOf)];
    const width = texts.reduce((widest, text) => Math.max(widest, text.length), 0);
    const isNumeric = cells.some((cell) => typeof cell === 'number');
    return [texts.map((text) => (isNumeric ? text.padStart(width) : text.padEnd(width)))];
  });
  return Array.from({ length: rows.length + 1 }, (_, line) =>
    aligned
      .map((column) => column[line])
      .join(GAP)
      .trimEnd(),
  );
}

/** One line for each field that has a value, with the values aligned. */
export function fields(values: Readonly<Record<string, Cell>>): string[] {
  const present = Object.entries(values).filter(([, value]) => !isBlank(value));
  const width = Math.max(...present.map(([label]) => label.length));
  return present.map(([label, value]) => `${label.padEnd(width)}${GAP}${textOf(value)}`);
}

function isBlank(cell: Cell): cell is null | undefined | '' {
  return cell == null || cell === '';
}

function textOf(cell: Cell): string {
  if (isBlank(cell)) return '-';
  return typeof cell === 'number' ? grouped(cell) : printable(cell);
}
