const SECOND = 1000;
/** No zone changes its clocks and changes them back within this time. */
const PROBE_INTERVAL = 6 * 86_400_000;
const OFFSET = /GMT([+-])(\d+):(\d+)(?::(\d+))?/;

/** Temporal would find the shifts itself, but some builds of Node, such as Homebrew's, leave it out. */
const formats = new Map<string, Intl.DateTimeFormat>();

/** How many milliseconds a zone's clocks are ahead of UTC at an instant. Throws for an unknown zone. */
export function offsetAt(timeZone: string, instant: number): number {
  if (timeZone === 'UTC') return 0;
  let format = formats.get(timeZone);
  if (!format) {
    format = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
    formats.set(timeZone, format);
  }
  const [, sign, hours = 0, minutes = 0, seconds = 0] = OFFSET.exec(format.format(instant)) ?? [];
  const size = ((Number(hours) * 60 + Number(minutes)) * 60 + Number(seconds)) * SECOND;
  return sign === '-' ? -size : size;
}

/** The first instant after `from`, up to `to`, at which a zone's offset changes. All are whole seconds. */
export function findShift(timeZone: string, from: number, to: number): number | undefined {
  const offset = offsetAt(timeZone, from);
  let before = from;
  let after = from;
  do {
    if (after >= to) return undefined;
    before = after;
    after = Math.min(after + PROBE_INTERVAL, to);
  } while (offsetAt(timeZone, after) === offset);

  while (after - before > SECOND) {
    const middle = before + Math.floor((after - before) / 2 / SECOND) * SECOND;
    if (offsetAt(timeZone, middle) === offset) before = middle;
    else after = middle;
  }
  return after;
}
