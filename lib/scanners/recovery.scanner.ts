import { afterWorkerDeath } from '../run/outcome.js';
import { isolating, isOutage } from '../runtime/batcher.js';
import { recordOutcomes, type Report } from '../runtime/record-outcomes.js';
import type { Runtime } from '../runtime/runtime.js';
import {
  expireWorkers,
  orphanedSteps,
  RECOVERY_DUE,
  terminateLapsedBackends,
} from '../store/fleet/workers.js';
import { listOrphans } from '../store/steps/in-place.js';
import type { Scanner } from './scanner.js';

const BATCH = 1000;

/** The sweep: takes steps back from workers whose lease has ended, whatever their kind, by the dead worker's policy. */
export function recoveryScanner(runtime: Runtime): Scanner {
  const { db, log, settings } = runtime;

  async function reclaim(reports: readonly Report[]): Promise<number> {
    const news = runtime.news();
    const { stale } = await recordOutcomes(db, reports, news);
    // Reclaimed steps keep their place in the queue, which is behind every worker's cursor.
    news.look = true;
    runtime.hints.publish(news);
    return reports.length - stale;
  }

  return {
    name: 'recovery',
    nextDue: RECOVERY_DUE,
    async scan() {
      // After an outage every lease looks neglected, so give the others time to renew and to write their outcomes.
      if (performance.now() - db.lastOutageAt < settings.worker.lease / 3) return false;
      const expired = await expireWorkers(db);
      if (expired.length > 0 && !settings.embedded) {
        await terminateLapsedBackends(db).catch((error: unknown) =>
          log.trouble('Ending frozen transactions', error),
        );
      }
      await listOrphans(
        db,
        expired.some(({ departed }) => !departed),
      );
      const orphans = await orphanedSteps(db, BATCH);
      if (orphans.length === 0) return false;
      const reports = orphans.map((step) => ({
        step,
        outcome: afterWorkerDeath(step.reclaims, step.maxReclaims ?? settings.worker.maxReclaims),
      }));
      let reclaimed = 0;
      await isolating(
        reports,
        async (some) => void (reclaimed += await reclaim(some)),
        (_, error) => {
          if (isOutage(error)) throw error;
          log.trouble('Reclaiming a step', error);
        },
      );
      if (reclaimed > 0) log.warn(`Took back ${reclaimed} step(s) from workers whose lease had ended.`);
      return reclaimed > 0;
    },
  };
}
