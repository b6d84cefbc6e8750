import { Cron, CronPattern } from 'croner';
import { DefinitionError } from './errors.js';
import { show } from './text.js';
import { findShift, offsetAt } from './time-zone.js';

const SECOND = 1000;
const DAY = 86_400_000;
const CACHED_PATTERNS = 1000;

interface Pattern {
  /** Matches wall-clock times, written as if they were UTC. Zones are applied here, not by croner. */
  readonly cron: Cron;
  /** It matches every hour, so it means an interval and not a time of day. */
  readonly everyHour: boolean;
}

const patterns = new Map<string, Pattern>();

/** Throws a `DefinitionError` unless the pattern and the zone are valid and will fire. */
export function checkCron(pattern: string, timezone: string): void {
  try {
    offsetAt(timezone, 0);
  } catch (cause) {
    throw new DefinitionError(
      `${show(timezone)} is not a time zone. Use an IANA name such as 'Europe/Paris'.`,
      { cause },
    );
  }
  nextSlot(pattern, timezone, Date.now());
}

/**
 * The first slot strictly after an instant, in epoch milliseconds. When clocks change, a time of day
 * fires once (at the end of a gap, on the first pass of a repeat), and an interval keeps its pace.
 */
export function nextSlot(pattern: string, timezone: string, after: number): number {
  const { cron, everyHour } = parse(pattern);
  // Start early enough to see a change whose repeated stretch `after` is inside.
  let from = Math.floor(after / SECOND) * SECOND - DAY;
  let offset = offsetAt(timezone, from);
  let wallClockSeen = -Infinity;
  for (;;) {
    const wallClock = cron.nextRun(new Date(Math.max(after + offset, from + offset - 1, wallClockSeen)));
    if (!wallClock)
      throw new DefinitionError(`The cron pattern ${show(pattern)} never fires. Check its day and month.`);
    const slot = wallClock.getTime() - offset;
    const shift = findShift(timezone, from, slot);
    if (shift === undefined) return slot;

    const nextOffset = offsetAt(timezone, shift);
    if (!everyHour) {
      if (shift > after && wallClock.getTime() < shift + nextOffset) return shift;
      wallClockSeen = shift + offset - 1;
    }
    from = shift;
    offset = nextOffset;
  }
}

/** The last slot from `notBefore` to `atOrBefore`, both included. It bisects, so a long gap is cheap. */
export function latestSlot(
  pattern: string,
  timezone: string,
  atOrBefore: number,
  notBefore: number,
): number | undefined {
  let latest = nextSlot(pattern, timezone, notBefore - 1);
  if (latest > atOrBefore) return undefined;
  let end = atOrBefore;
  while (end - latest >= SECOND) {
    const middle = Math.floor((latest + end) / 2);
    const slot = nextSlot(pattern, timezone, middle);
    if (slot <= end) latest = slot;
    else end = middle;
  }
  return latest;
}

function parse(pattern: string): Pattern {
  const known = patterns.get(pattern);
  if (known) return known;
  const advice = "Give five fields, or six with seconds first, such as '30 9 * * 1-5'.";
  // croner takes text with a colon for the date of a single run.
  if (typeof pattern !== 'string' || pattern.includes(':')) {
    throw new DefinitionError(`${show(pattern)} is not a cron pattern. ${advice}`);
  }
  try {
    const cron = new Cron(pattern, { utcOffset: 0, mode: '5-or-6-parts', sloppyRanges: true });
    const parsed = {
      cron,
      everyHour: new CronPattern(pattern, undefined, { sloppyRanges: true }).hour.every(Boolean),
    };
    if (patterns.size >= CACHED_PATTERNS) patterns.clear();
    patterns.set(pattern, parsed);
    return parsed;
  } catch (cause) {
    const reason = cause instanceof Error ? ` (${cause.message})` : '';
    throw new DefinitionError(`${show(pattern)} is not a cron pattern${reason}. ${advice}`, { cause });
  }
}
