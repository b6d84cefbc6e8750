import { latestSlot, nextSlot } from '../values/cron.js';
import type { Cursor, Skip, Timing } from './schedule.js';

const KEPT_SKIPS = 20;

export interface Plan {
  /** The slots to fire, in order. */
  readonly slots: readonly number[];
  readonly skips: readonly Skip[];
  readonly nextFireAt: number;
}

export interface Moment {
  readonly now: number;
  /** Slots before this were missed. */
  readonly onTimeFrom: number;
  /** Whether the schedule's last run is unfinished. */
  readonly busy: boolean;
  readonly maxSlots: number;
}

/** Sorts the slots from a due cursor onwards into those that fire and those that do not. */
export function planSlots(schedule: Timing & Pick<Cursor, 'nextFireAt'>, moment: Moment): Plan {
  const { cron, timezone, overlap, missed } = schedule;
  const { now, onTimeFrom, busy, maxSlots } = moment;
  const slots: number[] = [];
  const skips: Skip[] = [];
  let cursor = schedule.nextFireAt;
  const lastUpTo = (time: number): number => latestSlot(cron, timezone, time, cursor) ?? cursor;
  const skipUpTo = (time: number, reason: Skip['reason']): void => {
    if (cursor > time) return;
    const to = lastUpTo(time);
    skips.push({ from: cursor, to, reason });
    cursor = nextSlot(cron, timezone, to);
  };

  if (missed !== 'all' && cursor < onTimeFrom) {
    const firstKept = missed === 'latest' ? Math.min(lastUpTo(now), onTimeFrom) : onTimeFrom;
    skipUpTo(Math.min(firstKept - 1, now), 'missed');
  }
  const room = overlap === 'skip' ? Number(!busy) : maxSlots;
  while (cursor <= now && slots.length < room) {
    slots.push(cursor);
    cursor = nextSlot(cron, timezone, cursor);
  }
  if (overlap === 'skip') skipUpTo(now, 'overlap');
  return { slots, skips, nextFireAt: cursor };
}

/** Adds to a schedule's record. Skips for one reason with no fire between them become one entry. */
export function withSkips({ skipped, lastFireAt }: Cursor, skips: readonly Skip[]): Skip[] {
  const [first, ...rest] = skips;
  const last = skipped.at(-1);
  const continues = first && last?.reason === first.reason && last.to > (lastFireAt ?? -Infinity);
  const all = continues
    ? [...skipped.slice(0, -1), { ...first, from: last.from }, ...rest]
    : [...skipped, ...skips];
  return all.slice(-KEPT_SKIPS);
}

/** Where the cursor starts under a new pattern. Time that the old one had not dealt with is still owed. */
export function firstSlot({ cron, timezone }: Timing, now: number, before?: Cursor): number {
  const from = before ? Math.max(Math.min(now, before.nextFireAt - 1), before.lastFireAt ?? -Infinity) : now;
  return nextSlot(cron, timezone, from);
}
