import { now } from './api.js';

const UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['m', 60_000],
  ['s', 1000],
] as const;

/** The two largest units: `2h 5m`. */
export function duration(milliseconds: number, precision: 1 | 2 = 2): string {
  const index = UNITS.findIndex(([, size]) => milliseconds >= size);
  if (index < 0) return `${Math.max(0, Math.round(milliseconds))}ms`;
  const [unit, size] = UNITS[index]!;
  const [smallUnit, smallSize] = UNITS[index + 1] ?? ['', Infinity];
  const rest = precision === 2 ? Math.floor((milliseconds % size) / smallSize) : 0;
  return `${Math.floor(milliseconds / size)}${unit}${rest ? ` ${rest}${smallUnit}` : ''}`;
}

/** How long a run took, or has taken so far. */
export function lifetime(run: { createdAt: string; finishedAt: string | null }): string {
  return timeBetween(run.createdAt, run.finishedAt);
}

/** Without an end, the time until now. */
export function timeBetween(start: string, end: string | null): string {
  return duration((end ? Date.parse(end) : now()) - Date.parse(start));
}

export function relative(time: string): string {
  const ahead = Date.parse(time) - now();
  if (Math.abs(ahead) < 1000) return 'now';
  return ahead < 0 ? `${duration(-ahead, 1)} ago` : `in ${duration(ahead)}`;
}

export function number(value: number): string {
  return value.toLocaleString('en');
}

export function compact(value: number): string {
  return value.toLocaleString('en', { notation: 'compact', maximumSignificantDigits: 3 });
}

export function plural(count: number, noun: string): string {
  return `${number(count)} ${noun}${count === 1 ? '' : 's'}`;
}

export function capitalized(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function sum<T>(items: readonly T[], valueOf: (item: T) => number): number {
  return items.reduce((total, item) => total + valueOf(item), 0);
}
