import type { FinalRunState } from '../run/run.js';
import type { Database } from '../store/connection/database.js';
import { clearRemains, finishedStreams, purgeRoots } from '../store/runs/purge-runs.js';
import { firstIdAt, LOWEST_ID } from '../values/ids.js';

/** For each state to purge, the time by which a root must have finished. */
export type Cutoffs = ReadonlyMap<FinalRunState, number>;

/** What one batch did: the roots that it purged, or none where it cleared their remains. */
export interface PurgeBatch {
  readonly state?: FinalRunState;
  readonly purged: number;
  /** It read a full batch of old runs, and none had expired. */
  readonly inVain?: boolean;
}

/** A run finishes after its id is made, but a burst of ids runs a little ahead of the clock. */
const ID_LEAD = 1000;

/** Purges expired run trees, one short transaction at each yield. It may be dropped at any of them. */
export async function* purgeExpired(
  db: Database,
  features: readonly string[],
  cutoffs: Cutoffs,
  dryRun = false,
): AsyncGenerator<PurgeBatch> {
  if (cutoffs.size === 0) return;
  for (const stream of await finishedStreams(db, [...cutoffs.keys()])) {
    const finishedBy = cutoffs.get(stream.state)!;
    const before = firstIdAt(finishedBy + ID_LEAD);
    let after = stream.oldest < before ? LOWEST_ID : null;
    while (after !== null) {
      const { purged, next } = await purgeRoots(db, stream, { after, before, finishedBy, features, dryRun });
      yield { state: stream.state, purged, inVain: purged === 0 && next !== null };
      if (purged > 0 && !stream.jobs && !dryRun) yield* purgeRemains(db);
      after = next;
    }
  }
}

/** Clears what purged runs have left, whichever process purged them. */
export async function* purgeRemains(db: Database): AsyncGenerator<PurgeBatch> {
  while (await db.transaction(clearRemains)) yield { purged: 0 };
}
