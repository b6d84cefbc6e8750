import type { ScheduleOptions } from '../graph/schedule-options.js';
import type { Json } from '../values/payload.js';

export type Overlap = NonNullable<ScheduleOptions['overlap']>;
export type Missed = NonNullable<ScheduleOptions['missed']>;

export interface Timing {
  readonly cron: string;
  readonly timezone: string;
  readonly overlap: Overlap;
  readonly missed: Missed;
}

/** What a schedule makes runs of, and the version that it is pinned to. */
export interface Pin {
  /** Null for a step. */
  readonly workflow: string | null;
  /** Null for a workflow. */
  readonly kind: string | null;
  /** A workflow's fingerprint, or a step's kind. */
  readonly defVersion: string;
  /** The hash of a workflow's stored graph. */
  readonly definition: string | null;
  /** Every kind that a run may need. */
  readonly kinds: readonly string[];
}

export interface ScheduleSpec extends Timing, Pin {
  readonly name: string;
  readonly input: Json;
  /** A hash of what the decorator says. Null for a schedule that was made at run time. */
  readonly revision: string | null;
}

/** The slots from one time to another, both included, that made no run. */
export interface Skip {
  readonly from: number;
  readonly to: number;
  readonly reason: 'missed' | 'overlap' | 'failed';
  readonly error?: string;
}

/** How far a schedule has got. */
export interface Cursor {
  readonly nextFireAt: number;
  /** The last slot that made a run. */
  readonly lastFireAt: number | null;
  readonly lastRunId: string | null;
  readonly consecutiveFailures: number;
  readonly lastError: string | null;
  /** When a slot that failed is tried again. */
  readonly retryAt: number | null;
  readonly skipped: readonly Skip[];
}

export interface StoredSchedule extends ScheduleSpec, Cursor {
  /** Whose version the pin is: `schedule:NAME` for a decorator's, else `workflow:NAME` or `kind:KIND`. */
  readonly subject: string;
  readonly pausedAt: number | null;
}
