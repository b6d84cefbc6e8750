import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { IdSource, timeOfId } from '../../../lib/values/ids.js';

const VERSION_7 = /^[\da-f]{8}-[\da-f]{4}-7[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/;

it('makes version 7 ids that rise, however the clock moves', async () => {
  const times = fc.array(fc.integer({ min: 1, max: 2 ** 42 }), { minLength: 1 });
  await fc.assert(
    fc.property(times, (readings) => {
      const source = new IdSource();
      const ids = readings.map((now) => source.next(now));
      for (const id of ids) expect(id).toMatch(VERSION_7);
      expect([...new Set(ids)].toSorted()).toEqual(ids);
      expect(timeOfId(ids.at(-1)!)).toBe(Math.max(...readings));
    }),
    { seed: 1 },
  );
});

it('keeps rising past the ids that one millisecond holds, and differs between sources', () => {
  const [one, other] = [new IdSource(), new IdSource()];
  const ids = Array.from({ length: 10_000 }, () => one.next(5));
  expect([...new Set(ids)].toSorted()).toEqual(ids);
  expect(other.next(5)).not.toBe(ids[0]);
});
