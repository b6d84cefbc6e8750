import { purgeExpired, purgeRemains, type PurgeBatch } from '../runtime/purge.js';
import type { Runtime } from '../runtime/runtime.js';
import { purgeDeadWorkers } from '../store/fleet/purge-workers.js';
import type { Scanner } from './scanner.js';

const MIN_INTERVAL = 2000;
const MAX_INTERVAL = 60_000;
/** A scan gives way after this long, so that a stop need not wait for a whole sweep. */
const SLICE = 250;
/** Reading old runs that must stay, such as the children of failed ones, takes at most about 2% of the time. */
const REST_FACTOR = 50;

/** Purges runs past their retention. A sweep starts at a quarter of the shortest one, and goes on until it is done. */
export function retentionScanner(runtime: Runtime): Scanner {
  const { db, clock, settings } = runtime;
  const kept = (['completed', 'cancelled', 'failed'] as const)
    .map((state) => [state, settings.retention[state]] as const)
    .filter(([, age]) => age < Infinity);
  const interval = Math.max(MIN_INTERVAL, Math.min(MAX_INTERVAL, ...kept.map(([, age]) => age / 4)));
  let current: AsyncGenerator<PurgeBatch> | undefined;
  let restUntil = 0;
  let tidyAt = 0;

  /** Cleaning that is not urgent, about once a minute. Other tables that expire belong here. */
  async function* tidy(): AsyncGenerator<PurgeBatch> {
    yield* purgeRemains(db);
    await purgeDeadWorkers(db);
  }

  async function* sweep(): AsyncGenerator<PurgeBatch> {
    if (clock.isDoubtful) await clock.read(db);
    const now = clock.now();
    if (now >= restUntil) {
      let wasted = 0;
      let askedAt = performance.now();
      for await (const batch of purgeExpired(
        db,
        runtime.features,
        new Map(kept.map(([state, age]) => [state, now - age])),
      )) {
        if (batch.inVain) wasted += performance.now() - askedAt;
        yield batch;
        askedAt = performance.now();
      }
      restUntil = now + wasted * REST_FACTOR;
    }
    if (now < tidyAt) return;
    yield* tidy();
    tidyAt = now + MAX_INTERVAL - MIN_INTERVAL;
  }

  return {
    name: 'retention',
    interval,
    async scan() {
      const batches = current ?? sweep();
      current = undefined;
      const until = performance.now() + SLICE;
      while (performance.now() < until) if ((await batches.next()).done) return false;
      current = batches;
      return true;
    },
  };
}
