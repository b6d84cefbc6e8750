import type { Runtime } from '../runtime/runtime.js';
import type { Database } from '../store/connection/database.js';
import { explainUnsafeUpgrade } from '../store/connection/failures.js';
import { readUnknownFeatures, type UnknownFeature } from '../store/fleet/features.js';
import { holdProducers, PRODUCER_LOCK_TIMEOUT } from '../store/fleet/retirement.js';
import { joinWorkers, leaveWorkers, type WorkerManifest } from '../store/fleet/workers.js';
import { FeatureUnsupportedError, SchemaVersionError } from '../values/errors.js';
import { lockPatiently } from './lock-patiently.js';

const PATIENCE = 15_000;

/**
 * Work that needs a feature and a worker that lacks it never exist together, which keeps features out of the
 * claim. Producers refuse such work while they see such a worker; this is the other half. Once the worker's row
 * is there to be seen, it waits for the producers that may have missed it, and looks at what they wrote.
 */
export async function joinFleet(
  runtime: Runtime,
  own: Database,
  manifest: WorkerManifest,
  lease: number,
): Promise<number> {
  const { db } = runtime;
  await checkMayWork(runtime);
  const id = await joinWorkers(own, manifest, lease)
    .catch(explainUnsafeUpgrade)
    .catch((error: unknown) => {
      if (error instanceof SchemaVersionError) runtime.onOutdated?.(error);
      throw error;
    });
  try {
    if ((await readUnknownFeatures(own, manifest.features)).length === 0) return id;
    await lockPatiently(PATIENCE, () =>
      db.transaction(holdProducers, { lockTimeout: PRODUCER_LOCK_TIMEOUT }),
    );
    await checkMayWork(runtime);
    return id;
  } catch (error) {
    // If this fails too, the lease runs out by itself.
    await leaveWorkers(own, id).catch(() => {});
    throw error;
  }
}

/** Throws FeatureUnsupportedError while unfinished work needs a feature that this build lacks. */
export async function checkMayWork({ db, features }: Runtime): Promise<void> {
  refuseInUse(await readUnknownFeatures(db, features));
}

/** Graphs are checked as they are loaded. What an unknown action did could be on any run, so it bars them all. */
export async function checkMayControl({ calls, features }: Runtime, action: string): Promise<void> {
  const unknown = (await readUnknownFeatures(calls, features)).filter(
    ({ neededBy }) => neededBy === 'action',
  );
  if (unknown.some(({ feature }) => feature === action)) {
    throw new FeatureUnsupportedError(
      `This version of Cyclone lacks the feature "${action}". Upgrade nestjs-cyclone.`,
    );
  }
  refuseInUse(unknown);
}

export function whyUnfit(unknown: readonly UnknownFeature[]): string | undefined {
  const needed = unknown.filter(({ inUse }) => inUse).map(({ feature }) => feature);
  if (needed.length === 0) return undefined;
  return (
    `Unfinished runs need engine features that this version of Cyclone lacks: ${needed.join(', ')}. ` +
    'Upgrade nestjs-cyclone, or let a newer build finish them.'
  );
}

function refuseInUse(unknown: readonly UnknownFeature[]): void {
  const problem = whyUnfit(unknown);
  if (problem) throw new FeatureUnsupportedError(problem);
}
