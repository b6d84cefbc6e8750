import type { Routing } from '../graph/definition.js';
import type { Json } from '../values/payload.js';
import type { StoredError } from '../values/stored-error.js';

export const FINAL_RUN_STATES = ['completed', 'failed', 'cancelled'] as const;
export const RUN_STATES = ['running', 'paused', 'compensating', ...FINAL_RUN_STATES] as const;
export type FinalRunState = (typeof FINAL_RUN_STATES)[number];
export type RunState = (typeof RUN_STATES)[number];

const FINAL_STEP_STATES = ['completed', 'discarded', 'cancelled'] as const;
export const STEP_STATES = [
  'pending',
  'scheduled',
  'available',
  'running',
  'waiting',
  'waiting_child',
  'paused',
  ...FINAL_STEP_STATES,
] as const;
export type FinalStepState = (typeof FINAL_STEP_STATES)[number];
export type StepState = (typeof STEP_STATES)[number];

/** A node's state as one letter, so that a run's whole progress is one short string. The views read these too. */
export const Mark = {
  pending: 'p',
  /** Ready to start, but the run is paused. */
  held: 'h',
  /** Its step, child or items are under way. */
  active: 'a',
  /** A sleep, or a wait for a signal. */
  waiting: 'w',
  completed: 'c',
  failed: 'f',
  cancelled: 'x',
  skipped: 's',
} as const;
export type Mark = (typeof Mark)[keyof typeof Mark];

/** Matches the marks of nodes that have not ended. */
export const OPEN_MARKS = /[phaw]/;

/** The `item` of a step that is not part of a fan-out. */
export const NO_ITEM = -1;

/** Names a step for life. A plain job is node 0 of its own run; the compensation of node `n` is node `~n`. */
export interface StepKey {
  readonly runId: string;
  readonly node: number;
  readonly item: number;
}

/** The same over all attempts and retries, so that it can serve as an idempotency key. */
export function stepIdOf({ runId, node, item }: StepKey, nodeId: string | null): string {
  if (nodeId === null) return runId;
  return `${runId}.${node < 0 ? `undo${~node}` : node}${item === NO_ITEM ? '' : `.${item}`}`;
}

export type Failure = StoredError & { readonly nodeId?: string };

export interface FanOut {
  readonly total: number;
  /** Items below this index have been started at least once. */
  next: number;
  open: number;
  completed: number;
  failed: number;
  /** After a retry: items from here to `next` that did not complete are still to be started again. */
  redoFrom?: number;
  firstFailure?: Failure;
}

/** How far the compensation of one node has come. */
interface Undoing {
  /** The first item not yet looked at; absent once all have been. */
  from?: number;
  open: number;
  completed: number;
  failed: number;
}

export interface Ending {
  readonly state: 'failed' | 'cancelled';
  readonly compensate: boolean;
  readonly failure: Failure;
}

/** What the marks cannot say. Every field is absent in the common case. */
export interface Progress {
  routing?: Partial<Routing>;
  /** A delayed run starts no node before this time. */
  startAt?: number;
  /** The run waits for its turn in a sequence. */
  blocked?: true;
  /** The run belongs to a sequence, so a retry waits for a new turn. */
  sequenced?: true;
  deadlineAt?: number;
  timers?: Record<number, number>;
  fanOuts?: Record<number, FanOut>;
  /** Signals that no wait has taken yet, oldest first. */
  signals?: { readonly name: string; readonly payload: Json }[];
  signalIds?: string[];
  failures?: Record<number, Failure>;
  /** Set once the run is bound to fail or be cancelled. */
  ending?: Ending;
  undoing?: Record<number, Undoing>;
  /** Whether a compensation has started here or in a child, and whether one was given up or failed. */
  compensation?: 'ran' | 'cancelled' | 'failed';
  /** Nodes may have history from before a retry. */
  retried?: true;
}

export interface ParentLink extends StepKey {
  readonly nodeId: string;
  readonly needsResult: boolean;
}

/** The stored state of one workflow run. Times are milliseconds on the database's clock. */
export interface Run {
  readonly id: string;
  /** The content hash of its graph. */
  readonly definition: string;
  /** Counts writes, so that a write based on an old read can be refused. */
  readonly revision: number;
  readonly state: RunState;
  /** One mark a node. */
  readonly marks: string;
  /** One mark a node for its compensation, once the run compensates. */
  readonly undoMarks: string | null;
  readonly progress: Progress;
  /** Metadata and propagated values, copied to every step and child. */
  readonly context: Json | null;
  readonly parent: ParentLink | null;
}

export function isFinal(state: RunState): state is FinalRunState {
  return state === 'completed' || state === 'failed' || state === 'cancelled';
}

/** A plain job is a run of one step, and ends as that step does. */
export function runStateOf(step: FinalStepState): FinalRunState {
  return step === 'discarded' ? 'failed' : step;
}

/** When the run next needs a `tick`. */
export function wakeAt({ state, progress }: Run): number | null {
  if (isFinal(state) || progress.ending) return null;
  let earliest = progress.deadlineAt ?? Infinity;
  if (state !== 'paused') {
    earliest = Math.min(earliest, progress.startAt ?? Infinity, ...Object.values(progress.timers ?? {}));
  }
  return earliest === Infinity ? null : earliest;
}
