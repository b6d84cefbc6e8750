import type { Failure, RunState, StepState } from '../../run/run.js';
import type { StoredError } from '../../values/stored-error.js';

/** Why a step or a node is not running. */
export type WaitingFor =
  | { readonly type: 'dependency'; readonly nodeIds: readonly string[] }
  /** `until` is the wait's timeout. */
  | { readonly type: 'signal'; readonly name: string; readonly until: Date | null }
  /** A delay, a sleep, a snooze or the pause between two attempts. */
  | { readonly type: 'time'; readonly until: Date }
  | { readonly type: 'child'; readonly runId: string | null }
  /** `blockedBy` is why the first open item waits, when none is running. */
  | { readonly type: 'items'; readonly remaining: number; readonly blockedBy: WaitingFor | null }
  | { readonly type: 'sequence' }
  | { readonly type: 'limit' }
  | { readonly type: 'paused-queue'; readonly queue: string }
  | { readonly type: 'paused-run' }
  | { readonly type: 'no-worker'; readonly kind: string; readonly queue: string }
  /** A worker serves it, and will take it when a slot is free. */
  | { readonly type: 'slot'; readonly queue: string };

/** What one failed attempt threw. */
export interface AttemptError extends StoredError {
  readonly attempt: number;
  readonly at: Date;
}

/** Present only where payloads were asked for. */
export interface Payloads {
  readonly input?: unknown;
  readonly output?: unknown;
  /** The payloads that were left out for being over 16 KiB. */
  readonly omitted?: readonly ('input' | 'output')[];
}

/** A step, a child, an item or a compensation. */
export interface StepDescription extends Payloads {
  /** The handler's `ctx.stepId`. */
  readonly stepId: string;
  /** Null for a plain job. */
  readonly nodeId: string | null;
  /** Its index in a fan-out. */
  readonly item: number | null;
  readonly role: 'node' | 'compensation';
  /** Null for a wait, a sleep or a child. */
  readonly kind: string | null;
  readonly state: StepState;
  /** Attempts used, with the one that is running. */
  readonly attempt: number;
  readonly reclaims: number;
  /** The first and the latest failures, oldest first. */
  readonly errors: readonly AttemptError[];
  readonly waitingFor: WaitingFor | null;
  /** Why it was cancelled or skipped. */
  readonly reason: string | null;
  /** The latest `ctx.progress` of an unfinished step. */
  readonly progress?: unknown;
  readonly queue: string | null;
  readonly priority: number | null;
  readonly childRunId: string | null;
  readonly childWorkflow: string | null;
  readonly createdAt: Date | null;
  /** When its latest attempt began. */
  readonly startedAt: Date | null;
  readonly finishedAt: Date | null;
}

export interface ItemCounts {
  readonly total: number;
  readonly completed: number;
  /** Items that were discarded or cancelled. */
  readonly failed: number;
  /** Items that have a step or a child and have not ended. */
  readonly open: number;
  /** The open items whose handler is running. */
  readonly running: number;
}

/** One node of a run's graph, or the one step of a plain job. */
export interface NodeDescription extends StepDescription {
  readonly type: 'step' | 'child' | 'forEach' | 'wait' | 'sleep';
  readonly dependsOn: readonly string[];
  /** Whether it is `cancelled` because a condition, its own or a dependency's, did not hold. */
  readonly skipped: boolean;
  /** Set on a fan-out that has started. */
  readonly items: ItemCounts | null;
  /** Set once the run compensates, on the nodes that have something to undo. */
  readonly compensation: StepDescription | null;
}

/** What a list and a description both say of a job or a workflow run. */
export interface RunSummary {
  readonly id: string;
  readonly type: 'job' | 'workflow';
  /** A workflow's name or a job's kind. */
  readonly name: string;
  readonly state: RunState;
  readonly defVersion: string | null;
  readonly parent: { readonly runId: string; readonly nodeId: string; readonly item: number | null } | null;
  readonly metadata: Record<string, unknown>;
  /** Why it failed or was cancelled, from the moment that is certain. */
  readonly error: Failure | null;
  readonly createdAt: Date;
  readonly pausedAt: Date | null;
  readonly finishedAt: Date | null;
}

/** What keeps an unfinished run back, as far as a list can tell. `describe()` knows every cause. */
export type Holdup =
  | {
      readonly type: 'retrying';
      /** Null for a plain job. */
      readonly nodeId: string | null;
      /** The step's index in a fan-out. */
      readonly item: number | null;
      /** The latest attempt that failed. */
      readonly attempt: number;
      readonly error: Pick<StoredError, 'name' | 'message' | 'code'>;
      /** The end of the backoff. Null when the next attempt is due or running, or the run is paused. */
      readonly until: Date | null;
    }
  /** A run whose start was put off, or a job that has snoozed. */
  | { readonly type: 'delayed'; readonly until: Date };

/**
 * A job or a workflow run, as `runs.list` gives it.
 *
 * @example
 * const runs = await cyclone.runs.list({ state: 'running' });
 * const retrying = runs.filter(({ holdup }) => holdup?.type === 'retrying');
 */
export interface ListedRun extends RunSummary {
  readonly holdup: Holdup | null;
}

/** A run at one instant. */
export interface RunDescription extends RunSummary, Payloads {
  readonly deadlineAt: Date | null;
  /** The slot of the schedule that made it. */
  readonly scheduledFor: Date | null;
  readonly resultNode: string | null;
  /** Null unless a compensation has started, here or in a child. `cancelled`: the rest of it was given up. */
  readonly compensation: 'running' | 'completed' | 'cancelled' | 'failed' | null;
  /** One entry a node, in the order of the definition. */
  readonly steps: readonly NodeDescription[];
}
