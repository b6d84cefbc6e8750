import { InvalidArgumentError } from './errors.js';
import { show } from './text.js';

/** Milliseconds, or text such as `'250ms'`, `'30s'`, `'2 hours'`, `'1h 30m'` or `'14d'`. */
export type Duration = number | string;

/** In milliseconds. Longer timers overflow and fire at once. */
export const MAX_TIMER = 2 ** 31 - 1;

const DAY = 86_400_000;
const YEAR = 365.25 * DAY;
const MAX_YEARS = 100;
const MAX_TEXT_LENGTH = 100;

const SPELLINGS: readonly (readonly [number, string])[] = [
  [1, 'ms msec msecs milli millis millisecond milliseconds'],
  [1000, 's sec secs second seconds'],
  [60_000, 'm min mins minute minutes'],
  [3_600_000, 'h hr hrs hour hours'],
  [DAY, 'd day days'],
  [7 * DAY, 'w wk wks week weeks'],
  [YEAR, 'y yr yrs year years'],
];
const UNITS = new Map(SPELLINGS.flatMap(([size, names]) => names.split(' ').map((name) => [name, size])));
const TERM = /(\d+(?:\.\d+)?|\.\d+)\s*([a-z]+)[\s,]*(?:and\s+(?=\d))?/gy;

/** Reads a duration as whole milliseconds. A positive one never becomes zero. */
export function toMilliseconds(value: unknown, label: string): number {
  const milliseconds = typeof value === 'string' ? parse(value) : value;
  if (typeof milliseconds !== 'number' || !(milliseconds >= 0)) {
    throw new InvalidArgumentError(
      `${label} must be a duration, but is ${show(value)}. Give zero or more milliseconds as a number, or text with a unit (ms, s, m, h, d, w, y) such as '30s' or '1h 30m'. Months vary in length: use days.`,
    );
  }
  if (milliseconds > MAX_YEARS * YEAR) {
    throw new InvalidArgumentError(`${label} must be at most ${MAX_YEARS} years, but is ${show(value)}.`);
  }
  return milliseconds === 0 ? 0 : Math.max(1, Math.round(milliseconds));
}

function parse(written: string): number {
  if (written.length > MAX_TEXT_LENGTH) return NaN;
  const text = written.trim().toLowerCase();
  let total = 0;
  let read = 0;
  for (const [term, amount, unit = ''] of text.matchAll(TERM)) {
    total += Number(amount) * (UNITS.get(unit) ?? NaN);
    read += term.length;
  }
  return read > 0 && read === text.length ? total : NaN;
}
