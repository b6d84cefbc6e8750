import type { AttemptOverrides, Routing } from '../graph/definition.js';
import type { Graph } from '../graph/graph.js';
import type { Json } from '../values/payload.js';
import type { StoredError } from '../values/stored-error.js';
import type { RunEvent } from './events.js';
import type { FinalStepState, Run, StepKey } from './run.js';

/** A step that is ready for a row. */
export interface NewStep extends StepKey, Routing {
  /** Null for a plain job. */
  readonly nodeId: string | null;
  readonly kind: string;
  readonly input: Json;
  readonly context: Json | null;
  readonly overrides?: AttemptOverrides;
  readonly runAt?: number;
  readonly deadlineAt?: number;
  /** After a retry, the step takes over its old row's generation and errors; `resume` takes its input too. */
  readonly revive?: 'resume' | 'restart';
  /** The limit at which the step starts out waiting. */
  readonly gate?: string;
  /** The sequence in which the job waits for its turn. */
  readonly sequenceGate?: string;
  /** Set by a hand-off: the row is inserted already leased to this worker. */
  workerId?: number;
}

export interface NewRun {
  readonly run: Run;
  readonly graph: Graph;
  readonly input: Json;
  readonly sequenceGate?: string;
}

/** The history row of a node that ended without a step of its own: a wait, a child, a fan-out, a skip. */
export interface NodeRecord extends StepKey {
  readonly nodeId: string;
  readonly kind: string | null;
  readonly state: FinalStepState;
  readonly output?: Json;
  readonly error?: StoredError;
  readonly reason?: string;
  readonly child?: {
    readonly runId: string | null;
    readonly workflow: string;
    readonly needsResult: boolean;
  };
}

/** A slice of a fan-out's list, so that no later advance reads the whole list. */
export interface Chunk {
  readonly runId: string;
  readonly node: number;
  readonly index: number;
  readonly content: string;
}

export interface Message {
  readonly runId: string;
  readonly event: RunEvent;
}

/** Rows to write, all or none. */
export interface Changes {
  readonly runs?: NewRun[];
  readonly steps?: NewStep[];
  readonly records?: NodeRecord[];
  readonly chunks?: Chunk[];
  readonly messages?: Message[];
  /** History rows of work that starts again. */
  readonly forgotten?: StepKey[];
}

/** What must happen to a run's live steps and unfinished children. */
export type Halt =
  | { readonly type: 'pause' }
  | { readonly type: 'resume' }
  | {
      readonly type: 'stop';
      readonly compensate: boolean;
      readonly reason: string;
      /** Nodes whose running steps are asked to stop but still heard, since a late success must be undone. */
      readonly awaited: readonly number[];
      /** A pause came after the stop, in the same advance. */
      readonly thenPause?: boolean;
    };

/** What a row takes beside its payload, so that many tiny rows count too. */
const ROW_BYTES = 256;

/** Roughly the size of a set of changes. */
export function bytesOf({ steps = [], runs = [], records = [], chunks = [] }: Changes): number {
  let bytes = (steps.length + runs.length + records.length) * ROW_BYTES;
  for (const { input } of steps) bytes += input.length;
  for (const { input } of runs) bytes += input.length;
  for (const { output } of records) bytes += output?.length ?? 0;
  for (const { content } of chunks) bytes += content.length;
  return bytes;
}
