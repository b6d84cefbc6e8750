import { randomUUID } from 'node:crypto';
import { InvalidArgumentError } from './errors.js';
import { messageOf } from './text.js';

/** Fewer digits always fit a number. */
const LONG_DIGITS = /\d{16}/;
/** An escape, a quote or a number. Matching whole strings instead would overflow the stack on large ones. */
const TOKEN = /\\.|"|-?\d[\d.eE+-]*/g;
/** Some exporters write a whole number with a point. */
const INTEGER = /^(-?\d+)(?:\.0+)?$/;
const RULES = 'JSON has no comments, trailing commas or NaN, and its text goes in double quotes.';

/** Parses JSON that starts on `firstLine` of `source`. An integer too large for a number becomes a bigint. */
export function parseJson(text: string, source: string, firstLine = 1): unknown {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    const reason = messageOf(error).replace(/( in JSON)? at position .*|, (\.\.\.)?".*/s, '');
    throw new InvalidArgumentError(
      `${source}, line ${firstLine + linesBeforeFault(text)}, is not valid JSON: ${reason}. ${RULES}`,
    );
  }
  return LONG_DIGITS.test(text) ? parseExactly(text) : value;
}

export function isJson(text: string): boolean {
  return faultIn(text) === undefined;
}

/** Node 20 does not show a reviver the source text, so large integers pass through it as marked strings. */
function parseExactly(json: string): unknown {
  const mark = randomUUID();
  let inString = false;
  const marked = json.replace(TOKEN, (token) => {
    if (token === '"') inString = !inString;
    const digits = inString ? undefined : INTEGER.exec(token)?.[1];
    return digits && !Number.isSafeInteger(Number(digits)) ? `"${mark}${digits}"` : token;
  });
  return JSON.parse(marked, (_, value: unknown) =>
    typeof value === 'string' && value.startsWith(mark) ? BigInt(value.slice(mark.length)) : value,
  );
}

/** The parser gives no position for an unexpected token, so this finds the fewest lines that hold the fault. */
function linesBeforeFault(text: string): number {
  const lines = text.trimEnd().split('\n');
  let [low, high] = [0, lines.length - 1];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (faultIn(`${lines.slice(0, middle + 1).join('\n')}\n`) === 'inside') high = middle;
    else low = middle + 1;
  }
  return low;
}

function faultIn(text: string): 'inside' | 'at-end' | undefined {
  try {
    JSON.parse(text);
    return undefined;
  } catch (error) {
    const message = messageOf(error);
    const isCutShort = message.startsWith('Unexpected end') || message.includes(`at position ${text.length}`);
    return isCutShort ? 'at-end' : 'inside';
  }
}
