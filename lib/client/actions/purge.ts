import { FINAL_RUN_STATES, type FinalRunState } from '../../run/run.js';
import { purgeExpired, purgeRemains } from '../../runtime/purge.js';
import { toMilliseconds, type Duration } from '../../values/duration.js';
import { checkOptions } from '../../values/limits.js';
import { checkStates } from '../queries/run-filter.js';
import type { ClientServices } from '../services.js';
import { checkBulkOptions, type BulkOptions } from './bulk-control.js';

export interface PurgeOptions extends BulkOptions<PurgeResult> {
  /** How long ago a run must have finished. */
  readonly olderThan: Duration;
  /** Default: completed and cancelled. A failed run can still be retried, so it goes only when named. */
  readonly states?: readonly FinalRunState[];
}

/** Counts jobs and top-level workflow runs: those deleted or, in a dry run, those that would be. */
export interface PurgeResult {
  readonly dryRun: boolean;
  readonly purged: number;
  readonly byState: Readonly<Record<FinalRunState, number>>;
}

export async function purgeTerminalRuns(
  { runtime, lifecycle }: ClientServices,
  options: PurgeOptions,
): Promise<PurgeResult> {
  checkOptions(options, ['olderThan', 'states', 'dryRun', 'onProgress'], 'options');
  const age = toMilliseconds(options.olderThan, 'olderThan');
  const states = checkStates(
    options.states ?? ['completed', 'cancelled'],
    FINAL_RUN_STATES,
    'Each of states',
  );
  const dryRun = checkBulkOptions(options);
  await lifecycle.open();
  const { calls, clock } = runtime;
  await clock.read(calls);
  const cutoff = clock.now() - age;

  const byState = { completed: 0, failed: 0, cancelled: 0 };
  const result = (): PurgeResult => ({
    dryRun,
    purged: byState.completed + byState.failed + byState.cancelled,
    byState: { ...byState },
  });
  const expired = purgeExpired(
    calls,
    runtime.features,
    new Map(states.map((state) => [state, cutoff])),
    dryRun,
  );
  // What an interrupted purge has left goes too.
  for (const batches of dryRun ? [expired] : [expired, purgeRemains(calls)]) {
    for await (const { state, purged } of batches) {
      if (state) byState[state] += purged;
      await options.onProgress?.(result());
    }
  }
  return result();
}
