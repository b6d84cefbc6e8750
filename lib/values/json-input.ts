import { InvalidArgumentError } from './errors.js';
import { messageOf } from './text.js';

/** Fewer digits always fit a number, and need no reviver, which is slow. */
const LONG_DIGITS = /\d{16}/;
/** Some exporters write a whole number with a point. */
const INTEGER = /^(-?\d+)(?:\.0+)?$/;
const RULES = 'JSON has no comments, trailing commas or NaN, and its text goes in double quotes.';

/** Parses JSON that starts on `firstLine` of `source`. An integer too large for a number becomes a bigint. */
export function parseJson(text: string, source: string, firstLine = 1): unknown {
  try {
    return JSON.parse(text, LONG_DIGITS.test(text) ? keepDigits : undefined);
  } catch (error) {
    const reason = messageOf(error).replace(/( in JSON)? at position .*|, (\.\.\.)?".*/s, '');
    throw new InvalidArgumentError(
      `${source}, line ${firstLine + linesBeforeFault(text)}, is not valid JSON: ${reason}. ${RULES}`,
    );
  }
}

export function isJson(text: string): boolean {
  return faultIn(text) === undefined;
}

function keepDigits(_key: string, value: unknown, { source = '' }: { source?: string }): unknown {
  const digits = Number.isSafeInteger(value) ? undefined : INTEGER.exec(source)?.[1];
  return digits ? BigInt(digits) : value;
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
