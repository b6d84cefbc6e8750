import { InvalidArgumentError as OptionError } from 'commander';
import { toMilliseconds } from '../../lib/values/duration.js';

const ISO_TIME = /^(\d{4}-\d\d-\d\d)(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d))?$/;

/** Makes a parser of whole numbers in a range. */
export function integer(min = -Infinity, max = Infinity): (text: string) => number {
  return (text) => {
    const value = /^-?\d{1,15}$/.test(text) ? Number(text) : NaN;
    if (value >= min && value <= max) return value;
    const range = max < Infinity ? ` from ${min} to ${max}` : min > -Infinity ? `, at least ${min}` : '';
    throw new OptionError(`Give a whole number${range}.`);
  };
}

/** A bare number is refused, since a person may mean days where the client would read milliseconds. */
export function duration(text: string): number {
  try {
    return toMilliseconds(text, 'It');
  } catch {
    throw new OptionError('Give a duration with its unit, such as 30s, 2h or 14d.');
  }
}

/** A time with its offset, or a date, which is midnight UTC. */
export function time(text: string): Date {
  const date = isoTime(text);
  if (date) return date;
  throw new OptionError('Give a date or a time with its offset, such as 2027-01-31 or 2027-01-31T09:00Z.');
}

/** A time, or a duration that counts back from now. */
export function pastTime(text: string): Date {
  try {
    return isoTime(text) ?? new Date(Date.now() - duration(text));
  } catch {
    throw new OptionError('Give a time such as 2027-01-31T09:00Z, a date, or how long ago, such as 2h.');
  }
}

/** Makes a parser of an option that may be repeated, or list its values with commas. */
export function choices<T extends string>(allowed: readonly T[]): (text: string, earlier?: T[]) => T[] {
  return (text, earlier = []) => {
    const values = text.split(',').map((value) => value.trim() as T);
    if (values.every((value) => allowed.includes(value))) return [...earlier, ...values];
    throw new OptionError(`Choose from ${allowed.join(', ')}.`);
  };
}

function isoTime(text: string): Date | undefined {
  const day = ISO_TIME.exec(text)?.[1];
  const date = new Date(text);
  // Date takes 30 February for a day in March.
  return day && !Number.isNaN(date.getTime()) && new Date(day).toISOString().startsWith(day)
    ? date
    : undefined;
}
