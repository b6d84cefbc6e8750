import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { NO_PLACE, Roster } from '../../lib/worker/roster.js';

it('a roster holds what a Set would', async () => {
  const moves = fc.array(fc.tuple(fc.nat(7), fc.boolean()), { maxLength: 60, size: 'max' });
  await fc.assert(
    fc.property(moves, (sequence) => {
      const members = Array.from({ length: 8 }, (_, id) => ({ id, place: NO_PLACE }));
      const roster = new Roster<(typeof members)[number]>();
      const set = new Set<(typeof members)[number]>();
      for (const [id, joins] of sequence) {
        const member = members[id]!;
        if (joins && !set.has(member)) {
          roster.add(member);
          set.add(member);
        } else {
          expect(roster.delete(member)).toBe(set.delete(member));
        }
        expect(roster.size).toBe(set.size);
        expect(new Set(roster.list())).toEqual(set);
        expect(members.filter((each) => roster.has(each))).toEqual(members.filter((each) => set.has(each)));
      }
    }),
    { seed: 1, numRuns: 100 },
  );
});
