import { BATCH_ROWS } from '../runtime/batcher.js';
import { lockKeys, readHolders, type HeldKey, type Holder, type Key } from '../store/admission/keys.js';
import type { Session } from '../store/connection/session.js';
import { slices } from '../values/slices.js';

/** A job and a workflow of one name do not share keys. */
export function scopeOf(type: 'step' | 'workflow', name: string): string {
  return `${type}:${name}`;
}

export function idOfKey({ type, scope, key }: Key): string {
  return `${type}\n${scope}\n${key}`;
}

/** Calls `work` for as many items at a time as one statement should carry. */
export async function inBatches<T>(
  items: readonly T[],
  work: (batch: T[]) => Promise<unknown>,
): Promise<void> {
  for (const batch of slices(items, BATCH_ROWS)) await work(batch);
}

/**
 * Locks keys, by id, in one order for all callers, so that they cannot deadlock. A key that was free now names
 * the given run. For each of the others, this gives the run that it names.
 */
export async function acquireKeys(
  session: Session,
  wanted: ReadonlyMap<string, HeldKey>,
): Promise<Map<string, Holder>> {
  const holders = new Map<string, Holder>();
  await inBatches([...wanted.keys()].toSorted(), async (ids) => {
    const free = await lockKeys(
      session,
      ids.map((id) => wanted.get(id)!),
    );
    if (free.length === ids.length) return;
    const freeIds = new Set(free.map(idOfKey));
    const taken = ids.filter((id) => !freeIds.has(id));
    const found = await readHolders(
      session,
      taken.map((id) => wanted.get(id)!),
    );
    taken.forEach((id, index) => holders.set(id, found[index]!));
  });
  return holders;
}
