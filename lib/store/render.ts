import { Qualified, quoteIdentifier, Sql } from './sql.js';

/** Text, or the number of a parameter. */
type Piece = string | number;

const MAX_KNOWN = 1024;
/**
 * Recent texts, by a hash of their pieces' lengths. A statement has hundreds of pieces, nearly all constants. Comparing
 * them is quicker than joining them, and then hashing the text to find it prepared.
 */
const known = new Map<number, { readonly pieces: readonly Piece[]; readonly text: string }>();

export function render(statement: Sql, schema: string): { text: string; values: unknown[] } {
  const prefix = `${quoteIdentifier(schema)}.`;
  const parameters: unknown[] = [];
  const pieces: Piece[] = [];
  const add = ({ strings, values }: Sql): void => {
    for (let index = 0; index < strings.length; index++) {
      if (strings[index] !== '') pieces.push(strings[index]!);
      if (index === values.length) return;
      const value = values[index];
      if (value instanceof Sql) add(value);
      // Bytes that are used in several places are sent once.
      else if (value instanceof Buffer) pieces.push(parameters.indexOf(value) + 1 || parameters.push(value));
      else if (!(value instanceof Qualified)) pieces.push(parameters.push(value));
      else if (value.asValue) pieces.push(parameters.push(prefix + value.name));
      else pieces.push(prefix, value.name);
    }
  };
  add(statement);
  return { text: textOf(pieces), values: parameters };
}

function textOf(pieces: readonly Piece[]): string {
  let hash = 0;
  for (const piece of pieces)
    hash = (hash * 31 + (typeof piece === 'string' ? piece.length : piece)) & 0xffffff;
  const last = known.get(hash);
  if (last?.pieces.length === pieces.length && last.pieces.every((piece, index) => piece === pieces[index]))
    return last.text;
  const text = pieces.map((piece) => (typeof piece === 'string' ? piece : `$${piece}`)).join('');
  if (known.size >= MAX_KNOWN) known.clear();
  known.set(hash, { pieces, text });
  return text;
}
