import type { News } from '../runtime/news.js';
import { passKeys, uniqueKeysOf, type HeldKey } from '../store/admission/keys.js';
import { rejoinSequences } from '../store/admission/sequences.js';
import type { Session } from '../store/connection/session.js';
import { acquireKeys, idOfKey } from './keys.js';

class KeysTaken extends Error {
  constructor(readonly runIds: readonly string[]) {
    super('Other runs hold the unique keys of these.');
  }
}

/**
 * In the transaction that revives failed runs, gives them back their unique keys and places in their sequences.
 * It undoes that transaction if a key is taken, so call it under `exceptKeyConflicts`.
 */
export async function rejoin(session: Session, runIds: readonly string[], news: News): Promise<void> {
  const keys = await uniqueKeysOf(session, runIds);
  if (keys.length > 0) await retakeKeys(session, keys);
  if (await rejoinSequences(session, runIds)) news.addDue('gates');
}

/** Tries again without the runs whose unique keys others hold, and adds those to `conflicts`. */
export async function exceptKeyConflicts<T>(
  runIds: readonly string[],
  conflicts: Set<string>,
  attempt: (runIds: readonly string[]) => Promise<T>,
): Promise<T> {
  for (;;) {
    try {
      return await attempt(runIds.filter((id) => !conflicts.has(id)));
    } catch (error) {
      if (!(error instanceof KeysTaken)) throw error;
      for (const id of error.runIds) conflicts.add(id);
    }
  }
}

async function retakeKeys(session: Session, keys: readonly HeldKey[]): Promise<void> {
  // Of several runs that want one key, the newest comes last and gets it.
  const wanted = new Map(keys.map((key) => [idOfKey(key), key]));
  const holders = await acquireKeys(session, wanted);
  const refused = keys.filter((key) => {
    const holder = holders.get(idOfKey(key));
    return key.runId !== (holder?.holds ? holder : wanted.get(idOfKey(key))!).runId;
  });
  if (refused.length > 0) throw new KeysTaken(refused.map(({ runId }) => runId));
  // Even a key that was never lost is written, so that a transaction with an older snapshot cannot take it.
  await passKeys(session, keys);
}
