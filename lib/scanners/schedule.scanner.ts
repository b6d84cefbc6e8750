import type { Runtime } from '../runtime/runtime.js';
import { fireSchedules } from '../schedules/fire.js';
import { healPins } from '../schedules/register.js';
import { dueDuties, scheduleDue } from '../store/schedule-pins.js';
import type { Scanner } from './scanner.js';

/**
 * Fires the schedules whose pins this build matches, and heals those that no live worker matches.
 * It refuses the others by never selecting them, so a refusal locks nothing and counts for nothing.
 */
export function scheduleScanner(runtime: Runtime): Scanner {
  const { db, log, tag } = runtime;
  const startedAt = runtime.clock.now();
  return {
    name: 'schedule',
    nextDue: scheduleDue(tag),
    async scan() {
      const duties = await dueDuties(db, tag);
      const own = duties.filter(({ stale }) => !stale);
      const unmatched = duties.filter(({ stale }) => stale).map(({ subject }) => subject);
      const fired = own.length > 0 && (await fireSchedules(runtime, own, startedAt));
      const healed = unmatched.length > 0 ? await healPins(runtime, unmatched) : 0;
      if (healed > 0)
        log.log(`Pinned ${healed} schedule(s) to this build, since no live worker matched their pins.`);
      return fired || healed > 0;
    },
  };
}
