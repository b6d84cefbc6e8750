import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { planSlots } from '../../lib/schedules/slots.js';

const MINUTE = 60_000;
const START = Date.UTC(2030, 0, 1);

const situations = fc.record({
  overlap: fc.constantFrom('allow', 'skip', 'queue'),
  missed: fc.constantFrom('latest', 'all', 'skip'),
  now: fc.integer({ min: START, max: START + 30 * MINUTE }),
  lateness: fc.integer({ min: -MINUTE, max: 10 * MINUTE }),
  busy: fc.boolean(),
  maxSlots: fc.integer({ min: 1, max: 40 }),
});

it('fires or records each slot that the cursor passes, once, and never one in the future', async () => {
  await fc.assert(
    fc.property(situations, ({ overlap, missed, now, lateness, busy, maxSlots }) => {
      const onTimeFrom = now - lateness;
      const schedule = { cron: '* * * * *', timezone: 'UTC', overlap, missed, nextFireAt: START };
      const { slots, skips, nextFireAt } = planSlots(schedule, { now, onTimeFrom, busy, maxSlots });
      const between = (from: number, to: number) =>
        Array.from({ length: (to - from) / MINUTE + 1 }, (_, index) => from + index * MINUTE);
      const passed = [...slots, ...skips.flatMap(({ from, to }) => between(from, to))].toSorted(
        (a, b) => a - b,
      );
      expect(passed).toEqual(between(START, nextFireAt - MINUTE));
      expect(passed.at(-1)).toBeLessThanOrEqual(now);
      expect(slots.length).toBeLessThanOrEqual(overlap === 'skip' ? Number(!busy) : maxSlots);
      expect(skips.filter(({ reason, to }) => reason === 'missed' && to >= onTimeFrom)).toEqual([]);
      const allowedLate = { all: Infinity, latest: 1, skip: 0 }[missed];
      expect(slots.filter((slot) => slot < onTimeFrom).length).toBeLessThanOrEqual(allowedLate);
    }),
    { seed: 1, numRuns: 500 },
  );
});
