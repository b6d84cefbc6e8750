import { describe, expect, it } from 'vitest';
import { checkCron, latestSlot, nextSlot } from '../../../lib/values/cron.js';
import { DefinitionError } from '../../../lib/values/errors.js';

const TICK = 15 * 60_000;
const DAY = 86_400_000;

const PATTERNS: { cron: string; interval?: true; matches: (clock: Date) => boolean }[] = [
  { cron: '*/15 * * * *', interval: true, matches: () => true },
  { cron: '0 0-23/1 * * *', interval: true, matches: (clock) => clock.getUTCMinutes() === 0 },
  { cron: '0 0 * * *', matches: (clock) => clock.getUTCHours() === 0 && clock.getUTCMinutes() === 0 },
  { cron: '0 15 2 * * *', matches: (clock) => clock.getUTCHours() === 2 && clock.getUTCMinutes() === 15 },
  {
    cron: '0,45 1-3,23 * * *',
    matches: (clock) =>
      [1, 2, 3, 23].includes(clock.getUTCHours()) && [0, 45].includes(clock.getUTCMinutes()),
  },
  {
    cron: '30 1 * * 0',
    matches: (clock) => clock.getUTCDay() === 0 && clock.getUTCHours() === 1 && clock.getUTCMinutes() === 30,
  },
];

const CLOCK_CHANGES = Object.entries({
  UTC: ['2024-02-29'],
  'Asia/Kathmandu': ['2024-12-31'],
  'America/New_York': ['2025-03-09', '2025-11-02'],
  'America/St_Johns': ['2025-03-09', '2025-11-02'],
  'America/Havana': ['2024-03-10', '2024-11-03'],
  'America/Santiago': ['2024-04-07', '2024-09-08'],
  'Europe/London': ['2025-03-30', '2025-10-26'],
  'Africa/Casablanca': ['2024-03-10', '2024-04-14'],
  'Antarctica/Troll': ['2024-03-31', '2024-10-27'],
  'Australia/Lord_Howe': ['2025-04-06', '2025-10-05'],
  'Pacific/Chatham': ['2025-04-06', '2025-09-28'],
  'Pacific/Apia': ['2011-12-30'],
}).flatMap(([zone, days]) => days.map((day) => ({ zone, day })));

/** Reads the zone's clock every quarter of an hour. A time of day fires when the clock first reaches or passes it. */
function watchClock(timeZone: string, from: number, to: number) {
  const format = new Intl.DateTimeFormat('sv-SE', { timeZone, dateStyle: 'short', timeStyle: 'medium' });
  const read = (instant: number) => Date.parse(`${format.format(instant).replace(' ', 'T')}Z`);
  const readings = [];
  for (let instant = from, reached = read(from); instant <= to; instant += TICK) {
    const clock = read(instant);
    const newlyReached = [];
    for (; reached <= clock; reached += TICK) newlyReached.push(new Date(reached));
    readings.push({ instant, clock: new Date(clock), newlyReached });
  }
  return readings;
}

describe('cron slots', () => {
  it.each(CLOCK_CHANGES)('agree with watching the clock in $zone around $day', ({ zone, day }) => {
    const middle = Date.parse(day);
    const readings = watchClock(zone, middle - 8 * DAY, middle + 9 * DAY);
    for (const { cron, interval, matches } of PATTERNS) {
      const slots = readings
        .filter(({ clock, newlyReached }) => (interval ? matches(clock) : newlyReached.some(matches)))
        .map(({ instant }) => instant);
      for (let now = middle - DAY / 2; now < middle + DAY / 2; now += TICK) {
        const label = `${cron} at ${new Date(now).toISOString()}`;
        expect(nextSlot(cron, zone, now), label).toBe(slots.find((slot) => slot > now));
        expect(nextSlot(cron, zone, now - 1), label).toBe(slots.find((slot) => slot >= now));
        if (now % (16 * TICK) === 0) {
          expect(latestSlot(cron, zone, now, middle - 8 * DAY), label).toBe(
            slots.findLast((slot) => slot <= now),
          );
        }
      }
    }
  });

  it('are found across years', () => {
    const now = Date.parse('2025-06-01T12:00:00.500Z');
    expect(nextSlot('0 0 29 2 *', 'Europe/Paris', now)).toBe(Date.parse('2028-02-28T23:00Z'));
    expect(latestSlot('* * * * * *', 'Europe/Paris', now, 0)).toBe(now - 500);
  });

  it('include both ends of the range, and nothing outside it', () => {
    expect(latestSlot('0 0 * * *', 'UTC', DAY, DAY)).toBe(DAY);
    expect(latestSlot('0 0 * * *', 'UTC', 2 * DAY - 1, DAY + 1)).toBeUndefined();
  });

  it("accept every pattern of Nest's CronExpression", async () => {
    const { CronExpression } = await import('@nestjs/schedule');
    for (const cron of Object.values(CronExpression))
      expect(() => checkCron(cron, 'UTC'), cron).not.toThrow();
  });

  it.each([
    ['', 'UTC'],
    ['* * *', 'UTC'],
    ['61 * * * *', 'UTC'],
    ['* * * * * * 2090', 'UTC'],
    ['2090-01-01T00:00:00', 'UTC'],
    ['2090-01-01', 'UTC'],
    ['0 0 30 2 *', 'UTC'],
    ['* * * * *', 'Mars/Olympus'],
  ])('refuse %j in %s', (cron, zone) => {
    expect(() => checkCron(cron, zone)).toThrow(DefinitionError);
  });
});
