import { inspect } from 'node:util';

/** A payload for people, in full and as the client's caller would log it: `12n`, a bare Date, `undefined`. */
export function display(value: unknown): string {
  return inspect(value, { depth: null, maxArrayLength: null, maxStringLength: null, breakLength: 100 });
}
