const UNITS = [
  ['d', 86_400],
  ['h', 3600],
  ['m', 60],
  ['s', 1],
] as const;

/** The largest whole unit: `45s`, `3h`. */
export function span(milliseconds: number): string {
  const seconds = Math.abs(milliseconds) / 1000;
  const [unit, size] = UNITS.find(([, size]) => seconds >= size) ?? ['ms', 0.001];
  return `${Math.floor(seconds / size)}${unit}`;
}

/** `3m ago` or `in 2h`. */
export function relative(time: Date | null | undefined): string | undefined {
  if (!time) return undefined;
  const ahead = time.getTime() - Date.now();
  if (Math.abs(ahead) < 1000) return 'now';
  return ahead > 0 ? `in ${span(ahead)}` : `${span(ahead)} ago`;
}

/** `2027-01-02T12:30:00Z (3m ago)`. */
export function moment(time: Date | null | undefined): string | undefined {
  return time ? `${time.toISOString().replace(/\.\d+/, '')} (${relative(time)})` : undefined;
}

/** The first few names, and how many more there are. */
export function some(names: readonly string[], shown = 3): string {
  const more = names.length - shown;
  return names.slice(0, shown).join(', ') + (more > 0 ? ` and ${more} more` : '');
}
