import type { Missed, Overlap, Skip } from '../../schedules/schedule.js';
import type { ObservedSchedule } from '../../store/schedules.js';
import { toDate } from '../../values/date.js';

/** The slots from one time to another, both included, that made no run. */
export interface SkippedSlots {
  readonly from: Date;
  readonly to: Date;
  readonly reason: Skip['reason'];
  readonly error?: string;
}

/**
 * A schedule as it stands.
 *
 * @example
 * const stuck = (await cyclone.schedules.list()).filter(({ pinMatched }) => !pinMatched);
 */
export interface ScheduleInfo {
  readonly name: string;
  /** A workflow's name or a step's kind. */
  readonly target: string;
  readonly targetType: 'workflow' | 'step';
  readonly source: 'decorator' | 'runtime';
  readonly cron: string;
  readonly timezone: string;
  readonly overlap: Overlap;
  readonly missed: Missed;
  /** `orphaned`: it came from a decorator that no live worker has. A pause shows first. */
  readonly status: 'active' | 'paused' | 'orphaned';
  /** Null while it is paused. It is in the past while a slot waits for a worker. */
  readonly nextFireAt: Date | null;
  /** The last slot that made a run. */
  readonly lastFireAt: Date | null;
  readonly lastRunId: string | null;
  readonly pausedAt: Date | null;
  /** The pin: a workflow's fingerprint, or a step's kind. */
  readonly defVersion: string;
  /** Whether a live worker can fire it as it is pinned. */
  readonly pinMatched: boolean;
  readonly consecutiveFailures: number;
  readonly lastError: string | null;
  /** The last twenty stretches, oldest first. */
  readonly skipped: readonly SkippedSlots[];
}

export function infoOf(schedule: ObservedSchedule): ScheduleInfo {
  const { name, workflow, kind, cron, timezone, overlap, missed, revision, pausedAt } = schedule;
  const unpaused = revision !== null && !schedule.known ? 'orphaned' : 'active';
  return {
    name,
    target: workflow ?? kind!,
    targetType: workflow === null ? 'step' : 'workflow',
    source: revision === null ? 'runtime' : 'decorator',
    cron,
    timezone,
    overlap,
    missed,
    status: pausedAt === null ? unpaused : 'paused',
    nextFireAt: pausedAt === null ? new Date(schedule.nextFireAt) : null,
    lastFireAt: toDate(schedule.lastFireAt),
    lastRunId: schedule.lastRunId,
    pausedAt: toDate(pausedAt),
    defVersion: schedule.defVersion,
    pinMatched: schedule.matched,
    consecutiveFailures: schedule.consecutiveFailures,
    lastError: schedule.lastError,
    skipped: schedule.skipped.map((skip) => ({ ...skip, from: new Date(skip.from), to: new Date(skip.to) })),
  };
}
