import { advanceLocked } from '../runtime/advance-locked.js';
import { isolating, isOutage } from '../runtime/batcher.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Session } from '../store/connection/session.js';
import { messageOf } from '../values/text.js';

const BATCH = 500;
const SET_ASIDE_FOR = 30_000;

type FindRuns = (
  session: Session,
  features: readonly string[],
  options: { readonly except: readonly string[]; readonly limit: number },
) => Promise<string[]>;

/** A scan that advances the runs that `find` gives. A run that cannot be advanced is set aside, and blocks no other. */
export function runScan(runtime: Runtime, find: FindRuns): () => Promise<boolean> {
  const setAside = new Map<string, number>();
  return async () => {
    for (const [id, until] of setAside) if (until < performance.now()) setAside.delete(id);
    const ids = await find(runtime.db, runtime.features, { except: [...setAside.keys()], limit: BATCH });
    if (ids.length === 0) return false;
    let advanced = 0;
    await isolating(
      ids,
      async (some) => {
        advanced += (await advanceLocked(runtime, runtime.db, some, { lock: 'skip' })).runs.length;
      },
      ([id], error) => {
        if (isOutage(error)) throw error;
        runtime.log.error(`Run ${id} could not be advanced, and will be tried again: ${messageOf(error)}`);
        setAside.set(id!, performance.now() + SET_ASIDE_FOR);
      },
    );
    return advanced > 0;
  };
}
